"""A symbolic link to XLA's dump directory, which can later be pointed at another directory.

An executable keeps its dump options, and writes snapshots each time that it runs. By then they belong in the user's
directory. A link also helps where the directory's name is not UTF-8, which XLA does not accept.
"""

from __future__ import annotations

import atexit
import itertools
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

from irlens.plugin import cache_directory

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
    # A bisection kills a run that takes too long, and removes its own directory afterwards.
    home = tempfile.mkdtemp(prefix="irlens-", dir=cache_directory())
    atexit.register(_remove, home, process)
    return Path(home)


def _remove(home: str, process: int) -> None:
    """Remove the link at exit, but not from a forked child, which inherits the exit handlers."""
    if os.getpid() == process:
        shutil.rmtree(home, ignore_errors=True)
