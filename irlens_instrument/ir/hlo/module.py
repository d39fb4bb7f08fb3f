"""HLO as a `Module`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from irlens_instrument.errors import InputError
from irlens_instrument.ir.hlo.disguises import true_opcode
from irlens_instrument.ir.hlo.execution import search
from irlens_instrument.ir.hlo.execution.calls import CallGraph
from irlens_instrument.ir.hlo.execution.skeleton import skeleton
from irlens_instrument.ir.hlo.specialization import specialization
from irlens_instrument.ir.hlo.symbols import symbols
from irlens_instrument.ir.hlo.syntax.gaps import gaps
from irlens_instrument.ir.hlo.syntax.module import Computation, HloModule
from irlens_instrument.ir.hlo.syntax.shapes import arrays
from irlens_instrument.ir.matching.textual import align_text, lines_of
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.protocol import Alignment, Function, Gap, Query, Site, Symbol, Uncounted
from irlens_instrument.ir.structure import Nest, Node, Paths, base_opcode

if TYPE_CHECKING:
    from irlens_instrument.ir.hlo.execution.scopes import Collective
    from irlens_instrument.ir.hlo.lineage.graph import Graph
    from irlens_instrument.ir.traits.lineage import Descent, Subject


class Hlo(Module):
    def __init__(self, text: str, origin: str, sources: Mapping[int, str]) -> None:
        super().__init__(text, origin, sources)
        self.module = HloModule(text, origin)
        self._calls = CallGraph(self.module)
        self._calls_outside_kernels = CallGraph(self.module, enters_kernels=False)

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
            programs = {run.computation for run, _ in self._calls_outside_kernels.nests()}
        return gaps(self.module, programs)

    def structure(self) -> Sequence[Node]:
        return self._skeleton

    @cached_property
    def _skeleton(self) -> Sequence[Node]:
        if not self.module.computations:
            raise InputError(f"{self.module.origin}: the HLO has no computation. Was the file truncated?")
        return skeleton(self._calls_outside_kernels)

    def align(self, after: Module) -> Sequence[Alignment]:
        # Imported here, since `irlens skeleton` must start at once.
        from irlens_instrument.ir.hlo.diff import clean

        if isinstance(after, Hlo) and self._is_understood and after._is_understood:
            try:
                return clean.align(self.module, after.module)
            except InputError:
                pass
        # What cannot be parsed cannot be proven to be a mere renaming.
        return align_text(self, after)

    @property
    def _is_understood(self) -> bool:
        return self.is_whole and not any(gap.lines for gap in self.gaps)

    def inventory(self) -> Sequence[tuple[range, Hashable]]:
        from irlens_instrument.ir.hlo.diff.dataflow import canonical_form

        return [
            (computation.lines_of(position), canonical_form(instruction).key)
            for computation in self.module.computations.values()
            for position, instruction in enumerate(computation.instructions)
        ]

    def loop_nests(self) -> Counter[Nest]:
        runs = self._calls_outside_kernels.nests()
        calls = ((call, nest) for run, nests in runs for call in run.calls.values() for nest in nests)
        return Counter(nest.inside(call.trips) for call, nest in calls if call.instruction.opcode == "while")

    def may_gain_collectives(self) -> bool:
        entry = self.module.entry
        if entry is None or self.module.is_scheduled or "_spmd" in entry.name:
            return False
        # A constraint inside a loop or a call is enough to shard a program whose arguments are replicated.
        return any(sign in self.text for sign in ("{devices=", "sharding={mesh", "xla.sdy.sharding"))

    def find(self, query: Query) -> Sequence[Site]:
        return search.find(self._calls if search.may_match_in_kernel(query) else self._calls_outside_kernels, query)

    def opcodes(self) -> set[str]:
        computations = self.module.computations.values()
        instructions = [instruction for computation in computations for instruction in computation.instructions]
        opcodes = {instruction.opcode for instruction in instructions} | set(map(true_opcode, instructions))
        return {base_opcode(opcode) for opcode in opcodes if not opcode.endswith("-done")}

    def source_lines(self) -> Mapping[int, str]:
        return {
            line: source
            for computation in self.module.computations.values()
            for line, instruction in zip(computation.first_lines, computation.instructions, strict=True)
            if (source := self.module.frames.source(instruction))
        }

    def symbols(self) -> Sequence[Symbol]:
        return list(symbols(self.module, lines_of(self.text)))

    @cached_property
    def collectives(self) -> Sequence[Collective]:
        from irlens_instrument.ir.hlo.execution.scopes import collectives

        return collectives(self._calls)

    def collective_count(self) -> int:
        return len(self.collectives)

    def uncounted(self) -> Sequence[Uncounted]:
        from irlens_instrument.ir.hlo.spmd.uncounted import uncounted

        return list(uncounted(self.module, dict.fromkeys(program for program, _ in self.programs())))

    def written_bytes(self) -> Mapping[int, int]:
        from irlens_instrument.ir.hlo.execution.writes import written_bytes

        return written_bytes({run.computation for run, _ in self._calls_outside_kernels.nests()})

    def elided(self) -> int:
        return self.text.count("constant({...})")

    @cached_property
    def graph(self) -> Graph:
        from irlens_instrument.ir.hlo.lineage.graph import Graph

        return Graph(self.module)

    def instruction_names(self) -> Sequence[str]:
        return self.graph.names()

    def instruction_arrays(self) -> Mapping[str, Sequence[tuple[str, tuple[int, ...]]]]:
        return {
            instruction.name: [(array.element, array.dimensions or ()) for array in arrays(instruction.shape)]
            for program, _ in self.programs()
            for instruction in program.instructions
        }

    def instructions_around(self, name: str) -> Sequence[str]:
        at = self.graph.named(name)
        return [computation.at(position).name for computation, position in self.graph.around(at)] if at else ()

    def instruction_readers(self, name: str) -> frozenset[str]:
        at = self.graph.named(name)
        readers = list(self.graph.users(at)) if at else []
        for computation, position in readers:
            if computation.at(position).opcode in ("tuple", "get-tuple-element", "bitcast"):
                readers += [user for user in self.graph.users((computation, position)) if user not in readers]
        return frozenset(computation.at(position).name for computation, position in readers)

    def instruction_line(self, name: str) -> int | None:
        at = self.graph.named(name)
        return at[0].first_lines[at[1]] if at else None

    def instruction_name(self, line: int) -> str | None:
        at = self.graph.at_line(line)
        return at[0].at(at[1]).name if at else None

    def source_at(self, line: int) -> str | None:
        at = self.graph.at_line(line)
        return self.module.frames.source(at[0].at(at[1])) if at else None

    def subject(self, line: int) -> Subject | None:
        from irlens_instrument.ir.hlo.lineage.subject import subject

        at = self.graph.at_line(line)
        return subject(at, self.graph, self._calls) if at else None

    def program_name(self) -> str | None:
        return self.module.name

    def programs(self) -> list[tuple[Computation, Paths]]:
        """The computations that are not fused, with the loops around them."""
        return [(run.computation, nests) for run, nests in self._calls_outside_kernels.nests()]

    def specialization(self) -> Mapping[str, str]:
        return specialization(self.module)

    def is_scheduled(self) -> bool:
        return self.module.is_scheduled

    def completion(self, line: int) -> int | None:
        start = self.graph.at_line(line) if self.module.is_scheduled else None
        done = start and self.graph.done(start)
        return done[0].first_lines[done[1]] if done else None

    def excerpt(self, name: str) -> str:
        at, lines = self.graph.named(name), lines_of(self.text)
        programs = self.graph.programs(at) if at else []
        for program in programs:
            calls = (self.graph.programs((program, position)) for position in range(len(program.texts)))
            programs += (each for called in calls for each in dict.fromkeys(called) if each not in programs)
        spans = [at[0].lines_of(at[1]), *(each.lines for each in programs)] if at else []
        return "\n".join("\n".join(lines[span.start : span.stop]) + "\n" for span in spans).lstrip()

    def reasons(self, line: int) -> Sequence[str]:
        from irlens_instrument.ir.hlo.lineage import copies

        at = self.graph.at_line(line)
        return list(copies.reasons(at, self.graph)) if at else []

    def descent(self, earlier: Module, *, keeps_names: bool) -> Descent | None:
        from irlens_instrument.ir.hlo.lineage.descent import HloDescent
        from irlens_instrument.ir.hlo.lineage.translation import Translation

        if not isinstance(earlier, Hlo):
            return Translation(earlier, self.graph) if earlier.has_structure else None
        # What a damaged text lacks was not introduced.
        is_read = self.is_whole and earlier.is_whole
        return HloDescent(earlier.graph, self.graph, keeps_names=keeps_names) if is_read else None
