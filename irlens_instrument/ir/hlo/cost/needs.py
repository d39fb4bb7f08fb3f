"""Which elements of an operand an instruction needs for a part of its result."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import NamedTuple

from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.cost.products import integers, window_of
from irlens_instrument.ir.cost.rules import ELEMENTWISE
from irlens_instrument.ir.cost.work import dimensions
from irlens_instrument.ir.hlo.cost.parts import Axis, Box, Part, length, of_box, overlap, reshaped, whole
from irlens_instrument.ir.hlo.syntax.instruction import Instruction

PICKS = ("slice", "dynamic-slice", "gather")
"""They need only some of their first operand for all of their result."""
_IN_STEP = ELEMENTWISE | {"copy", "map", "get-tuple-element"}
_ONE_FOR_ONE = (*PICKS, "reshape", "bitcast", "transpose", "reverse")
_MOST_WINDOWS = 1 << 16


class Use(NamedTuple):
    instruction: Instruction
    slot: int
    result: ArrayType
    operands: Sequence[ArrayType]

    @property
    def after(self) -> tuple[int, ...]:
        return dimensions(self.result)

    @property
    def before(self) -> tuple[int, ...]:
        return dimensions(self.operands[self.slot])

    def numbers(self, name: str) -> list[int]:
        return integers(self.instruction.attributes.get(name, ""))


def needed(use: Use, part: Part) -> Part:
    """Where that cannot be told, it is all of the operand, and not exact."""
    opcode, everything = use.instruction.opcode, whole(use.before)
    if opcode in _IN_STEP and use.before == use.after:
        return part
    if opcode == "dynamic-update-slice" and not use.slot:
        # The update may hide some of it.
        return part._replace(is_exact=False)
    if everything.size <= 1 and opcode != "concatenate":
        return everything
    rule = _BOXES.get(opcode)
    box = rule(use, part.box) if rule and part.box is not None else None
    size = _size(use, part) if box is None else None
    if box is None and size is None:
        return everything._replace(is_exact=False)
    found = Part(size or 0) if box is None else of_box(box)
    found = everything if found.size >= everything.size else found
    origin = "" if found.ranges is not None else f"{part.origin} {use.instruction.name}"
    is_gathered = bool(origin) and (part.is_gathered or opcode == "gather")
    return found._replace(origin=origin, is_exact=part.is_exact, is_gathered=is_gathered)


def _size(use: Use, part: Part) -> int | None:
    """Of a part that is no box."""
    opcode, before, after = use.instruction.opcode, prod(use.before), prod(use.after)
    if opcode == "reduce":
        return part.size * before // after
    if opcode == "broadcast" and part.is_gathered:
        return part.size
    if opcode == "gather" and use.slot and part.box is not None:
        offsets = use.numbers("offset_dims")
        batch = [number for number in range(len(use.after)) if number not in offsets]
        return before * prod(length(part.box[number]) for number in batch) // prod(use.after[n] for n in batch)
    is_one_for_one = opcode in _ONE_FOR_ONE and not use.slot and (opcode in PICKS or before == after)
    return part.size if is_one_for_one else None


def _slice(use: Use, box: Box) -> Box:
    spans = (range(*integers(span)) for span in re.findall(r"\[[^\]]*+", use.instruction.attributes["slice"]))
    return tuple(
        axis if isinstance(axis, int) else span[axis.start : axis.stop : axis.step]
        for axis, span in zip(box, spans, strict=True)
    )


def _dynamic_slice(use: Use, box: Box) -> Box:
    extents = zip(box, use.after, use.before, strict=True)
    return tuple(axis if after == before else length(axis) for axis, after, before in extents)


def _gather(use: Use, box: Box) -> Box | None:
    """One that picks whole rows along one dimension. Each counts, although two indices may be equal."""
    is_cut = [taken < extent for taken, extent in zip(use.numbers("slice_sizes"), use.before, strict=False)]
    if use.slot or sum(is_cut) != 1 or of_box(box).size < prod(use.after):
        return None
    extent = use.before[is_cut.index(True)]
    rows = min(prod(use.after) * extent // prod(use.before), extent)
    return tuple(rows if cut else range(own) for cut, own in zip(is_cut, use.before, strict=True))


def _broadcast(use: Use, box: Box) -> Box:
    pairs = zip(use.numbers("dimensions"), use.before, strict=True)
    return tuple(box[number] if extent > 1 else range(1) for number, extent in pairs)


def _transpose(use: Use, box: Box) -> Box:
    order = use.numbers("dimensions")
    return tuple(box[order.index(number)] for number in range(len(box)))


def _reverse(use: Use, box: Box) -> Box:
    found = list(box)
    for number in use.numbers("dimensions"):
        if isinstance(axis := box[number], range):
            found[number] = range(use.after[number] - 1 - axis[-1], use.after[number] - axis[0], axis.step)
    return tuple(found)


def _reduce(use: Use, box: Box) -> Box:
    found = list(box)
    for number in sorted(use.numbers("dimensions")):
        found.insert(number, range(use.before[number]))
    return tuple(found)


def _reshape(use: Use, box: Box) -> Box | None:
    """A bitcast keeps the order in memory."""
    if prod(use.after) != prod(use.before):
        return None
    is_bitcast = use.instruction.opcode == "bitcast"
    own, theirs = (_order(array, by_layout=is_bitcast) for array in (use.result, use.operands[0]))
    after, before = tuple(use.after[number] for number in own), tuple(use.before[number] for number in theirs)
    found = reshaped(tuple(box[number] for number in own), after, before)
    return found and tuple(found[theirs.index(number)] for number in range(len(theirs)))


def _order(array: ArrayType, *, by_layout: bool) -> list[int]:
    """Of its dimensions, the outermost first."""
    order = integers(array.layout.partition(":")[0])[::-1]
    plain = list(range(len(dimensions(array))))
    return order if by_layout and sorted(order) == plain else plain


def _concatenate(use: Use, box: Box) -> Box | None:
    (number,) = use.numbers("dimensions")
    start = sum(dimensions(operand)[number] for operand in use.operands[: use.slot])
    axis = _within(box[number], range(start, start + use.before[number]), use.after[number])
    return None if axis is None else (*box[:number], axis, *box[number + 1 :])


def _pad(use: Use, box: Box) -> Box | None:
    paddings = ([*integers(text), 0] for text in use.instruction.attributes["padding"].split("x"))
    spans = (
        range(low, low + extent * (gap + 1), gap + 1)
        for (low, _, gap, *_), extent in zip(paddings, use.before, strict=True)
    )
    return _all_known(list(map(_within, box, spans, use.after)))


def _within(axis: Axis, span: range, extent: int) -> Axis | None:
    """`span` is where the operand's elements lie among the `extent` of the result."""
    if isinstance(axis, int):
        return axis if span == range(extent) else None
    common = overlap(axis, span)
    return range(span.index(common[0]), span.index(common[-1]) + 1, common.step // span.step) if common else range(0)


def _reduce_window(use: Use, box: Box) -> Box | None:
    window = window_of(use.instruction.attributes)
    if any(step != 1 for key in ("lhs_dilate", "rhs_dilate") for step in window.get(key, ())):
        return None
    sizes, strides, pads = (
        window.get(key, [usual] * len(box)) for key, usual in (("size", 1), ("stride", 1), ("pad", 0))
    )
    return _all_known(list(map(_under_windows, box, sizes, strides, pads, use.before)))


def _under_windows(axis: Axis, size: int, stride: int, padding: int, extent: int) -> Axis | None:
    if isinstance(axis, int):
        return axis if size == 1 and not padding else None
    starts = range(axis[0] * stride - padding, axis[-1] * stride - padding + 1, axis.step * stride)
    if len(starts) == 1 or starts.step <= size:
        return overlap(range(starts[0], starts[-1] + size), range(extent))
    if size == 1:
        return overlap(starts, range(extent))
    if len(starts) > _MOST_WINDOWS:
        return None
    return sum(len(range(max(start, 0), min(start + size, extent))) for start in starts)


def _all_known(axes: Sequence[Axis | None]) -> Box | None:
    return None if None in axes else tuple(axis for axis in axes if axis is not None)


_BOXES: Mapping[str, Callable[[Use, Box], Box | None]] = {
    "slice": _slice,
    "dynamic-slice": _dynamic_slice,
    "gather": _gather,
    "broadcast": _broadcast,
    "transpose": _transpose,
    "reverse": _reverse,
    "reduce": _reduce,
    "reshape": _reshape,
    "bitcast": _reshape,
    "concatenate": _concatenate,
    "pad": _pad,
    "reduce-window": _reduce_window,
}
BY_ELEMENT = _IN_STEP | set(_BOXES)
"""The opcodes whose work is in proportion to the elements of their result."""
