"""Where a compile's time went."""

from __future__ import annotations

from dataclasses import dataclass

from irlens_instrument.dumps.model import Compile


@dataclass(frozen=True)
class Times:
    """In seconds. The last three add up to the first."""

    total: float
    passes: float
    codegen: float | None
    """None if it was not timed, and so is part of `unaccounted`."""
    unaccounted: float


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
    return Times(total, round(passes, 6), codegen, round(rest - (codegen or 0), 6))
