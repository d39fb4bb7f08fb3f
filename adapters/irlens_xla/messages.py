"""Collecting XLA's warnings during a compile, and giving each to the pass that wrote it."""

from __future__ import annotations

import os
import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from irlens.plugin import CompileWriter, DumpGuard, Pass, Stderr, log_entry, xla_dump

_TICK = 0.01
"""Linux stamps files with a clock that ticks at least this often."""
# These log while a program runs, which goes on during a compile, or between passes.
_NOT_FROM_A_PASS = r"rendezvous|allocator|coordination|pjrt|_client\.|cuda_|nccl|^dump\."
_WRITE_ERROR = r"(?m)Could not (?:write XLA|create dir).*[:;] ([^:;\n]+)$"


class Window(NamedTuple):
    """When a pass ran, as far as the clock of the files around it tells."""

    start: float
    stop: float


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
    def __init__(self, writer: CompileWriter) -> None:
        self._writer = writer
        self._found: list[xla_dump.Message] = []
        self._is_alone = True
        self._blur = _TICK
        self.is_heard = True

    @contextmanager
    def listening(self, guard: DumpGuard | None) -> Iterator[None]:
        with suppress(OSError):
            # The clock of a network's file system is not this machine's, and some count whole seconds.
            os.utime(self._writer.directory)
            stamp = self._writer.directory.stat().st_mtime
            self._blur = _TICK + abs(time.time() - stamp) + 2 * stamp.is_integer()
        begun, self._is_alone = _Compiles.begun, _Compiles.running == 1
        stderr = Stderr(self._writer)
        self.is_heard = stderr.listen(guard)
        try:
            yield
        finally:
            stderr.close()
            self._found = [message for write in _whole_writes(stderr) for message in xla_dump.messages(*write)]
            self._is_alone &= begun == _Compiles.begun

    def write_error(self, directory: str) -> str | None:
        """The system's reason, if XLA said that it could not write a file into `directory`."""
        errors = (re.search(_WRITE_ERROR, message.text) for message in self._found if directory in message.text)
        return next((error[1] for error in errors if error), None)

    def assign(self, spans: Mapping[Pass, tuple[Path, Path]], *, is_exact: bool) -> tuple[dict[Pass, str], list[str]]:
        """The log of each pass that has one, and the warnings whose pass cannot be told."""
        if not (self._found and self._is_alone):
            return {}, [Stderr.AMBIGUOUS + message.text for message in self._found]
        windows = {step: Window(*(path.stat().st_mtime for path in span)) for step, span in spans.items()}
        logs: dict[Pass, str] = {}
        others = []
        for message in self._found:
            if step := writer_of(message, windows, self._blur, is_exact=is_exact and self._blur < 3 * _TICK):
                logs[step] = logs.get(step, "") + log_entry("warning", message.text)
            else:
                others.append(message.text)
        return logs, others


def writer_of(message: xla_dump.Message, windows: Mapping[Pass, Window], blur: float, *, is_exact: bool) -> Pass | None:
    """The innermost pass that is known to have written a message.

    A file's time can be off by `blur`, and a pass is often shorter than that. So a pass counts if it is the only
    one near that time that writes such a message, or if it was surely running. Without `is_exact`, a window also
    holds passes that were not dumped.
    """
    near = [step for step, window in windows.items() if window.start - blur <= message.time <= window.stop + blur]
    named = [step for step in near if message.could_be_from(step)]
    # A pipeline can have the name of a file, as `spmd-partitioner` has.
    named = [step for step in named if not any(inner in named for inner in step.walk() if inner is not step)]
    if len(named) == 1:
        return named[0]
    if not is_exact or re.search(_NOT_FROM_A_PASS, message.text.partition(":")[0]):
        return None
    # A file's time is never later than its writing, so only the start is in doubt.
    running = [step for step in near if windows[step].start + blur <= message.time <= windows[step].stop]
    return min(running, key=lambda step: sum(1 for _ in step.walk()), default=None)


def _whole_writes(stderr: Stderr) -> list[tuple[str, float]]:
    """Each with its time. The parts of a message that was larger than the pipe are joined."""
    joined: list[tuple[str, float]] = []
    for piece in stderr.pieces:
        if joined and not joined[-1][0].endswith("\n") and xla_dump.messages(joined[-1][0]):
            text, began = joined.pop()
            joined.append((text + piece.text, began))
        else:
            joined.append((piece.text, piece.time))
    return joined
