"""What to record, from `trace()`'s keywords or from the environment."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import cast, get_args

from irlens_instrument.dumps.passes import Level
from irlens_instrument.phrases import is_off, is_on
from irlens_instrument.record.problems import warn
from irlens_instrument.sizes import parse_size

DEFAULT_MAX_BYTES = 10 * 10**9


def _ranks(default: str = "all") -> frozenset[int] | None:
    text = os.environ.get("IRLENS_RANKS", "").strip().lower() or default
    if text != "all" and not re.fullmatch(r"\d+([\s,]+\d+)*", text):
        _bad("IRLENS_RANKS", "a list of numbers such as 0,8, or `all`", default)
        text = default
    return None if text == "all" else frozenset(map(int, re.findall(r"\d+", text)))


def _max_bytes() -> int:
    text = os.environ.get("IRLENS_MAX_BYTES", "").strip()
    if (size := parse_size(text)) is not None:
        return size
    if text:
        _bad("IRLENS_MAX_BYTES", "a size such as 500000000 or 2GB", "10GB")
    return DEFAULT_MAX_BYTES


def _kernels() -> str | None:
    text = os.environ.get("IRLENS_KERNELS", "").strip()
    return None if is_off(text) else "*" if is_on(text) else text


def _bad(variable: str, expected: str, instead: str) -> None:
    warn("bad-setting", f"{variable}={os.environ[variable]!r} is not {expected}. Using {instead}.", about=variable)


@dataclass(frozen=True)
class Settings:
    """`docs/recording.md` describes each."""

    only: str | None = None
    level: Level = "all"
    recompile: bool | None = None
    """None means yes, except in a job of several processes."""
    label: str | None = None
    constants: bool = False
    ranks: frozenset[int] | None = field(default_factory=_ranks)
    """The ranks that record at `level`; the others record at `final`. None means all."""
    max_bytes: int = field(default_factory=_max_bytes)
    kernels: str | None = field(default_factory=_kernels)
    """A glob on the names of the kernels inside a compile whose own passes are wanted, whatever that costs."""

    def __post_init__(self) -> None:
        if self.level not in get_args(Level):
            raise ValueError(f"level must be 'all', 'timed', 'changed' or 'final', not {self.level!r}")
        for name in ("only", "label"):
            if not isinstance(getattr(self, name), str | None):
                raise TypeError(f"{name} must be a string, not {getattr(self, name)!r}")

    def wants(self, name: str, *, eager: bool = False) -> bool:
        """`eager` is for what a compiler builds of its own accord, such as JAX for `x + 1`."""
        if self.only is None:
            return not eager
        return fnmatchcase(name, self.only) or fnmatchcase(name.removeprefix("jit_"), self.only)

    def bypasses_caches(self, processes: int = 1) -> bool:
        """By default not in a job, where a rank that compiles while the others hit their cache can wait forever."""
        return processes == 1 if self.recompile is None else self.recompile

    def level_for(self, process: int) -> Level:
        return self.level if self.ranks is None or process in self.ranks else "final"


def from_environment() -> Settings:
    """Every rank of a job has the same environment, so all of them bypass the persistent cache alike."""
    level = os.environ.get("IRLENS_LEVEL", "").strip().lower() or "all"
    if level not in get_args(Level):
        _bad("IRLENS_LEVEL", "all, timed, changed or final", "all")
        level = "all"
    return Settings(
        only=os.environ.get("IRLENS_ONLY") or None,
        level=cast(Level, level),
        recompile=not is_off(os.environ.get("IRLENS_RECOMPILE") or "1"),
        constants=not is_off(os.environ.get("IRLENS_CONSTANTS", "")),
        ranks=_ranks("0"),
    )
