"""Files that a reader makes for itself. They go away at exit."""

from __future__ import annotations

import atexit
import hashlib
import shutil
import tempfile
from functools import cached_property
from pathlib import Path

from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.dumps.text import read_fresh
from irlens_instrument.errors import InputError
from irlens_instrument.ir.language import Language


def scratch_directory() -> Path:
    directory = Path(tempfile.mkdtemp(prefix="irlens-"))
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return directory


class Spool:
    """Keeps snapshots on disk, each text once, so that memory does not grow with the input."""

    def __init__(self, directory: Path | None = None) -> None:
        """By default its files last until the process ends."""
        self._given = directory
        self._snapshots: dict[bytes, Snapshot] = {}

    @cached_property
    def _directory(self) -> Path:
        return self._given or scratch_directory()

    def snapshot(self, text: str, origin: str, language: Language | None = None) -> Snapshot:
        data = text.encode(errors="replace")
        key = hashlib.sha256(data).digest()
        if key not in self._snapshots:
            path = self._directory / f"{len(self._snapshots)}.txt"
            try:
                path.write_bytes(data)
            except OSError as error:
                advice = "Set TMPDIR to a directory with room for it."
                raise InputError(f"{origin}: cannot be copied to {path.parent}: {error.strerror}. {advice}") from error
            self._snapshots[key] = Snapshot(origin, path, language=language, read=read_fresh)
        return self._snapshots[key]
