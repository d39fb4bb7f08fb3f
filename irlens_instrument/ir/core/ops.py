"""All the ops of a module: where each is, how often it runs, and which of them a query means."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from irlens_instrument.ir.core.calls import Calls, Entries, Entry
from irlens_instrument.ir.core.flow import Flow
from irlens_instrument.ir.core.op import Op, Step, bare, placed, steps_of
from irlens_instrument.ir.core.roles import Role
from irlens_instrument.ir.protocol import Query, Site
from irlens_instrument.ir.structure import ONCE, Nest

ALONE: Entries = {Entry("", ONCE): 1}
"""For what lies in no function."""


class Reached(NamedTuple):
    """Ops of one function, each with the loops around it there."""

    function: str
    entries: Entries
    ops: Iterable[tuple[Op, Nest]]


class Outline(NamedTuple):
    """What a graph shows of an op."""

    opcode: str | None
    """None for a function."""
    shapes: tuple[str, ...] = ()
    callees: tuple[str, ...] = ()
    """A language may leave them out if its functions are among its symbols."""
    role: Role = "work"


FUNCTION = Outline(None)


class Ops:
    """`roots` are the functions, and the ops that lie outside them. `origin` names the text in messages."""

    are_known = True
    """False for a text that is not parsed, in which finding no op does not mean that there is none."""

    def __init__(self, roots: Sequence[Op], origin: str = "") -> None:
        self.origin = origin
        self.functions = [op for op in roots if op.role == "function"]
        self.loose = [op for op in roots if op.role != "function"]
        # A plugin's parser may spell a function as the text does.
        for op in (op for root in roots if type(root) is Op for op in root.walk()):
            op.callees, op.mentions = list(map(bare, op.callees)), list(map(bare, op.mentions))

    def __iter__(self) -> Iterator[Op]:
        return chain.from_iterable(self.scopes)

    @cached_property
    def scopes(self) -> Sequence[Sequence[Op]]:
        """The ops among which a value is its own: those outside all functions, and those of each."""
        return [[op for root in self.loose for op in root.walk()], *(function.walk() for function in self.functions)]

    @cached_property
    def flow(self) -> Flow:
        return Flow(self.scopes)

    def function(self, name: str) -> Op | None:
        return self._functions.get(name)

    def at(self, line: int) -> Op | None:
        """The op that begins on a line."""
        return self._by_line.get(line)

    def named(self, name: str) -> Sequence[Op]:
        return [op for op in self if op.name == name and op.role != "function"]

    def names(self) -> Sequence[str]:
        return list(dict.fromkeys(op.name for op in self if op.name and op.role != "function"))

    def opcodes(self) -> set[str]:
        """The names that `Query.op` can match here."""
        return {op.family for op in self}

    def source_lines(self) -> dict[int, str]:
        return {op.line: op.source for op in self if op.source}

    def stacks(self) -> dict[int, tuple[str, ...]]:
        """The `sources` of each line that has any."""
        return {op.line: tuple(op.sources) for op in self if op.sources}

    def outlines(self) -> dict[int, Outline]:
        """By the line of each op."""
        return {
            op.line: FUNCTION
            if op.role == "function"
            else Outline(op.opcode, tuple(op.shapes), tuple(op.callees), op.role)
            for op in self
        }

    def collectives(self) -> int:
        """How many ops communicate, however often each runs."""
        running = (reached.ops for reached in self.reached(Query()) if reached.function not in self.uncalled)
        return len({op for ops in running for op, _ in ops if op.role == "collective"})

    def find(self, query: Query) -> list[Site]:
        sites: list[Site] = []
        for function, entries, ops in self.reached(query):
            for op, nest in ops:
                for inner, count, source in _matches(op, query):
                    sites += sites_of(op, function, entries, nest.around(inner), source, count)
        return sites

    def reached(self, query: Query) -> Iterator[Reached]:
        """What runs. A language may leave out the ops that it can tell will not match."""
        yield Reached("", ALONE, placed(self.loose_steps))
        for function, ops in self.placed.items():
            if query.op is not None:
                sorts = (alike for alike in self._sorts[function] if ops[alike[0]][0].occurrences(query.op))
                ops = [ops[position] for position in sorted(chain.from_iterable(sorts))]
            yield Reached(function.name, self.entries.get(function.name, {}), ops)
        if query.text:
            yield Reached("", ALONE, ((op, ONCE) for root in self.loose if root.role == "global" for op in root.walk()))

    @cached_property
    def loose_steps(self) -> Sequence[Step]:
        return steps_of(op for op in self.loose if op.role != "global")

    @cached_property
    def steps(self) -> Mapping[Op, Sequence[Step]]:
        """What is in each function."""
        return {function: function.inside() for function in self.functions}

    @cached_property
    def placed(self) -> Mapping[Op, Sequence[tuple[Op, Nest]]]:
        return {function: placed([function, *steps]) for function, steps in self.steps.items()}

    @cached_property
    def calls(self) -> Calls:
        made: dict[str, list[tuple[str, Nest]]] = {function.name: [] for function in self.functions}
        for function, ops in self.placed.items():
            caller = function.name
            for op, nest in ops:
                if op.callees or op.mentions:
                    made[caller] += ((name, nest) for name in op.callees if name in made)
                    others = (name for name in op.mentions if name in made and name != caller)
                    made[caller] += ((name, nest._replace(exact=False)) for name in others)
        named = {callee for caller, calls in made.items() for callee, _ in calls if callee != caller}
        starts = self._starts()
        # A cycle of calls may have no function that is not named.
        return Calls(made, [*(name for name in starts if name not in named), *starts], self.origin)

    @cached_property
    def entries(self) -> Mapping[str, Entries]:
        """How each function is reached, in a language where a pass may go on with it and without its callers."""
        return self.calls.entries

    @cached_property
    def uncalled(self) -> frozenset[str]:
        """The functions that cannot run: they are private, and none that is public leads to them."""
        return self.calls.uncalled

    def _starts(self) -> Sequence[str]:
        """The functions that can be called from outside. If none is public, any can."""
        defined = [function for function in self.functions if function.regions]
        exported = {name for root in self.loose for op in root.walk() for name in (*op.callees, *op.mentions)}
        public = [function for function in defined if function.is_public or function.name in exported]
        return [function.name for function in public or defined]

    @cached_property
    def _sorts(self) -> dict[Op, list[list[int]]]:
        """For each function, the positions in `placed` of its ops of each sort."""
        found = {}
        for function, ops in self.placed.items():
            sorts: dict[Hashable, list[int]] = {}
            for position, (op, _) in enumerate(ops):
                sorts.setdefault(op.sort, []).append(position)
            found[function] = list(sorts.values())
        return found

    @cached_property
    def _functions(self) -> dict[str, Op]:
        return {function.name: function for function in self.functions}

    @cached_property
    def _by_line(self) -> dict[int, Op]:
        return {op.line: op for op in reversed(list(self))}


def sites_of(op: Op, function: str, entries: Entries, nest: Nest, source: str | None, count: int = 1) -> list[Site]:
    return [
        Site(function, op.line, outer.around(nest), paths * count, source, op.family, entry, op.form)
        for (entry, outer), paths in entries.items()
    ]


def _matches(op: Op, query: Query) -> Sequence[tuple[Nest, int, str | None]]:
    if query.text is not None:
        return ((ONCE, 1, op.source),) if op.has_text(query.text) else ()
    if query.op is not None:
        return [(*occurrence, op.source) for occurrence in found] if (found := op.occurrences(query.op)) else ()
    return ((ONCE, 1, source),) if (source := op.source_in(query)) else ()
