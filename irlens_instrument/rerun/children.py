"""Running a command to its end or its time limit, and leaving none of its processes behind."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from irlens_instrument.errors import InputError

_TAIL = 4096
_SHELL_SIGNALS = range(129, 129 + 31)
_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_scratch: ContextVar[tuple[str, ...]] = ContextVar("scratch", default=())


class Ending(NamedTuple):
    status: int | None
    """None if it ran out of time. It is negative for a signal."""

    @property
    def is_signal(self) -> bool:
        return self.status is not None and (self.status < 0 or self.status in _SHELL_SIGNALS)

    def __str__(self) -> str:
        if self.status is None:
            return "ran out of time"
        if self.status < 0:
            return f"was killed by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with {self.status}"


@contextmanager
def scratch_directory(prefix: str = "irlens-", parent: Path | None = None) -> Iterator[Path]:
    """A temporary directory. It goes even if this process is killed while `run_child` runs inside the block."""
    with tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True) as name:
        path = os.path.abspath(name)
        token = _scratch.set((*_scratch.get(), path))
        try:
            yield Path(path)
        finally:
            _scratch.reset(token)


def run_child(command: Sequence[str], variables: Mapping[str, str], log: Path, limit: float | None = None) -> Ending:
    """Both of its outputs go to `log`. No signal from the terminal reaches it."""
    request = {"command": list(command), "variables": dict(variables), "limit": limit, "scratch": _scratch.get()}
    with log.open("wb") as output:
        supervisor = subprocess.Popen(
            [sys.executable, "-P", _SUPERVISOR],
            env=unrecorded_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            start_new_session=True,
        )
    assert supervisor.stdin and supervisor.stdout
    try:
        with suppress(BrokenPipeError):
            supervisor.stdin.write(json.dumps(request).encode() + b"\n")
            supervisor.stdin.flush()
        # A user's `sitecustomize` may have printed before it.
        printed = supervisor.stdout.read().splitlines()
    finally:
        # Closing the pipe would not do, since a fork of this process may hold it too.
        supervisor.communicate(b"\n")
    try:
        reply = json.loads(printed[-1])
    except (IndexError, ValueError):
        reply = {"error": f"the process that watches it {Ending(supervisor.returncode)}: {last_line(log)}"}
    if "error" in reply:
        raise InputError(f"cannot run {command[0]}: {reply['error']}.")
    return Ending(reply["status"])


def last_line(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL))
        return file.read().decode(errors="replace").strip().rpartition("\n")[2].strip()


def unrecorded_environment() -> dict[str, str]:
    """This process's variables, without those that say how it is itself recorded."""
    kept = ("IRLENS_MAX_BYTES", "IRLENS_KERNELS")
    return {k: v for k, v in os.environ.items() if k in kept or not k.startswith(("IRLENS_", "_IRLENS_"))}
