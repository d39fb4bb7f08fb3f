"""How many bytes each copy and fusion writes."""

from __future__ import annotations

from collections.abc import Iterable

from irlens_instrument.ir.hlo.syntax.instruction import Instruction
from irlens_instrument.ir.hlo.syntax.module import Computation
from irlens_instrument.ir.hlo.syntax.shapes import byte_size, element_at
from irlens_instrument.ir.memory.model import known_sum

IN_PLACE = {"dynamic-update-slice": 1, "scatter": 2}
"""The ops that XLA runs in place on their first operand, with the position of what they write there."""


def written_bytes(programs: Iterable[Computation]) -> dict[int, int]:
    """By line."""
    return {
        computation.first_lines[position]: size
        for computation in programs
        for position, instruction in computation.holding(" fusion(", " copy(", "-start(")
        if (size := _written(computation, instruction)) is not None
    }


def _written(computation: Computation, instruction: Instruction) -> int | None:
    fused = next(iter(computation.module.callees(instruction, ("calls",))), None)
    if instruction.opcode == "async-start":
        is_wrapper = fused and fused.root and not fused.root.opcode.endswith("-start")
        return _written(fused, fused.root) if fused and fused.root and is_wrapper else None
    if instruction.opcode not in ("copy", "copy-start", "fusion", "fusion-start"):
        return None
    if fused is None or not any(fused.holds(f" {opcode}(") for opcode in IN_PLACE) or fused.root is None:
        return byte_size(element_at(instruction.shape, instruction.result_path))
    results = map(fused.operand, fused.root.operands) if fused.root.opcode == "tuple" else [fused.root]
    return known_sum(_of_result(fused, result) if result else None for result in results)


def _of_result(fused: Computation, result: Instruction) -> int | None:
    update = update_in_place(fused, result)
    return byte_size(fused.shape_of(update.operands[IN_PLACE[update.opcode]]) if update else result.shape)


def update_in_place(fused: Computation, result: Instruction) -> Instruction | None:
    """The op that makes a fusion's result by writing into one of its operands."""
    maker = fused.operand(result.operands[0]) if result.opcode == "bitcast" and result.operands else result
    position = IN_PLACE.get(maker.opcode) if maker and not maker.shape.startswith("(") else None
    if maker is None or position is None or position >= len(maker.operands):
        return None
    # The fusion is in place only if what it updates comes straight from outside.
    target = fused.operand(maker.operands[0])
    if target and target.opcode == "bitcast" and target.operands:
        target = fused.operand(target.operands[0])
    return maker if target and target.opcode == "parameter" else None
