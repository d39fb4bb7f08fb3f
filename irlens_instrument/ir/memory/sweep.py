"""Sweeps over a space's buffers in the order of time. Each takes n log n steps, unless many buffers overlap."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Generic, TypeVar

from irlens_instrument.ir.memory.model import HOST, Buffer, Space

T = TypeVar("T")


class Addresses(Generic[T]):
    """A value for every address, kept as runs of equal ones."""

    def __init__(self, empty: T) -> None:
        self._starts, self._values = [0], [empty]

    def runs(self, start: int, stop: int) -> Iterator[tuple[int, int, T]]:
        first, last = bisect_right(self._starts, start) - 1, bisect_left(self._starts, stop)
        bounds = [start, *self._starts[first + 1 : last], stop]
        return zip(bounds, bounds[1:], self._values[first:last], strict=False)

    def assign(self, start: int, stop: int, value: T) -> None:
        first, last = bisect_left(self._starts, start), bisect_right(self._starts, stop)
        after = self._values[last - 1]
        starts, values = ([], []) if first and self._values[first - 1] == value else ([start], [value])
        if after != value:
            starts.append(stop)
            values.append(after)
        self._starts[first:last], self._values[first:last] = starts, values


def extent(buffer: Buffer) -> tuple[int, int] | None:
    """Within its allocation."""
    return None if buffer.offset is None or not buffer.bytes else (buffer.offset, buffer.offset + buffer.bytes)


def predecessors(buffers: Sequence[Buffer]) -> Iterator[tuple[Buffer, list[Buffer]]]:
    """Each buffer, with those that last held its bytes."""
    owners: dict[str, Addresses[int]] = {}
    for position in sorted(range(len(buffers)), key=lambda position: buffers[position].live or (0, 0)):
        buffer = buffers[position]
        if buffer.live and not buffer.view_of and (span := extent(buffer)):
            held = owners.get(buffer.allocation) or owners.setdefault(buffer.allocation, Addresses(-1))
            earlier = dict.fromkeys(owner for _, _, owner in held.runs(*span) if owner >= 0)
            held.assign(*span, position)
            yield buffer, [buffers[owner] for owner in earlier]


def simultaneous(buffers: Sequence[Buffer]) -> Iterator[tuple[Buffer, Buffer]]:
    """Pairs in which the second is written over the first before the first's last step."""
    for buffer, earlier in predecessors(buffers):
        yield from ((each, buffer) for each in earlier if each.live and buffer.live and buffer.live[0] < each.live[1])


def estimated_space(buffers: Sequence[Buffer], schedule: Sequence[str], *, is_host: bool = False) -> Space:
    """Its total is the peak. An allocator reserves at least that, and usually little more."""
    changes = [0] * (len(schedule) + 2)
    for buffer in buffers:
        first, last = buffer.live or (0, 0)
        changes[first] += buffer.bytes or 0
        changes[last + 1] -= buffer.bytes or 0
    is_known = all(buffer.bytes is not None for buffer in buffers)
    allocations = {"estimate": max(accumulate(changes)) if is_known else None}
    name, pool = (HOST, HOST) if is_host else ("default", "device")
    return Space(None, name, allocations, buffers, None, pool, is_planned=False, schedule=schedule)
