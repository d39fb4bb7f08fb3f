"""Asking XLA's GPU autotuner for its choices and its candidates' times, and keeping them with the compile."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from irlens.plugin import Level, xla_dump
from irlens_xla import internals
from irlens_xla.user_flags import UserFlags

# Each flag's names, the newest last.
_WRITE_CHOICES = ("xla_gpu_dump_autotune_results_to", "xla_dump_autotune_cache_to")
_WRITE_TIMES = ("xla_gpu_dump_autotune_logs_to", "xla_dump_autotune_logs_to")
LOAD_CHOICES = ("xla_gpu_load_autotune_results_from", "xla_load_autotune_cache_from")
OPTIONS = (*_WRITE_CHOICES, *_WRITE_TIMES)

_TEXT_SUFFIXES = (".txt", ".textproto", ".prototxt", ".pbtxt")
"""XLA writes any other file as a binary message."""


def current(names: tuple[str, str]) -> str:
    """The one of a flag's names that this jaxlib takes."""
    return names[internals.HAS_RENAMED_AUTOTUNE_FLAGS]


class AutotunerFiles:
    """A file that the user has asked for stays theirs, and is copied after the compile."""

    def __init__(self, flags: UserFlags, level: Level) -> None:
        self._level = level
        self._users = {
            xla_dump.CHOICES: _named_by(flags, _WRITE_CHOICES),
            xla_dump.TIMES: _named_by(flags, _WRITE_TIMES),
        }
        self._loaded = _named_by(flags, LOAD_CHOICES)
        # XLA appends to the logs.
        self._earlier_times = _size(self._users[xla_dump.TIMES])

    def options(self, directory: str) -> dict[str, Any]:
        wanted = {xla_dump.CHOICES: _WRITE_CHOICES} | ({} if self._level == "final" else {xla_dump.TIMES: _WRITE_TIMES})
        return {current(flag): os.path.join(directory, name) for name, flag in wanted.items() if not self._users[name]}

    def collect(self, directory: Path) -> None:
        """Put into `directory` what XLA wrote elsewhere. With no GPU it writes nothing, and only loads choices."""
        with suppress(OSError):
            for source in (self._users[xla_dump.CHOICES], self._loaded):
                if source and not (directory / xla_dump.CHOICES).exists() and _is_text(source) and source.is_file():
                    shutil.copyfile(source, directory / xla_dump.CHOICES)
            if self._level == "final":
                return
            if (own := self._users[xla_dump.TIMES]) and _is_text(own):
                _append(own, self._earlier_times, directory / xla_dump.TIMES)
            if self._loaded and self._loaded.name == xla_dump.CHOICES:
                _append(self._loaded.with_name(xla_dump.TIMES), 0, directory / xla_dump.TIMES)


def without_empty_choices(artifacts: Mapping[str, Path], directory: Path) -> dict[str, Path]:
    """XLA's own file of choices has the same name among the artifacts. The one that has any is kept."""
    kept = {name: path for name, path in artifacts.items() if name != xla_dump.TIMES or path.stat().st_size}
    if xla_dump.holds_choices(directory / xla_dump.CHOICES, xla_dump.read_fresh):
        kept[xla_dump.CHOICES] = directory / xla_dump.CHOICES
    return kept


def _named_by(flags: UserFlags, names: tuple[str, str]) -> Path | None:
    return next((Path(str(value)) for name in reversed(names) if (value := flags.get(name))), None)


def _is_text(path: Path) -> bool:
    return path.name.endswith(_TEXT_SUFFIXES)


def _size(path: Path | None) -> int:
    return path.stat().st_size if path and path.is_file() else 0


def _append(source: Path, start: int, target: Path) -> None:
    if _size(source) > start:
        with source.open("rb") as given, target.open("ab") as kept:
            given.seek(start)
            shutil.copyfileobj(given, kept)
