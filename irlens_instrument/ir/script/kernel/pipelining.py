"""Why a load in a loop is synchronous, or is not started ahead of the trip that needs it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, takewhile

from irlens_instrument.ir.kernels.activity import NARROWEST_COPY, WIDEST, Miss
from irlens_instrument.ir.kernels.advice import Advice, together
from irlens_instrument.ir.script.declarations import integer
from irlens_instrument.ir.script.kernel.indices import parsed
from irlens_instrument.ir.script.kernel.limits import fix_for_size
from irlens_instrument.ir.script.kernel.places import Buffer, Place
from irlens_instrument.ir.script.kernel.program import OwnLoop, Program, is_plain_load, regions
from irlens_instrument.ir.script.kernel.rows import Row
from irlens_instrument.ir.script.syntax import parse_assignment
from irlens_instrument.phrases import counted, is_off, is_on

_FIRST_WITH_COPIES = 80
_ASYNCHRONOUS_STAGES = "software_pipeline_async_stages"


def missed_by_load(
    row: Row, narrow: Miss | None, rows: Sequence[Row], program: Program, options: Mapping[str, str]
) -> Iterator[Miss]:
    """For a load of global memory. `narrow` says why it is not wider, and `rows` are all those of its kernel."""
    found = program.transfer(row.source, row.operation.buffer)
    loop = program.feeds(*found) if found else None
    if found and loop and loop in row.loops:
        yield from _Load(row, *found, loop, program, options).missed(narrow, rows)


class _Load:
    """`row` is in the final IR. `place` is the user's statement, which fills `destination` in each trip of `loop`."""

    def __init__(
        self, row: Row, place: Place, destination: Buffer, loop: OwnLoop, program: Program, options: Mapping[str, str]
    ) -> None:
        self._row, self._place, self._destination, self._loop = row, place, destination, loop
        self._program, self._options, self._target = program, options, place.target
        self._name = f"the loop at {os.path.basename(loop.source)}" if loop.source else "the loop"

    def missed(self, narrow: Miss | None, rows: Sequence[Row]) -> Iterator[Miss]:
        if self._is_left_to_the_author():
            return
        is_ahead, is_operand = self._is_ahead(rows), self._destination.name in self._program.operands
        obstacles = list(self._obstacles())
        if not is_ahead:
            said = together(obstacles or list(self._among_consumers(rows)))
            is_gain = is_operand and said is not None and said.is_likely_gain
            yield Miss("pipeline", "not pipelined", said and said.cause, said and said.fix, is_gain)
        can_copy = self._target.capability >= _FIRST_WITH_COPIES and self._destination.space == "shared"
        if can_copy and not self._row.operation.is_asynchronous:
            said = together([*obstacles, *self._against_copies(narrow)] or list(self._against_tma()))
            is_gain = is_ahead and is_operand and said is not None and said.is_likely_gain
            yield Miss("asynchronous", "synchronous", said and said.cause, said and said.fix, is_gain)

    def _is_left_to_the_author(self) -> bool:
        """A pipeline that is written by hand, a loop around the hot one, and what is just read into registers."""
        loop, program, is_shared = self._loop, self._program, self._destination.space == "shared"
        if program.has_own_warps(self._place):
            return True
        if loop.stages:
            return not is_shared and (loop.stages < 2 or not regions(self._place))
        others = (own for inside in program.inside(loop.statement) for own in program.loops_around(inside))
        return any(own.stages for own in others) or self._row.operation.is_asynchronous or not is_shared

    def _is_ahead(self, rows: Sequence[Row]) -> bool:
        """A pipeline puts a copy of the load before its loop, or gives it to warps that do nothing else."""
        row = self._row
        twins = (other for other in rows if other.is_global_load and other.source == row.source)
        has_prologue = any(twin.place.line < row.place.line and self._loop not in twin.loops for twin in twins)
        return bool(self._loop.stages) and (has_prologue or is_in_producer(row.place))

    def _obstacles(self) -> Iterator[Advice]:
        """Those to starting it early."""
        destination, loop, name = self._destination, self._loop, self._name
        if self._target.is_tilelang and self._target.is_amd and self._target.architecture != "gfx950":
            yield Advice(f"TileLang pipelines no loop for {self._target.architecture}")
            return
        if not loop.stages and self._target.is_tilelang:
            yield Advice(
                f"{name} has no num_stages", "Make that loop a T.Pipelined with a num_stages of 2 or more", True
            )
        elif not loop.stages:
            fix = 'Annotate that loop with "software_pipeline_stage" and "software_pipeline_order"'
            yield Advice(f'{name} has no "software_pipeline_stage"', fix, True)
        if not self._target.is_tilelang:
            return
        if destination.space != "shared":
            cause = f"it copies into {destination.name}, which is in registers, and only shared memory is filled ahead"
            yield Advice(cause, "Copy it to shared memory first")

    def _against_copies(self, narrow: Miss | None) -> Iterator[Advice]:
        """Those to `cp.async`, which moves bytes as they are."""
        place, destination = self._place, self._destination
        loaded, bits = self._row.operation.buffer, self._row.operation.bits
        tests = [test.text for test in place.conditions if test.depth > place.around.index(self._loop.statement)]
        if tests and self._target.is_tilelang:
            cause = f"it is under `if {place.as_written(tests[-1])}`, and a pipeline makes no such copy asynchronous"
            yield Advice(cause, "Copy outside the `if`")
        if loaded and loaded.dtype != destination.dtype:
            cause = f"the copy casts {loaded.dtype} to {destination.dtype}, which an asynchronous copy cannot"
            yield Advice(cause, f"Give {loaded.name} and {destination.name} the same type", True)
        elif not regions(place) and not is_plain_load(parsed(parse_assignment(place.text)[2])):
            cause = "it computes on what it loads, which an asynchronous copy cannot"
            yield Advice(cause, f"Copy into {destination.name} first, and compute where it is read")
        if bits and bits < NARROWEST_COPY * 8:
            cause = f"it is {counted(-(-bits // 8), 'byte')} wide, and an asynchronous copy needs {NARROWEST_COPY}"
            if narrow and narrow.cause:
                yield Advice(f"{cause}: {narrow.cause}", narrow.fix, narrow.is_likely_gain)
            else:
                yield Advice(cause)
        yield from self._switches()

    def _among_consumers(self, rows: Sequence[Row]) -> Iterator[Advice]:
        if any(self._loop in other.loops and is_in_producer(other.place) for other in rows):
            yield Advice("warp specialization has left it to the warps that compute")

    def _against_tma(self) -> Iterator[Advice]:
        """For a copy that a producer's warps make with plain loads."""
        loaded = next((region.buffer for region in regions(self._place)), None)
        stride = integer("".join(loaded.strides[-2:-1])) if loaded and is_in_producer(self._row.place) else None
        if loaded and loaded.bits and stride and stride % (step := WIDEST * 8 // loaded.bits):
            cause = f"the row stride of {loaded.name} is {stride}, and TMA needs a multiple of {step}"
            yield Advice(cause, fix_for_size(str(stride), f"the rows of {loaded.name}", step), True)

    def _switches(self) -> Iterator[Advice]:
        if self._target.is_tilelang:
            if is_off(str(self._options.get("tl.enable_async_copy", "true"))):
                yield Advice('the pass config "tl.enable_async_copy" is off', "Leave it on")
            return
        if _ASYNCHRONOUS_STAGES not in self._loop.statement.text:
            fix = f'Annotate that loop with "{_ASYNCHRONOUS_STAGES}": [0]'
            yield Advice(f'{self._name} has no "{_ASYNCHRONOUS_STAGES}"', fix, True)
        if not any(name.endswith(".use_async_copy") and is_on(str(value)) for name, value in self._options.items()):
            yield Advice('the pass config "tirx.use_async_copy" is not set', "Set it", True)


def is_in_producer(place: Place) -> bool:
    """Warp specialization leaves a mark, and the first branch of the next `if` is the producer's."""
    for outer, block in pairwise(place.around):
        earlier = [outer, *outer.children[: outer.children.index(block)]]
        since_last_if = takewhile(lambda statement: statement.keyword != "if", reversed(earlier))
        if block.keyword == "if" and any("kWarpSpecializationScope" in mark.text for mark in since_last_if):
            return True
    return False
