"""The process that runs one command for `children.py`, and then ends every process that came of it.

On Linux it adopts the command's orphans, which irlens cannot do to a user's Python, whose other children have orphans
too. And it outlives an irlens that is killed. It is run as a file, and imports nothing of irlens.

It reads a request as a line of JSON, and writes a reply. A second line asks it to stop. If its input ends without
that line, irlens is gone.
"""

from __future__ import annotations

import ctypes
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil

_SET_CHILD_SUBREAPER = 36
_MARK = "_IRLENS_SUPERVISOR"
_POLL = 0.01
_GRACE = 2.0
"""Seconds from SIGTERM to SIGKILL. The recorder's relay needs a moment to save what a crash wrote to stderr."""
_PATIENCE = 30.0
"""Seconds after which a process that cannot die, as in a hung driver, is no longer waited for."""


class Family:
    """A command and all that it starts."""

    def __init__(self, command: list[str], variables: dict[str, str]) -> None:
        self._adopts = sys.platform == "linux" and ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
        self._mark = os.urandom(8).hex()
        self._leader = subprocess.Popen(
            command,
            env={**variables, _MARK: self._mark},
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            start_new_session=True,
        )

    def status(self) -> int | None:
        """The command's own, once it has ended."""
        self._reap()
        return self._leader.returncode

    def end(self) -> None:
        self._send(psutil.Process.terminate)
        deadline = time.monotonic() + _GRACE
        while self._is_alive() and time.monotonic() < deadline:
            time.sleep(_POLL)
        deadline += _PATIENCE
        # One may fork between the listing and the signal.
        while self._is_alive() and time.monotonic() < deadline:
            self._send(psutil.Process.kill)
            time.sleep(_POLL)

    def _send(self, signal_to: Callable[[psutil.Process], None]) -> None:
        for process in self._members():
            with suppress(psutil.Error):
                signal_to(process)

    def _members(self) -> set[psutil.Process]:
        members = set(psutil.Process().children(recursive=True))
        if not self._adopts:
            # An orphan has left the tree, but still has the variables that it inherited.
            for process in psutil.process_iter():
                with suppress(psutil.Error):
                    if process.environ().get(_MARK) == self._mark:
                        members.add(process)
        return members

    def _is_alive(self) -> bool:
        return self._reap() or (not self._adopts and bool(self._members()))

    def _reap(self) -> bool:
        """Collects the children that have ended, and says whether any other is left."""
        if not self._adopts:
            return self._leader.poll() is None
        try:
            while True:
                process, status = os.waitpid(-1, os.WNOHANG)
                if not process:
                    return True
                if process == self._leader.pid and self._leader.returncode is None:
                    self._leader.returncode = os.waitstatus_to_exitcode(status)
        except ChildProcessError:
            return False


def _run(request: dict[str, Any], stop_reasons: list[str]) -> dict[str, object]:
    try:
        family = Family(request["command"], request["variables"])
    except OSError as error:
        return {"error": error.strerror}
    deadline = time.monotonic() + (request["limit"] or math.inf)
    try:
        while (status := family.status()) is None and not stop_reasons and time.monotonic() < deadline:
            time.sleep(_POLL)
    finally:
        family.end()
    return {"error": "the run was interrupted"} if stop_reasons else {"status": status}


def main() -> None:
    line = sys.stdin.buffer.readline()
    if not line.endswith(b"}\n"):
        return
    request = json.loads(line)
    # No `Event`, whose lock a signal's handler could wait for in the very thread that holds it.
    stop_reasons: list[str] = []
    listener = threading.Thread(target=lambda: stop_reasons.append("asked" if sys.stdin.buffer.read(1) else "orphaned"))
    listener.start()
    signal.signal(signal.SIGTERM, lambda *_: stop_reasons.append("signal"))
    if sys.platform != "win32":
        # If it were ignored, as a caller may have it, the command's status would be lost.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        reply = _run(request, stop_reasons)
        with suppress(OSError):
            os.write(sys.stdout.fileno(), b"\n" + json.dumps(reply).encode())
    finally:
        # irlens reads up to the end, and so does not wait for ever for a reply that never comes.
        os.close(sys.stdout.fileno())
    listener.join()
    if "orphaned" in stop_reasons:
        for directory in request["scratch"]:
            shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    main()
