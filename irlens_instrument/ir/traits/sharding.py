"""What a program for several devices says of its communication."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from irlens_instrument.ir.module import Module


class Uncounted(NamedTuple):
    """An instruction that communicates, or may, in a way that a structure does not count."""

    ops: frozenset[str]
    """The collectives that it may run."""
    reason: str


class Sharding:
    def may_gain_collectives(self) -> bool:
        """Whether it is sharded and not yet partitioned, so that most of its communication is still to come."""
        return False

    def uncounted(self) -> Sequence[Uncounted]:
        """The communication that `structure` lacks, such as a library's."""
        return ()


def sharding_of(module: Module) -> Sharding:
    """A language without the trait has no sharding."""
    return module.get(Sharding) or Sharding()
