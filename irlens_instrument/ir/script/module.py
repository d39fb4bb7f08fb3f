"""Python-syntax IR as a `Module`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from irlens_instrument.errors import InputError
from irlens_instrument.ir.matching.statements import Body
from irlens_instrument.ir.matching.textual import lines_of, outside
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.protocol import Action, Function, Gap, Query, Site, Symbol
from irlens_instrument.ir.script.calls import calls_to, entries, in_loops, nests_of
from irlens_instrument.ir.script.gaps import gaps, is_cut
from irlens_instrument.ir.script.specialization import specialization
from irlens_instrument.ir.script.symbols import symbols
from irlens_instrument.ir.script.syntax import (
    Statement,
    called_names,
    definitions,
    parse_statements,
)
from irlens_instrument.ir.script.tree import METADATA, TreeBuilder
from irlens_instrument.ir.script.variables import canonical
from irlens_instrument.ir.script.work import buffers_in, does_work, op_of
from irlens_instrument.ir.structure import Callers, Entries, Nest, Node

if TYPE_CHECKING:
    from irlens_instrument.ir.traits.mechanisms import Mechanisms
    from irlens_instrument.ir.memory.model import Space, Unplaced
    from irlens_instrument.ir.script.memory.script import ScriptMemory

_SPELLED_OUT = re.compile(rf"^# ({METADATA}) = (.*)", re.MULTILINE)
_BOILERPLATE = ("# from tvm.script", "# Metadata omitted")


class Script(Module):
    def __init__(self, text: str, origin: str, sources: Mapping[int, str]) -> None:
        super().__init__(text, origin, sources)
        self._statements, self._strays = parse_statements(text, origin)
        self._definitions = definitions(self._statements)

    @cached_property
    def functions(self) -> Sequence[Function]:
        return [Function(each.name, each.lines.start, each.lines.stop) for each in self._definitions]

    @cached_property
    def gaps(self) -> Sequence[Gap]:
        return gaps(self._statements, self._definitions, self._strays, self.text)

    @property
    def is_whole(self) -> bool:
        return not is_cut(self._statements, self.text)

    @cached_property
    def _entries(self) -> Mapping[str, Entries]:
        return entries(self._definitions)

    @cached_property
    def _hidden(self) -> dict[str, str]:
        return dict(_SPELLED_OUT.findall(self.text))

    @property
    def is_empty(self) -> bool:
        return not self._definitions

    def structure(self) -> Sequence[Node]:
        return self._tree

    @cached_property
    def _tree(self) -> Sequence[Node]:
        if not self._definitions and not any(each.text.startswith("class ") for each in self._statements):
            raise InputError(f"{self.origin}: the IR has no function.")
        callers = {
            statement.lines.start: self._callers(each.name, nest)
            for each in self._definitions
            for statement, nest in in_loops(each.statement, Nest())
            if statement.children and statement.keyword == "def"
        }
        builder = TreeBuilder(self._hidden, self.sources, callers)
        return tuple(map(builder.function, self._definitions))

    def _callers(self, function: str, inner: Nest) -> Callers:
        paths: Counter[Nest] = Counter()
        for (_, nest), count in self._entries[function].items():
            paths[nest.around(inner)] += count
        return () if paths == {Nest(): 1} else tuple(paths.items())

    @cached_property
    def _bodies(self) -> list[Body]:
        names = {function.name for function in self.functions}
        return [canonical(definition, names) for definition in self._definitions]

    def bodies(self) -> Sequence[Body]:
        return self._bodies

    def _outside_bodies(self) -> tuple[list[str], list[int]]:
        lines = [line.rstrip() for line in lines_of(self.text)]
        numbers = sorted({*outside(self.functions, len(lines)), *self._strays})
        return lines, [n for n in numbers if lines[n].strip() and not lines[n].startswith(_BOILERPLATE)]

    def find(self, query: Query) -> Sequence[Site]:
        return [
            site
            for definition in self._definitions
            for statement, nest in in_loops(definition.statement, Nest())
            if (count := self._matches(statement, query))
            for outer in (nests_of(statement, nest)[:-1] if query.op == "for" else [nest])
            for site in self._sites(definition.name, statement, outer, count)
        ]

    def _sites(self, function: str, statement: Statement, inner: Nest, count: int = 1) -> list[Site]:
        line, op = statement.lines.start, op_of(statement)
        return [
            Site(function, line, outer.around(inner), paths * count, self.sources.get(line), op, entry)
            for (entry, outer), paths in self._entries[function].items()
        ]

    def actions(self) -> Sequence[Action]:
        actions = []
        for definition in self._definitions:
            blocks: dict[Statement, tuple[str, ...]] = {definition.statement: ()}
            for statement, nest in in_loops(definition.statement, Nest()):
                source = self.sources.get(statement.lines.start)
                blocks |= dict.fromkeys(statement.children, (*([source] if source else ()), *blocks[statement]))
                if does_work(statement):
                    sites = self._sites(definition.name, statement, nest)
                    actions.append(Action(sites, buffers_in(statement), blocks[statement]))
        return actions

    def entries(self) -> Mapping[str, Entries]:
        return self._entries

    def uncalled(self) -> frozenset[str]:
        private = {each.name for each in self._definitions if each.is_private}
        if len(private) == len(self._definitions):
            return frozenset()
        roots = [name for name in private if (name, Nest()) in self._entries[name]]
        # A name in a string may be a call that is not understood.
        calls = "\n".join(re.findall(r"(?:call_\w++|ExternFunc)\(.*", self.text)) if roots else ""
        return frozenset(name for name in roots if not re.search(rf'[(,] ?"{re.escape(name)}"', calls))

    def _matches(self, statement: Statement, query: Query) -> int:
        """How many times."""
        if query.text is not None:
            return bool(query.text.search(statement.text))
        if query.op in ("store", "for", "while", "if"):
            return op_of(statement) == query.op
        if query.op is not None:
            return calls_to(query.op, statement)
        source = self.sources.get(statement.lines.start)
        # Passes wrap a statement in blocks that take its position, and those do no work.
        return source is not None and statement.keyword != "with" and query.names_source(source)

    def opcodes(self) -> set[str]:
        statements = (statement for each in self._definitions for statement in each.statement.walk())
        callees = {name for statement in statements for name in called_names(statement.text)}
        return {callee.partition(".")[2] for callee in callees if "." in callee}

    def symbols(self) -> Sequence[Symbol]:
        lines = lines_of(self.text)
        functions = zip(self._definitions, self._bodies, strict=True)
        found = (symbol for definition, body in functions for symbol in symbols(definition, body, lines))
        return sorted(found, key=lambda symbol: (symbol.line, symbol.column))

    def specialization(self) -> Mapping[str, str]:
        return specialization(self._definitions)

    def elided(self) -> int:
        return len(set(re.findall(METADATA, self.text)) - set(self._hidden))

    def memory(self, earlier: Iterable[Module]) -> Sequence[Space]:
        return list(self._memory.spaces(each._memory for each in earlier if isinstance(each, Script)))

    def unplaced(self) -> Sequence[Unplaced]:
        from irlens_instrument.ir.script.memory.unplaced import unplaced

        has_tiles = "MemRef(" in self.text
        return [found for definition in self._definitions for found in unplaced(definition, has_tiles=has_tiles)]

    def has_transient_functions(self) -> bool:
        """Relax's become the bytecode of its virtual machine."""
        return "@R.function" in self.text

    def on_chip_bytes(self) -> Iterable[tuple[str, str, int | None]]:
        return self._memory.on_chip()

    @cached_property
    def _memory(self) -> ScriptMemory:
        from irlens_instrument.ir.script.memory.script import ScriptMemory

        return ScriptMemory(self._definitions, self.text, self.origin, self.sources)

    def mechanisms(self) -> Mechanisms:
        return self._mechanisms

    @cached_property
    def _mechanisms(self) -> Mechanisms:
        from irlens_instrument.ir.script.mechanisms import ScriptMechanisms

        return ScriptMechanisms(self._definitions, self.text)
