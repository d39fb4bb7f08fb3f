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

    def add_stderr(self) -> None:
        """Add what was last taken. If several passes are running, any of them may have written it."""
        doubt = Stderr.AMBIGUOUS if self.stderr.is_shared else ""
        text = "".join(_PROGRESS_BAR.sub("", piece.text) for piece in self.stderr.pieces)
        self.entries += (log_entry("warning", doubt + entry) for entry in _TIMESTAMP.split(text) if entry.strip())


class Messages:
    def __init__(self) -> None:
        self._logs: set[PassLog] = set()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._logs.clear)

    def attach(self, hooks: ExitStack) -> None:
        # Both hooks come before Python's deduplication, and before a logger that does not propagate.
        hooks.enter_context(patched(warnings, "warn", self._warn))
        hooks.enter_context(patched(logging.Logger, "callHandlers", self._log))

    def begin(self, stderr: Stderr) -> PassLog:
        log = PassLog(stderr)
        self._logs.add(log)
        return log

    def end(self, log: PassLog) -> str:
        self._logs.discard(log)
        log.stderr.close()
        log.add_stderr()
        return "".join(log.entries)

    def _logging(self, message: str | None) -> AbstractContextManager[None]:
        """Log a message from Python, and keep its echo on stderr out of the logs."""
        for log in list(self._logs):
            if message and log.thread == threading.get_ident():
                log.stderr.take()
                log.add_stderr()
                log.entries.append(log_entry("warning", message))
        return Stderr.unheard()

    def _warn(
        self,
        warn: Callable[..., None],
        message: Any,
        category: Any = None,
        stacklevel: int = 1,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        # This method and its wrapper are two more frames.
        stacklevel = max(stacklevel, 2 if kwargs.get("skip_file_prefixes") else 1) + 2
        if not self._logs:
            return warn(message, category, stacklevel, *args, **kwargs)
        kind = type(message) if isinstance(message, Warning) else category or UserWarning
        wanted = isinstance(kind, type) and not issubclass(kind, _FOR_DEVELOPERS)
        with self._logging(f"{kind.__name__}: {message}" if wanted else None):
            return warn(message, category, stacklevel, *args, **kwargs)

    def _log(self, call: Callable[..., None], logger: logging.Logger, record: logging.LogRecord) -> None:
        if not self._logs:
            return call(logger, record)
        message = None
        # A record that cannot be formatted is for `logging` to report.
        with suppress(Exception):
            if record.levelno >= logging.WARNING and record.name != "py.warnings":
                message = f"{record.name}: {record.getMessage()}"
        with self._logging(message):
            return call(logger, record)
