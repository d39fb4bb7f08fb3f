"""Following an array to its slices, through views: instructions that only rearrange or convert it."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from irlens_instrument.ir.hlo.execution.flow import Ref, Use, follow
from irlens_instrument.ir.hlo.spmd.partitions import Unproven, dimensions
from irlens_instrument.ir.hlo.syntax import shapes

VIEWS = frozenset({"bitcast", "convert", "copy", "reshape", "transpose"})


class Readers:
    """The dynamic-slices that read an array, directly or through views. Raises `Unproven` if anything else does."""

    def __init__(self, array: Ref) -> None:
        self.array = array
        self.slices: list[Use] = []
        self._forms: list[tuple[Use | None, list[Ref]]] = []
        pending: list[Use | None] = [None]
        seen = {array}
        for view in pending:
            carriers, uses, exits = follow(view.result if view else array)
            self._forms.append((view, carriers))
            if exits:
                raise Unproven(f"it has another user: all of it is in the result of %{exits[0].scope.computation.name}")
            for use in uses:
                user = use.instruction
                if use.slot != 0 or user.opcode not in (*VIEWS, "dynamic-slice"):
                    raise Unproven(f"it has a user that is not a dynamic-slice: the {user.opcode} %{user.name}")
                if user.opcode == "dynamic-slice":
                    self.slices.append(use)
                elif use.result not in seen:
                    seen.add(use.result)
                    pending.append(use)
        if not self.slices:
            raise Unproven("nothing uses its result")

    def axes(self, axis: int, parts: int) -> dict[Ref, int]:
        """Every place that holds the array in some form, with the dimension that `axis` has become there."""
        axes: dict[Ref, int] = {}
        for view, carriers in self._forms:
            if len({dimensions(each.shape) for each in carriers}) > 1:
                raise Unproven(f"%{carriers[0].name} is passed on under another shape")
            axes.update(dict.fromkeys(carriers, axis_after(view, axes[view.operand], parts) if view else axis))
        return axes


def axis_after(use: Use, axis: int, parts: int) -> int:
    """The dimension of a view's result along which the `parts` shards still lie one after the other."""
    view = use.instruction
    before, after = dimensions(use.operand.shape), dimensions(view.shape)
    found = None
    if view.opcode in ("copy", "convert") and before == after:
        found = axis
    elif view.opcode == "transpose" and sorted(order := view.numbers("dimensions")) == list(range(len(before))):
        found = order.index(axis) if after == tuple(before[each] for each in order) else None
    elif view.opcode == "reshape":
        found = _reshaped(before, axis, after, parts)
    elif view.opcode == "bitcast" and (old := _in_memory(use.operand.shape)) and (new := _in_memory(view.shape)):
        place = _reshaped([before[each] for each in old], old.index(axis), [after[each] for each in new], parts)
        found = None if place is None else new[place]
    if found is None:
        raise Unproven(f"the {view.opcode} %{view.name} mixes the shards")
    return found


def _reshaped(before: Sequence[int], axis: int, after: Sequence[int], parts: int) -> int | None:
    """The shards stay apart if as many elements lie outside their dimension as before."""
    if math.prod(before) != math.prod(after):
        return None
    outside = math.prod(before[:axis])
    fitting = (at for at, size in enumerate(after) if math.prod(after[:at]) == outside and size % parts == 0)
    return next(fitting, None)


def _in_memory(shape: str) -> list[int] | None:
    """The dimensions from the slowest to the fastest. None for a tiled layout, which has no such order."""
    rank, array = len(dimensions(shape)), shapes.array(shape)
    order, _, details = (array.layout if array else "").partition(":")
    axes = [int(axis) for axis in reversed(re.findall(r"\d{1,9}", order))] or list(range(rank))
    return axes if "T(" not in details and sorted(axes) == list(range(rank)) else None
