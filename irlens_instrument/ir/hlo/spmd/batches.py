"""The dimensions along which an op treats each index apart, so that a shard of it needs no other."""

from __future__ import annotations

import re

from irlens_instrument.ir.hlo.syntax.instruction import Instruction

_BATCH_DIMENSIONS = re.compile(r'num_batch_dims="(\d{1,3})"')
"""JAX says so of its calls to LAPACK and cuSOLVER."""


def batch_axes(instruction: Instruction, rank: int) -> set[int] | None:
    """Those of an operand with that rank. The results have them at the same places. None if they are not known."""
    match instruction.opcode:
        case "fft":
            return set(range(rank - len(instruction.numbers("fft_length"))))
        case "sort" | "reverse":
            return set(range(rank)) - set(instruction.numbers("dimensions"))
        case "topk":
            return set(range(rank - 1))
        case "cholesky" | "triangular-solve":
            return set(range(rank - 2))
        case "custom-call" if instruction.target == "TopK":
            return set(range(rank - 1))
        case "custom-call" if batch := _BATCH_DIMENSIONS.search(instruction.attributes.get("frontend_attributes", "")):
            return set(range(int(batch[1])))
    return None
