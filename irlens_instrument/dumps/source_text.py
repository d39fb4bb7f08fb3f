"""The user's source files: which of them an IR names, and their bytes, as both recording and reading take them."""

from __future__ import annotations

import codecs
import os
import stat
import sys

from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.protocol import is_in_library

_MOST_BYTES = 4 << 20
_SHARED_NAMES = ("<string>", "<stdin>")
"""Every `exec`, or every statement that was typed, has the same."""


def positions(ir: Snapshot) -> set[str]:
    """Each `file:line` that it names. It is not parsed."""
    named = ir.declared_language.positions(ir.text()) if ir.declared_language else ()
    return {*named, *ir.sources().values()}


def users_lines(ir: Snapshot) -> dict[str, set[int]]:
    """The lines that it names, by their file. Those of installed packages are left out."""
    lines: dict[str, set[int]] = {}
    for position in positions(ir):
        path, _, line = position.rpartition(":")
        if line.isdecimal():
            lines.setdefault(path, set()).add(int(line))
    return {path: own for path, own in lines.items() if not is_in_library(path)}


def read_source(path: str | os.PathLike[str]) -> bytes | None:
    """None for all but a regular file of a plausible size. A FIFO or a device is not even opened."""
    try:
        status = os.stat(path)
        # The files of /proc claim to be regular and empty.
        if not (stat.S_ISREG(status.st_mode) and 0 < status.st_size <= _MOST_BYTES):
            return None
        with open(path, "rb") as file:
            return _normalized(file.read(status.st_size))
    except (OSError, ValueError):
        return None


def notebook_cell(name: str) -> bytes | None:
    """The text that this process ran under a name that is no file's. IPython keeps it for tracebacks."""
    match getattr(sys.modules.get("linecache"), "cache", {}).get(name):
        # An entry that was read from a file has that file's time.
        case (_, None, lines, _) if name not in _SHARED_NAMES:
            return _normalized("".join(lines).encode(errors="replace"))
    return None


def _normalized(data: bytes) -> bytes:
    """A copy with other line endings, or with a byte order mark, is the same program."""
    return data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
