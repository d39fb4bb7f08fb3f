"""Which buffers and source lines explain the difference between the memory of two compiles."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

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
    sizes: list[Counter[str]] = [Counter(), Counter()]
    counts: list[Counter[str]] = [Counter(), Counter()]
    examples: dict[str, dict[int, Buffer]] = {}
    for side, usage in enumerate(sides):
        for buffer, size in usage.shares if usage else ():
            sizes[side][what := key(buffer)] += size
            counts[side][what] += 1
            examples.setdefault(what, {}).setdefault(side, buffer)
    found = (
        Change(what, (sizes[0][what], sizes[1][what]), (counts[0][what], counts[1][what]), list(own.values()))
        for what, own in examples.items()
    )
    return sorted((each for each in found if each.growth), key=lambda each: -abs(each.growth))
