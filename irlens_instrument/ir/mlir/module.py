"""MLIR as a `Module`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice

from irlens_instrument.errors import InputError
from irlens_instrument.ir.matching.statements import Body, align_bodies
from irlens_instrument.ir.traits.mechanisms import Mechanisms
from irlens_instrument.ir.memory.model import Space
from irlens_instrument.ir.mlir.diff import BodyBuilder, outside_segments
from irlens_instrument.ir.mlir.elision import DIGEST, ELIDED
from irlens_instrument.ir.mlir.execution.calls import Calls
from irlens_instrument.ir.mlir.execution.groups import Step, placed
from irlens_instrument.ir.mlir.execution.tree import TreeBuilder
from irlens_instrument.ir.mlir.gaps import undefined_names, unfinished
from irlens_instrument.ir.mlir.opcodes import is_op, opcode
from irlens_instrument.ir.mlir.source import Source
from irlens_instrument.ir.mlir.specialization import specialization
from irlens_instrument.ir.mlir.symbols import symbols
from irlens_instrument.ir.mlir.syntax.operations import Operation
from irlens_instrument.ir.mlir.triton import memory as triton_memory
from irlens_instrument.ir.mlir.triton.mechanisms import TritonMechanisms, duties
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.protocol import Alignment, Function, Gap, Query, Site, Symbol, missing, unread
from irlens_instrument.ir.structure import Entries, Nest, Node

_TRITON = re.compile(r'tt\.func\b|\.num-warps" = ')
_SHARDED = re.compile(r'sdy\.sharding(?: = |_constraint )[^\n\]]*?\{"|mhlo\.sharding = "\{devices=')


class Mlir(Module):
    def __init__(self, text: str, origin: str, sources: Mapping[int, str]) -> None:
        super().__init__(text, origin, sources)
        self.source = Source(text, origin)

    @cached_property
    def is_whole(self) -> bool:
        source = self.source
        return not source.is_cut and source.locations.are_defined(each.location for each in source.clauses.code)

    @cached_property
    def gaps(self) -> Sequence[Gap]:
        source = self.source
        found = unread(source.strays)
        if not self.is_whole:
            return [*found, missing(len(source.lines) - 1, "the module is truncated")]
        damage = islice(chain(source.problems, () if found else unfinished(source)), 1)
        return [*found, *(missing(line, reason) for line, reason in (*undefined_names(source), *damage))]

    def may_gain_collectives(self) -> bool:
        return _SHARDED.search(self.text) is not None

    @cached_property
    def functions(self) -> Sequence[Function]:
        definitions = self.source.functions.by_name.values()
        return [Function(each.name, each.operation.line, each.operation.lines.stop) for each in definitions]

    @property
    def has_structure(self) -> bool:
        return bool(self.source.roots)

    @cached_property
    def _calls(self) -> Calls:
        return Calls(self.source.functions, self.source.aliases, self.origin)

    @cached_property
    def _tree(self) -> Sequence[Node]:
        return tuple(TreeBuilder(self._calls, self.source.aliases, self.source.locations, self.origin).roots())

    def structure(self) -> Sequence[Node]:
        if not self.has_structure:
            raise InputError(f"{self.origin}: the MLIR has no operation.")
        return self._tree

    @cached_property
    def _bodies(self) -> list[Body]:
        return [BodyBuilder(self.source, each).body() for each in self.source.functions.by_name.values()]

    def bodies(self) -> list[Body]:
        return self._bodies

    def align(self, after: Module) -> Sequence[Alignment]:
        if not isinstance(after, Mlir):
            return super().align(after)
        rest = outside_segments(self.source, after.source)
        return [Alignment(None, None, rest), *align_bodies(self._bodies, after._bodies)]

    def find(self, query: Query) -> Sequence[Site]:
        sites = [Site("", *found[:2], 1, *found[2:]) for found in self._matches(self._calls.loose, query)]
        for name, function in self.source.functions.by_name.items():
            sites += (
                Site(name, line, outer.around(nest), paths, source, op, entry)
                for line, nest, source, op in self._matches([function.operation, *self._calls.steps(name)], query)
                for (entry, outer), paths in self._calls.entries[name].items()
            )
        return sites if query.text is None else [*sites, *self._other_lines(query.text)]

    def _matches(self, steps: Sequence[Step], query: Query) -> Iterator[tuple[int, Nest, str | None, str]]:
        for operation, nest in placed(steps, Nest()):
            if query.source is not None:
                if source := next(filter(query.names_source, self._sources_of(operation)), None):
                    yield operation.line, nest, source, opcode(operation)
            elif self._has_text(operation, query.text) if query.text else is_op(operation, query.op or ""):
                yield operation.line, nest, next(iter(self._sources_of(operation)), None), opcode(operation)

    def _sources_of(self, operation: Operation) -> Sequence[str]:
        return self.source.locations.place(operation.location).sources

    def _has_text(self, operation: Operation, pattern: re.Pattern[str]) -> bool:
        """As it is written, or with its aliases spelled out."""
        return bool(pattern.search(operation.text) or pattern.search(self.source.aliases.expand(operation.text)))

    def _other_lines(self, pattern: re.Pattern[str]) -> Iterator[Site]:
        """The modules and the globals, which do not run."""
        functions = self.source.functions
        code = {operation for operation, _ in placed(self._calls.loose, Nest())}
        for operation in (*functions.modules, *(each for root in functions.loose for each in root.walk())):
            if operation not in code and self._has_text(operation, pattern):
                yield Site("", operation.line, Nest(), 1, None, operation.name)

    def entries(self) -> Mapping[str, Entries]:
        return self._calls.entries

    def uncalled(self) -> frozenset[str]:
        return frozenset(self._calls.uncalled)

    def opcodes(self) -> set[str]:
        return {opcode(each) for each in self.source.operations}

    def symbols(self) -> Sequence[Symbol]:
        return symbols(self.source)

    def specialization(self) -> Mapping[str, str]:
        return specialization(self.source)

    def mechanisms(self) -> Mechanisms | None:
        return self._mechanisms if self._is_triton else None

    def duties(self) -> Mapping[int, str]:
        return duties(self.source) if self._is_triton else {}

    def memory(self, earlier: Iterable[Module]) -> Sequence[Space] | None:
        placed = (each.source for each in earlier if isinstance(each, Mlir) and triton_memory.has_offsets(each.text))
        return triton_memory.shared_memory(self.source, placed) if self._is_triton else None

    def on_chip_bytes(self) -> Iterable[tuple[str, str, int | None]]:
        return triton_memory.reserved(self.source) if self._is_triton else ()

    @cached_property
    def _is_triton(self) -> bool:
        return _TRITON.search(self.text) is not None

    @cached_property
    def _mechanisms(self) -> Mechanisms:
        return TritonMechanisms(self.source, self.text)

    def elided(self) -> int:
        return max(0, self.text.count(ELIDED) - self.text.count("\n" + DIGEST))
