"""Writing down the compiles that a block did not record, so that no answer takes the recording for whole."""

from __future__ import annotations

import os
import threading
from contextlib import suppress
from pathlib import Path

from irlens_instrument.dumps.locations import holds_compiles
from irlens_instrument.dumps.unrecorded import Unrecorded, file_name

_SPARE = ".spare"


class Omissions:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._pending: list[Unrecorded] = []
        self._process = os.getpid()
        self._has_dumps = False

    def add(self, compile: Unrecorded, recording: Path) -> None:
        with self._lock:
            self._own().append(compile)
        self.write(recording)

    def keep_spare(self, recording: Path) -> None:
        """Keep an empty file that can be renamed, for a disk that has no room even for one of those."""
        with suppress(OSError):
            (recording / _SPARE).touch()

    def write(self, recording: Path) -> None:
        """Some wait for a dump, since a program that has nothing else leaves no directory."""
        with self._lock, suppress(OSError):
            pending = self._own()
            self._has_dumps = self._has_dumps or (bool(pending) and holds_compiles(recording))
            if any(compile.cause not in ("eager", "only-run") for compile in pending):
                recording.mkdir(parents=True, exist_ok=True)
            elif not self._has_dumps:
                return
            # The losses go first, in case there is room for one file only.
            for cause in sorted({compile.cause for compile in pending}, key=lambda cause: cause == "eager"):
                path = recording / file_name(cause)
                if cause != "eager" and not path.exists():
                    with suppress(OSError):
                        (recording / _SPARE).rename(path)
                with path.open("a", encoding="utf-8", errors="replace") as file:
                    file.write("".join(compile.line for compile in pending if compile.cause == cause))
                pending[:] = [compile for compile in pending if compile.cause != cause]

    def close(self, recording: Path) -> None:
        self.write(recording)
        with suppress(OSError):
            (recording / _SPARE).unlink()

    def _own(self) -> list[Unrecorded]:
        """A forked child leaves its parent's to the parent."""
        if self._process != os.getpid():
            self._process, self._pending = os.getpid(), []
        return self._pending
