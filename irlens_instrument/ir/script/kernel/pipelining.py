"""Why a load in a loop is synchronous, or is not started ahead of the trip that needs it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, takewhile

from irlens_instrument.ir.kernels.activity import FIRST_WITH_COPIES, NARROWEST_COPY, WIDEST, Miss
from irlens_instrument.ir.kernels.advice import Advice, explained, together, too_narrow
from irlens_instrument.ir.script.declarations import integer
from irlens_instrument.ir.script.kernel.limits import fix_for_size
from irlens_instrument.ir.script.kernel.operations import is_cp_async
from irlens_instrument.ir.script.kernel.places import Buffer, Place
from irlens_instrument.ir.script.kernel.program import (
    OwnLoop,
    Program,
    is_load,
    is_plain_load,
    planned_stages,
    regions,
    stored_value,
    uses,
)
from irlens_instrument.ir.script.kernel.rows import Row
from irlens_instrument.phrases import is_off, is_on, listed

_FIRST_WITH_PRODUCERS = 90
_PRODUCER = "producer"
_COMPUTES = "it computes on what it loads"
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
        passed_over = [] if is_ahead else list(self._no_plain_copy(rows))
        obstacles = [*self._obstacles(), *passed_over]
        if not is_ahead:
            said = together(obstacles or list(self._among_consumers(rows)))
            is_gain = is_operand and said is not None and said.is_likely_gain
            yield explained("pipeline", "not pipelined", said, is_gain=is_gain)
        can_copy = self._target.capability >= FIRST_WITH_COPIES and self._destination.space == "shared"
        if can_copy and not self._row.operation.is_asynchronous:
            against = self._against_copies(narrow, is_passed_over=bool(passed_over))
            said = together([*obstacles, *against] or list(self._against_tma()))
            is_gain = is_ahead and is_operand and said is not None and said.is_likely_gain
            yield explained("asynchronous", "synchronous", said, is_gain=is_gain)
        elif self._target.is_amd and is_cp_async(self._row.place) and not self._row.operation.is_asynchronous:
            cause = "TileLang's cp_async_gs for AMD copies through registers, unless it is 4 bytes wide"
            yield Miss("asynchronous", "synchronous", cause)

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
        if not self._has_pipelines():
            yield Advice(f"TileLang pipelines no loop for {self._target.architecture}")
            return
        if loop.statement.keyword == "while":
            fix = "Count its trips first, and make it a T.Pipelined with a num_stages of 2 or more"
            cause = f"{name} is a `while`, and only a `for` is pipelined"
            yield Advice(cause, fix if self._target.is_tilelang else None, True)
        elif not loop.stages and self._target.is_tilelang:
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
            yield Advice(cause, f"Put {destination.name} in shared memory", loop.stages > 1)

    def _no_plain_copy(self, rows: Sequence[Row]) -> Iterator[Advice]:
        """TileLang's plan starts a statement early only if all its stores are of a global element, or a cast of one.

        Warp specialization has other rules.
        """
        loop, change = self._loop, self._change()
        is_specialized = self._has_producer(rows) if loop.stages else self._target.capability >= _FIRST_WITH_PRODUCERS
        is_planned = self._target.is_tilelang and not is_specialized and not planned_stages(loop.statement.text)
        if change and is_planned and self._has_pipelines():
            cause = f"{change}, and TileLang starts only plain copies early"
            yield Advice(cause, self._through_another_buffer(), loop.stages != 1 and self._only_masks_or_scales())

    def _has_pipelines(self) -> bool:
        return not (self._target.is_tilelang and self._target.is_amd) or self._target.architecture == "gfx950"

    def _has_producer(self, rows: Sequence[Row]) -> bool:
        return any(self._loop in other.loops and is_in_producer(other.place) for other in rows)

    def _change(self) -> str | None:
        """What the statement does to the elements that it loads, other than to cast them."""
        if regions(self._place):
            return None
        value = stored_value(self._place)
        if not is_load(value):
            return "it masks what it loads" if is_plain_load(value) else _COMPUTES
        return "an `else` stores other values in its place" if self._has_else() else None

    def _has_else(self) -> bool:
        """One in the same loop over the tile, which stores what is no load."""
        tile = next((block for block, loop in self._place.loops() if loop.kind == "parallel"), None)
        inside = self._program.inside(tile) if tile else []
        stores = (place for place in inside if place.around[-1].keyword == "else" and any(uses(place)))
        return any(not is_load(stored_value(store)) for store in stores)

    def _only_masks_or_scales(self) -> bool:
        """A tuned kernel converts or dequantizes on the way, but has no need to mask or scale there."""
        loads = [use.buffer for use in uses(self._place) if not use.is_store]
        return len(set(loads)) == 1 and loads[0].dtype == self._destination.dtype

    def _through_another_buffer(self) -> str:
        """TileLang refuses a pipeline in which two stages write one buffer."""
        loaded = dict.fromkeys(use.buffer.name for use in uses(self._place) if use.buffer.space == "global")
        return (
            f"Copy {listed(list(loaded))} unchanged to other shared memory, and fill {self._destination.name} from that"
        )

    def _against_copies(self, narrow: Miss | None, *, is_passed_over: bool) -> Iterator[Advice]:
        """Those to `cp.async`, which moves bytes as they are. `is_passed_over` if it is said to be no plain copy."""
        place, destination = self._place, self._destination
        loaded, bits = self._row.operation.buffer, self._row.operation.bits
        tests = [test.text for test in place.conditions if test.depth > place.around.index(self._loop.statement)]
        # The warps of a producer copy asynchronously under a condition too.
        if tests and self._target.is_tilelang and not is_in_producer(self._row.place) and not is_passed_over:
            cause = f"it is under `if {place.as_written(tests[-1])}`, and a pipeline makes no such copy asynchronous"
            yield Advice(cause, "Copy outside the `if`")
        if loaded and loaded.dtype != destination.dtype:
            cause = f"the copy casts {loaded.dtype} to {destination.dtype}, which an asynchronous copy cannot"
            yield Advice(cause, f"Give {loaded.name} and {destination.name} the same type", True)
        elif self._change() == _COMPUTES and not is_passed_over:
            yield Advice(f"{_COMPUTES}, which an asynchronous copy cannot", self._through_another_buffer())
        if bits and bits < NARROWEST_COPY * 8:
            yield too_narrow(-(-bits // 8), narrow, "an asynchronous copy")
        yield from self._switches()

    def _among_consumers(self, rows: Sequence[Row]) -> Iterator[Advice]:
        if self._has_producer(rows):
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
                yield Advice('the pass config "tl.enable_async_copy" is off', 'Leave "tl.enable_async_copy" on')
            return
        if _ASYNCHRONOUS_STAGES not in self._loop.statement.text:
            fix = f'Annotate that loop with "{_ASYNCHRONOUS_STAGES}": [0]'
            yield Advice(f'{self._name} has no "{_ASYNCHRONOUS_STAGES}"', fix, True)
        if not any(name.endswith(".use_async_copy") and is_on(str(value)) for name, value in self._options.items()):
            yield Advice('the pass config "tirx.use_async_copy" is not set', 'Set "tirx.use_async_copy" to True', True)


def is_in_producer(place: Place) -> bool:
    return warps_of(place) == _PRODUCER


def warps_of(place: Place) -> str | None:
    """Warp specialization leaves a mark. The first branch of the next `if` is the producer's."""
    for outer, block in pairwise(place.around):
        if block.keyword not in ("if", "else"):
            continue
        position = outer.children.index(block) - (block.keyword == "else")
        earlier = [outer, *outer.children[:position]]
        since_last_if = takewhile(lambda statement: statement.keyword != "if", reversed(earlier))
        if any("kWarpSpecializationScope" in mark.text for mark in since_last_if):
            return _PRODUCER if block.keyword == "if" else "consumer"
    return None
