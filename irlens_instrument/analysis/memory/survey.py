"""The memory of one compile, with what is wrong with it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from irlens_instrument.analysis.memory.faults import Fault, faults
from irlens_instrument.analysis.memory.plans import Limits, Plans, need, unused_limits, with_limits
from irlens_instrument.analysis.memory.tensor import TensorMemory, overflows, tensor_memory
from irlens_instrument.analysis.memory.usage import Usage, pools
from irlens_instrument.analysis.scope import Scope
from irlens_instrument.analysis.selection import names_kernel, no_such_function, pass_number
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.history.hops import hops
from irlens_instrument.history.subjects import subject_at
from irlens_instrument.history.trails import recovered
from irlens_instrument.ir.memory.model import Buffer, Donation, Kernel, Plan, Space, Totals
from irlens_instrument.ir.structure import MOVING

_GLUE = MOVING | {"tuple", "parameter", "constant"}
_WORTH_FOLLOWING = 0.02
"""Of a space's bytes."""


@dataclass(frozen=True)
class Survey:
    compile: Compile
    plan: Plan
    usages: Sequence[Usage]
    """The fullest function first."""
    findings: Sequence[Fault]
    scope: Scope
    is_read_whole: bool
    """This compile, whatever the rest of the input lacks."""
    kernels: Sequence[Kernel] = ()
    notes: Sequence[str] = ()
    tensor_memory: Sequence[TensorMemory] = ()

    @property
    def total(self) -> int | None:
        """The bytes reserved on one device, which `check` holds to `max_memory` unless they are `estimated`."""
        return need(self.plan)

    @property
    def estimated(self) -> bool:
        """Whether the compiler has assigned no buffers, so that the figures are worked out from the IR."""
        return self.plan.estimate is not None

    @property
    def totals(self) -> Totals | None:
        return self.plan.totals

    @property
    def saved(self) -> Sequence[Buffer] | None:
        """What the forward pass keeps for the backward pass, the largest first."""
        return None if self.plan.saved is None else sorted(self.plan.saved, key=lambda buffer: -(buffer.bytes or 0))

    @property
    def donated(self) -> Sequence[Donation]:
        return tuple(self.plan.donations)


def survey(
    compile: Compile,
    at: str = "final",
    limits: Limits | None = None,
    function: str | None = None,
    *,
    may_estimate: bool = False,
) -> Survey | None:
    """None if the dump does not say where anything lies. It runs no compiler, and so leaves `kernels` empty."""
    plans = Plans(compile)
    if (found := plans.at(at) or (plans.estimated(at) if may_estimate else None)) is None:
        return None
    plan, scope = with_limits(found[0], limits or {}), found[1]
    notes = [*plan.notes, *unused_limits(limits or {}, plan.spaces)]
    notes += compile.notes if compile.replay_of or all(space.schedule is None for space in plan.spaces) else ()
    spaces = plan.spaces if function is None else _of_function(compile, plan.spaces, function)
    if scope.unread or plan.gaps:
        spaces = [replace(each, conflicts=each.conflicts or None) for each in spaces]
    if at == "final":
        spaces = [_with_lost_sources(compile, space) for space in spaces]
    plan = replace(plan, spaces=_fullest_first(spaces))
    passes = len(compile.passes) if at == "final" else pass_number(compile, at)
    usages = list(map(Usage, plan.spaces))
    tensor = (
        [own for own in tensor_memory(compile) if names_kernel(function or "*", own.function)] if at == "final" else []
    )
    findings = [*faults(plans, plan.spaces, passes), *overflows(tensor)]
    return Survey(compile, plan, usages, findings, scope, scope.complete, notes=notes, tensor_memory=tensor)


def with_kernels(found: Survey, function: str | None, *, may_compile: bool) -> Survey:
    kernels, notes = compiler_of(found.compile).kernels(found.compile, may_compile)
    kernels = [each for each in kernels if function is None or names_kernel(function, each.function)]
    return replace(found, kernels=kernels, notes=[*found.notes, *notes])


def _with_lost_sources(compile: Compile, space: Space) -> Space:
    """Passes make many small copies with no line, and following each of them would take seconds."""
    if space.schedule is None or len(compile.passes) < 2:
        return space
    module, large = module_of(branches.final(compile)), (space.total or 0) * _WORTH_FOLLOWING
    lines = {}
    for buffer in space.buffers:
        is_lacking = buffer.source is None and buffer.kind in ("temporary", "output") and buffer.lines
        is_computed = (buffer.made_by or "").partition(" ")[0].rstrip(",") not in _GLUE
        if (
            is_lacking
            and (is_computed or (buffer.bytes or 0) > large)
            and (subject := subject_at(module, buffer.lines[0] - 1))
        ):
            lines[buffer.name] = subject.work_line
    sources = recovered(compile, hops(compile), lines.values())
    found = {name: sources[line] for name, line in lines.items() if line in sources}
    return replace(
        space, buffers=[buffer._replace(source=found.get(buffer.name, buffer.source)) for buffer in space.buffers]
    )


def _of_function(compile: Compile, spaces: Sequence[Space], pattern: str) -> list[Space]:
    names = list(dict.fromkeys(each.function for each in spaces if each.function))
    if spaces and not names:
        raise InputError(f"{compile.path}: its memory is planned for the whole module. Leave out --function.")
    if chosen := [each for each in spaces if names_kernel(pattern, each.function or "")]:
        return chosen
    error = no_such_function(compile.path, pattern, names)
    raise InputError(str(error).replace("there is no function", "no memory is reserved by a function"))


def _fullest_first(spaces: Sequence[Space]) -> list[Space]:
    if any(each.schedule is not None for each in spaces):
        return list(spaces)
    fullest: dict[str | None, int] = {}
    for pool in pools(spaces):
        fullest[pool.function] = max(fullest.get(pool.function, 0), pool.least)
    order = {function: place for place, function in enumerate(sorted(fullest, key=lambda name: -fullest[name]))}
    return sorted(
        spaces, key=lambda each: (order[each.function], each.total is not None, -(each.total or 0), -(each.limit or 0))
    )
