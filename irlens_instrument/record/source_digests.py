"""Digests of the user's source files, by which a reader knows whether a file is still the one that ran."""

from __future__ import annotations

import gc
import os
import re
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from irlens_instrument.dumps.constants import digest
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.dumps.source_text import notebook_cell, read_source, users_lines
from irlens_instrument.record.callers import frames

_FORKED_WITHOUT_EXEC = 0x40


class _File(NamedTuple):
    digest: str
    proven: frozenset[int] | None
    """The lines that are known to be those that the program runs. None if all are."""


_files: dict[tuple[str, int, int], _File | None] = {}
"""By path, time of the last change and size."""


def source_digests(ir: Snapshot) -> dict[str, str | None]:
    """For the files that the IR names. None for one that has changed, and no entry where nothing is known."""
    digests: dict[str, str | None] = {}
    for path, lines in sorted(users_lines(ir).items()):
        if cell := notebook_cell(path):
            digests[path] = digest(cell)
        elif file := _file_at(path):
            if file.proven is None or lines <= file.proven:
                digests[path] = file.digest
            elif _STARTED is not None:
                digests[path] = None
    return digests


def _file_at(path: str) -> _File | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    # A file that was moved or copied into place may have an old `mtime`, but never an old `ctime`.
    key = path, max(status.st_mtime_ns, status.st_ctime_ns), status.st_size
    if key not in _files:
        _files[key] = _examine(path)
    return _files[key]


def _examine(path: str) -> _File | None:
    """IR that was read from a cache or a file can name a file that this process never ran."""
    namespace = _globals_of(path)
    if namespace is None or (source := read_source(path)) is None:
        return None
    with suppress(OSError):
        # After the read, so that an edit during it shows. A relative path may since have come to mean another file.
        if _STARTED is not None and os.path.isabs(path) and os.stat(path).st_ctime < _STARTED:
            return _File(digest(source), None)
    return _File(digest(source), _lines_in_memory(source, path, namespace))


def _globals_of(path: str) -> dict[str, Any] | None:
    for frame in frames():
        if frame.f_code.co_filename == path:
            return frame.f_globals
    for module in list(sys.modules.values()):
        if issubclass(type(module), ModuleType):
            # Asking a lazy module for any attribute would load it.
            namespace: dict[str, Any] = object.__getattribute__(module, "__dict__")
            if namespace.get("__file__") == path:
                return namespace
    return None


def _lines_in_memory(source: bytes, path: str, namespace: dict[str, Any]) -> frozenset[int]:
    """Of a file that was written while the program ran, perhaps before its import: the lines whose code it has.

    Code objects are equal only if their instructions, constants and positions are.
    """
    try:
        written = set(_nested(_compiled_quietly(source, path)))
    except (SyntaxError, ValueError):
        return frozenset()
    functions = (referrer for referrer in gc.get_referrers(namespace) if type(referrer) is FunctionType)
    running = [function.__code__ for function in functions] + [frame.f_code for frame in frames()]
    own = {code for code in running if code.co_filename == path}
    if not own <= written:
        return frozenset()
    return frozenset(line for code in own for inner in _nested(code) for _, _, line in inner.co_lines() if line)


def _compiled_quietly(source: bytes, path: str) -> CodeType:
    """`catch_warnings` would affect all threads, and make Python repeat the warnings that it shows only once."""
    filters: Any = warnings.filters
    quiet = ("ignore", None, Warning, re.compile(re.escape(path.removesuffix(".py"))), 0)
    filters.insert(0, quiet)
    try:
        return compile(source, path, "exec", dont_inherit=True)
    finally:
        filters.remove(quiet)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _start_of_process() -> float | None:
    """A time before which it read no source file. None if the system does not say, or it is a fork of another."""
    with suppress(OSError, ValueError, IndexError, AttributeError), open("/proc/self/stat", "rb") as file:
        fields = file.read().rpartition(b")")[2].split()
        if not int(fields[6]) & _FORKED_WITHOUT_EXEC:
            # The tick is rounded down, and Python takes longer than one to start.
            since_boot = (int(fields[19]) + 1) / os.sysconf("SC_CLK_TCK")
            return time.time() - (time.clock_gettime(time.CLOCK_BOOTTIME) - since_boot)
    return None


_STARTED = _start_of_process()
"""Taken on import, so that a later fork inherits it."""
