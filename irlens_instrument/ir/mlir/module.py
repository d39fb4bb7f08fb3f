"""MLIR as a `Module`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import chain, islice
from typing import TYPE_CHECKING

from irlens_instrument.errors import InputError
from irlens_instrument.ir.brackets import closing
from irlens_instrument.ir.core.ops import Ops
from irlens_instrument.ir.matching.statements import align_bodies
from irlens_instrument.ir.mlir.dialects.mosaic import MOSAIC_GPU
from irlens_instrument.ir.mlir.diff import BodyBuilder, outside_segments
from irlens_instrument.ir.mlir.gaps import torn, undefined_names, unfinished
from irlens_instrument.ir.mlir.ops import ops_of
from irlens_instrument.ir.mlir.source import Source
from irlens_instrument.ir.mlir.syntax.types import last_type
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.protocol import Alignment, Body, Function, Gap, missing, unread
from irlens_instrument.ir.structure import Node
from irlens_instrument.ir.traits.cost import Costs
from irlens_instrument.ir.traits.diff import CleanDiff
from irlens_instrument.ir.traits.kernel import Evidence, Surveyed
from irlens_instrument.ir.traits.sharding import Sharding

if TYPE_CHECKING:
    from irlens_instrument.ir.cost.blocks import Block
    from irlens_instrument.ir.kernels.activity import Survey

_LOWERED = re.compile(r'llvm\.func["\s](?:.*\{$|\()|\.num-warps" = ', re.MULTILINE)
_KERNEL = re.compile(r"tt\.func\b|mosaic|#tpu\.")
_TRITON = re.compile(r'tt\.func\b|\.num-warps" = ')
_ON_ARRAYS = re.compile(r"[= ] \"?(?:stablehlo|mhlo)\.")
_SHARDED = re.compile(r'sdy\.sharding(?: = |_constraint )[^\n\]]*?\{"|mhlo\.sharding = "\{devices=')

_ARGUMENT = re.compile(r"(?:^|, )%([\w.$-]++): ")
_MAKES_BLOCK = ("tt.make_range", "tt.make_tensor_ptr", "tt.make_tensor_descriptor")
_SHAPE = re.compile(r"<(\d++(?>(?:x\d++)*))x")


class Mlir(Module, CleanDiff, Costs, Sharding, Surveyed):
    @cached_property
    def _parse(self) -> Callable[[], Source]:
        return cache(partial(Source, self.text, self.origin))

    @property
    def source(self) -> Source:
        return self._parse()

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
        damage = islice(chain(source.problems, () if found else chain(unfinished(source), torn(source))), 1)
        return [*found, *(missing(line, reason) for line, reason in (*undefined_names(source), *damage))]

    def may_gain_collectives(self) -> bool:
        return _SHARDED.search(self.text) is not None

    def work(self) -> Block:
        from irlens_instrument.ir.mlir.cost.program import MlirCosts

        return MlirCosts(self.ops, self.text).work()

    def survey(self, evidence: Evidence) -> Survey | None:
        from irlens_instrument.ir.mlir.triton.survey import survey

        return survey(self, evidence, lambda module: module.source if isinstance(module, Mlir) else None)

    def is_lowered(self) -> bool:
        """In TTGIR a pipelined loop has loads for trips that never come, which their masks cancel."""
        return MOSAIC_GPU in self.text or _LOWERED.search(self.text) is not None

    def entries(self) -> Sequence[str]:
        return self.ops.calls.roots

    def is_one_of_a_grid(self) -> bool:
        return "stablehlo." not in self.text and _KERNEL.search(self.text) is not None

    @cached_property
    def ops(self) -> Ops:
        return ops_of(self.source, self.origin)

    @cached_property
    def functions(self) -> Sequence[Function]:
        definitions = self.source.functions.by_name.items()
        return [Function(name, found.operation.line, found.operation.lines.stop) for name, found in definitions]

    @cached_property
    def traits(self) -> Sequence[object]:
        # Imported here, since `irlens skeleton` must start at once.
        from irlens_instrument.ir.mlir.arrays import MlirArrays
        from irlens_instrument.ir.mlir.triton import mechanisms, memory

        traits = (mechanisms.TritonMechanisms, memory.TritonMemory) if _TRITON.search(self.text) else ()
        found: list[object] = [trait(self.text, self._parse) for trait in traits]
        return [*found, MlirArrays(self.source, self.ops)] if _ON_ARRAYS.search(self.text) else found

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


def specialization(source: Source) -> dict[str, str]:
    return _arguments(source) | _blocks(source)


def _arguments(source: Source) -> dict[str, str]:
    """Of the first public function, each with its attributes, such as its sharding or its divisibility."""
    entries = [function for function in source.functions.by_name.values() if function.is_public and function.has_body]
    text = entries[0].operation.text if entries else ""
    start = text.find("(%")
    if start < 0:
        return {}
    _, *pieces = _ARGUMENT.split(text[start + 1 : closing(text, start)])
    return dict(zip(pieces[::2], pieces[1::2], strict=True))


def _blocks(source: Source) -> dict[str, str]:
    """The IR has neither the name nor the value of a `constexpr`, but it has the blocks that one sized."""
    sizes: dict[str, list[str]] = {}
    for operation in source.operations:
        if operation.name in _MAKES_BLOCK and (shape := _SHAPE.search(last_type(operation.text))):
            places = source.locations.place(operation.location).sources
            name = f"block at {os.path.basename(places[0])}" if places else "block"
            sizes.setdefault(name, []).append(shape[1])
    return {name: ", ".join(shapes) for name, shapes in sizes.items()}
