"""A program as blocks of work inside loops and branches, and how often each block runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from irlens_instrument.ir.cost.work import Work

_MOST_EXECUTIONS = 1 << 128
"""A count is cut off here, so that a float can hold what it is multiplied with."""
_HEAVIEST = 1e200
_FLOPS, _BYTES = attrgetter("flops"), attrgetter("bytes")


class Label(NamedTuple):
    """Which op does a piece of work."""

    name: str
    line: int
    source: str | None
    runner: str = ""
    """The library or the emitter whose code it is, once that is decided."""
    within: str | None = None
    """The kernel that it is a statement of, in a text that may have several."""
    product_sources: Sequence[str | None] = ()
    """The line of each of its matmuls, if it has several."""


class Repeat(NamedTuple):
    block: Block
    times: int | None
    """None if it is unknown, and then the block counts once."""
    label: Label

    @property
    def blocks(self) -> Sequence[Block]:
        return [self.block]


class Branches(NamedTuple):
    """At most one of them runs."""

    blocks: Sequence[Block]
    label: Label
    has_else: bool = True
    """Whether one of them always runs."""


@dataclass(eq=False)
class Block:
    """Ops that run equally often. One that is run from several places is built once."""

    works: Sequence[Work] = ()
    labels: Callable[[], Iterable[Label]] = tuple
    """One for each of the works. A total does not need them."""
    inner: Sequence[Repeat | Branches] = ()


@dataclass
class Count:
    executions: int = 0
    loops: dict[Label, None] = field(default_factory=dict)
    """Those around it whose trip count is unknown."""
    conditionals: dict[Label, None] = field(default_factory=dict)

    @property
    def is_certain(self) -> bool:
        return not self.loops and not self.conditionals


_Weights = Mapping[Block, tuple[float, ...]]
Weigh = Callable[[Block], float]
"""What a block's own ops add to a sum in one execution."""


def flops_in(block: Block) -> int:
    return sum(map(_FLOPS, block.works))


def bytes_in(block: Block) -> int:
    return sum(map(_BYTES, block.works))


def counts(program: Block, runs: int = 1, weigh: Weigh = flops_in, *, is_least: bool = False) -> dict[Block, Count]:
    """With the branches that weigh the most, and one trip of a loop of unknown count. Or with the least, and no trip.

    Each block comes before those that it runs. This takes time in proportion to the blocks, not the paths to them.
    """
    found: dict[Block, Count] = {}
    _finish(program, found)
    has_branches = any(isinstance(part, Branches) for block in found for part in block.inner)
    weights = _weights(found, weigh, is_least) if has_branches else {}
    found[program].executions = min(runs, _MOST_EXECUTIONS)
    for block, own in reversed(found.items()):
        for inner, times, part in _runs(block, weights, is_least):
            count = found[inner]
            count.executions = min(count.executions + own.executions * times, _MOST_EXECUTIONS)
            count.loops |= own.loops
            count.conditionals |= own.conditionals
            if isinstance(part, Branches):
                count.conditionals[part.label] = None
            elif part.times is None or count.executions == _MOST_EXECUTIONS:
                count.loops[part.label] = None
    return dict(reversed(found.items()))


def summed(program: Block, weigh: Callable[[Block], int], runs: int = 1) -> int:
    """With the branches that make it largest."""
    return sum(weigh(block) * count.executions for block, count in counts(program, runs, weigh).items())


def _finish(block: Block, finished: dict[Block, Count]) -> None:
    for part in reversed(block.inner):
        for inner in part.blocks:
            if inner not in finished:
                _finish(inner, finished)
    finished[block] = Count()


def _weights(blocks: Iterable[Block], weigh: Weigh, is_least: bool) -> _Weights:
    """The inner blocks come first. Flops and bytes decide a tie, so that the sums agree on a branch where they can."""
    weights: dict[Block, tuple[float, ...]] = {}
    for block in blocks:
        runs = [(weights[inner], times) for inner, times, _ in _runs(block, weights, is_least)]
        weights[block] = tuple(
            min(own + sum(weight[number] * min(times, _MOST_EXECUTIONS) for weight, times in runs), _HEAVIEST)
            for number, own in enumerate((weigh(block), flops_in(block), bytes_in(block)))
        )
    return weights


def _runs(block: Block, weights: _Weights, is_least: bool) -> Iterator[tuple[Block, int, Repeat | Branches]]:
    """Each block that it runs, and how often."""
    for part in block.inner:
        if isinstance(part, Repeat):
            yield part.block, int(not is_least) if part.times is None else part.times, part
            continue
        own = [weights[inner] for inner in part.blocks]
        takes_none = not own or (is_least and not part.has_else)
        taken = None if takes_none else own.index(min(own) if is_least else max(own))
        yield from ((inner, int(number == taken), part) for number, inner in enumerate(part.blocks))
