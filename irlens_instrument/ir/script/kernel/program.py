"""The kernel as the user wrote it: what each statement moves, and in which loops."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from irlens_instrument.ir.brackets import split_commas
from irlens_instrument.ir.script.declarations import integer
from irlens_instrument.ir.script.kernel.indices import parsed, variables, without_casts
from irlens_instrument.ir.script.kernel.places import Buffer, Place, stem
from irlens_instrument.ir.script.loops import Loop
from irlens_instrument.ir.script.syntax import Statement, parse_assignment, parse_call
from irlens_instrument.ir.script.work import does_work, op_of

ALONG = "_along"
"""Stands for the position along a copy's innermost dimension, in place of a loop's variable."""
_COPIES = re.compile(r"(?:\w++\.)*(?:(?:async_|tma_)?copy|fill)")
_ASSUMED = re.compile(r"([A-Za-z_]\w*+) % (\d{1,9}) == 0")
_STAGES = re.compile(r'"num_stages": (\d{1,9})')
_LAUNCHED = re.compile(r'"tl\.launch_threads": \[([\d, ]++)\]|T\.thread_binding\((\d++), thread="threadIdx')
_PLAN = re.compile(r'"(?:software|tl)_pipeline_stage": \[([\d, ]*+)\]')


class Region(NamedTuple):
    """An operand of a tile op."""

    buffer: Buffer
    starts: Sequence[str]
    extents: Sequence[str]


class Use(NamedTuple):
    """A load or a store."""

    buffer: Buffer
    indices: Sequence[str]
    is_store: bool
    place: Place


class Sweep(NamedTuple):
    """A copy, or the innermost loop around a statement. Neighbouring trips of it may become one vector."""

    variable: str
    extent: str
    kind: str
    """`copy`, or the kind of the loop."""
    uses: Sequence[Use]
    """Of all its statements."""


class OwnLoop(NamedTuple):
    """A loop that runs its trips one after the other."""

    statement: Statement
    variable: str
    source: str | None

    @property
    def stages(self) -> int:
        """As many as it asks for."""
        plan = planned_stages(self.statement.text)
        return asked_stages(self.statement.text) or (max(plan) + 1 if plan else 0)


class Program:
    def __init__(self, places: Sequence[Place], sources: Mapping[int, str]) -> None:
        self.places, self._sources = places, sources
        self._loops: dict[str | None, list[OwnLoop]] = {}
        self._by_source: dict[str, list[Place]] = {}
        for place in places:
            if source := sources.get(place.line):
                self._by_source.setdefault(source, []).append(place)

    def at(self, source: str | None) -> Sequence[Place]:
        return self._by_source.get(source or "", ())

    @property
    def is_tilelang(self) -> bool:
        return any(place.target.is_tilelang for place in self.places[:1])

    @property
    def lines(self) -> Collection[str]:
        return self._by_source.keys()

    def loops_at(self, source: str | None) -> list[OwnLoop]:
        """Those around the statements of a line. For a statement of no known line, all."""
        if source not in self._loops:
            own = self.at(source) or self.places
            if not any(does_work(place.statement) for place in own):
                # A pass gives the line of a loop to the waits that it puts into it.
                own = [*own, *(inner for place in own for inner in self.inside(place.statement)[:1])]
            self._loops[source] = list(dict.fromkeys(loop for place in own for loop in self.loops_around(place)))
        return self._loops[source]

    def loops_around(self, place: Place) -> list[OwnLoop]:
        """Without those of a macro that its line calls, and those with which a schedule goes over a tile."""
        source, found = self._sources.get(place.line), []
        for block, loop in place.loops():
            own = self._sources.get(block.lines.start)
            if loop.kind == "serial" and (own != source if own else not _only_spreads(block, loop, place)):
                found.append(OwnLoop(block, loop.variable, own or self._source_inside(block)))
        return found

    def _source_inside(self, block: Statement) -> str | None:
        """A loop that a schedule has made goes by the last line in it."""
        sources = (self._sources.get(inner.lines.start) for inner in reversed(list(block.walk())))
        return next(filter(None, sources), None)

    def testing(self, buffer: Buffer) -> str | None:
        """The one line whose condition reads a buffer."""
        tests = (place for place in self.places if place.statement.keyword in ("if", "elif", "while"))
        reading = (test for test in tests if any(stem(own.name) == stem(buffer.name) for own in test.buffers.values()))
        sources = {self._sources.get(test.line) for test in reading}
        return sources.pop() if len(sources) == 1 else None

    def inside(self, block: Statement) -> list[Place]:
        return [place for place in self.places if block in place.around]

    @cached_property
    def assumed(self) -> dict[str, int]:
        """What `T.assume` says that a variable is a multiple of."""
        facts = (place.text for place in self.places if "assume" in place.text)
        return {name: int(multiple) for fact in facts for name, multiple in _ASSUMED.findall(fact)}

    @cached_property
    def accumulators(self) -> set[str]:
        """The buffers that a gemm adds to."""
        operands = (regions(place) for place in self.places if is_gemm(place))
        return {found[-1].buffer.name for found in operands if found}

    @cached_property
    def operands(self) -> set[str]:
        """The buffers that a gemm multiplies."""
        return {region.buffer.name for place in self.places if is_gemm(place) for region in regions(place)[:-1]}

    def transfer(self, source: str | None, loaded: Buffer | None) -> tuple[Place, Buffer] | None:
        """The statement of a line that reads a buffer, and the buffer that it writes. A TMA load names none."""
        for place in self.at(source):
            buffers = [region.buffer for region in regions(place)][:2] or [use.buffer for use in uses(place)][::-1]
            read = (buffer for buffer in buffers[:-1] if buffer.space == "global")
            if any(not (loaded and loaded.name) or stem(buffer.name) == stem(loaded.name) for buffer in read):
                return place, buffers[-1]
        return None

    def feeds(self, place: Place, buffer: Buffer) -> OwnLoop | None:
        """The innermost loop in which a statement fills a buffer and another uses it."""
        for loop in reversed(self.loops_around(place)):
            users = (
                inner for inner in self.inside(loop.statement) if inner is not place and does_work(inner.statement)
            )
            if any(found.name == buffer.name for user in users for found in user.buffers.values()):
                return loop
        return None

    def tile_bytes(self, source: str | None) -> int | None:
        """Of the tile in shared memory that a line copies."""
        tiles = [region for place in self.at(source) for region in regions(place) if region.buffer.space == "shared"]
        sizes = [tiles[0].buffer.bits, *map(integer, tiles[0].extents)] if len(tiles) == 1 else [None]
        return math.prod(filter(None, sizes)) // 8 if all(sizes) else None

    def threads_at(self, source: str | None) -> int | None:
        """Those of the kernel that a line is in, unless only some of them run it."""
        for place in self.at(source):
            around = (child.text for block in place.around for child in (block, *block.children[:4]))
            sizes = [
                size
                for text in around
                for found in _LAUNCHED.findall(text)
                for size in re.findall(r"\d{1,9}", "".join(found))
            ]
            if sizes and not self.has_own_warps(place):
                return math.prod(map(int, sizes))
        return None

    def has_own_warps(self, place: Place) -> bool:
        """Whether the author has given it to some of the threads, with `T.ws` or a test of the thread's number."""
        tests = (place.spelled_out(condition.text) for condition in place.conditions)
        return any(re.search(r"\bt[xyz]\b|thread", test) for test in tests)

    def uses_of(self, source: str | None, buffer: Buffer, *, is_store: bool) -> list[Use]:
        """Those on a source line that an access of the final IR may be."""
        own = [use for place in self.at(source) for use in uses(place) if use.is_store == is_store]
        named = [use for use in own if use.buffer.name == buffer.name]
        return named or [use for use in own if stem(use.buffer.name) == stem(buffer.name)]

    def sweep(self, place: Place) -> Sweep | None:
        if is_copy(place):
            extents = [extent for region in regions(place)[-1:] for extent in region.extents if extent != "1"]
            return Sweep(ALONG, extents[-1], "copy", list(uses(place))) if extents else None
        loops: list[tuple[Statement, Loop]] = [found for found in place.loops() if found[1].trips != 1]
        if not loops:
            return None
        block, loop = loops[-1]
        together = [use for inner in self.inside(block) for use in uses(inner)]
        return Sweep(loop.variable, str(loop.trips or loop.bounds), loop.kind, together)


