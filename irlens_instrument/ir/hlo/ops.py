"""HLO's instructions as ops. One is made only when it is asked for, around a parse that snapshots share."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, lru_cache, partial
from itertools import repeat

from irlens_instrument.ir.core.calls import Entry
from irlens_instrument.ir.core.op import Op
from irlens_instrument.ir.core.ops import FUNCTION, Ops, Outline, Reached
from irlens_instrument.ir.core.roles import Role, Roles
from irlens_instrument.ir.core.types import ArrayType, in_words
from irlens_instrument.ir.cost.targets import REPLACED_OPS
from irlens_instrument.ir.hlo.diff.dataflow import canonical_form
from irlens_instrument.ir.hlo.disguises import PRODUCTS, emitter, library_call, true_opcode
from irlens_instrument.ir.hlo.execution.calls import CallGraph, Run, callee_names
from irlens_instrument.ir.hlo.execution.scopes import Collective, collectives
from irlens_instrument.ir.hlo.execution.skeleton import printed_op
from irlens_instrument.ir.hlo.lineage.graph import Graph
from irlens_instrument.ir.hlo.spmd.collectives import opcode_of
from irlens_instrument.ir.hlo.syntax.frames import Frames
from irlens_instrument.ir.hlo.syntax.index import PLAIN_OPCODES
from irlens_instrument.ir.hlo.syntax.instruction import CALLEE_ATTRIBUTES, Instruction
from irlens_instrument.ir.hlo.syntax.module import Computation, Word
from irlens_instrument.ir.hlo.syntax.shapes import arrays
from irlens_instrument.ir.protocol import Query
from irlens_instrument.ir.structure import COLLECTIVES, MOVING, ONCE, Nest, Paths, base_opcode
from irlens_instrument.lazy import on_demand

ROLES = Roles(
    {
        "move": " ".join(MOVING),
        "collective": " ".join(COLLECTIVES),
        "matmul": " ".join(PRODUCTS),
        "while": "while",
        "branch": "conditional",
        "call": "call fusion async",
        "combiner": "map reduce reduce-window scatter select-and-scatter sort",
        "free": "parameter constant tuple get-tuple-element bitcast",
    }
)
_Sort = tuple[str, str, bool]
Emitters = Callable[[], dict[Computation, str]]
_WITHOUT_CALLEES = {opcode: ROLES[opcode] for opcode in PLAIN_OPCODES.split("|") if ROLES[opcode] != "combiner"}


def _facts(instruction: Instruction) -> tuple[Role, str, Sequence[str], Sequence[str], Sequence[str], Sequence[str]]:
    """What an op has wherever it stands."""
    opcode, operands = instruction.opcode, instruction.operands
    if "#" in instruction.arguments:
        operands = tuple(operand.partition("#")[0] for operand in operands)
    if role := _WITHOUT_CALLEES.get(opcode):
        return role, opcode, (instruction.name,), operands, (), ()
    call = library_call(instruction)
    family = call.op if call else base_opcode(opcode_of(instruction))
    callees = callee_names(instruction)
    named = (name for key in instruction.attributes if key in CALLEE_ATTRIBUTES for name in instruction.callees(key))
    mentions = [name for name in named if name not in callees]
    return ROLES[family], family, (instruction.name,), operands, callees, mentions


class HloOp(Op):
    def __init__(self, emitters: Emitters, computation: Computation, position: int, instruction: Instruction) -> None:
        self._emitters, self.computation, self._position = emitters, computation, position
        self.instruction, self.opcode, self.name = instruction, instruction.opcode, instruction.name
        self.lines = self.own_lines = computation.lines_of(position)
        self.line = self.lines.start
        self.role, self.family, self.results, self.operands, self.callees, self.mentions = _facts(instruction)

    @on_demand
    def text(self) -> str:
        return self.computation.texts[self._position]

    @on_demand
    def form(self) -> str:
        if call := library_call(self.instruction):
            return f"{call.library} call"
        name = self._emitters().get(self.computation) if self.role == "matmul" else None
        return f"{name} fusion" if name else ""

    @on_demand
    def types(self) -> Sequence[ArrayType]:
        return arrays(self.instruction.shape)

    @on_demand
    def sources(self) -> Sequence[str]:
        return self.computation.module.frames.stack(self.instruction.metadata)

    @on_demand
    def source(self) -> str | None:
        return self.computation.module.frames.source(self.instruction)

    @on_demand
    def template(self) -> str:
        return canonical_form(self.instruction).key

    def occurrences(self, opcode: str) -> Sequence[tuple[Nest, int]]:
        name, colon, _ = opcode.partition(":")
        is_it = base_opcode(name) in (base_opcode(self.opcode), self.family)
        return ((ONCE, 1),) if is_it and (not colon or printed_op(self.instruction) == opcode) else ()

    def source_in(self, query: Query) -> str | None:
        """What only passes values on, or wraps other work, does none for a line."""
        is_work = self.role not in ("free", "call") and not self.opcode.endswith("-done")
        return self.source if is_work and super().source_in(query) else None


class _Computation(Op):
    def __init__(self, emitters: Emitters, computation: Computation) -> None:
        self._emitters, self._computation = emitters, computation
        self.opcode, self.role, self.text = "computation", "function", ""
        self.name, self.results = computation.name, (computation.name,)
        self.lines, self.line, self.own_lines = computation.lines, computation.line, [computation.line]

    @property
    def regions(self) -> Sequence[Sequence[Op]]:  # type: ignore[override]
        """They are not kept, since a module may have millions."""
        computation = self._computation
        return [[HloOp(self._emitters, computation, *place) for place in enumerate(computation.instructions)]]


class HloOps(Ops):
    """Trip counts follow from arguments, so what runs is known to a `CallGraph` and not to the ops."""

    def __init__(self, outside_kernels: CallGraph) -> None:
        self.module = module = outside_kernels.module
        self.origin, self.loose, self.entries, self.uncalled = module.origin, [], {}, frozenset()
        self.outside_kernels = outside_kernels
        self.call_graph = CallGraph(module)
        self.graph = Graph(module)
        # An op that referred to this object would keep all its caches alive until the garbage collector ran.
        self._emitters = cache(partial(_emitters, self.call_graph))

    @on_demand
    def functions(self) -> list[Op]:
        return [_Computation(self._emitters, computation) for computation in self.module.computations.values()]

    @cached_property
    def communication(self) -> Sequence[Collective]:
        return collectives(self.call_graph)

    def collectives(self) -> int:
        return len(self.communication)

    def in_order(self, computation: Computation) -> Sequence[Op]:
        return _Computation(self._emitters, computation).regions[0]

    def at(self, line: int) -> Op | None:
        at = self.graph.at_line(line)
        return HloOp(self._emitters, *at, at[0].at(at[1])) if at else None

    def named(self, name: str) -> Sequence[Op]:
        at = self.graph.named(name)
        return [HloOp(self._emitters, *at, at[0].at(at[1]))] if at else []

    def names(self) -> Sequence[str]:
        return self.graph.names()

    def opcodes(self) -> set[str]:
        instructions = [one for computation in self.module.computations.values() for one in computation.instructions]
        opcodes = {one.opcode for one in instructions} | set(map(true_opcode, instructions))
        return {base_opcode(opcode) for opcode in opcodes if not opcode.endswith("-done")}

    def source_lines(self) -> dict[int, str]:
        """The viewer asks this of every snapshot, so no op is made for it."""
        place = self.module.frames.place
        return {
            line: source
            for home in self.module.computations.values()
            for line, instruction in zip(home.first_lines, home.instructions, strict=True)
            if (source := place(instruction.tail)[1])
        }

    def stacks(self) -> dict[int, tuple[str, ...]]:
        stack_of = self.module.frames.stack_of
        return {
            line: stack
            for home in self.module.computations.values()
            for line, instruction in zip(home.first_lines, home.instructions, strict=True)
            if (stack := stack_of(instruction.tail))
        }

    def outlines(self) -> dict[int, Outline]:
        found = {home.line: FUNCTION for home in self.module.computations.values()}
        return found | {
            line: _outline(instruction.opcode, instruction.shape)
            for home in self.module.computations.values()
            for line, instruction in zip(home.first_lines, home.instructions, strict=True)
        }

    def reached(self, query: Query) -> Iterator[Reached]:
        """Most of an optimized module is plain fused computations, which hold no collective, loop or call."""
        if query.is_summed and ":" not in (query.op or ":"):
            yield from self._alike
            return
        wanted = None if query.op is None else base_opcode(query.op.partition(":")[0])
        enters_kernels = wanted is None or re.fullmatch(PLAIN_OPCODES, wanted)
        signs = list(self._signs_of_source(query)) if query.source else []

        def candidates(computation: Computation) -> Sequence[tuple[int, Instruction]]:
            if wanted is not None:
                disguise = ["custom-call"] if wanted in REPLACED_OPS else []
                return computation.holding(wanted, wanted.replace("-", "_"), *disguise)
            if query.text is not None:
                texts = enumerate(computation.texts)
                return [(at, computation.at(at)) for at, text in texts if query.text.search(text)]
            return computation.holding(*signs)

        for run, nests in (self.call_graph if enters_kernels else self.outside_kernels).nests:
            for computation in (run.computation, *_reducers(run)) if query.text else (run.computation,):
                if places := candidates(computation):
                    ops = [(HloOp(self._emitters, computation, *place), ONCE) for place in places]
                    yield Reached(computation.name, {Entry("", nest): count for nest, count in nests.items()}, ops)

    def _signs_of_source(self, query: Query) -> Iterator[Word]:
        """Older versions of XLA write the position into each instruction."""
        if frames := self.module.frames.naming(query):
            yield frames
        if self.module.text.rfind("source_file=") >= 0:
            line = (query.source or "").rpartition(":")[2]
            yield re.compile(rf'source_line="?{line}\b') if line.isdecimal() else "source_file="

    @cached_property
    def _alike(self) -> list[Reached]:
        """One op for all that have its opcode, and a source line or none."""
        examples: dict[_Sort, tuple[Computation, int]] = {}
        paths: dict[_Sort, Paths] = {}
        for run, nests in self.call_graph.nests:
            for sort, position, count in _sorts(run.computation):
                if (own := paths.get(sort)) is None:
                    own, examples[sort] = paths.setdefault(sort, {}), (run.computation, position)
                for nest, ways in nests.items():
                    own[nest] = own.get(nest, 0) + count * ways
        ops = (HloOp(self._emitters, home, position, home.at(position)) for home, position in examples.values())
        entries = ({Entry("", nest): count for nest, count in own.items()} for own in paths.values())
        return [Reached("", own, [(op, ONCE)]) for op, own in zip(ops, entries, strict=True)]


@lru_cache(maxsize=4096)
def _outline(opcode: str, shape: str) -> Outline:
    return Outline(opcode, in_words(arrays(shape), 1), role=ROLES[opcode])


def _sorts(computation: Computation) -> Sequence[tuple[_Sort, int, int]]:
    """Each with the position of one such instruction, and how many there are."""
    frames = computation.module.frames
    found: Sequence[tuple[_Sort, int, int]] | None = computation.facts.get((_sorts, frames))
    if found is None:
        sorts = list(map(_sort, computation.instructions, repeat(frames)))
        found = [(sort, sorts.index(sort), count) for sort, count in Counter(sorts).items()]
        computation.facts[_sorts, frames] = found
    return found


def _sort(instruction: Instruction, frames: Frames) -> _Sort:
    target = instruction.target if instruction.opcode == "custom-call" else ""
    return instruction.opcode, target, frames.place(instruction.tail)[1] is None


def _reducers(run: Run) -> Iterator[Computation]:
    for _, instruction in run.computation.holding("to_apply", "select=", "called_computations"):
        if not callee_names(instruction):
            yield from run.computation.module.callees(instruction)


def _emitters(graph: CallGraph) -> dict[Computation, str]:
    """For each fused computation that XLA does not emit itself."""
    calls = (call for run, _ in graph.nests for call in run.calls.values() if call.instruction.opcode == "fusion")
    return {call.callees[0].computation: name for call in calls if (name := emitter(call.instruction))}
