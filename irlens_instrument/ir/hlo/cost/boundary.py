"""What a fusion reads and writes: the bytes at its boundary, of which a slice or an update touches only a part."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.cost.work import Work, elements, merged, size
from irlens_instrument.ir.hlo.disguises import is_workspace
from irlens_instrument.ir.hlo.execution.writes import IN_PLACE, update_in_place
from irlens_instrument.ir.hlo.syntax.instruction import Instruction
from irlens_instrument.ir.hlo.syntax.module import Computation
from irlens_instrument.ir.hlo.syntax.shapes import arrays, element_at, elements as tuple_elements

_PARTS = ("slice", "dynamic-slice", "gather")
_IN_THE_CODE = 8
"""The most elements of a constant that is not read from memory."""
Needs = dict[str, float]
"""The shares of an array that are read, by the instruction that picks each out."""


class Fused(NamedTuple):
    work: Work
    reads: Mapping[int, float]
    """The share of each parameter."""


def boundary(body: Computation, works: Mapping[str, Work], nested: Mapping[str, Mapping[int, float]]) -> Fused:
    """`works` are those of its instructions, and `nested` the `reads` of the fusions among them."""
    results = list(_results(body, body.root)) if body.root else []
    updates = [update_in_place(body, result) for result, _ in results]
    written = [_updated(body, update) if update else array for (_, array), update in zip(results, updates, strict=True)]
    shares = _shares(body, {update.name for update in updates if update}, nested)
    moved = size(written)
    for instruction in body.instructions:
        if _is_in_memory(body, instruction):
            moved += round(size(arrays(instruction.shape)) * shares[instruction.name])
    parts = [
        work if shares[name] == 1 or work.products else work._replace(idle_flops=int(work.flops * (1 - shares[name])))
        for name, work in works.items()
    ]
    reads = {number: shares[parameter.name] for number, parameter in body.parameters.items()}
    return Fused(merged(parts, moved, max(written, key=elements, default=None)), reads)


def _results(body: Computation, root: Instruction) -> Iterator[tuple[Instruction, ArrayType]]:
    """Each with what makes it. A library's scratch bytes are none."""
    if root.opcode == "tuple":
        for inner in filter(None, map(body.operand, root.operands)):
            yield from _results(body, inner) if body.positions.get(inner.name, -1) < body.positions[root.name] else ()
        return
    whole = body.operand(root.operands[0]) if root.opcode == "get-tuple-element" else None
    if whole and is_workspace(whole, root.numbers("index")[0]):
        return
    for number in range(len(tuple_elements(root.shape) or ())):
        if not is_workspace(root, number):
            yield from ((root, array) for array in arrays(element_at(root.shape, [number])))
    if not root.shape.startswith("("):
        yield root, arrays(root.shape)[0]


def _updated(body: Computation, update: Instruction) -> ArrayType:
    """A scatter may have more updates than there are elements."""
    target, part = (arrays(body.shape_of(update.operands[number]))[0] for number in (0, IN_PLACE[update.opcode]))
    return min(part, target, key=elements)


def _is_in_memory(body: Computation, instruction: Instruction) -> bool:
    if instruction.shape.startswith("("):
        return False
    if instruction.opcode == "get-tuple-element":
        whole = body.operand(instruction.operands[0])
        return whole is not None and whole.opcode == "parameter"
    if instruction.opcode == "constant":
        return elements(arrays(instruction.shape)[0]) > _IN_THE_CODE
    return instruction.opcode == "parameter"


def _shares(body: Computation, in_place: set[str], nested: Mapping[str, Mapping[int, float]]) -> dict[str, float]:
    """How much of each instruction's result the fusion needs. Two uses for the sake of one slice are of one part."""
    needs: dict[str, Needs] = {body.root.name: {"": 1}} if body.root else {}
    shares = {}
    for instruction in reversed(body.instructions):
        own = needs.get(instruction.name, {})
        share = shares[instruction.name] = min(sum(own.values()), 1)
        for slot, operand in enumerate(instruction.operands):
            part = nested[instruction.name].get(slot, 1) if instruction.name in nested else 1
            if slot == 0 and (instruction.opcode in _PARTS or instruction.name in in_place):
                part = _part_read(body, instruction)
            passed = own if part == 1 and share < 1 else {instruction.name if part < 1 else "": share * part}
            known = needs.setdefault(operand, {})
            known |= {origin: max(value, known.get(origin, 0)) for origin, value in passed.items()}
    return shares


def _part_read(body: Computation, instruction: Instruction) -> float:
    """Of its first operand."""
    if instruction.opcode == "dynamic-update-slice":
        return 0
    whole = elements(arrays(body.shape_of(instruction.operands[0]))[0])
    part = _updated(body, instruction) if instruction.opcode == "scatter" else arrays(instruction.shape)[0]
    return min(elements(part) / whole, 1) if whole else 1
