"""The statements of Python-syntax IR as ops."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from irlens_instrument.ir.brackets import STRING
from irlens_instrument.ir.core.op import Group, Op, Step, Value, steps_of
from irlens_instrument.ir.core.ops import Ops
from irlens_instrument.ir.core.roles import Role, Roles
from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.protocol import Body, Canonical, Query
from irlens_instrument.ir.script.declarations import ALLOCATES, DECLARES, Array, declaration
from irlens_instrument.ir.script.loops import loops_of
from irlens_instrument.ir.script.syntax import Definition, Statement, called_names, parse_assignment, parse_call
from irlens_instrument.ir.script.variables import canonical
from irlens_instrument.ir.script.work import op_of
from irlens_instrument.ir.structure import ONCE, Nest, loop_of
from irlens_instrument.lazy import on_demand

ROLES = Roles(
    {
        "loop": "for while",
        "branch": "if elif else",
        "once": "with",
        "store": "store",
        "matmul": "gemm gemm_py matmul",
        "move": "Buffer decl_buffer match_buffer view",
        "terminator": "return",
    }
)
_ALIAS = re.compile(r"\w++(?::.*)? = \w++")
_BY_KEYWORD = ("store", "for", "while", "if")
# `cls.f` or `self.f`, also as an argument; `f(...)`; and a call by name, as in `T.call_packed("f", ...)`.
# Other strings are passed over, since an assertion's message quotes the function's signature.
_CALLEE = re.compile(
    r'\b(?:cls|self|Module)\.(\w++)|(?<![\w.])(\w++)\(|\.call_\w++\((?:"\w++", (?="))?"(\w++)"|' + STRING
)


class _Variable(NamedTuple):
    number: int
    name: str

    def __str__(self) -> str:
        return self.name


class _Function:
    """What the statements of one function share."""

    def __init__(self, definition: Definition, names: frozenset[str], sources: Mapping[int, str]) -> None:
        self.definition, self.names, self.sources = definition, names, sources

    @cached_property
    def resolved(self) -> tuple[Body, list[str]]:
        return canonical(self.definition, self.names)

    @cached_property
    def statements(self) -> dict[int, Canonical]:
        return {statement.lines.start: statement for statement in self.resolved[0].statements}

    @cached_property
    def variables(self) -> list[_Variable]:
        return [_Variable(*variable) for variable in enumerate(self.resolved[1])]


class ScriptOp(Op):
    def __init__(self, statement: Statement, home: _Function) -> None:
        self.statement, self._home = statement, home
        self.opcode = self.family = op_of(statement)
        self.text, self.own_lines, self.line = statement.text, statement.lines, statement.lines.start
        self.lines = range(self.line, statement.end)
        self.source = home.sources.get(self.line)
        self.sources = self.positions = (self.source,) if self.source else ()
        self.role = "move" if self.opcode == "let" and _ALIAS.fullmatch(self.text) else _role(self.opcode)
        self.regions = [[ScriptOp(child, home) for child in statement.children]] if statement.children else ()
        if named := _names_called(self.text):
            owner = home.definition.name.rpartition(".")[0]
            self.callees = [f"{owner}.{name}" if f"{owner}.{name}" in home.names else name for name in named]

    @on_demand
    def template(self) -> str:
        return self._home.statements[self.line].template

    @on_demand
    def results(self) -> Sequence[Value]:
        return () if self.regions else self._defined

    @on_demand
    def arguments(self) -> Sequence[Value]:
        return self._defined if self.regions else ()

    @on_demand
    def operands(self) -> Sequence[Value]:
        reduced, variables = self._home.statements[self.line], self._home.variables
        numbers = list(reduced.variables)
        for number in set(reduced.defines).intersection(numbers):
            numbers.remove(number)
        # `cls` is the module, which only holds the callee.
        return [variables[number] for number in numbers if variables[number].name != "cls"]

    @on_demand
    def name(self) -> str:
        return next(map(str, self._defined), "")

    @on_demand
    def types(self) -> Sequence[ArrayType]:
        target, annotation, value = parse_assignment(self.text)
        call = parse_call(annotation or value) if target else None
        if call and (result := call.keywords.get("out_ty") or call.keywords.get("out_sinfo")):
            call = parse_call(result)
        is_array = call and (call.name == "Tensor" or call.callee in DECLARES or self.role == "allocation")
        return [Array.parse(*declaration(call)[:2]).type] if call and is_array else []

    @property
    def _defined(self) -> list[Value]:
        return [self._home.variables[number] for number in self._home.statements[self.line].defines]

    def occurrences(self, opcode: str) -> Sequence[tuple[Nest, int]]:
        if opcode not in _BY_KEYWORD:
            return ((ONCE, count),) if (count := _calls_to(opcode, self.statement)) else ()
        if opcode != self.opcode:
            return ()
        # `T.grid` spells several loops.
        nests = [ONCE]
        for loop in loops_of(self.statement)[:-1] if opcode == "for" else ():
            nests.append(nests[-1] if loop.is_thread else nests[-1].around(loop_of(loop.trips)))
        return [(nest, 1) for nest in nests]

    def source_in(self, query: Query) -> str | None:
        """Passes wrap a statement in blocks that take its position, and those do no work."""
        return None if self.opcode == "with" else super().source_in(query)

    def inside(self) -> Sequence[Step]:
        steps = list(self._body())
        if self.opcode == "while":
            return [Group("loop", "", self.line, steps)]
        for loop in reversed(loops_of(self.statement)) if self.opcode == "for" else ():
            steps = steps if loop.is_thread else [Group("loop", loop.variable, self.line, steps, loop.trips)]
        return steps

    def _body(self) -> Iterator[Step]:
        """A function that is defined inside another runs once for each call. Only those beside it are sure to run."""
        for op in self.regions[0] if self.regions else ():
            if op.regions and op.opcode == "def":
                name = op.text.removeprefix("def ").partition("(")[0]
                calls = sum(_calls_to(name, other) for other in self.statement.children if not other.children)
                mentions = sum(len(re.findall(rf"\b{re.escape(name)}\b", inner.text)) for inner in self.walk())
                yield Group("calls", name, op.line, steps_of([op]), calls, is_exact=0 < calls == mentions - 1)
            else:
                yield op
                yield from op.inside() if op.regions else ()


class ScriptOps(Ops):
    def __init__(self, definitions: Sequence[Definition], text: str, origin: str, sources: Mapping[int, str]) -> None:
        names = frozenset(definition.name for definition in definitions)
        self._homes = [_Function(definition, names, sources) for definition in definitions]
        self._text, self.origin, self.loose = text, origin, []

    @on_demand
    def functions(self) -> list[Op]:
        functions: list[Op] = []
        for home in self._homes:
            functions.append(op := ScriptOp(home.definition.statement, home))
            op.role, op.name, op.is_public = "function", home.definition.name, not home.definition.is_private
        return functions

    def bodies(self) -> list[Body]:
        return [home.resolved[0] for home in self._homes]

    def opcodes(self) -> set[str]:
        callees = {name for op in self for name in called_names(op.text)}
        return {callee.partition(".")[2] for callee in callees if "." in callee}

    @cached_property
    def uncalled(self) -> frozenset[str]:
        private = {function.name for function in self.functions if not function.is_public}
        if len(private) == len(self.functions):
            return frozenset()
        roots = private.intersection(self.calls.roots)
        # A name in a string may be a call that is not understood.
        calls = "\n".join(re.findall(r"(?:call_\w++|ExternFunc)\(.*", self._text)) if roots else ""
        return frozenset(name for name in roots if not re.search(rf'[(,] ?"{re.escape(name)}"', calls))

    def _starts(self) -> Sequence[str]:
        """A private function may have lost its callers to another branch."""
        return [function.name for function in self.functions]


@lru_cache(maxsize=1024)
def _role(opcode: str) -> Role:
    return "allocation" if ALLOCATES.fullmatch(f"T.{opcode}") else ROLES[opcode]


@lru_cache(maxsize=1 << 15)
def _names_called(text: str) -> Sequence[str]:
    return () if text.startswith(("def ", "#")) else tuple(filter(None, map("".join, _CALLEE.findall(text))))


def _calls_to(opcode: str, statement: Statement) -> int:
    """How often a statement calls it: by that name, through `call_tir`, or as the target's version of it."""
    if opcode not in statement.text or statement.keyword == "def":
        return 0
    name = re.escape(opcode)
    direct = rf"(?<![\w.])(?:(?:cls|Module)\.{name}\b|(?:\w++\.)*{name}\()"
    external = rf'(?:extern|intrin)\((?:"\w++", )?"(?:llvm\.|__nv_|__ocml_|__|h)?{name}(?:f|_f\d++)?"'
    return sum(map(bool, re.findall(rf"({direct}|{external})|{STRING}", statement.text)))
