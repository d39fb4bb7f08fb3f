"""Whether two programs start their collectives in the same order. Ranks that do not can hang, or mix up their data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irlens_instrument.analysis.compare.sides import Side
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.ir.structure import Node, synchronous
from irlens_instrument.ir.traits.schedule import schedule_of


class Started(NamedTuple):
    op: str
    payload: str | None
    source: str | None


class Disorder(NamedTuple):
    position: int
    """Of the first collective that differs, from 1."""
    sides: tuple[Started, Started]


def disorder(first: Side, second: Side) -> Disorder | None:
    """Only for two that have the same collectives. Other differences show in the counts."""
    modules = [module_of(side.snapshot) for side in (first, second) if side.has_counts]
    if len(modules) < 2 or not all(schedule_of(module).is_fixed() for module in modules):
        return None
    one, other = (list(_collectives(module.structure(), set())) for module in modules)
    # Two of one op and one size are told apart by their lines, if both programs have the same lines.
    for key in (slice(3), slice(2)):
        if sorted(str(own[key]) for own in one) == sorted(str(own[key]) for own in other):
            pairs = enumerate(zip(one, other, strict=True), 1)
            return next((Disorder(number, pair) for number, pair in pairs if pair[0][key] != pair[1][key]), None)
    return None


def _collectives(nodes: Sequence[Node], seen: set[int]) -> Iterator[Started]:
    """In the order of the text, and those of a function only where it is first called."""
    for node in nodes:
        if node.kind == "communication":
            yield Started(synchronous(node.op), node.payload, node.source)
        elif node.children and id(node.children) not in seen:
            seen.add(id(node.children))
            yield from _collectives(node.children, seen)
