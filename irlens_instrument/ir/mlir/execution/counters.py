"""The trips of a loop that tests a counter: a `while`, or a cycle of blocks."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from irlens_instrument.ir.counting import count_wrapping_trips
from irlens_instrument.ir.mlir.execution.integers import comparison, integer, offset_of, verb
from irlens_instrument.ir.mlir.syntax.tree import Operation, Value

_SWAPPED = {"EQ": "EQ", "NE": "NE", "LT": "GT", "LE": "GE", "GT": "LT", "GE": "LE"}
_NEGATED = {"EQ": "NE", "NE": "EQ", "LT": "GE", "LE": "GT", "GT": "LE", "GE": "LT"}


class Carried(NamedTuple):
    """A value that one trip hands to the next."""

    start: Value
    names: Collection[Value]
    """The condition and the body may each have their own."""
    next: Value


def while_trips(loop: Operation) -> int | None:
    if len(loop.regions) != 2 or not all(len(region) == 1 and region[0].operations for region in loop.regions):
        return None
    tested, given = loop.arguments(0), loop.arguments(1)
    verdict, results = (region[0].operations[-1].operands for region in loop.regions)
    # `scf.condition` says what the body gets. In StableHLO it gets what the condition got.
    forwarded = verdict[1:] if loop.name.startswith("scf.") else tested
    if not verdict or not len(loop.operands) == len(tested) == len(results) or len(given) != len(forwarded):
        return None
    source = dict(zip(given, forwarded, strict=True))
    names: dict[Value, list[Value]] = {each: [each] for each in tested}
    for name, original in source.items():
        names.get(original, []).append(name)
    carried = [
        Carried(start, names[name], source.get(result, result))
        for start, name, result in zip(loop.operands, tested, results, strict=True)
    ]
    return times_true(verdict[0], carried)


def times_true(test: Value, carried: Sequence[Carried], *, is_negated: bool = False) -> int | None:
    """How many times in a row a comparison of a counter with a fixed bound holds."""
    if (compared := comparison(test)) is None:
        return None
    left, direction, right, within = compared
    direction = _NEGATED[direction] if is_negated else direction
    fixed = {name: integer(each.start) for each in carried if each.next in each.names for name in each.names}
    for counter, relation, bound in ((left, direction, right), (right, _SWAPPED[direction], left)):
        for value in carried:
            if counter in value.names or counter is value.next:
                start, step, limit = integer(value.start), _step(value, fixed), integer(bound, fixed)
                if start is None and limit is None:
                    start, limit = _relative(value.start, bound, within)
                if start is not None and step is not None and limit is not None:
                    first = start + step if counter is value.next else start
                    return count_wrapping_trips(first, step, relation, limit, within)
    return None


def _relative(start: Value, bound: Value, within: range) -> tuple[int | None, int | None]:
    """Both, less an unknown part that they share. A 64-bit index is taken not to overflow."""
    first, last = offset_of(start), offset_of(bound)
    is_known = first.unknown == last.unknown and within.start == -(2**63)
    return (first.number, last.number) if is_known else (None, None)


def _step(counter: Carried, fixed: Mapping[Value, int | None]) -> int | None:
    update = counter.next.operation
    if update is None or len(update.operands) != 2:
        return None
    left, right = update.operands
    if verb(update) in ("add", "addi") and (left in counter.names or right in counter.names):
        return integer(right if left in counter.names else left, fixed)
    if verb(update) in ("sub", "subi", "subtract") and left in counter.names:
        step = integer(right, fixed)
        return None if step is None else -step
    return None
