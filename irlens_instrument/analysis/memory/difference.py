"""Which buffers and source lines explain the difference between the memory of two compiles."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.memory.usage import Usage, source_of
from irlens_instrument.ir.memory.model import Buffer


class Change(NamedTuple):
    """Buffers that are alike. Each pair has the first compile's figure and then the second's."""

    what: str
    bytes: tuple[int, int]
    counts: tuple[int, int]
    examples: Sequence[Buffer]
    """The largest of each side that has any."""

    @property
    def growth(self) -> int:
        return self.bytes[1] - self.bytes[0]


@dataclass(frozen=True)
class Difference:
    """Of one space. A side is None if that compile lacks the space."""

    sides: tuple[Usage | None, Usage | None]
    buffers: Sequence[Change]
    sources: Sequence[Change]

    @property
    def either(self) -> Usage:
        return next(filter(None, self.sides))

    @property
    def is_explained(self) -> bool:
        """The buffers of a scheduled program explain only its peak, which must be known."""
        return self.either.space.schedule is None or all(side.peak is not None for side in self.sides if side)


def space_differences(first: Sequence[Usage], second: Sequence[Usage]) -> Iterator[Difference]:
    functions = [list(dict.fromkeys(each.space.function for each in side)) for side in (first, second)]
    # Two kernels that are each alone, or each the only one without a partner, are one kernel under two names.
    lone = [[name for name in own if name not in other] for own, other in (functions, functions[::-1])]
    renamed = {lone[1][0]: lone[0][0]} if len(lone[0]) == len(lone[1]) == 1 else {}
    old = {(each.space.function, each.space.name): each for each in first}
    new = {(renamed.get(each.space.function, each.space.function), each.space.name): each for each in second}
    for key in old | new:
        sides = old.get(key), new.get(key)
        # A scheduled program's names are numbered anew in each compile.
        is_named = all(each.space.schedule is None for each in sides if each)
        by_buffer = _changes(sides, (lambda buffer: buffer.name) if is_named else _likeness)
        yield Difference(sides, by_buffer, _changes(sides, lambda buffer: os.path.basename(source_of(buffer))))


def _likeness(buffer: Buffer) -> str:
    return f"{buffer.shape} {'argument' if buffer.kind == 'argument' else buffer.made_by or buffer.kind}"


def _changes(sides: Sequence[Usage | None], key: Callable[[Buffer], str]) -> list[Change]:
    old, new = (grouped(usage.shares if usage else (), lambda share: key(share[0])) for usage in sides)
    found = []
    for what in old | new:
        first, second = old.get(what, []), new.get(what, [])
        sizes = sum(size for _, size in first), sum(size for _, size in second)
        found.append(Change(what, sizes, (len(first), len(second)), [buffer for buffer, _ in first[:1] + second[:1]]))
    return sorted((change for change in found if change.growth), key=lambda change: -abs(change.growth))
