"""A computation on one call path, where it is known who passes its parameters and who takes its result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from irlens_instrument.ir.hlo.execution.calls import Call, CallGraph, Run
from irlens_instrument.ir.hlo.spmd.collectives import is_collective
from irlens_instrument.ir.hlo.syntax.instruction import Instruction
from irlens_instrument.ir.hlo.syntax.module import Computation
from irlens_instrument.ir.structure import COLLECTIVES, Nest, loop_of, synchronous, tests

MAX_PATHS = 1024
"""A computation on more call paths than this is not entered. Paths can double with every level of calls."""

_INLINE = frozenset({"fusion", "call", "async-start", "fusion-start", "call-start"})


class Scope:
    def __init__(self, run: Run, paths: Mapping[Computation, int], entered_by: tuple[Scope, Call] | None) -> None:
        self.run = run
        self.computation = run.computation
        self.parent: Scope | None = entered_by[0] if entered_by else None
        self.call: Call | None = entered_by[1] if entered_by else None
        self.nest: Nest = self.parent.nest if self.parent else Nest()
        if self.call and self.call.instruction.opcode == "while":
            is_body = run is self.call.callees[-1]
            self.nest = self.nest.around(loop_of(self.call.trips if is_body else tests(self.call.trips)))
        self.siblings: tuple[Scope, ...] = (self,)
        """All that the caller runs: a loop's condition and body, or a conditional's branches."""
        self._paths = paths
        self._entered: dict[int, tuple[Scope, ...]] = {}

    @property
    def caller(self) -> Instruction | None:
        return self.call.instruction if self.call else None

    @property
    def is_inline(self) -> bool:
        """Whether it runs exactly once for each run of its parent, on the caller's operands."""
        return self.caller is not None and self.caller.opcode in _INLINE

    def outwards(self) -> Iterator[Scope]:
        """This scope, and then those around it."""
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def loop(self) -> Scope | None:
        """The condition or body that this runs in on every trip, if the loop may have more than one."""
        outer = next(scope for scope in self.outwards() if not scope.is_inline)
        repeats = outer.call and outer.call.instruction.opcode == "while" and outer.call.trips not in (0, 1)
        return outer if repeats and len(outer.siblings) == 2 else None

    def callees(self, position: int) -> tuple[Scope, ...]:
        if position not in self._entered:
            call = self.run.calls.get(position)
            scopes: tuple[Scope, ...] = ()
            if call and all(self._paths[run.computation] <= MAX_PATHS for run in call.callees):
                scopes = tuple(Scope(run, self._paths, (self, call)) for run in call.callees)
            for scope in scopes:
                scope.siblings = scopes
            self._entered[position] = scopes
        return self._entered[position]

    def inside(self, instruction: Instruction) -> Scope | None:
        """What a fusion, a call or an asynchronous wrapper runs."""
        if instruction.opcode not in _INLINE:
            return None
        return next(iter(self.callees(self.computation.positions.get(instruction.name, -1))), None)


@dataclass(eq=False)
class Collective:
    """One instruction that communicates, on all its call paths."""

    computation: Computation
    instruction: Instruction
    scopes: list[Scope] = field(default_factory=list)

    @property
    def op(self) -> str:
        return synchronous(self.instruction.opcode)

    @property
    def line(self) -> int:
        return self.computation.first_lines[self.computation.positions[self.instruction.name]]

    def outermost(self) -> Collective:
        """The instruction that a reader sees: the `async-start` around it, or else itself."""
        scope = self.scopes[0]
        if scope.parent and scope.caller and scope.caller.opcode == "async-start":
            return Collective(scope.parent.computation, scope.caller)
        return self


def collectives(graph: CallGraph) -> list[Collective]:
    """The collectives that can run, in the order of the text, but for those with too many call paths."""
    paths: Counter[Computation] = Counter()
    own: dict[Computation, list[Collective]] = {}
    leading: set[Run] = set()
    for run, nests in reversed(graph.nests):
        computation = run.computation
        paths[computation] += sum(nests.values())
        if computation not in own:
            held = () if computation.extent.is_plain else computation.holding(*COLLECTIVES, "all_to_all")
            own[computation] = [Collective(computation, each) for _, each in held if is_collective(each)]
        if own[computation] or any(leading.intersection(call.callees) for call in run.calls.values()):
            leading.add(run)
    pending = [Scope(root, paths, None) for root in graph.roots]
    for scope in pending:
        for collective in own[scope.computation]:
            collective.scopes.append(scope)
        for position, call in scope.run.calls.items():
            if leading.intersection(call.callees):
                pending += scope.callees(position)
    in_order = (each for computation in sorted(own, key=lambda each: each.line) for each in own[computation])
    return [each for each in in_order if len(each.scopes) == paths[each.computation]]
