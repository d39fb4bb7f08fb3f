"""One kernel in TTGIR, with all that is known around it: its target, its frontend and its machine code."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from irlens_instrument.ir.core.ops import Ops
from irlens_instrument.ir.kernels.activity import Activity, Kind
from irlens_instrument.ir.mlir.syntax.tree import Operation
from irlens_instrument.ir.mlir.triton.attributes import Attributes, attributes_in
from irlens_instrument.ir.mlir.triton.program import Program
from irlens_instrument.ir.mlir.triton.values import verb
from irlens_instrument.ir.structure import ONCE, Nest
from irlens_instrument.ir.traits.assembly import Instruction, place_of

LOOPS = ("scf.for", "scf.while")


class Kernel:
    def __init__(self, ops: Ops, program: Program, code: Sequence[Instruction], stages: str | None) -> None:
        self.values, self.program = program.values, program
        self.attributes: Attributes = attributes_in(self.values.source.text)
        self.has_code = any(instruction.positions for instruction in code)
        self.stages = int(stages) if stages and re.fullmatch(r"\d{1,4}", stages) else None
        """Its `num_stages`."""
        self.has_own_layouts = False
        """Whether its author has chosen them, as in Gluon."""
        self._source, self._ops, self._code = self.values.source, ops, code

    @cached_property
    def nests(self) -> dict[Operation, Nest]:
        """The ops that run, in the order of the text, each with the loops around it."""
        by_line: dict[int, Nest] = {}
        for function, placed in self._ops.placed.items():
            calls = self._ops.entries.get(function.name, {})
            outer = max((entry.nest for entry in calls), default=ONCE)
            outer = outer._replace(trips=sum(entry.nest.trips * paths for entry, paths in calls.items()))
            by_line |= {op.line: outer.around(nest) for op, nest in placed if calls}
        return {
            operation: by_line[operation.line] for operation in self._source.operations if operation.line in by_line
        }

    def activity(self, operation: Operation, kind: Kind) -> Activity:
        loop = self.loop_around(operation) or self._loop_around_call(operation)
        activity = Activity(kind, self.values.place(operation).sources, operation.line, self.nests[operation])
        if warps := re.search(r"\b(partition\d++|default)\b", self._partition(operation)):
            activity = activity._replace(warps=warps[1])
        if loop is None:
            return activity
        source = self.values.place(loop).source or "an unknown line"
        return activity._replace(loop=source, loop_line=loop.line)

    def _loop_around_call(self, operation: Operation) -> Operation | None:
        """Of a function that is not inlined."""
        if not self.nests[operation].depth:
            return None
        functions = [outer.symbol for outer in self.values.around(operation) if verb(outer) == "func"]
        calls = (
            call for call in self.nests if verb(call) == "call" and any(f"{name}" in call.text for name in functions)
        )
        return next(filter(None, map(self.loop_around, calls)), None)

    def _partition(self, operation: Operation) -> str:
        """The text that opens the part of a specialized kernel that it is in, if any."""
        outer = next((outer for outer in self.values.around(operation) if outer.name.endswith("warp_specialize")), None)
        openings = [clause.text for clause in outer.clauses if clause.lines.start < operation.line] if outer else []
        return "".join(openings[-1:])

    def loop_around(self, operation: Operation) -> Operation | None:
        return next((outer for outer in self.values.around(operation) if outer.name in LOOPS), None)

    def threads(self, operation: Operation) -> int | None:
        """Those that run it. A partition of a specialized kernel has warps of its own."""
        if warps := re.search(r"num_warps\((\d{1,4})\)", self._partition(operation)):
            return int(warps[1]) * self.attributes.lanes
        return self.attributes.warps and self.attributes.warps * self.attributes.lanes

    def twins(self, operation: Operation) -> Sequence[Operation]:
        """All that passes made of the same expression, with it."""
        positions = self.values.place(operation).positions
        return self._by_positions[positions] if positions else [operation]

    def instructions(self, operation: Operation) -> Sequence[Instruction]:
        """Those of all its `twins`. Some releases give an inlined instruction only the ends of its call stack."""
        place = place_of(self.values.place(operation).positions)
        found = (self._by_place.get(key) for key in (place, place[:1] + place[-1:], place[:1], place[-1:]))
        return next(filter(None, found), ()) if place else ()

    def users(self, operation: Operation) -> Iterator[Operation]:
        for value in operation.clauses[0].defines:
            yield from self._users.get(value, ())

    @cached_property
    def _users(self) -> dict[object, list[Operation]]:
        users: dict[object, list[Operation]] = {}
        for operation in self.nests:
            for value in operation.operands:
                users.setdefault(value, []).append(operation)
        return users

    @cached_property
    def _by_positions(self) -> dict[tuple[str, ...], list[Operation]]:
        found: dict[tuple[str, ...], list[Operation]] = {}
        for operation in self.nests:
            found.setdefault(self.values.place(operation).positions, []).append(operation)
        return found

    @cached_property
    def _by_place(self) -> dict[tuple[str, ...], list[Instruction]]:
        by_positions: dict[tuple[str, ...], list[Instruction]] = {}
        for instruction in self._code:
            by_positions.setdefault(instruction.positions, []).append(instruction)
        found: dict[tuple[str, ...], list[Instruction]] = {}
        for positions, instructions in by_positions.items():
            found.setdefault(place_of(positions), []).extend(instructions)
        return found
