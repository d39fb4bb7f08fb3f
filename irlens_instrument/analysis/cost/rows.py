"""A bill's ops in groups, the costliest first."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from irlens_instrument.analysis.cost.bill import Bill
from irlens_instrument.analysis.cost.figures import Cost, OpCost, floors_by_bound, total
from irlens_instrument.analysis.cost.lines import on_lines
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.ir.cost.device import Bound

KEYS: Mapping[str, Callable[[OpCost], Hashable]] = {
    # The layers of a model have the same ops.
    "op": attrgetter("work", "source", "runner", "product_sources"),
    "source": attrgetter("source"),
    "kind": attrgetter("work.kind"),
}


class Row(NamedTuple):
    ops: Sequence[OpCost]
    cost: Cost

    @property
    def bound(self) -> Bound | None:
        """That which sets most of its floor."""
        floors = floors_by_bound(self.ops)
        return max(floors, key=floors.__getitem__, default=None)


def rows(bill: Bill, by: str) -> list[Row]:
    counted = (op for op in bill.ops if op.executions)
    groups = grouped(on_lines(counted) if by == "source" else counted, KEYS[by])
    weight = weigher(bill)
    return sorted((Row(ops, total(ops)) for ops in groups.values()), key=lambda row: weight(row.cost), reverse=True)


def weigher(bill: Bill) -> Callable[[Cost | OpCost], tuple[float, ...]]:
    """By the time that could be won, or else the floor, or else the larger of its shares of flops and bytes."""
    flops, moved = bill.total.flops or 1, bill.total.bytes or 1

    def weight(cost: Cost | OpCost) -> tuple[float, ...]:
        share = max((cost.flops or 0) / flops, (cost.bytes or 0) / moved)
        if cost.seconds is None:
            return False, cost.floor_seconds or 0, share
        return True, cost.seconds - (cost.floor_seconds or 0), share

    return weight
