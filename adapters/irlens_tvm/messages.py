"""Collecting a pass's warnings, from C++, from `warnings` and from `logging`. The user still sees each."""

from __future__ import annotations

import logging
import os
import re
import threading
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import Any

from irlens.plugin import Stderr, log_entry, patched

_FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)
_TIMESTAMP = re.compile(r"^\[\d\d:\d\d:\d\d\] (?:: )?", re.MULTILINE)
# An autotuner redraws its bars while passes run on other threads.
_PROGRESS_BAR = re.compile(r"\r(?!\n)(?:(?!\[\d\d:\d\d:\d\d\] )[^\r\n])*|\x1b\[A")


class PassLog:
    """The warnings of one running pass."""

    def __init__(self, stderr: Stderr) -> None:
        self.thread = threading.get_ident()
        self.stderr = stderr
        self.entries: list[str] = []
        stderr.listen()
        _logs.add(self)

    def end(self) -> str:
        _logs.discard(self)
        self.stderr.close()
        self.add_stderr()
        return "".join(self.entries)

    def add_stderr(self) -> None:
        """Add what was last taken. If several passes are running, any of them may have written it."""
        doubt = Stderr.AMBIGUOUS if self.stderr.is_shared else ""
        text = "".join(_PROGRESS_BAR.sub("", piece.text) for piece in self.stderr.pieces)
        self.entries += (log_entry("warning", doubt + entry) for entry in _TIMESTAMP.split(text) if entry.strip())


_logs: set[PassLog] = set()
"""Those of the passes that are running, on any thread."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_logs.clear)


def attach(hooks: ExitStack) -> None:
    # Both hooks come before Python's deduplication, and before a logger that does not propagate.
    hooks.enter_context(patched(warnings, "warn", _warn))
    hooks.enter_context(patched(logging.Logger, "callHandlers", _log))


def _logging(message: str | None) -> AbstractContextManager[None]:
    """Log a message from Python, and keep its echo on stderr out of the logs."""
    for log in list(_logs):
        if message and log.thread == threading.get_ident():
            log.stderr.take()
            log.add_stderr()
            log.entries.append(log_entry("warning", message))
    return Stderr.unheard()


def _warn(
    warn: Callable[..., None], message: Any, category: Any = None, stacklevel: int = 1, *args: Any, **kwargs: Any
) -> None:
    # This function and its wrapper are two more frames.
    stacklevel = max(stacklevel, 2 if kwargs.get("skip_file_prefixes") else 1) + 2
    if not _logs:
        return warn(message, category, stacklevel, *args, **kwargs)
    kind = type(message) if isinstance(message, Warning) else category or UserWarning
    wanted = isinstance(kind, type) and not issubclass(kind, _FOR_DEVELOPERS)
    with _logging(f"{kind.__name__}: {message}" if wanted else None):
        return warn(message, category, stacklevel, *args, **kwargs)


def _log(call: Callable[..., None], logger: logging.Logger, record: logging.LogRecord) -> None:
    if not _logs:
        return call(logger, record)
    message = None
    # A record that cannot be formatted is for `logging` to report.
    with suppress(Exception):
        if record.levelno >= logging.WARNING and record.name != "py.warnings":
            message = f"{record.name}: {record.getMessage()}"
    with _logging(message):
        return call(logger, record)
