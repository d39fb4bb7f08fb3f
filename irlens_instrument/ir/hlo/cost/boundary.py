"""What a fusion computes, reads and writes. A slice or an update in it makes that a part of what its ops spell out."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.cost.doubts import BYTES, FLOPS, Doubt
from irlens_instrument.ir.cost.work import Work, dimensions, elements, merged, size
from irlens_instrument.ir.hlo.cost.needs import BY_ELEMENT, PICKS, Use, needed
from irlens_instrument.ir.hlo.cost.parts import Part, union, whole
from irlens_instrument.ir.hlo.disguises import is_workspace
from irlens_instrument.ir.hlo.execution.writes import IN_PLACE, update_in_place
from irlens_instrument.ir.hlo.syntax.instruction import Instruction
from irlens_instrument.ir.hlo.syntax.module import Computation
from irlens_instrument.ir.hlo.syntax.shapes import arrays, element_at, elements as tuple_elements

_IN_THE_CODE = 8
"""The most elements of a constant that is not read from memory."""
_MOST_PARTS = 64
_UNTRACED = "where a fusion needs a part of an array that cannot be told, more of it is counted"
Reads = Mapping[int, Part]
"""By the number of a parameter. One that is missing is read whole."""


class Fused(NamedTuple):
    work: Work
    reads: Reads


def boundary(body: Computation, works: Mapping[str, Work], nested: Mapping[str, Reads]) -> Fused:
    """`works` are those of its instructions, and `nested` the `reads` of the fusions among them."""
    results = list(_results(body, body.root)) if body.root else []
    updates = [update_in_place(body, result) for result, _ in results]
    written = [_updated(body, update) if update else array for (_, array), update in zip(results, updates, strict=True)]
    parts = _Needs(body, {update.name for update in updates if update}, nested).parts
    moved, doubts = size(written), []
    for instruction in body.instructions:
        if _is_in_memory(body, instruction):
            array, part = arrays(instruction.shape)[0], parts.get(instruction.name)
            moved += size([array._replace(dimensions=(part.size,)) if part else array])
            doubts += [Doubt(_UNTRACED, less=BYTES)] if part and not part.is_exact else []
    done = [_for_part(one, works[one.name], parts.get(one.name)) for one in body.instructions if one.name in works]
    reads = {number: parts[parameter.name] for number, parameter in body.parameters.items() if parameter.name in parts}
    return Fused(merged(done, moved, max(written, key=elements, default=None)).doubted(*doubts), reads)


def _for_part(instruction: Instruction, work: Work, part: Part | None) -> Work:
    """A fusion need only compute the elements that its result depends on."""
    if part is None or not work.flops:
        return work
    count = elements(arrays(instruction.shape)[0]) if instruction.opcode in BY_ELEMENT else None
    spared = work.flops - work.flops * part.size // count if count else 0
    work = work._replace(spared_flops=spared)
    return work if count and part.is_exact else work.doubted(Doubt(_UNTRACED, less=FLOPS))


class _Needs:
    def __init__(self, body: Computation, in_place: Collection[str], nested: Mapping[str, Reads]) -> None:
        self._body, self._in_place, self._nested = body, in_place, nested
        self._whole = {body.root.name} if body.root else set()
        self._asked: dict[str, set[Part]] = {}
        self.parts: dict[str, Part] = {}
        """Of the instructions whose result the fusion needs less than all of, or may."""
        for instruction in reversed(body.instructions):
            self._visit(instruction)

    def _visit(self, instruction: Instruction) -> None:
        asked = None if instruction.name in self._whole else self._settled(instruction)
        for slot, operand in enumerate(instruction.operands):
            found = self._for_all(instruction, slot) if asked is None else self._for_some(instruction, slot, asked)
            if found is None:
                self._whole.add(operand)
            else:
                self._asked.setdefault(operand, set()).update(part for part in found if part.size)

    def _settled(self, instruction: Instruction) -> Collection[Part] | None:
        """What its users ask of it. None for all."""
        asked = self._asked.get(instruction.name)
        if not asked:
            self.parts[instruction.name] = Part(0)
            return ()
        shapes = {dimensions(array) for array in arrays(instruction.shape)}
        if len(shapes) != 1:
            return None
        (extents,) = shapes
        joined = union(asked, extents)
        if joined == whole(extents):
            return None
        self.parts[instruction.name] = joined
        # A reshape may hide where each part lies, and so whether they overlap.
        is_lost = len(asked) > 1 and not self._stay_placed(instruction, asked)
        is_joined = is_lost or len(asked) > _MOST_PARTS or joined.size == whole(extents).size
        return [joined._replace(origin=joined.origin or instruction.name)] if is_joined else asked

    def _stay_placed(self, instruction: Instruction, asked: Collection[Part]) -> bool:
        if instruction.opcode not in ("reshape", "bitcast"):
            return True
        return all(part.ranges is not None for part in self._for_some(instruction, 0, asked) or ())

    def _for_all(self, instruction: Instruction, slot: int) -> Collection[Part] | None:
        name = instruction.name
        if part := self._nested.get(name, {}).get(slot):
            return [part if part.ranges is not None else part._replace(origin=name)]
        if slot == 0 and name in self._in_place:
            is_scatter = instruction.opcode == "scatter"
            return [Part(elements(_updated(self._body, instruction)), origin=name)] if is_scatter else ()
        if slot == 0 and instruction.opcode in PICKS:
            return self._for_some(instruction, slot, [whole(dimensions(arrays(instruction.shape)[0]))])
        return None

    def _for_some(self, instruction: Instruction, slot: int, asked: Collection[Part]) -> Collection[Part] | None:
        if not any(part.size for part in asked):
            return ()
        operands = [arrays(self._body.shape_of(name)) for name in instruction.operands]
        if len({dimensions(array) for array in operands[slot]}) != 1:
            return None
        use = Use(instruction, slot, arrays(instruction.shape)[0], [own[0] for own in operands])
        return [needed(use, part) for part in asked]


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
