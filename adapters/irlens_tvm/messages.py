"""Collecting a pass's warnings, from C++, from `warnings` and from `logging`. The user still sees each."""

from __future__ import annotations

import logging
import os
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from irlens_instrument.record.patching import patched
from irlens_instrument.record.writer import log_entry
from irlens_tvm.stderr import StderrTap

_FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)
_TIMESTAMP = re.compile(r"^\[\d\d:\d\d:\d\d\] ", re.MULTILINE)


class Messages:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._logs: dict[int, list[str]] = {}
        """For each thread that is in a pass."""
        self._tap: StderrTap | None = None

    def attach(self, hooks: ExitStack) -> None:
        # Both hooks come before Python's deduplication, and before a logger that does not propagate.
        hooks.enter_context(patched(warnings, "warn", self._warn))
        hooks.enter_context(patched(logging.Logger, "callHandlers", self._log))
        hooks.callback(self._close)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def begin(self, last_words: Path) -> None:
        with self._lock:
            self._share(self._tap.drain() if self._tap else "")
            self._logs[threading.get_ident()] = []
            # Without a shell or a descriptor 2, only Python's messages are collected.
            with suppress(OSError):
                self._tap = self._tap or StderrTap()
                self._tap.on(last_words)

    def end(self) -> str:
        """The log of this thread's pass."""
        with self._lock:
            if self._tap:
                alone = set(self._logs) <= {threading.get_ident()}
                self._share(self._tap.off() if alone else self._tap.drain())
            return "".join(self._logs.pop(threading.get_ident(), ()))

    def _share(self, text: str) -> None:
        """All threads have one descriptor 2, so with several passes running its text may be any one's."""
        doubt = "(perhaps from another thread's compile) " * (len(self._logs) > 1)
        for message in filter(str.strip, _TIMESTAMP.split(text)):
            for log in self._logs.values():
                log.append(log_entry("warning", doubt + message))

    @contextmanager
    def _logging(self, message: str | None) -> Iterator[None]:
        """Log a message from Python, and keep its echo on stderr out of the logs."""
        with self._lock:
            self._share(self._tap.drain() if self._tap else "")
            if message and (log := self._logs.get(threading.get_ident())) is not None:
                log.append(log_entry("warning", message))
        try:
            yield
        finally:
            with self._lock:
                if self._tap:
                    self._tap.drain()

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

    def _forget(self) -> None:
        """A forked child must not share its parent's file."""
        self._lock, self._logs, self._tap = threading.RLock(), {}, None

    def _close(self) -> None:
        with self._lock:
            if self._tap:
                self._tap.close()
            self._tap = None
