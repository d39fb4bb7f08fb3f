"""Which source lines explain the difference between the costs of two compiles."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from irlens_instrument.analysis.cost.bill import Bill
from irlens_instrument.analysis.cost.figures import Cost, OpCost, total
from irlens_instrument.analysis.cost.lines import on_lines
from irlens_instrument.analysis.grouping import grouped

_Lines = dict[str, list[OpCost]]


class LineChange(NamedTuple):
    sources: tuple[str | None, str | None]
    """Its `file:line` on each side. None on a side that has no op from it, and on both for the ops without one."""
    costs: tuple[Cost, Cost]


def line_changes(first: Bill, second: Bill) -> Sequence[LineChange]:
    """The largest first. A line is known by its number and its file's name, since two checkouts have other paths."""
    old, new = (grouped(on_lines(bill.ops), lambda op: os.path.basename(op.source or "")) for bill in (first, second))
    wholes = [max(one or 0, other or 0) for one, other in zip(first.total, second.total, strict=True)]
    is_timed = first.total.seconds is not None and second.total.seconds is not None

    def weight(change: LineChange) -> tuple[float, float]:
        flops, moved, seconds, _ = (
            abs((after or 0) - (before or 0)) / whole if whole else 0
            for before, after, whole in zip(*change.costs, wholes, strict=True)
        )
        return seconds if is_timed else 0, max(flops, moved)

    changes = []
    for before, after in _paired(old, new):
        sources = before[0].source if before else None, after[0].source if after else None
        changes.append(LineChange(sources, (total(before), total(after))))
    return sorted((change for change in changes if any(weight(change))), key=weight, reverse=True)


def _paired(old: _Lines, new: _Lines) -> Iterator[tuple[list[OpCost], list[OpCost]]]:
    """An edit moves the lines below it, so a line that has the very work of another in its file is that line."""

    def work(place: str, lines: _Lines) -> Hashable:
        return place.rpartition(":")[0], total(lines[place])[:2]

    kept = {place for place in old.keys() & new.keys() if work(place, old) == work(place, new)}
    free = grouped((place for place in new if place not in kept), lambda place: work(place, new))
    moved = {place: twins.pop(0) for place in old if place not in kept and (twins := free.get(work(place, old)))}
    rest = {place: ops for place, ops in new.items() if place not in moved.values()}
    for place, ops in old.items():
        yield ops, new[moved[place]] if place in moved else rest.pop(place, [])
    yield from (([], ops) for ops in rest.values())
