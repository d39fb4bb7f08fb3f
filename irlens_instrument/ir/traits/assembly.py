"""The instructions of machine code, each with the source line that it is the code of. Line numbers count from 0."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from irlens_instrument.ir.protocol import users_own

Purpose = Literal["load", "store", "copy", "atomic", "shuffle", "barrier", "spill"]
"""A `copy` goes between two memories, and through no register."""


class Instruction(NamedTuple):
    opcode: str
    """In full: `ld.global.v4.b32`."""
    line: int
    positions: tuple[str, ...]
    """Each `file:line:column` of its call stack, the innermost first."""
    depth: int
    """How many loops are around it."""
    purpose: Purpose | None = None
    space: str | None = None
    """`global` or `shared`."""
    width: int | None = None
    """The bytes that it moves for one thread."""

    @property
    def sources(self) -> tuple[str, ...]:
        return _without_columns(self.positions)

    @property
    def source(self) -> str | None:
        return users_own(self.sources)


class Assembly:
    def instructions(self) -> Sequence[Instruction]:
        raise NotImplementedError


def place_of(positions: Iterable[str]) -> tuple[str, ...]:
    """What an op and its instructions have in common. Machine code may name a caller's file without its directory."""
    return tuple(map(os.path.basename, positions))


@lru_cache(maxsize=4096)
def _without_columns(positions: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(position.rpartition(":")[0] for position in positions)
