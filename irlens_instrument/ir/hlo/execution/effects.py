"""Which instructions are functions of their operands alone."""

from __future__ import annotations

from irlens_instrument.ir.hlo.syntax.instruction import Instruction
from irlens_instrument.ir.hlo.syntax.module import HloModule
from irlens_instrument.ir.structure import reach

_STATEFUL = frozenset({"after-all", "infeed", "outfeed", "recv", "rng", "rng-get-and-update-state", "send"})


def is_pure(module: HloModule, instruction: Instruction) -> bool:
    """Whether neither the instruction nor anything that it calls reads or changes the world outside."""
    running = reach([instruction], lambda outer: (op for callee in module.callees(outer) for op in callee.instructions))
    return not any(map(_has_effect, running))


def _has_effect(instruction: Instruction) -> bool:
    if instruction.opcode.startswith("custom-call"):
        # A callback into Python may do anything, whatever it declares.
        return instruction.attributes.get("custom_call_has_side_effect") == "true" or "callback" in instruction.target
    return instruction.opcode.removesuffix("-done") in _STATEFUL
