"""How the hardware carries out a statement of TIR: with which instruction, how wide, and between which barriers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

from irlens_instrument.ir.brackets import split_commas
from irlens_instrument.ir.script.declarations import ALLOCATES, declaration
from irlens_instrument.ir.script.kernel.operations import operations
from irlens_instrument.ir.script.kernel.places import Functions
from irlens_instrument.ir.script.kernel.program import asked_stages, planned_stages
from irlens_instrument.ir.script.kernel.waits import mbarrier_of, nearest_waits
from irlens_instrument.ir.script.kernel.wording import in_words
from irlens_instrument.ir.script.loops import loops_of, plain_integers
from irlens_instrument.ir.script.syntax import parse_assignment, parse_call
from irlens_instrument.ir.script.work import buffers_in
from irlens_instrument.ir.traits.mechanisms import Allocation, Mechanisms, Pipeline


class ScriptMechanisms(Mechanisms):
    def __init__(self, functions: Functions, text: str) -> None:
        self._functions, self._text = functions, text

    @cached_property
    def _allocated(self) -> dict[str, list[tuple[int, Sequence[str]]]]:
        """The line and the shape of each allocation of a name."""
        allocated: dict[str, list[tuple[int, Sequence[str]]]] = {}
        for line, place in self._functions.by_line.items():
            name, _, value = parse_assignment(place.statement.text)
            if name and (call := parse_call(value)) and ALLOCATES.fullmatch(call.callee):
                shape = split_commas(plain_integers(declaration(call).shape).strip("()[]"))
                allocated.setdefault(name, []).append((line, shape))
        return allocated

    def of(self, line: int) -> list[str]:
        place = self._functions.by_line.get(line)
        return list(filter(None, map(in_words, operations(place)))) if place else []

    def barriers(self, line: int) -> tuple[list[str], list[str]] | None:
        place = self._functions.by_line.get(line)
        return nearest_waits(place, list(self._functions.by_line.values())) if place else None

    def mbarrier(self, line: int) -> tuple[str, list[str]] | None:
        place = self._functions.by_line.get(line)
        return mbarrier_of(place, list(self._functions.by_line.values())) if place else None

    def pipeline(self, line: int) -> Pipeline | None:
        place = self._functions.by_line.get(line)
        text = place.text if place and place.statement.keyword == "for" else ""
        stages, planned = asked_stages(text), planned_stages(text)
        if not place or (stages is None and planned is None):
            return None
        names = frozenset().union(*map(buffers_in, place.statement.walk())) & self._allocated.keys()
        end = place.statement.end
        buffers = frozenset((name, sum(line < end for line, _ in self._allocated[name]) - 1) for name in names)
        trips = next((each.trips for each in loops_of(place.statement)), None)
        # A loop that a pass has planned has its count of stages under another name.
        stages = asked_stages(text.replace("tl_pipelined_", "")) if stages is None else stages
        return Pipeline(max(planned or [0]) + 1 if stages is None else stages, planned or [], buffers, trips)

    def shapes(self) -> Mapping[Allocation, Sequence[str]]:
        return {(name, n): shape for name, all in self._allocated.items() for n, (_, shape) in enumerate(all)}

    def specialized_kernels(self) -> int:
        return self._text.count("kWarpSpecializationScope")
