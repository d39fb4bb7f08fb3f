"""Which IR of a compile tells its cost."""

from __future__ import annotations

from bisect import bisect_left
from functools import lru_cache

from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of, refuse_unread
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.ir.cost.ops import costs_of
from irlens_instrument.ir.traits.cost import Costs


def costs_in(snapshot: Snapshot) -> Costs:
    refuse_unread(snapshot)
    module = module_of(snapshot)
    if (costs := costs_of(module)) is None:
        raise InputError(
            f"{snapshot.origin}: this is {snapshot.language.title}, whose cost irlens cannot tell. "
            "It needs HLO, StableHLO, FX, Relax, TIR or Triton's IR."
        )
    # It says what is wrong with a text that has no program.
    if not module.functions:
        module.structure()
    return costs


def last_with_costs(compile: Compile) -> tuple[Snapshot, str]:
    """The final IR, or the last before lowering hides what the ops are, and its name for `--at`."""
    passes = [step for step in compile.passes if step.after]
    if not passes or not is_lowered(passes[-1].after):
        return branches.final(compile), "final"
    count = bisect_left(passes, True, key=lambda step: is_lowered(step.after))
    last = passes[count - 1] if count else None
    return (last.after, last.id) if last and last.after else (compile.frontend, "frontend")


@lru_cache(maxsize=1024)
def is_lowered(snapshot: Snapshot | None) -> bool:
    costs = costs_of(module_of(snapshot)) if snapshot else None
    return costs is None or costs.is_lowered()
