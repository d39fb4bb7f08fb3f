"""Collecting XLA's warnings during a compile, and giving each to the pass that wrote it."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from irlens_instrument.compilers.xla import log as xla_log
from irlens_instrument.compilers.xla.log import Message, Window
from irlens_instrument.dumps import layout
from irlens_instrument.dumps.passes import Pass, log_entry
from irlens_instrument.record.stderr import AMBIGUOUS, DumpGuard, Heard, Listener

if TYPE_CHECKING:
    from irlens_instrument.compilers.xla.tree import Span

_TICK = 0.01
"""Linux stamps files with a clock that ticks at least this often."""


class _Compiles:
    """Counts the running compiles of the whole process, recorded or not."""

    lock = threading.Lock()
    running = begun = 0


@contextmanager
def compiling() -> Iterator[None]:
    with _Compiles.lock:
        _Compiles.running += 1
        _Compiles.begun += 1
    try:
        yield
    finally:
        with _Compiles.lock:
            _Compiles.running -= 1


class Messages:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._found: list[Message] = []
        self._is_alone = True
        self._blur = _TICK
        self.note: str | None = None

    @contextmanager
    def listening(self, guard: DumpGuard | None) -> Iterator[None]:
        with suppress(OSError):
            # The clock of a network's file system is not this machine's, and some count whole seconds.
            os.utime(self._directory)
            stamp = self._directory.stat().st_mtime
            self._blur = _TICK + abs(time.time() - stamp) + 2 * stamp.is_integer()
        begun, self._is_alone = _Compiles.begun, _Compiles.running == 1
        listener = Listener(self._directory / layout.CRASH_LOG, guard)
        self.note = listener.note
        try:
            yield
        finally:
            writes = _whole_writes(listener.close())
            self._found = [message for each in writes for message in xla_log.messages(each.text, each.time)]
            self._is_alone &= begun == _Compiles.begun
            self.note = listener.note

    def write_error(self, directory: str) -> str | None:
        return xla_log.write_error(self._found, directory)

    def assign(self, spans: Mapping[Pass, Span], *, is_exact: bool) -> tuple[dict[Pass, str], list[str]]:
        """The log of each pass that has one, and the warnings whose pass cannot be told."""
        if not (self._found and self._is_alone):
            return {}, [AMBIGUOUS + message.text for message in self._found]
        windows = {step: Window(*(path.stat().st_mtime for path in span)) for step, span in spans.items()}
        logs: dict[Pass, str] = {}
        others = []
        for message in self._found:
            if step := xla_log.writer_of(message, windows, self._blur, is_exact=is_exact and self._blur < 3 * _TICK):
                logs[step] = logs.get(step, "") + log_entry("warning", message.text)
            else:
                others.append(message.text)
        return logs, others


def _whole_writes(chunks: list[Heard]) -> list[Heard]:
    """Join the parts of a message that was larger than the pipe."""
    joined: list[Heard] = []
    for chunk in chunks:
        if joined and not joined[-1].text.endswith("\n") and xla_log.messages(joined[-1].text):
            joined[-1] = joined[-1]._replace(text=joined[-1].text + chunk.text)
        else:
            joined.append(chunk)
    return joined
