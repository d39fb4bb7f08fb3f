"""The instructions that read a result from memory, behind those that only pass it on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from irlens_instrument.ir.hlo.execution.origins import split_operand
from irlens_instrument.ir.hlo.lineage.graph import At, Graph, instruction, root_of
from irlens_instrument.ir.hlo.syntax.instruction import integers
from irlens_instrument.ir.hlo.syntax.shapes import byte_size, element_at

Path = tuple[int, ...]
"""An element of a tuple, at any depth."""


class Use(NamedTuple):
    reader: At
    element: Path
    """Of the result."""
    bytes: int | None
    is_returned: bool = False
    """Whether `reader` is only the root that gives it to the computation's caller."""


def uses(producer: At, graph: Graph) -> list[Use]:
    """Seen through bitcasts, barriers, tuples and their elements."""
    found: dict[tuple[At, Path], Use] = {}
    shape = instruction(producer).shape
    # Each holder has a part of the result, `element`, at the place `within` of its own value.
    holders: list[tuple[At, Path, Path]] = [(producer, (), ())]
    for holder, element, within in holders:
        if holder == root_of(holder[0]):
            found[holder, element] = Use(holder, element, byte_size(element_at(shape, element)), is_returned=True)
        for user in graph.users(holder):
            for slot, taken in _slots(user, holder):
                if (narrowed := _narrowed(element, within, taken)) is None:
                    continue
                part, place = narrowed
                if instruction(user).opcode not in ("bitcast", "get-tuple-element", "tuple", "opt-barrier"):
                    found[user, part] = Use(user, part, byte_size(element_at(shape, part)))
                    continue
                onward = (user, part, (slot, *place) if instruction(user).opcode == "tuple" else place)
                holders += [onward] if onward not in holders else []
    return list(found.values())


def _slots(user: At, holder: At) -> Iterator[tuple[int, Path]]:
    """Each operand that is the holder, with the element that is taken of it."""
    op = instruction(user)
    index = tuple(integers(op.attributes.get("index", ""))) if op.opcode == "get-tuple-element" else ()
    for slot, (name, steps) in enumerate(map(split_operand, op.operands)):
        if name == instruction(holder).name:
            yield slot, steps + index


def _narrowed(element: Path, within: Path, taken: Path) -> tuple[Path, Path] | None:
    """None if what is taken holds nothing of the result."""
    shared = min(len(within), len(taken))
    return (element + taken[shared:], within[shared:]) if within[:shared] == taken[:shared] else None
