"""The text of the user's lines, from the files at hand. A dump has only their paths and digests."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from irlens_instrument.dumps.constants import digest
from irlens_instrument.dumps.mirror import RemotePath
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.source_text import notebook_cell, read_source
from irlens_instrument.ir.protocol import is_in_library

_LEVELS = 3
"""The recording, and two directories above it."""
_LONGEST_TAIL = 16


class SourceLine(NamedTuple):
    text: str
    is_checked: bool
    """Whether its file is known to be the one that ran."""


class SourceFiles:
    """A dump may name any file. So without a digest that matches, only a file of Python is read."""

    def __init__(self, compile: Compile) -> None:
        self._compile = compile
        self._lines: dict[str, list[str]] = {}

    def line(self, source: str) -> SourceLine | None:
        """For a `file:line`. None if the file is missing or has changed, or has no such line."""
        path, _, number = source.rpartition(":")
        if not re.fullmatch(r"[1-9][0-9]{0,8}", number):
            return None
        lines = self.lines(path)
        if int(number) > len(lines):
            return None
        return SourceLine(lines[int(number) - 1].strip(), path in self._compile.source_digests)

    def lines(self, path: str) -> list[str]:
        """Empty if the file is missing or has changed."""
        if path not in self._lines:
            self._lines[path] = _lines_of(self._find(path))
        return self._lines[path]

    def has_changed(self, source: str) -> bool:
        """Whether the file of a `file:line` is at hand, and is no longer the one that ran."""
        path = source.rpartition(":")[0]
        return bool(self._compile.source_digests.get(path)) and os.path.isfile(path) and self._find(path) is None

    def _find(self, path: str) -> bytes | None:
        digests = self._compile.source_digests
        if path not in digests:
            return next(filter(None, map(read_source, filter(_is_python, self._candidates(path)))), None)
        if digests[path] is None:
            return None
        if (cell := notebook_cell(path)) and digest(cell) == digests[path]:
            return cell
        sources = filter(None, map(read_source, self._candidates(path)))
        return next((source for source in sources if digest(source) == digests[path]), None)

    def _candidates(self, path: str) -> Iterator[str]:
        yield path
        # The tail of a package's file, such as `linear.py`, could well be the name of one of the user's.
        if not is_in_library(path):
            parts = [part for part in re.split(r"[/\\]", path) if part][-_LONGEST_TAIL:]
            for start in range(len(parts)):
                yield from (os.path.join(root, *parts[start:]) for root in self._roots)

    @cached_property
    def _roots(self) -> list[Path]:
        roots: list[Path] = []
        # The current directory may have been deleted.
        with suppress(OSError):
            roots.append(Path.cwd())
            if not isinstance(self._compile.path, RemotePath):
                roots += Path(os.path.abspath(self._compile.path)).parents[:_LEVELS]
        return list(dict.fromkeys(roots))


def _is_python(path: str) -> bool:
    """A link in a dump can have such a name too."""
    try:
        return path.endswith(".py") and os.path.realpath(path).endswith(".py")
    except (OSError, ValueError):
        return False


def _lines_of(source: bytes | None) -> list[str]:
    if source is None:
        return []
    try:
        text = decode_source(source)
    except (SyntaxError, ValueError, LookupError):
        text = source.decode(errors="replace")
    return text.removesuffix("\n").split("\n")
