"""Where a value comes from, one step at a time: through tuples, parameters, calls and asynchronous pairs."""

from __future__ import annotations

from typing import Literal, NamedTuple

from irlens_instrument.ir.hlo.execution.calls import callee_names
from irlens_instrument.ir.hlo.syntax.instruction import Instruction, integers

Path = tuple[int, ...]
"""The indices that lead into nested tuples."""


class Origin(NamedTuple):
    place: Literal["operand", "argument", "result"]
    """The instruction's own operand, an argument of its computation, or the result of what it runs."""
    number: int
    path: Path


def origin(instruction: Instruction, path: Path) -> Origin | None:
    """None if the instruction computes that part of its result itself. Who calls what is for the asker to say."""
    opcode = instruction.opcode
    if opcode == "get-tuple-element":
        return Origin("operand", 0, (*instruction.numbers("index"), *path))
    if opcode == "tuple":
        return Origin("operand", path[0], path[1:]) if path else None
    if opcode == "parameter":
        return Origin("argument", instruction.number, path)
    # An asynchronous start gives its operands, and then its result.
    if opcode.endswith("-done"):
        return Origin("operand", 0, (1, *path))
    if opcode.endswith("-update"):
        return Origin("operand", 0, path)
    if not callee_names(instruction):
        return None
    if opcode.endswith("-start"):
        return Origin("result", 0, path[1:]) if path[:1] == (1,) else None
    return Origin("result", 0, path)


def split_operand(name: str) -> tuple[str, Path]:
    """An operand may be written as `state#5`, with no `get-tuple-element`."""
    if "#" not in name or name.endswith(")"):
        return name, ()
    whole, _, steps = name.partition("#")
    return whole, tuple(integers(steps))