def _only_spreads(block: Statement, loop: Loop, place: Place) -> bool:
    """Whether each trip only has a lone store write another element."""
    written = place.spelled_out(parse_assignment(place.text)[0])
    return loop.variable in variables(written) and sum(map(does_work, block.walk())) == 1


def asked_stages(loop: str) -> int | None:
    stages = _STAGES.search(loop)
    return int(stages[1]) if stages else None


def planned_stages(loop: str) -> list[int] | None:
    """The stage of each statement, once the user or a pass has chosen them."""
    plan = _PLAN.search(loop)
    return [int(stage) for stage in re.findall(r"\d{1,9}", plan[1])] if plan else None


def is_copy(place: Place) -> bool:
    return _COPIES.fullmatch(op_of(place.statement)) is not None


def stored_value(place: Place) -> ast.expr | None:
    """With what each name stands for."""
    return parsed(place.spelled_out(parse_assignment(place.text)[2]))


def is_load(value: ast.expr | None) -> bool:
    """One that may be cast."""
    return value is not None and isinstance(without_casts(value), ast.Subscript)


def is_plain_load(value: ast.expr | None) -> bool:
    """A load that may be cast, or give way to zero where a test fails."""
    match value and without_casts(value):
        case ast.Call(
            func=ast.Attribute(attr="if_then_else"), args=[_, loaded, ast.Call(args=[ast.Constant(value=0)])]
        ):
            return is_plain_load(loaded)
        case node:
            return isinstance(node, ast.Subscript)


def is_gemm(place: Place) -> bool:
    return "gemm" in op_of(place.statement)


def regions(place: Place) -> list[Region]:
    call = parse_call(place.text)
    found = []
    for argument in call.arguments if call else ():
        region = parse_call(argument)
        if region and region.name.endswith("region") and region.arguments:
            first = next(place.subscripts(region.arguments[0]), None)
            starts, extents = split_commas(first.text) if first else [], region.arguments[2:]
            if first and len(starts) == len(extents):
                found.append(Region(first.buffer, starts, extents))
    return found


def uses(place: Place) -> Iterator[Use]:
    if is_copy(place):
        operands = regions(place)
        yield from (Use(found.buffer, _swept(found), found is operands[-1], place) for found in operands)
    elif parse_assignment(place.text)[0] and not place.statement.opens_block:
        for buffer, index, start in place.subscripts():
            yield Use(buffer, split_commas(index), start == 0, place)


def _swept(region: Region) -> list[str]:
    """The indices of a copy's element, as if it were a nest of loops."""
    indices = list(region.starts)
    swept = [axis for axis, extent in enumerate(region.extents) if extent != "1"]
    for axis in swept:
        variable = ALONG if axis == swept[-1] else f"_row{axis}"
        indices[axis] = f"{indices[axis]} + {variable}"
    return indices
