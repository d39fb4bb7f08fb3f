"""An op, and how often what is inside it runs. Line numbers count from 0."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from itertools import chain
from typing import Literal, NamedTuple, get_args

from irlens_instrument.errors import InputError
from irlens_instrument.ir.core.roles import Role
from irlens_instrument.ir.core.types import ArrayType, in_words
from irlens_instrument.ir.protocol import Body, Canonical, Function, Query
from irlens_instrument.ir.structure import ONCE, Kind, Nest, Node, loop_of, synchronous, tests
from irlens_instrument.lazy import make_room_for_fields, on_demand

Value = Hashable
"""What an op defines or reads. It is its own within a function, and `str` spells it as the text does."""

WORD = re.compile(r"[%@^]?[\w.$]++(?>(?:-[\w.$]++)*)")
_KINDS: dict[Role, Kind] = {"allocation": "buffer", "collective": "communication"}


def bare(name: str) -> str:
    return name.lstrip("%@")


@dataclass(eq=False)
class Op:
    """`docs/plugins.md` describes each field. A built-in language has a subclass that works them out on demand."""

    opcode: str
    lines: range
    """With those of its regions."""
    text: str
    """Without what is in its regions."""
    role: Role = "work"
    _: KW_ONLY
    results: Sequence[Value] = ()
    arguments: Sequence[Value] = ()
    """What it defines for its regions, as a function does its parameters."""
    operands: Sequence[Value] = ()
    types: Sequence[ArrayType] = ()
    """Of its results."""
    regions: Sequence[Sequence[Op]] = ()
    trips: int | None = None
    callees: Sequence[str] = ()
    """The functions that it runs, once for each time that they are listed."""
    mentions: Sequence[str] = ()
    """Those that it only names, and which so run an unknown number of times."""
    sources: Sequence[str] = ()
    """Each `file:line` of its call stack, the innermost first."""
    is_public: bool = True
    """For a function: whether it can be called from outside."""

    def __init_subclass__(cls) -> None:
        make_room_for_fields(cls)

    def __post_init__(self) -> None:
        """A string in place of a list would be read letter by letter, and in silence."""
        lists = self.results, self.arguments, self.operands, self.callees, self.mentions, self.sources
        needs = {
            "a `range` as its lines": isinstance(self.lines, range),
            f"one of the roles {', '.join(get_args(Role))}": self.role in get_args(Role),
            "lists of values, functions and sources, and not strings": not any(isinstance(own, str) for own in lists),
            "a list of ops for each region": not any(isinstance(region, Op) for region in self.regions),
            "an `ArrayType` for each type": all(isinstance(array, ArrayType) for array in self.types),
        }
        if unmet := [need for need, is_met in needs.items() if not is_met]:
            raise InputError(f"the parser's op `{self.text}` needs {unmet[0]}.")

    @on_demand
    def line(self) -> int:
        return self.lines.start

    @on_demand
    def own_lines(self) -> Sequence[int]:
        """Those of its `text`."""
        first = next((op.line for region in self.regions for op in region), self.lines.stop)
        return range(self.line, max(first, self.line + 1))

    @on_demand
    def name(self) -> str:
        return bare(str(self.results[0])) if self.results else ""

    @on_demand
    def family(self) -> str:
        """One name for the op in all its forms."""
        return self.opcode

    @on_demand
    def form(self) -> str:
        """What runs it, if the compiler's own code does not: `cuBLAS call`."""
        return ""

    @on_demand
    def source(self) -> str | None:
        return self.sources[0] if self.sources else None

    @on_demand
    def positions(self) -> Sequence[str]:
        """Its `sources`, with their columns where the language has them."""
        return self.sources

    @property
    def shapes(self) -> Sequence[str]:
        """For each of its `results`, the arrays in words. Empty where the text does not tell."""
        return in_words(self.types, len(self.results))

    @on_demand
    def template(self) -> str:
        """What it does: its text without the names of values and functions."""
        names = {*map(str, (*self.results, *self.arguments, *self.operands)), *self.callees, *self.mentions}
        return WORD.sub(lambda word: "%" if word[0] in names or bare(word[0]) in names else word[0], self.text)

    @on_demand
    def sort(self) -> Hashable:
        """Equal for ops that have the same `occurrences`."""
        return self.opcode if type(self).occurrences is Op.occurrences else id(self)

    def walk(self) -> list[Op]:
        """In the order of the text."""
        found = [self]
        for region in self.regions:
            for op in region:
                found += op.walk() if op.regions else (op,)
        return found

    def lines_with(self, value: Value) -> Sequence[int]:
        """Those of its own on which the value may stand."""
        return self.own_lines

    def occurrences(self, opcode: str) -> Sequence[tuple[Nest, int]]:
        """How often it is that op, and inside which loops of its own. A statement may spell several."""
        return ((ONCE, 1),) if synchronous(self.opcode) == synchronous(opcode) else ()

    def has_text(self, pattern: re.Pattern[str]) -> bool:
        return pattern.search(self.text) is not None

    def source_in(self, query: Query) -> str | None:
        """None unless it does work for the line that the query names."""
        return _named_in(tuple(self.sources), query.source)

    def steps(self) -> list[Sequence[Step]]:
        """Of each region."""
        return [steps_of(region) for region in self.regions]

    def inside(self) -> Sequence[Step]:
        """What its regions run."""
        regions, line = self.steps(), self.line
        steps = [step for region in regions for step in region]
        if self.role in ("function", "once"):
            return steps
        if self.role == "loop":
            return [Group("loop", self.name, line, steps, self.trips)]
        if self.role == "while" and len(regions) == 2:
            return [Group("loop", self.name, line, regions[1], self.trips, regions[0])]
        if self.role == "branch":
            last = len(regions) - 1
            return [
                Group("if" if number == 0 else "else" if number == last else "elif", f"branch{number}", line, region)
                for number, region in enumerate(regions)
            ]
        return [Group("combiner" if self.role in ("combiner", "collective") else "unknown", self.opcode, line, steps)]

    def node(self) -> Node:
        """Its line in a skeleton."""
        kind = _KINDS.get(self.role, "computation")
        payload = ", ".join(map(str, self.types)) or None
        sizes = [array.bytes for array in self.types]
        size = sum(filter(None, sizes)) if kind == "communication" and sizes and None not in sizes else None
        label = self.text if kind == "buffer" else None
        return Node(
            kind,
            self.opcode,
            self.name,
            label,
            self.line,
            payload,
            source=self.source,
            bytes=size,
            fingerprint=hash(self.template),
        )

    def body(self, text: Sequence[str]) -> Body:
        """For a function: its ops, and the lines of `text` that close or part their regions, for the clean diff."""
        numbers: dict[Value, int] = {}
        statements: list[Canonical] = []

        def add(op: Op, parent: int) -> None:
            values = op.arguments if op is self else (*op.results, *op.arguments)
            defines = tuple(numbers.setdefault(value, len(numbers)) for value in values)
            reads = tuple(numbers.setdefault(value, len(numbers)) for value in op.operands)
            lines = range(op.line, op.own_lines[-1] + 1)
            functions = (*op.callees, *op.mentions)
            statements.append(Canonical(lines, parent, op.template, defines + reads, defines, functions, op.text))
            position, line = len(statements) - 1, lines.stop
            for inner in (*chain(*op.regions), None):
                between = (n for n in range(line, inner.line if inner else op.lines.stop) if text[n].strip())
                statements.extend(Canonical(range(n, n + 1), position, text[n].strip(), (), (), ()) for n in between)
                if inner:
                    add(inner, position)
                    line = inner.lines.stop

        add(self, -1)
        return Body(Function(self.name, self.line, self.lines.stop), statements, self.is_public)


