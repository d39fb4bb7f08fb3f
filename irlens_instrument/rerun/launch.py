"""Starting Python with `IRLENS_DUMP` set, so that nothing else about the program differs."""

from __future__ import annotations

import os
import site
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from irlens_instrument.dumps.passes import Level
from irlens_instrument.errors import InputError
from irlens_instrument.record import directories, startup


@contextmanager
def output_directory(output: str | os.PathLike[str] | None) -> Iterator[Path]:
    """A directory for a recording, by its shortest name. If it was made here and stays empty, it is removed."""
    try:
        path, made = directories.prepare(None if output is None else Path(output))
    except OSError as error:
        raise InputError(f"{error.strerror}. Name another directory with -o.".removeprefix("irlens ")) from error
    try:
        yield path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    finally:
        directories.remove_if_empty(made)


def recording_environment(
    output: Path | None, *, only: str | None, level: Level | None, constants: bool
) -> dict[str, str]:
    """The variables of a process that records into `output`. Raises `InputError` if it could not."""
    if not any(Path(folder, "irlens.pth").exists() for folder in (*site.getsitepackages(), site.getusersitepackages())):
        raise InputError(
            f"irlens is not installed in {sys.prefix}, so its start-up hook is missing. Install it with pip."
        )
    with output_directory(output) as path:
        destination = os.path.abspath(path) if output else "1"
    chosen = {
        "IRLENS_DUMP": destination,
        "IRLENS_ONLY": only,
        "IRLENS_LEVEL": level,
        "IRLENS_CONSTANTS": "1" if constants else None,
        startup.EXPECTED: "1",
    }
    variables = {**os.environ, **{name: value for name, value in chosen.items() if value}}
    variables.pop(startup.INHERITED, None)
    return variables


def exec_python(arguments: Sequence[str], variables: Mapping[str, str]) -> int:
    """Replace this process with Python. Windows cannot, so there this returns a child's exit status."""
    command = [sys.executable, *arguments]
    if os.name != "nt":
        os.execve(sys.executable, command, variables)
    return subprocess.call(command, env=variables)
