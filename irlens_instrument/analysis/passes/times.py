"""Where a compile's time went."""

from __future__ import annotations

from dataclasses import dataclass

from irlens_instrument.dumps.model import Compile


@dataclass(frozen=True)
class Times:
    """In seconds. `passes`, `codegen` and `unaccounted` add up to the total."""

    total: float
    passes: float
    codegen: float | None
    """None if it was not timed, and so is part of `unaccounted`."""
    unaccounted: float
    assembler: float | None = None
    """The part of `codegen` that came after LLVM's."""


def has_durations(compile: Compile) -> bool:
    return any(step.seconds is not None for step in compile.passes)


def time_spent(compile: Compile) -> Times | None:
    total, codegen = compile.invocation.seconds, compile.invocation.codegen_seconds
    if total is None or not has_durations(compile):
        return None
    passes = sum(step.seconds or 0 for step in compile.passes)
    rest = round(max(total - passes, 0), 6)
    # XLA's clock for code generation stops after that of the compile, and on a busy machine much later.
    codegen = codegen and min(codegen, rest)
    assembler = compile.invocation.assembler_seconds
    assembler = min(assembler, codegen) if assembler is not None and codegen else None
    return Times(total, round(passes, 6), codegen, round(rest - (codegen or 0), 6), assembler)
