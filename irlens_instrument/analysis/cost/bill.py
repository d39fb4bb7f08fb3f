"""What each op of a program costs in one run."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from math import prod
from typing import NamedTuple

from irlens_instrument.analysis.cost.texts import costs_in
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.cost.blocks import Block, Count, Label, counts
from irlens_instrument.ir.cost.device import Bound, Device, Floor
from irlens_instrument.ir.cost.work import Kind, Work, merged, repeated, unknown
from irlens_instrument.ir.traits.cost import Costs
from irlens_instrument.ir.traits.sharding import sharding_of
from irlens_instrument.phrases import counted, listed

ONE_PROGRAM = "one program of its grid"
UNPARTITIONED = "the program is not yet partitioned, so outside a `shard_map` its shapes are those of all devices"


class Cost(NamedTuple):
    """For one run on one device, over all executions."""

    flops: int | None
    bytes: int | None
    seconds: float | None
    floor_seconds: float | None


class Doubt(NamedTuple):
    """Why the figures are not exact."""

    reason: str
    may_be_more: bool
    """Whether the program may do more than is counted. Otherwise it may do less."""
    is_of_counts: bool = False
    """Whether it is about how often ops run, which a profile shows."""


class OpCost(NamedTuple):
    name: str
    source: str | None
    line: int
    """Of the IR, from 0."""
    runner: str
    work: Work
    """Of one execution."""
    executions: float
    """With a profile, the mean over its runs where the IR leaves the count open."""
    is_certain: bool
    """Whether the IR fixes how often it runs."""
    precision: str | None
    floor: Floor | None
    """Of one execution."""
    l2_bytes: int | None = None
    """The device's."""
    seconds: float | None = None

    @property
    def kind(self) -> Kind:
        return self.work.kind

    @property
    def flops(self) -> int | None:
        """None for an op that no rule covers."""
        return round(self.work.flops * self.executions) if self.work.flops or not self.work.unknown else None

    @property
    def bytes(self) -> int | None:
        return round(self.work.bytes * self.executions) if self.work.bytes or not self.work.unknown else None

    @property
    def floor_seconds(self) -> float | None:
        return self.floor and self.floor.seconds * self.executions

    @property
    def bound(self) -> Bound | None:
        return self.floor and self.floor.bound

    @property
    def fits_in_l2(self) -> bool | None:
        return self.work.bytes <= self.l2_bytes if self.l2_bytes and self.bytes is not None else None

    @property
    def below_floor(self) -> str | None:
        """Why it took less than its floor. L2 may hold what it reads when it starts, and what it writes at its end."""
        if not self.seconds or not self.floor_seconds or self.seconds >= self.floor_seconds:
            return None
        spared = self.work.bytes * (1 - self.seconds / self.floor_seconds)
        if self.bound != "memory" or spared > 2 * (self.l2_bytes or 0):
            return "faster than its floor"
        return "fits in L2" if self.fits_in_l2 else "fits partly in L2"


@dataclass(frozen=True)
class Bill:
    name: str
    ops: Sequence[OpCost]
    """In the order of the text. One in a branch that is not counted has no executions."""
    device: Device | None
    unit: str
    """What the figures are for, in words."""
    doubts: Sequence[Doubt]
    runs: int | None = None
    """Those of the profile."""
    unattributed_seconds: float | None = None
    """In one run, of the kernels that the profile could not put down to an op. `total` includes them."""

    @cached_property
    def total(self) -> Cost:
        own = total(self.ops)
        return (
            own._replace(seconds=(own.seconds or 0) + self.unattributed_seconds) if self.unattributed_seconds else own
        )

    @property
    def lower_bound(self) -> bool:
        return any(doubt.may_be_more for doubt in self.doubts)

    @property
    def upper_bound(self) -> bool:
        return not all(doubt.may_be_more for doubt in self.doubts)


def total(ops: Iterable[OpCost]) -> Cost:
    """A figure is None if none of the ops has it."""
    flops = moved = 0
    seconds: float | None = None
    floor: float | None = None
    unknown_ops = count = 0
    for op in ops:
        work, times = op.work, op.executions
        flops, moved = flops + round(work.flops * times), moved + round(work.bytes * times)
        unknown_ops, count = unknown_ops + bool(work.unknown), count + 1
        if op.seconds is not None:
            seconds = (seconds or 0) + op.seconds
        if op.floor:
            floor = (floor or 0) + op.floor.seconds * times
    is_known = unknown_ops < count or not count
    return Cost(flops if flops or is_known else None, moved if moved or is_known else None, seconds, floor)


