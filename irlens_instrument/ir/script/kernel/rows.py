"""The operations of a lowered kernel, each with the source line and the loops of the user's that it belongs to."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from irlens_instrument.ir.kernels.activity import SHARED
from irlens_instrument.ir.protocol import is_in_library
from irlens_instrument.ir.script.kernel.accesses import Operation, on_hardware, promised_lanes
from irlens_instrument.ir.script.kernel.operations import operations
from irlens_instrument.ir.script.kernel.places import Place, stem
from irlens_instrument.ir.script.kernel.program import OwnLoop, Program
from irlens_instrument.ir.script.loops import Loop
from irlens_instrument.ir.script.syntax import Statement
from irlens_instrument.ir.structure import ONCE, Nest, loop_of

LANE = re.compile(r"_s(?:_\d++)?$")
"""The end of the variable of a loop that was planned as a vector, and was then taken apart."""


class Row(NamedTuple):
    operation: Operation
    place: Place
    source: str | None
    loops: Sequence[OwnLoop]
    """Those of the user's that are still around it, the outermost first. A pipeline's prologue is outside its loop."""
    nest: Nest
    """Of those loops."""
    repeats: int | None
    """The trips of the other loops, which go over a tile's elements or are unrolled."""
    loop_line: int | None
    """Where the user's loop is in the final IR, if it is under an `if` or its `else`, which may each have a copy."""

    @property
    def accesses(self) -> int | None:
        return None if self.repeats is None else self.repeats * self.operation.accesses

    @property
    def is_global_load(self) -> bool:
        return self.operation.kind == "load" and self.operation.space == "global"


class Lowered:
    """`sources` are the lines that the final IR itself has, and `owners` those that were traced through the passes."""

    def __init__(self, program: Program, sources: Mapping[int, str], owners: Mapping[int, str]) -> None:
        self.program, self._sources, self._owners = program, sources, owners

    def rows(self, places: Sequence[Place]) -> Iterator[Row]:
        steps: dict[int, list[Row]] = {}
        for place in places:
            # The device's compiler loads once what a statement names twice.
            for operation in {_identity(found): found for found in operations(place)}.values():
                row = self.row(on_hardware(operation, place.target), place)
                if operation.kind == "reduction" and (blocks := place.reductions):
                    steps.setdefault(blocks[-1].lines.start, []).append(row)
                else:
                    yield row
        yield from map(_whole_reduction, steps.values())

    def source_of(self, place: Place) -> str | None:
        """Only stores and calls are traced. The steps of a reduction across threads have the line of its block."""
        statement = place.statement
        # Warp specialization repeats a test without its line.
        tested = map(self.program.testing, place.buffers.values() if statement.opens_block else ())
        return next(filter(None, chain(tested, map(self._source, (statement, *place.reductions)))), None)

    def _source(self, statement: Statement) -> str | None:
        """A named value or a block has its own line, or else that of all the statements in it."""
        line = statement.lines.start
        if owner := self._owners.get(line):
            return owner
        if (own := self._sources.get(line)) and own in self.program.lines and not is_in_library(own):
            return own
        inside = {self._owners.get(inner.lines.start) for inner in statement.walk()} - {None}
        return inside.pop() if len(inside) == 1 else None

    def row(self, operation: Operation, place: Place) -> Row:
        source = self.source_of(place)
        written = self.program.loops_at(source)
        loops, nest, others = [], ONCE, []
        loop_line = None
        for block, loop in place.loops():
            own = self._own_loop(block, loop, [found for found in written if found not in loops])
            is_unplaced = not self.program.at(source) and loop.kind == "serial" and self._may_be_own(block, loop)
            if own or is_unplaced or block.keyword == "while":
                loops += [own] if own else []
                loop_line = block.lines.start if own and _is_in_one_branch(block, place) else loop_line
                nest = nest.around(loop_of(loop.trips))
            elif loop.kind != "vectorized" or promised_lanes(place, place.text) == 1:
                others.append(loop.trips)
        repeats = None if None in others else math.prod(filter(None, others))
        # A wait that a pass has added is the cost of its loop.
        source = source or (loops[-1].source if loops and operation.kind == "wait" else None)
        return Row(operation, place, source, loops, nest, repeats, loop_line)

    def _own_loop(self, block: Statement, loop: Loop, written: Sequence[OwnLoop]) -> OwnLoop | None:
        """Warp specialization drops a loop's line, but keeps its variable."""
        if loop.kind != "serial" or not self._may_be_own(block, loop):
            return None
        source = self._sources.get(block.lines.start)
        # The printer adds a number to a name that is taken.
        named = [own for own in written if own.variable == loop.variable]
        named += (own for own in written if re.fullmatch(rf"{re.escape(own.variable)}_\d++", loop.variable))
        named += (own for own in written if self.program.is_tilelang and stem(own.variable) == stem(loop.variable))
        placed = [own for own in written if source and own.source == source]
        return next(iter([own for own in named if own in placed] or named or placed), None)

    def _may_be_own(self, block: Statement, loop: Loop) -> bool:
        source = self._sources.get(block.lines.start)
        is_from_macro = source is not None and is_in_library(source) and source not in self.program.lines
        return not is_from_macro and not LANE.search(loop.variable)


def _is_in_one_branch(loop: Statement, place: Place) -> bool:
    for outer, block in pairwise(place.around[: place.around.index(loop)]):
        position = outer.children.index(block)
        if any(branch.keyword in ("elif", "else") for branch in outer.children[position : position + 2]):
            return True
    return False


def _whole_reduction(steps: Sequence[Row]) -> Row:
    """TVM spells one reduction out as several shuffles, and as stores to shared memory if it crosses warps."""
    return next((step for step in steps if step.operation.means == SHARED), steps[0])


def _identity(operation: Operation) -> Operation:
    """An index may be computed in 32 bits for a bounds check, and in 64 for the access."""
    return operation._replace(position=re.sub(r'T\.Cast\("int64", |[()]', "", operation.position))
