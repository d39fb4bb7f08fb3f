"""MLIR as a `Module`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain, islice

from irlens_instrument.errors import InputError
from irlens_instrument.ir.core.ops import Ops
from irlens_instrument.ir.matching.statements import align_bodies
from irlens_instrument.ir.mlir.diff import BodyBuilder, outside_segments
from irlens_instrument.ir.mlir.gaps import undefined_names, unfinished
from irlens_instrument.ir.mlir.ops import ops_of
from irlens_instrument.ir.mlir.source import Source
from irlens_instrument.ir.mlir.specialization import specialization
from irlens_instrument.ir.mlir.triton.mechanisms import TritonMechanisms
from irlens_instrument.ir.mlir.triton.memory import TritonMemory
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.protocol import Alignment, Body, Function, Gap, missing, unread
from irlens_instrument.ir.structure import Node
from irlens_instrument.ir.traits.diff import CleanDiff
from irlens_instrument.ir.traits.sharding import Sharding

_TRITON = re.compile(r'tt\.func\b|\.num-warps" = ')
_SHARDED = re.compile(r'sdy\.sharding(?: = |_constraint )[^\n\]]*?\{"|mhlo\.sharding = "\{devices=')


class Mlir(Module, CleanDiff, Sharding):
    @cached_property
    def source(self) -> Source:
        return Source(self.text, self.origin)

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
    def ops(self) -> Ops:
        return ops_of(self.source, self.origin)

    @cached_property
    def functions(self) -> Sequence[Function]:
        definitions = self.source.functions.by_name.items()
        return [Function(name, found.operation.line, found.operation.lines.stop) for name, found in definitions]

    @cached_property
    def traits(self) -> Sequence[object]:
        is_triton = _TRITON.search(self.text)
        return [trait(self.text, lambda: self.source) for trait in (TritonMechanisms, TritonMemory) if is_triton]

    def structure(self) -> Sequence[Node]:
        if not self.source.roots:
            raise InputError(f"{self.origin}: the MLIR has no operation.")
        return super().structure()

    @cached_property
    def _bodies(self) -> list[Body]:
        return [BodyBuilder(self.source, function).body() for function in self.source.functions.by_name.values()]

    def bodies(self) -> list[Body]:
        return self._bodies

    def align(self, after: Mlir) -> Sequence[Alignment]:
        rest = outside_segments(self.source, after.source)
        return [Alignment(None, None, rest), *align_bodies(self._bodies, after._bodies)]

    def specialization(self) -> Mapping[str, str]:
        return specialization(self.source)