def bill(compile: Compile, snapshot: Snapshot, device: Device | None) -> Bill:
    costs = costs_in(snapshot)
    priced = cache(lambda work, runner: _priced(work, (device or Device()).under(runner)))
    ops: dict[tuple[int, str], OpCost] = {}
    programs = prod(compile.invocation.grid) if compile.invocation.grid and costs.is_one_of_a_grid() else None
    blocks = counts(costs.work(), 1 if programs is None else programs)
    for block, count in blocks.items():
        executions, is_certain = count.executions, count.is_certain
        for (name, line, source, runner), work in zip(block.labels(), block.works, strict=True):
            if work.most_bytes is not None:
                work = _of_kernel(compile, name, work)
            op = OpCost(name, source, line, runner, work, executions, is_certain, *priced(work, runner))
            # A computation is one block for each set of trip counts that its arguments give it.
            if earlier := ops.get((line, name)):
                op = op._replace(
                    executions=earlier.executions + executions, is_certain=earlier.is_certain and is_certain
                )
            ops[line, name] = op
    works = {op.work for op in ops.values() if op.work.unknown or op.work.at_most}
    is_unpartitioned = sharding_of(module_of(snapshot)).may_gain_collectives()
    at_most = sorted({reason for work in works for reason in work.at_most})
    if programs and programs > 1 and any(op.work.products for op in ops.values()):
        at_most.append("a tile counts for each program that loads it, although a cache may serve most of them")
    return Bill(
        compile.name,
        sorted(ops.values(), key=lambda op: op.line),
        device,
        _unit(costs, programs),
        [
            *(Doubt(reason, True) for reason in _unknown_ops(works)),
            *(Doubt(reason, True, True) for reason in _open_loops(blocks)),
            *(Doubt(reason, False, True) for reason in _conditionals(blocks)),
            *(Doubt(reason, False) for reason in [*at_most, *([UNPARTITIONED] if is_unpartitioned else [])]),
        ],
    )


def _priced(work: Work, device: Device) -> tuple[str | None, Floor | None, int | None]:
    return work.product and device.precision(work.product), device.floor(work), device.l2_bytes


def _of_kernel(compile: Compile, name: str, call: Work) -> Work:
    """For a call that holds a kernel. What its programs load more than once may come from a cache."""
    snapshot, grid = compiler_of(compile).code.kernel_ir(compile, name) or (None, None)
    if snapshot is None or grid is None:
        return call
    blocks = counts(costs_in(snapshot).work(), prod(grid))
    parts = [repeated(work, count.executions) for block, count in blocks.items() for work in block.works]
    parts += [unknown("a loop of unknown length")] if any(_open_loops(blocks)) else []
    work = merged(parts, min(sum(part.bytes for part in parts), call.most_bytes or 0))
    unseen = (f"{listed(work.unknown, 3)} in %{name}",) if work.unknown else ()
    return work._replace(unknown=unseen, at_most=(*work.at_most, *_conditionals(blocks)))


def _unit(costs: Costs, programs: int | None) -> str:
    if costs.is_one_of_a_grid():
        return ONE_PROGRAM if programs is None else f"one launch of {counted(programs, 'program')}"
    entries = costs.entries()
    return "one run on one device" if len(entries) < 2 else f"one run of each of {listed(entries, 4)}"


def _unknown_ops(works: Iterable[Work]) -> Iterator[str]:
    if names := sorted({name for work in works for name in work.unknown}):
        yield f"the cost is unknown of {listed(names, 6)}"


def _open_loops(blocks: dict[Block, Count]) -> Iterator[str]:
    if loops := dict.fromkeys(loop for block, count in blocks.items() if block.works for loop in count.loops):
        yield f"the trip count is unknown of {_named(list(loops), 'the loop')}, and one trip is counted"


def _conditionals(blocks: dict[Block, Count]) -> Iterator[str]:
    if found := dict.fromkeys(one for block, count in blocks.items() if block.works for one in count.conditionals):
        yield f"the costliest branch is counted of {_named(list(found), 'the conditional')}"


def _named(labels: Sequence[Label], noun: str) -> str:
    places = (
        os.path.basename(label.source) if label.source else f"line {label.line + 1} of the IR" for label in labels
    )
    return f"{noun}{'s' if len(labels) > 1 else ''} at {listed(list(dict.fromkeys(places)), 3)}"
