"""The trips of a loop that states its bounds: `scf.for`, `scf.parallel`, `scf.forall` and those of `affine`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence

from irlens_instrument.ir.brackets import split_commas
from irlens_instrument.ir.counting import count_trips
from irlens_instrument.ir.mlir.execution.integers import Offset, identity, offset_of
from irlens_instrument.ir.mlir.syntax.aliases import Aliases
from irlens_instrument.ir.mlir.syntax.tree import Operation, Value

_NUMBER = re.compile(r"-?\d{1,19}")
_DYNAMIC = str(-(2**63))
"""In an array of static bounds, this stands for the next operand."""
_LIST = r"\(([^()]*+)\)"
_LISTS = re.compile(rf"\) (?:= {_LIST} to|in) {_LIST}(?: step {_LIST})?")
_STATIC = re.compile(r"static(?:LowerBound|Step|UpperBound) = array<i64: ([^>]*+)>")
_MAP = r"affine_map<\([^()]*+\)(?:\[[^\]]*+\])? ?-> ?\(([^>]*)\)>"
_AFFINE_BOUND = rf"(?:(-?\d++|%)|{_MAP}((?:\([%, ]*+\))?(?:\[[%, ]*+\])?))"
_AFFINE = re.compile(rf"for % = {_AFFINE_BOUND} to {_AFFINE_BOUND}(?: step (\d++))?")
_GENERIC_AFFINE = re.compile(
    rf"lowerBoundMap = {_MAP}, operandSegmentSizes = array<i32: (\d++), (\d++), \d++>, step = (\d++) : index, "
    rf"upperBoundMap = {_MAP}"
)
_GENERIC_PARALLEL = re.compile(
    rf"lowerBoundsGroups = dense<1> .*?lowerBoundsMap = {_MAP}.*? steps = \[([^\]]*+)\], "
    rf"upperBoundsGroups = dense<1> .*?upperBoundsMap = {_MAP}"
)
_OFFSET = re.compile(r"(.*?) ?([+-] ?\d{1,19})?")


def for_trips(loop: Operation, aliases: Aliases) -> int | None:
    """Over all its dimensions."""
    template, operands = aliases.expand(loop.clauses[0].template), loop.operands
    rank = 1 if loop.name.endswith("for") else len(loop.arguments(0)) if loop.regions else 0
    dimensions: Sequence[Sequence[Offset]]
    if loop.name.endswith("affine.for"):
        dimensions = _affine(template, operands)
    elif loop.name.endswith(("scf.for", "scf.parallel")):
        dimensions = [[offset_of(each) for each in operands[n : 3 * rank : rank]] for n in range(rank)]
    else:
        dimensions = _listed(template, operands)
    trips = [_trips(*each, is_unsigned="unsigned" in template) if len(each) == 3 else None for each in dimensions]
    known = [each for each in trips if each is not None]
    return math.prod(known) if known and len(known) == len(trips) else None


def _trips(start: Offset, stop: Offset, step: Offset, *, is_unsigned: bool) -> int | None:
    is_known = start.unknown == stop.unknown and step.unknown is None and step.number > 0
    if not is_known or (is_unsigned and min(start.number, stop.number) < 0):
        return None
    return count_trips(start.number, step.number, "LT", stop.number)


def _listed(text: str, operands: Sequence[Value]) -> list[Sequence[Offset]]:
    """From `(%i, %j) = (0, 0) to (8, %n) step (1, 2)`, or from the arrays of the generic form."""
    if len(arrays := _STATIC.findall(text)) == 3:
        starts, steps, stops = arrays
    elif maps := _GENERIC_PARALLEL.search(text):
        starts, steps, stops = maps.groups()
    elif lists := _LISTS.search(text):
        starts, stops, steps = lists.groups("")
    else:
        return []
    rank, values = len(split_commas(stops)), iter(operands)
    columns = [
        [_item(item, values) for item in split_commas(column) or [default] * rank]
        for column, default in ((starts, "0"), (stops, ""), (steps, "1"))
    ]
    return list(zip(*columns, strict=False))


def _item(text: str, values: Iterator[Value]) -> Offset:
    if text != _DYNAMIC and _NUMBER.fullmatch(text):
        return Offset(None, int(text))
    mentioned = [next(values, None) for _ in range(1 if text == _DYNAMIC else text.count("%"))]
    return offset_of(mentioned[0]) if text in ("%", _DYNAMIC) and mentioned[0] else Offset(object(), 0)


def _affine(template: str, operands: Sequence[Value]) -> list[Sequence[Offset]]:
    if found := _AFFINE.search(template):
        low, low_map, low_uses, high, high_map, high_uses, step = found.groups("")
        lower, upper = low or low_map, high or high_map
        counts = (low + low_uses).count("%"), (high + high_uses).count("%")
    elif found := _GENERIC_AFFINE.search(template):
        lower, upper, step, counts = found[1], found[5], found[4], (int(found[2]), int(found[3]))
    else:
        return []
    sides = operands[: counts[0]], operands[counts[0] : sum(counts)]
    return [(_of_map(lower, sides[0]), _of_map(upper, sides[1]), Offset(None, int(step[:19] or 1)))]


def _of_map(expression: str, operands: Sequence[Value]) -> Offset:
    if _NUMBER.fullmatch(expression):
        return Offset(None, int(expression))
    parts = _OFFSET.fullmatch(expression)
    if parts is None or "," in expression:
        return Offset(object(), 0)
    offset = int((parts[2] or "0").replace(" ", ""))
    if parts[1] in ("%", "d0", "s0") and len(operands) == 1:
        base = offset_of(operands[0])
        return base._replace(number=base.number + offset)
    return Offset((parts[1], tuple(map(identity, operands))), offset)
