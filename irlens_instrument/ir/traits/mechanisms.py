"""How the hardware carries out a kernel's statements. Lines count from 0."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

Allocation = tuple[str, int]
"""A buffer's name, and how many of that name are allocated before it. Two kernels may use one name."""


class Pipeline(NamedTuple):
    """A loop that asks to be pipelined, and is not yet."""

    stages: int
    """As many as were asked for."""
    plan: Sequence[int]
    """The stage of each statement, once they are chosen."""
    buffers: frozenset[Allocation]
    """Those that its statements name."""
    trips: int | None


class Mechanisms:
    def of(self, line: int) -> Sequence[str]:
        """In words: `cp.async of 16 bytes`. They stay the same when a later pass only spells a decision out."""
        return ()

    def cannot_show(self, mechanism: str) -> bool:
        """Whether this text would not show it, so that what an earlier one showed still holds."""
        return False

    def at_the_end(self, mechanism: str) -> str:
        """What may be said of it if the dump ends with this text."""
        return mechanism

    def barriers(self, line: int) -> tuple[Sequence[str], Sequence[str]] | None:
        """The ops of the nearest waits before a statement, and after it. None if it uses no shared memory."""
        return None

    def pipeline(self, line: int) -> Pipeline | None:
        return None

    def shapes(self) -> Mapping[Allocation, Sequence[str]]:
        return {}

    def specialized_kernels(self) -> int:
        """In how many some warps only produce data, and others only consume it."""
        return 0