class Group(NamedTuple):
    """Ops that run equally often. Not each has an op of its own: jumps can make a loop."""

    kind: Literal["loop", "if", "elif", "else", "asynchronous", "warps", "combiner", "dead", "unknown", "calls"]
    name: str
    line: int
    steps: Sequence[Step]
    trips: int | None = None
    """For `calls`, how many are seen."""
    condition: Sequence[Step] = ()
    """What runs once more than a loop has trips."""
    is_exact: bool = True
    """False if there may be more `calls`."""

    @property
    def nest(self) -> Nest:
        match self.kind:
            case "loop" | "unknown":
                return loop_of(self.trips, is_region=self.kind == "unknown")
            case "calls":
                return Nest(trips=self.trips or 1, exact=self.is_exact)
        return Nest(trips=int(self.kind != "dead"), exact=self.kind != "combiner")


Step = Op | Group


def steps_of(ops: Iterable[Op]) -> list[Step]:
    """Each op is followed by what is in its regions."""
    steps: list[Step] = []
    for op in ops:
        steps.append(op)
        if op.regions:
            steps += op.inside()
    return steps


def placed(steps: Iterable[Step], nest: Nest = ONCE) -> list[tuple[Op, Nest]]:
    """Each op, with the loops around it."""
    found = []
    for step in steps:
        if isinstance(step, Op):
            found.append((step, nest))
        else:
            found += placed(step.condition, nest.around(loop_of(tests(step.trips)))) if step.condition else ()
            found += placed(step.steps, nest.around(step.nest))
    return found


@lru_cache(maxsize=4096)
def _named_in(stack: tuple[str, ...], source: str | None) -> str | None:
    return next(filter(Query(source=source).names_source, stack), None)
