"""What a kernel's statements do, and how the hardware carries them out. Lines count from 0."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from irlens_instrument.ir.kernels.activity import Activity
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.protocol import Site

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
    @property
    def is_lowered(self) -> bool:
        """Whether a kernel's own ops have given way to the instructions of one thread."""
        return False

    def of(self, line: int) -> Sequence[str]:
        """In words: `cp.async of 16 bytes`. They stay the same when a later pass only spells a decision out."""
        return ()

    def cannot_show(self, mechanism: str) -> bool:
        """Whether this text would not show it, so that what an earlier one showed still holds."""
        return False

    def at_the_end(self, mechanism: str, activities: Sequence[Activity]) -> str | None:
        """What may be said of it if the dump ends with this text, given what the line is known to do."""
        return mechanism

    def barriers(self, line: int) -> tuple[Sequence[str], Sequence[str]] | None:
        """The ops of the nearest waits before a statement, and after it. None if it uses no shared memory."""
        return None

    def mbarrier(self, line: int) -> tuple[str, Sequence[str]] | None:
        """For a copy that signals an mbarrier when it is done: that, and the ops that wait for it in any branch."""
        return None

    def pipeline(self, line: int) -> Pipeline | None:
        return None

    def shapes(self) -> Mapping[Allocation, Sequence[str]]:
        return {}

    def specialized_kernels(self) -> int:
        """In how many some warps only produce data, and others only consume it."""
        return 0


class Action(NamedTuple):
    """A call or a store, with what it can be recognized by after a pass has dropped its source line."""

    sites: Sequence[Site]
    """One for each nest of loops that it runs in."""
    buffers: frozenset[str]
    blocks: tuple[str, ...]
    """The source lines of the blocks around it, the innermost first."""


class Actions:
    """For a language whose passes replace a statement by others that do not keep its source line."""

    def actions(self) -> Sequence[Action]:
        return ()


def actions_of(module: Module) -> Sequence[Action]:
    return (module.get(Actions) or Actions()).actions()
