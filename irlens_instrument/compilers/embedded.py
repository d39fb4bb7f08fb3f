"""The IR that an op of one compiler holds, in a form that no person can read, for another."""

from __future__ import annotations

from irlens_instrument.compilers.xla.pallas import kernel_text
from irlens_instrument.dumps.model import Compile


def embedded_ir(compile: Compile, op: str) -> str | None:
    """`op` is its text. None if it holds none. So far only XLA's calls of Pallas kernels do."""
    return kernel_text(compile, op)
