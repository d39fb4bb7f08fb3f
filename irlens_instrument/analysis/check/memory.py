"""The part of `check` that is about memory: what does not fit, conflicts, and the budget."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from irlens_instrument.analysis.check.budget import MEMORY, Spending
from irlens_instrument.analysis.memory.faults import CONFLICT, OVER_LIMIT, Fault
from irlens_instrument.analysis.memory.plans import no_plan
from irlens_instrument.analysis.memory.survey import survey
from irlens_instrument.analysis.memory.usage import Pool, pools
from irlens_instrument.analysis.scope import Scope, of_ending
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.history import branches
from irlens_instrument.ir.memory.model import HOST, Unplaced
from irlens_instrument.ir.traits.memory import memory_of

RULE_NAMES = (OVER_LIMIT, CONFLICT)


class MemoryReview(NamedTuple):
    faults: Sequence[Fault] = ()
    spending: Sequence[Spending] = ()
    scope: Scope = Scope()
    is_checked: bool = False
    doubts: Sequence[str] = ()
    """Why the budget may not hold, although all of the IR was read."""


def review_memory(compile: Compile, rules: Collection[str], most: int | None, *, is_asked: bool) -> MemoryReview:
    """Unless the user has asked about memory, it reads no buffer assignment, but only IR that places its buffers."""
    if most is None and not is_asked and not (rules and memory_of(module_of(branches.final(compile))).spaces(())):
        return MemoryReview()
    found = survey(compile)
    if found is None:
        if not (ending := of_ending(compile)).complete:
            return MemoryReview(scope=ending)
        raise no_plan(compile)
    faults = [each for each in found.findings if each.rule in rules]
    if most is None:
        # An unfinished compile of a kernel has nothing to pass or fail, unless a fault was seen.
        is_checked = bool(faults) or (found.scope.complete and all(each.is_planned for each in found.plan.spaces))
        return MemoryReview(faults, (), found.scope, True) if is_checked else MemoryReview()
    on_device = [pool for pool in pools(found.plan.spaces) if pool.name != HOST]
    used = max((pool.least for pool in on_device if pool.is_planned), default=0)
    # What a cut file lacks has no size either, and the scope already says why.
    doubts = [] if found.plan.gaps else list(_doubts(compile.name, on_device, found.plan.unplaced, most))
    spending = Spending(compile.name, MEMORY, used, most, found.scope.complete and not doubts)
    return MemoryReview(faults, [spending], found.scope, True, () if spending.is_over else doubts)


def _doubts(name: str, on_device: Sequence[Pool], unplaced: Sequence[Unplaced], most: int) -> Iterator[str]:
    if not all(pool.is_planned for pool in on_device):
        yield f"the buffers of {name} are not yet merged or placed"
    elif any(pool.total is None for pool in on_device):
        yield f"{name} has a buffer whose size is known only at run time"
    for function, what, size in unplaced:
        if size is None:
            yield f"in {name}, {function} also needs an unknown amount for {what}"
        elif size > most:
            yield f"in {name}, {function} also needs up to {size} bytes for {what}"
