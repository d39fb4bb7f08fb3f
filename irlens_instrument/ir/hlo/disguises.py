"""What an instruction does when a backend has handed it to a library, or to an emitter of its own."""

from __future__ import annotations

import re
from functools import lru_cache

from irlens_instrument.ir.cost.targets import Target, target_named
from irlens_instrument.ir.hlo.syntax.instruction import Instruction
from irlens_instrument.ir.hlo.syntax.module import Computation
from irlens_instrument.ir.hlo.syntax.shapes import elements

PRODUCTS = frozenset({"dot", "convolution", "ragged-dot", "scaled-dot"})
"""The ops for whose sake a fusion exists, whatever else is in it."""
_EMITTERS = {"__triton": "Triton", "__cudnn$fusion": "cuDNN"}
_WORKSPACE = re.compile(r"[su]8\[\d++\].*")


def library_call(instruction: Instruction) -> Target | None:
    """For a call that a backend has made of an op."""
    target = target_named(instruction.target) if instruction.opcode == "custom-call" else None
    return target if target and target.replaces_op else None


def true_opcode(instruction: Instruction) -> str:
    call = library_call(instruction)
    return call.op if call else instruction.opcode


def emitter(fusion: Instruction) -> str | None:
    """`Triton` or `cuDNN`. None for a fusion that XLA emits itself."""
    return emitter_in(fusion.attributes.get("backend_config", ""))


@lru_cache(maxsize=1024)
def emitter_in(config: str) -> str | None:
    return next((name for mark, name in _EMITTERS.items() if mark in config), None)


def product_in(fused: Computation) -> Instruction | None:
    """The last matmul or convolution of a fusion."""
    found = [instruction for _, instruction in fused.holding("dot(", "convolution(") if instruction.opcode in PRODUCTS]
    return found[-1] if found else None


def is_workspace(call: Instruction, element: int) -> bool:
    """A library's scratch bytes are the last of its results."""
    results = elements(call.shape) or ()
    is_last = len(results) > 1 and element == len(results) - 1
    return is_last and library_call(call) is not None and _WORKSPACE.fullmatch(results[-1]) is not None
