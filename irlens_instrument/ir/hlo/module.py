"""HLO as a `Module`. Most of what it uses is imported on use, since `irlens skeleton` must start at once."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import finalize

from irlens_instrument.errors import InputError
from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.hlo.execution.calls import CallGraph
from irlens_instrument.ir.hlo.execution.skeleton import skeleton
from irlens_instrument.ir.hlo.syntax.gaps import gaps, unread_lines
from irlens_instrument.ir.hlo.syntax.module import Computation, HloModule
from irlens_instrument.ir.hlo.syntax.shapes import arrays, without_layouts
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.protocol import Alignment, Function, Gap
from irlens_instrument.ir.structure import Node, Paths
from irlens_instrument.ir.traits.cost import Costs
from irlens_instrument.ir.traits.diff import CleanDiff
from irlens_instrument.ir.traits.schedule import Schedule
from irlens_instrument.ir.traits.sharding import Sharding, Uncounted

if TYPE_CHECKING:
    from irlens_instrument.ir.cost.blocks import Block
    from irlens_instrument.ir.hlo.ops import HloOps

_NAMES_AN_AXIS = r'xla\.sdy\.sharding="[^"]*?\{\\"'
"""A callback has one of Shardy's shardings too, which only puts it on one device."""


class Hlo(Module, CleanDiff, Costs, Schedule, Sharding):
    def __init__(self, text: str, origin: str, sources: Mapping[int, str]) -> None:
        super().__init__(text, origin, sources)
        self.module = HloModule(text, origin)
        finalize(self, self.module.release).atexit = False  # type: ignore[misc,unused-ignore]
        self._outside_kernels = CallGraph(self.module, enters_kernels=False)

    @cached_property
    def ops(self) -> HloOps:
        from irlens_instrument.ir.hlo.ops import HloOps

        return HloOps(self._outside_kernels)

    @cached_property
    def traits(self) -> Sequence[object]:
        from irlens_instrument.ir.hlo.arrays import HloArrays
        from irlens_instrument.ir.hlo.lineage.trait import HloLineage

        return [HloLineage(self.ops), HloArrays(self.ops)]

    @cached_property
    def functions(self) -> Sequence[Function]:
        return [computation.function for computation in self.module.computations.values()]

    @property
    def is_whole(self) -> bool:
        return not self.module.is_cut

    @cached_property
    def gaps(self) -> Sequence[Gap]:
        programs = set()
        # Whatever needs the calls reports what is wrong with them.
        with suppress(InputError):
            programs = set(self.programs())
        return gaps(self.module, programs)

    @cached_property
    def _tree(self) -> Sequence[Node]:
        if not self.module.computations:
            raise InputError(f"{self.module.origin}: the HLO has no computation. Was the file truncated?")
        return skeleton(self._outside_kernels)

    def specialization(self) -> Mapping[str, str]:
        """The shapes and shardings of its parameters."""
        found: dict[str, str] = {}
        for parameter in self.module.entry.parameters.values() if self.module.entry else ():
            # The number after the dot differs from one compile to the next.
            name = parameter.metadata.get("op_name") or re.sub(r"\.\d+$", "", parameter.name)
            name = f"parameter {parameter.arguments}" if name in found else name
            found[name] = without_layouts(parameter.shape)
            if sharding := parameter.attributes.get("sharding"):
                found[f"sharding of {name}"] = sharding
        return found

    def runs(self) -> list[tuple[Computation, Paths]]:
        """The computations that are not fused, with the loops around them."""
        return [(run.computation, nests) for run, nests in self._outside_kernels.nests]

    def programs(self) -> list[Computation]:
        return list(dict.fromkeys(computation for computation, _ in self.runs()))

    def align(self, after: Hlo) -> Sequence[Alignment] | None:
        from irlens_instrument.ir.hlo.diff import clean

        # What cannot be parsed cannot be proven to be a mere renaming.
        if all(side.is_whole and not unread_lines(side.module) for side in (self, after)):
            with suppress(InputError):
                return clean.align(self.module, after.module)
        return None

    def work(self) -> Block:
        from irlens_instrument.ir.hlo.cost.program import program

        return program(self._outside_kernels)

    def may_gain_collectives(self) -> bool:
        entry = self.module.entry
        if entry is None or self.module.is_scheduled or "_spmd" in entry.name:
            return False
        # A constraint inside a loop or a call is enough to shard a program whose arguments are replicated.
        is_sharded = "{devices=" in self.text or "sharding={mesh" in self.text
        return is_sharded or re.search(_NAMES_AN_AXIS, self.text) is not None

    def uncounted(self) -> Sequence[Uncounted]:
        from irlens_instrument.ir.hlo.spmd.uncounted import uncounted

        return list(uncounted(self.module, self.programs()))

    def program_name(self) -> str | None:
        return self.module.name

    def is_fixed(self) -> bool:
        return self.module.is_scheduled

    def completion(self, line: int) -> int | None:
        start = self.ops.graph.at_line(line) if self.module.is_scheduled else None
        done = start and self.ops.graph.done(start)
        return done[0].first_lines[done[1]] if done else None

    def arrays(self) -> Mapping[str, Sequence[ArrayType]]:
        return {one.name: arrays(one.shape) for program in self.programs() for one in program.instructions}

    def around(self, name: str) -> Sequence[str]:
        at = self.ops.graph.named(name)
        return [computation.at(position).name for computation, position in self.ops.graph.around(at)] if at else ()

    def readers(self, name: str) -> frozenset[str]:
        graph = self.ops.graph
        at = graph.named(name)
        readers = list(graph.users(at)) if at else []
        for computation, position in readers:
            if computation.at(position).opcode in ("tuple", "get-tuple-element", "bitcast"):
                readers += [user for user in graph.users((computation, position)) if user not in readers]
        return frozenset(computation.at(position).name for computation, position in readers)

    def written_bytes(self) -> Mapping[int, int]:
        from irlens_instrument.ir.hlo.execution.writes import written_bytes

        return written_bytes(self.programs())
