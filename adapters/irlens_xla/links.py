"""A name for XLA's dump directory that can lead elsewhere later.

An executable keeps its dump options, and writes snapshots there each time that it runs. By then they belong in
the user's directory. A link also gives a name to a directory whose own is not UTF-8, which XLA cannot be told.
"""

from __future__ import annotations

import atexit
import itertools
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

_numbers = itertools.count()


def link_to(directory: Path) -> Path:
    link = _home(os.getpid()) / str(next(_numbers))
    link.parent.mkdir(mode=0o700, exist_ok=True)
    redirect(link, directory)
    return link


def redirect(link: Path, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(directory.absolute(), target_is_directory=True)


@cache
def _home(process: int) -> Path:
    home = tempfile.mkdtemp(prefix="irlens-")
    atexit.register(_remove, home, process)
    return Path(home)


def _remove(home: str, process: int) -> None:
    """A forked child inherits what was registered."""
    if os.getpid() == process:
        shutil.rmtree(home, ignore_errors=True)
