"""What the rules about HLO's collectives share."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeVar

from irlens_instrument.analysis.check.rule import Dismissal, Problem, Rule
from irlens_instrument.ir.hlo.execution.flow import Ref, definition, operand, results
from irlens_instrument.ir.hlo.execution.invariance import Invariance
from irlens_instrument.ir.hlo.execution.scopes import Collective, Scope
from irlens_instrument.ir.hlo.language import HLO
from irlens_instrument.ir.hlo.module import Hlo
from irlens_instrument.ir.hlo.spmd.collectives import byte_count
from irlens_instrument.ir.hlo.spmd.partitions import Partitions, Unproven
from irlens_instrument.ir.hlo.syntax import shapes
from irlens_instrument.ir.hlo.syntax.module import HloModule
from irlens_instrument.transforms.gather_slice import Pairs

_WRITTEN_BY_HAND = re.compile(r"shard_map|shmap|pmap|psum|pmax|pmin|ppermute|all_gather|all_to_all|reduce_scatter")

Item = TypeVar("Item")
Proof = TypeVar("Proof")


class Facts:
    """What is learnt about a module while one collective is examined, kept for the next."""

    def __init__(self, module: HloModule) -> None:
        self.partitions = Partitions(module)
        self._invariance: dict[Scope, Invariance] = {}

    def invariance(self, loop: Scope) -> Invariance:
        return self._invariance.setdefault(loop, Invariance(loop))


class Part(NamedTuple):
    """Those of a combined collective's arrays that a finding is about."""

    bytes: int | None = None
    source: str | None = None
    """The line that computes the first of them, unless that is the first of all."""


@dataclass(frozen=True)
class Waste:
    message: str
    advice: str
    scopes: Collection[Scope]
    """The call paths on which it holds."""
    part: Part = field(default_factory=Part)
    pairs: Pairs | None = None
    sharding_advice: str | None = None
    """For a collective that the partitioner made."""


def collective_rule(
    name: str, ops: Collection[str], prove: Callable[[Collective, Facts], Waste], *, in_loops: bool = False
) -> Rule:
    """A rule that tries `prove` on each collective among `ops`. That raises `Unproven` with the failed condition."""

    def examine(module: Hlo) -> Iterator[Problem | Dismissal]:
        for collective in module.ops.communication:
            if collective.op in ops and (not in_loops or any(scope.nest.depth for scope in collective.scopes)):
                try:
                    yield _problem(collective, prove(collective, _facts(module.module)), in_loops)
                except Unproven as why:
                    shown = collective.outermost()
                    yield Dismissal(shown.instruction.name, shown.line, str(why), why.elided)

    return Rule(name, HLO, examine)


_facts = lru_cache(maxsize=1)(Facts)


def _problem(collective: Collective, waste: Waste, in_loop: bool) -> Problem:
    shown, frames = collective.outermost(), collective.computation.module.frames
    return Problem(
        waste.message,
        (_is_named_after_another_op(collective) and waste.sharding_advice) or waste.advice,
        line=shown.line,
        instruction=shown.instruction.name,
        source=waste.part.source or frames.source(collective.instruction) or frames.source(shown.instruction),
        op=collective.op,
        in_loop=in_loop,
        executions=sum(scope.nest.trips for scope in waste.scopes),
        exact=all(scope.nest.exact for scope in waste.scopes),
        bytes=waste.part.bytes or byte_count(collective.computation, collective.instruction),
        pairs=waste.pairs,
        sharding_advice=waste.sharding_advice,
    )


def _is_named_after_another_op(collective: Collective) -> bool:
    """Without the passes, this shows the partitioner's work: it gives a collective the name of the op beside it."""
    name = collective.instruction.metadata.get("op_name", "")
    return name.startswith("jit(") and not _WRITTEN_BY_HAND.search(name)


def proven(items: Iterable[Item], prove: Callable[[Item], Proof]) -> dict[Item, Proof]:
    """The items for which `prove` does not raise. If there are none, the first one's reason is raised."""
    passed, reasons = {}, []
    for item in items:
        try:
            passed[item] = prove(item)
        except Unproven as reason:
            reasons.append(reason)
    if not passed:
        raise reasons[0] if reasons else Unproven("it has no result")
    return passed


def is_sum(reduce: Collective) -> bool:
    reducers = reduce.computation.module.callees(reduce.instruction, ("to_apply",))
    instructions = (each for reducer in reducers for each in reducer.instructions)
    work = [each for each in instructions if each.opcode not in ("parameter", "convert", "copy")]
    return len(work) == 1 and work[0].opcode == "add" and len(set(work[0].operands)) == 2


def enclosing_loop(scope: Scope) -> Scope:
    if loop := scope.loop():
        return loop
    raise Unproven("it does not run on each of several trips of a loop")


def proven_of_results(collective: Collective, prove: Callable[[Ref], None]) -> tuple[list[Scope], str, Part]:
    """Where something holds for some results of a collective, what to call those, and which they are."""
    scopes = proven(collective.scopes, lambda scope: proven(results(scope, collective.instruction), prove))
    scope, arrays = next(iter(scopes.items()))
    total = len(results(scope, collective.instruction))
    what = "the result" if len(arrays) == total else f"{len(arrays)} of the {total} results"
    return [each for each in scopes if len(scopes[each]) >= len(arrays)], what, part_of(collective, list(arrays))


def part_of(collective: Collective, arrays: Sequence[Ref]) -> Part:
    """A combined collective has the source line of its first array."""
    scope, one = arrays[0].scope, collective.instruction
    slot = results(scope, one).index(arrays[0])
    given = definition(operand(scope, one.operands[slot])).instruction if 0 < slot < len(one.operands) else None
    size = shapes.byte_size(f"({', '.join(array.shape for array in arrays)})")
    return Part(size, collective.computation.module.frames.source(given) if given else None)
