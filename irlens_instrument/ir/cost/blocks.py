"""A program as blocks of work inside loops and branches, and how often each block runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from irlens_instrument.ir.cost.work import Work

_MOST_EXECUTIONS = 1 << 128
"""A count is cut off here, so that a float can hold what it is multiplied with."""
_FLOPS, _BYTES = attrgetter("flops"), attrgetter("bytes")


class Label(NamedTuple):
    """Which op does a piece of work."""

    name: str
    line: int
    source: str | None
    runner: str = ""
    """The library or the emitter whose code it is, once that is decided."""


class Repeat(NamedTuple):
    block: Block
    times: int | None
    """None if it is unknown, and then the block counts once."""
    label: Label


class Branches(NamedTuple):
    """At most one of them runs."""

    blocks: Sequence[Block]
    label: Label


@dataclass(eq=False)
class Block:
    """Ops that run equally often. One that is run from several places is built once."""

    works: Sequence[Work] = ()
    labels: Callable[[], Iterable[Label]] = tuple
    """One for each of the works. A total does not need them."""
    inner: Sequence[Repeat | Branches] = ()

    @cached_property
    def total(self) -> tuple[int, int]:
        """The flops and the bytes of one execution."""
        runs = [(block.total, times) for block, times, _ in self.runs()]
        flops = sum(map(_FLOPS, self.works)) + sum(total[0] * times for total, times in runs)
        return flops, sum(map(_BYTES, self.works)) + sum(total[1] * times for total, times in runs)

    def runs(self) -> Iterator[tuple[Block, int, Repeat | Branches]]:
        """Each block that it runs, and how often. Of the branches of a conditional, the costliest counts."""
        for part in self.inner:
            if isinstance(part, Repeat):
                yield part.block, 1 if part.times is None else part.times, part
            else:
                costliest = max(range(len(part.blocks)), key=lambda number: part.blocks[number].total, default=0)
                yield from ((block, int(number == costliest), part) for number, block in enumerate(part.blocks))


@dataclass
class Count:
    executions: int = 0
    loops: dict[Label, None] = field(default_factory=dict)
    """Those around it whose trip count is unknown."""
    conditionals: dict[Label, None] = field(default_factory=dict)

    @property
    def is_certain(self) -> bool:
        return not self.loops and not self.conditionals


def counts(program: Block, runs: int = 1) -> dict[Block, Count]:
    """In time proportional to the blocks and not to the paths to them."""
    finished: dict[Block, Count] = {}
    _finish(program, finished)
    finished[program].executions = min(runs, _MOST_EXECUTIONS)
    for block, own in reversed(finished.items()):
        for inner, times, part in block.runs():
            count = finished[inner]
            count.executions = min(count.executions + own.executions * times, _MOST_EXECUTIONS)
            count.loops |= own.loops
            count.conditionals |= own.conditionals
            if isinstance(part, Branches):
                count.conditionals[part.label] = None
            elif part.times is None or count.executions == _MOST_EXECUTIONS:
                count.loops[part.label] = None
    return dict(reversed(finished.items()))


def _finish(block: Block, finished: dict[Block, Count]) -> None:
    for part in reversed(block.inner):
        for inner in [part.block] if isinstance(part, Repeat) else part.blocks:
            if inner not in finished:
                _finish(inner, finished)
    # With the inner ones first, no total has to go deep.
    block.total  # noqa: B018
    finished[block] = Count()
