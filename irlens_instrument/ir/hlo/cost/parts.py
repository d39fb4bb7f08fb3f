"""Some of an array's elements, and how many several such parts have together."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from math import lcm, prod
from typing import NamedTuple

Axis = range | int
"""The positions along one dimension, or only how many they are."""
Box = tuple[Axis, ...]

_MOST_OVERLAPS = 12
_LONGEST_PERIOD = 1 << 12


class Part(NamedTuple):
    size: int
    box: Box | None = None
    origin: str = ""
    """What tells it from another of its size, if it is not known where they lie."""
    is_exact: bool = True
    """False if it may have fewer elements."""
    is_gathered: bool = False
    """Whether a gather picks it. Each element that it gives then counts as read, although two may be the same."""

    @property
    def ranges(self) -> tuple[range, ...] | None:
        """None unless it is known where it lies."""
        found = tuple(axis for axis in self.box or () if isinstance(axis, range))
        return found if self.box is not None and len(found) == len(self.box) else None


def length(axis: Axis) -> int:
    return axis if isinstance(axis, int) else len(axis)


def of_box(box: Box) -> Part:
    return Part(prod(map(length, box)), box)


def whole(dimensions: Sequence[int]) -> Part:
    return of_box(tuple(map(range, dimensions)))


def union(parts: Collection[Part], dimensions: Sequence[int]) -> Part:
    everything = whole(dimensions)
    if any(part.is_exact and part.size >= everything.size for part in parts):
        return everything
    if len(parts) == 1:
        return next(iter(parts))
    boxes = [ranges for part in parts if (ranges := part.ranges) is not None]
    size = _covered(boxes) if len(boxes) == len(parts) else None
    is_gathered = all(part.is_gathered for part in parts)
    is_exact = (size is not None or is_gathered) and all(part.is_exact for part in parts)
    size = sum(part.size for part in parts) if size is None else size
    return (everything if size >= everything.size else Part(size))._replace(is_exact=is_exact, is_gathered=is_gathered)


def overlap(first: range, second: range) -> range:
    """Raises `ValueError` for steps that are out of all reason."""
    period, stop = lcm(first.step, second.step), min(first.stop, second.stop)
    coarse, fine = (first, second) if first.step > second.step else (second, first)
    candidates = coarse[max(-((coarse.start - fine.start) // coarse.step), 0) :][: period // coarse.step]
    if len(candidates) > _LONGEST_PERIOD:
        raise ValueError(first, second)
    return range(next((position for position in candidates if position in fine), stop), stop, period)


def reshaped(box: Box, after: Sequence[int], before: Sequence[int]) -> Box | None:
    """The same elements before a reshape. None if they are no box there."""
    found: list[Axis] = []
    for own, theirs in _groups(after, before):
        axis: Axis = range(1)
        for number in own:
            axis = _flattened(axis, box[number], after[number])
        if (axes := _split(axis, [before[number] for number in theirs])) is None:
            return None
        found += axes
    return tuple(found)


def _covered(boxes: Sequence[tuple[range, ...]]) -> int | None:
    """None if too many overlap."""
    size = 0
    for number, box in enumerate(boxes):
        common = {tuple(map(overlap, box, other)) for other in boxes[:number]}
        shared = [one for one in common if all(one)]
        if len(shared) > _MOST_OVERLAPS or (twice := _covered(shared)) is None:
            return None
        size += prod(map(len, box)) - twice
    return size


def _groups(first: Sequence[int], second: Sequence[int]) -> Iterator[tuple[range, range]]:
    """The shortest runs of dimensions that have equally many elements. Neither array is empty."""
    one = other = 0
    while one < len(first) or other < len(second):
        if first[one : one + 1] == (1,):
            ends = one + 1, other
        elif second[other : other + 1] == (1,):
            ends = one, other + 1
        else:
            ends = one + 1, other + 1
            while difference := prod(first[one : ends[0]]) - prod(second[other : ends[1]]):
                ends = (ends[0] + 1, ends[1]) if difference < 0 else (ends[0], ends[1] + 1)
        yield range(one, ends[0]), range(other, ends[1])
        one, other = ends


def _flattened(outer: Axis, inner: Axis, extent: int) -> Axis:
    if isinstance(outer, range) and isinstance(inner, range):
        first, stop = outer[0] * extent + inner[0], outer[-1] * extent + inner[-1] + 1
        if len(outer) == 1 or (len(inner) == extent and outer.step == 1):
            return range(first, stop, inner.step)
        if len(inner) == 1:
            return range(first, stop, outer.step * extent)
    return length(outer) * length(inner)


def _split(axis: Axis, extents: Sequence[int]) -> Box | None:
    if len(extents) < 2:
        return (axis,) if extents else ()
    inner = prod(extents[1:])
    if isinstance(axis, range) and axis.step == 1 and not axis.start % inner and not len(axis) % inner:
        return range(axis.start // inner, axis.stop // inner), *map(range, extents[1:])
    return None
