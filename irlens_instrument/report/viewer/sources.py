"""The user's files for the page: the lines that a compile names, and on request their text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress

from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.source_files import SourceFiles
from irlens_instrument.dumps.source_text import users_lines
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.ir.protocol import is_in_library
from irlens_instrument.report.viewer.store import Json, Store

_OF_PYTHON = "<frozen "


def named_lines(compile: Compile, notable: Iterable[str | None]) -> dict[str, list[int]]:
    """By file. Those with `notable` lines come first, and of an installed package only such lines are listed."""
    found: dict[str, set[int]] = {}
    _add(found, notable)
    for snapshot in dict.fromkeys([compile.frontend, branches.final(compile)]):
        with suppress(InputError):
            for path, lines in sorted(users_lines(snapshot).items()):
                if not path.startswith(_OF_PYTHON) and (numbered := lines - {0}):
                    found.setdefault(path, set()).update(numbered)
    # A compile with no lines of its own gains nothing from the line that started it.
    _add(found, [compile.invocation.site] if found else [])
    return {path: sorted(found[path]) for path in sorted(found, key=is_in_library)}


def _add(found: dict[str, set[int]], sources: Iterable[str | None]) -> None:
    for source in filter(None, sources):
        path, _, line = source.rpartition(":")
        if re.fullmatch(r"[1-9][0-9]{0,8}", line):
            found.setdefault(path, set()).add(int(line))


def file_entries(compile: Compile, named: dict[str, list[int]], store: Store, *, with_text: bool) -> list[Json]:
    """Without `with_text`, no source file is even opened."""
    files = SourceFiles(compile)
    entries = []
    for path, lines in named.items():
        state = _state(compile, files, path, lines) if with_text else "left out"
        text = store.add_text(files.lines(path)) if state in ("checked", "unchecked") else None
        entries.append({"path": path, "lines": lines, "state": state, "text": text})
    return entries


def _state(compile: Compile, files: SourceFiles, path: str, lines: list[int]) -> str:
    if is_in_library(path):
        return "installed"
    if text := files.lines(path):
        if path in compile.source_digests:
            return "checked"
        # With no digest, all that can tell against a file is that it lacks a line.
        return "unchecked" if lines[-1] <= len(text) else "changed"
    is_doubted = path in compile.source_digests and compile.source_digests[path] is None
    return "changed" if is_doubted or files.has_changed(f"{path}:1") else "missing"
