"""Python-syntax IR as a `Module`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from irlens_instrument.errors import InputError
from irlens_instrument.ir.core.calls import paths_to
from irlens_instrument.ir.core.op import Op
from irlens_instrument.ir.core.ops import sites_of
from irlens_instrument.ir.matching.sequences import line_segments
from irlens_instrument.ir.matching.statements import align_bodies
from irlens_instrument.ir.matching.textual import outside
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.protocol import Alignment, Body, Function, Gap, lines_of
from irlens_instrument.ir.script.gaps import gaps, is_cut
from irlens_instrument.ir.script.language import spelled_out
from irlens_instrument.ir.script.ops import ScriptOp, ScriptOps
from irlens_instrument.ir.script.syntax import definitions, parameters, parse_call, parse_statements
from irlens_instrument.ir.script.tree import TreeBuilder
from irlens_instrument.ir.script.work import buffers_in, does_work
from irlens_instrument.ir.structure import ONCE, Callers, Nest, Node
from irlens_instrument.ir.traits.cost import Costs
from irlens_instrument.ir.traits.diff import CleanDiff
from irlens_instrument.ir.traits.mechanisms import Action, Actions

if TYPE_CHECKING:
    from irlens_instrument.ir.cost.blocks import Block

_BOILERPLATE = ("# from tvm.script", "# Metadata omitted")


class Script(Module, Actions, CleanDiff, Costs):
    def __init__(self, text: str, origin: str, sources: Mapping[int, str]) -> None:
        super().__init__(text, origin, sources)
        self._statements, self._strays = parse_statements(text, origin)
        self._definitions = definitions(self._statements)

    @cached_property
    def ops(self) -> ScriptOps:
        return ScriptOps(self._definitions, self.text, self.origin, self.sources)

    @cached_property
    def traits(self) -> Sequence[object]:
        # Imported here, since `irlens skeleton` must start at once.
        from irlens_instrument.ir.script.arrays import RelaxArrays
        from irlens_instrument.ir.script.kernel.places import Functions
        from irlens_instrument.ir.script.kernel.statements import ScriptStatements
        from irlens_instrument.ir.script.mechanisms import ScriptMechanisms
        from irlens_instrument.ir.script.memory.script import ScriptMemory

        memory = ScriptMemory(self._definitions, self.text, self.origin, self.sources)
        functions = Functions(self._definitions, self.text)
        found = [memory, ScriptMechanisms(functions, self.text), ScriptStatements(functions, self.sources, memory)]
        return [*found, RelaxArrays(self.ops)] if "@R.function" in self.text else found

    @cached_property
    def functions(self) -> Sequence[Function]:
        """With their decorators."""
        return [Function(found.name, found.lines.start, found.lines.stop) for found in self._definitions]

    @cached_property
    def gaps(self) -> Sequence[Gap]:
        return gaps(self._statements, self._definitions, self._strays, self.text)

    @property
    def is_whole(self) -> bool:
        return not is_cut(self._statements, self.text)

    @cached_property
    def _tree(self) -> Sequence[Node]:
        if not self._definitions and not any(statement.text.startswith("class ") for statement in self._statements):
            raise InputError(f"{self.origin}: the IR has no function.")
        callers = {
            op.line: self._callers(function.name, nest)
            for function, ops in self.ops.placed.items()
            for op, nest in ops
            if op.regions and op.opcode == "def"
        }
        builder = TreeBuilder(spelled_out(self.text), self.sources, callers)
        return tuple(map(builder.function, self._definitions))

    def _callers(self, function: str, inner: Nest) -> Callers:
        paths = paths_to(self.ops.entries[function], inner)
        return () if paths == {ONCE: 1} else tuple(paths.items())

    def bodies(self) -> Sequence[Body]:
        return self.ops.bodies()

    def specialization(self) -> Mapping[str, str]:
        """The types of the parameters of `main`, or else of the first public function."""
        public = [definition for definition in self._definitions if not definition.is_private]
        entry = min(public, key=lambda definition: definition.name != "main", default=None)
        if entry is None:
            return {}
        found = dict(parameters(entry.statement.text))
        # A parameter that is a handle gets its shape in the body.
        for statement in entry.statement.children:
            name, _, value = statement.text.partition(" = ")
            call = parse_call(value)
            if call and call.name == "match_buffer" and call.arguments:
                found[name] = ", ".join(call.arguments[1:])
        return found

    def align(self, after: Script) -> Sequence[Alignment]:
        rest = line_segments(*self._outside(), *after._outside())
        return [Alignment(None, None, rest), *align_bodies(self.bodies(), after.bodies())]

    def _outside(self) -> tuple[list[str], list[int]]:
        lines = [line.rstrip() for line in lines_of(self.text)]
        numbers = sorted({*outside(self.functions, len(lines)), *self._strays})
        return lines, [n for n in numbers if lines[n].strip() and not lines[n].startswith(_BOILERPLATE)]

    def work(self) -> Block:
        from irlens_instrument.ir.script.cost.program import ScriptWork

        return ScriptWork(self._definitions, self.sources).program(self.entries())

    def is_lowered(self) -> bool:
        """TIR's passes turn tile ops into intrinsics, and part the kernels from the function that launches them."""
        return "@R.function" not in self.text or "T.tvm_struct_get(" in self.text

    def entries(self) -> Sequence[str]:
        from irlens_instrument.ir.script.cost.program import entries

        return entries(self._definitions, self.ops)

    def actions(self) -> Sequence[Action]:
        actions = []
        for function, ops in self.ops.placed.items():
            blocks: dict[Op, tuple[str, ...]] = {}
            for op, nest in ops:
                around = blocks.get(op, ())
                for region in op.regions:
                    blocks |= dict.fromkeys(region, (*op.sources, *around))
                if isinstance(op, ScriptOp) and does_work(op.statement):
                    sites = sites_of(op, function.name, self.ops.entries[function.name], nest, op.source)
                    actions.append(Action(sites, buffers_in(op.statement), around))
        return actions
