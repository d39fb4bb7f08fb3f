"""How full a space is over time, and what fills it at its peak."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.ir.memory.model import Buffer, Space, known_sum
from irlens_instrument.ir.memory.sweep import Addresses, extent, predecessors

NO_SOURCE = "(no source line)"


class SourceRow(NamedTuple):
    source: str
    """`file:line`, or words in parentheses for buffers that have none."""
    bytes: int
    buffers: Sequence[Buffer]
    """The largest first."""


@dataclass(frozen=True)
class Usage:
    space: Space

    @cached_property
    def curve(self) -> Sequence[tuple[int, int]] | None:
        """Each step at which the live bytes change, with those bytes. What two buffers share counts once."""
        buffers = [each for each in self.space.buffers if each.live]
        if not buffers or any(each.bytes is None or not self.is_located(each) for each in buffers):
            return None
        changes: dict[int, list[tuple[Buffer, int]]] = {}
        for buffer in buffers:
            first, last = buffer.live or (0, 0)
            changes.setdefault(first, []).append((buffer, 1))
            changes.setdefault(last + 1, []).append((buffer, -1))
        coverage, points = _Coverage(), []
        for step in sorted(changes):
            for buffer, change in changes[step]:
                coverage.add(buffer, change)
            points.append((step, coverage.bytes))
        return points

    @cached_property
    def peak(self) -> int | None:
        return max(size for _, size in self.curve) if self.curve else None

    @cached_property
    def peak_step(self) -> int | None:
        """The first at which the most is live, or the compiler's own choice if as much is live there."""
        if not self.curve:
            return None
        reported = self.space.reported_peak
        there = [size for step, size in self.curve if reported is not None and step <= reported][-1:]
        return reported if there == [self.peak] else next(step for step, size in self.curve if size == self.peak)

    def is_at_peak(self, buffer: Buffer) -> bool | None:
        if self.peak_step is None:
            return None
        return buffer.live is not None and buffer.live[0] <= self.peak_step <= buffer.live[1]

    @cached_property
    def shares(self) -> Sequence[tuple[Buffer, int]]:
        """The buffers that explain the total, the largest first, each with the bytes that it adds.

        For a schedule they are those at the peak, and a result that is written in place takes its operand's bytes.
        """
        if self.space.schedule is None or self.peak is None:
            found = [(each, each.bytes or 0) for each in self.space.buffers if not each.view_of]
        else:
            live = [each for each in self.space.buffers if self.is_at_peak(each)]
            coverage = _Coverage()
            newest_first = sorted(live, key=lambda each: (each.live or (0, 0))[::-1], reverse=True)
            found = [(each, added) for each in newest_first if (added := coverage.add(each, 1))]
        return sorted(found, key=lambda pair: (-pair[1], pair[0].live or (0, 0)))

    @cached_property
    def by_source(self) -> Sequence[SourceRow]:
        groups = grouped(self.shares, lambda share: source_of(share[0]))
        rows = (SourceRow(key, sum(size for _, size in own), [each for each, _ in own]) for key, own in groups.items())
        return sorted(rows, key=lambda row: -row.bytes)

    @cached_property
    def lies_over(self) -> Mapping[str, Sequence[str]]:
        """For each buffer, those that held its bytes last."""
        pairs = predecessors(self.space.buffers)
        return {buffer.name: [each.name for each in earlier] for buffer, earlier in pairs if earlier}

    @property
    def idle(self) -> int | None:
        """The bytes that are reserved, and hold nothing even at the peak."""
        total = self.space.total
        return None if total is None or self.peak is None else total - self.peak

    @cached_property
    def idlest(self) -> tuple[Buffer, int] | None:
        """The buffer with the most bytes that nothing uses at the peak, and those bytes."""
        coverage = _Coverage()
        for buffer, _ in self.shares:
            coverage.add(buffer, 1)
        unused = []
        for buffer in self.space.buffers:
            unused.append((buffer, coverage.add(buffer, 1)))
            coverage.add(buffer, -1)
        return max((pair for pair in unused if pair[1]), key=lambda pair: pair[1], default=None)

    @property
    def unmerged(self) -> int | None:
        """What a kernel would need if no buffer reused another's bytes."""
        return known_sum(each.bytes for each in self.space.buffers if not each.view_of)

    def is_located(self, buffer: Buffer) -> bool:
        """Whether its place in its allocation is known. A view's adds nothing to that of what it is a view of."""
        is_alone = buffer.bytes == self.space.allocations.get(buffer.allocation)
        return buffer.offset is not None or buffer.view_of is not None or is_alone


class _Coverage:
    """How many bytes are under at least one buffer."""

    def __init__(self) -> None:
        self.bytes = 0
        self._depths: dict[str, Addresses[int]] = {}

    def add(self, buffer: Buffer, change: int) -> int:
        """Returns by how much that changes `bytes`."""
        span = extent(buffer) or (0, 0 if buffer.view_of else buffer.bytes or 0)
        depths = self._depths.get(buffer.allocation) or self._depths.setdefault(buffer.allocation, Addresses(0))
        gained = 0
        for start, stop, depth in list(depths.runs(*span)) if span[1] else ():
            gained += (stop - start) * (bool(depth + change) - bool(depth))
            depths.assign(start, stop, depth + change)
        self.bytes += gained
        return gained


def source_of(buffer: Buffer) -> str:
    if buffer.kind == "argument":
        return "(arguments)"
    return buffer.source or ("(constants)" if buffer.kind == "constant" else NO_SOURCE)


class Pool(NamedTuple):
    """The spaces that must fit together."""

    function: str | None
    name: str
    spaces: Sequence[Space]

    @property
    def total(self) -> int | None:
        return known_sum(each.total for each in self.spaces)

    @property
    def least(self) -> int:
        """The bytes that are known."""
        return sum(size or 0 for each in self.spaces for size in each.allocations.values())

    @property
    def limit(self) -> int | None:
        """A limit for only some of its spaces is none for the whole."""
        limits = [each.limit for each in self.spaces if each.limit is not None]
        return max(limits) if len(limits) == len(self.spaces) else None

    @property
    def is_planned(self) -> bool:
        return all(each.is_planned for each in self.spaces)


def together(pool: Pool) -> Usage:
    """Its spaces as one, whose peaks may come at different times."""
    allocations = {f"{space.name} {name}": size for space in pool.spaces for name, size in space.allocations.items()}
    buffers = [
        buffer._replace(allocation=f"{space.name} {buffer.allocation}")
        for space in pool.spaces
        for buffer in space.buffers
    ]
    return Usage(replace(pool.spaces[0], allocations=allocations, buffers=buffers))


def pools(spaces: Iterable[Space]) -> list[Pool]:
    groups = grouped(spaces, lambda space: (space.function, space.pool))
    return [Pool(function, name, own) for (function, name), own in groups.items()]
