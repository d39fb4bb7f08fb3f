"""What each op of a program costs in one run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from math import prod

from irlens_instrument.analysis.cost.figures import Cost, OpCost, Tally, total
from irlens_instrument.analysis.cost.texts import costs_in
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.cost.blocks import Block, Count, counts
from irlens_instrument.ir.cost.device import Device, Floor
from irlens_instrument.ir.cost.doubts import BOTH, BYTES, FLOPS, Claim, Doubt, claim, distinct, nonzero
from irlens_instrument.ir.cost.folding import Folded, doubts_of_counts, folded
from irlens_instrument.ir.cost.work import Work
from irlens_instrument.ir.traits.cost import Costs
from irlens_instrument.ir.traits.sharding import sharding_of
from irlens_instrument.phrases import counted, listed

ONE_PROGRAM = "one program of its grid"
UNPARTITIONED = Doubt(
    "the program is not yet partitioned, so outside a `shard_map` its shapes are those of all devices", less=BOTH
)
_CACHED = Doubt("each access of a kernel counts, although a cache may serve what another has touched", less=BYTES)
_WHOLE_OPERANDS = Doubt("a kernel may touch only a part of its operands and results", less=BYTES)

_Ops = Mapping[Block, Sequence[OpCost]]
_MEASURES: Mapping[Tally, Callable[[OpCost], float]] = {
    "flops": lambda op: op.work.flops,
    "bytes": lambda op: op.work.bytes,
    "floor": lambda op: op.floor.seconds if op.floor and op.within is None else 0,
    "scalar": lambda op: op.floor.scalar if op.floor and op.within is not None else 0,
    "matrix": lambda op: op.floor.matrix if op.floor and op.within is not None else 0,
    "least": lambda op: op.work.least_flops,
}


@dataclass(frozen=True)
class Bill:
    name: str
    ops: Sequence[OpCost]
    """In the order of the text. One in a branch that no total counts has no executions."""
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
        own = total(self.ops, of_program=True)
        return (
            own._replace(seconds=(own.seconds or 0) + self.unattributed_seconds) if self.unattributed_seconds else own
        )

    @cached_property
    def bounds(self) -> Mapping[str, Claim]:
        """What each figure of `total` is of the true one. A rate that is missing can only raise the floor."""
        device = self.device or Device()
        rated = nonzero(bool(device.flops or device.matrix_flops), device.bandwidth or 0)
        working = (op for op in self.ops if op.executions and (op.work.flops or op.work.bytes))
        is_whole = all(op.floor and op.floor.is_whole for op in working)
        floor = claim([*self.doubts, *([] if is_whole else [Doubt("", more=BOTH)])], rated)
        found = {"flops": claim(self.doubts, FLOPS), "bytes": claim(self.doubts, BYTES), "floor_seconds": floor}
        return {name: "unknown" if getattr(self.total, name) is None else own for name, own in found.items()}

    @property
    def least_flops(self) -> int:
        """Those that it computes whichever branches it takes, and if no loop of unknown count runs."""
        if UNPARTITIONED in self.doubts:
            return 0
        return sum(round(op.work.least_flops * op.times_in("least")) for op in self.ops)

    @property
    def lower_bound(self) -> bool:
        """Whether some figure may be more. `bounds` says which."""
        return any(doubt.more for doubt in self.doubts)

    @property
    def upper_bound(self) -> bool:
        return any(doubt.less for doubt in self.doubts)


def bill(compile: Compile, snapshot: Snapshot, device: Device | None, program: Block | None = None) -> Bill:
    """`program` stands in for the snapshot's own blocks."""
    costs = costs_in(snapshot)
    program = program or costs.work()
    programs = prod(compile.invocation.grid) if compile.invocation.grid and costs.is_one_of_a_grid() else None
    runs = 1 if programs is None else programs
    blocks = counts(program, runs)
    ops = _priced_ops(compile, blocks, device or Device(), compile.name if costs.is_one_of_a_grid() else None)
    if not all(count.is_certain for count in blocks.values()):
        ops = _tallied(ops, program, runs)
    found = _joined(ops)
    doubts = [
        *_doubts_of_works({op.work for op in found if op.work.unknown or op.work.doubts}),
        *doubts_of_counts(blocks, lambda block: [op.work for op in ops[block]]),
        *(_of_caches(blocks) if costs.is_one_of_a_grid() else ()),
        *([UNPARTITIONED] if sharding_of(module_of(snapshot)).may_gain_collectives() else []),
    ]
    return Bill(compile.name, found, device, _unit(costs, programs), doubts)


def _priced_ops(compile: Compile, blocks: Mapping[Block, Count], device: Device, kernel: str | None) -> _Ops:
    priced = cache(partial(_priced, device))
    found: dict[Block, list[OpCost]] = {}
    for number, (block, count) in enumerate(blocks.items()):
        ops, executions, is_certain = found.setdefault(block, []), count.executions, count.is_certain
        for label, work in zip(block.labels(), block.works, strict=True):
            name, line, source, runner, within, sources = label
            if work.most_bytes is not None:
                work, sources = _of_kernel(compile, name, work)
            price = priced(work, runner)
            ops.append(
                OpCost(
                    name, source, line, runner, work, executions, is_certain, *price, within or kernel, sources, number
                )
            )
    return found


def _priced(device: Device, work: Work, runner: str) -> tuple[str | None, Floor | None, int | None]:
    device = device.under(runner)
    return work.product and device.precision(work.product), device.floor(work), device.l2_bytes


def _tallied(ops: _Ops, program: Block, runs: int) -> _Ops:
    """The branch with the most flops need not be the one with the most bytes, or with the highest floor."""

    def weigh(tally: Tally, block: Block) -> float:
        return sum(map(_MEASURES[tally], ops[block]))

    sums = {tally: counts(program, runs, partial(weigh, tally), is_least=tally == "least") for tally in _MEASURES}
    found = {}
    for block, own in ops.items():
        tallies = {tally: blocks[block].executions for tally, blocks in sums.items()}
        most = max(times for tally, times in tallies.items() if tally != "least")
        found[block] = [op if op.is_certain else op._replace(executions=most, tallies=tallies) for op in own]
    return found


def _joined(ops: _Ops) -> list[OpCost]:
    """A computation is one block for each set of trip counts that its arguments give it."""
    found: dict[tuple[int, str], OpCost] = {}
    for op in (op for own in ops.values() for op in own):
        if earlier := found.get((op.line, op.name)):
            tallies = {tally: int(earlier.times_in(tally) + op.times_in(tally)) for tally in _MEASURES}
            is_certain = earlier.is_certain and op.is_certain
            op = op._replace(executions=earlier.executions + op.executions, is_certain=is_certain, tallies=tallies)
        found[op.line, op.name] = op
    return sorted(found.values(), key=lambda op: op.line)


def _of_kernel(compile: Compile, name: str, call: Work) -> Folded:
    """For a call that holds a kernel. It need not move more than its operands and results."""
    snapshot, grid = compiler_of(compile).code.kernel_ir(compile, name) or (None, None)
    if snapshot is None or grid is None:
        return Folded(call, ())
    program, most = costs_in(snapshot).work(), call.most_bytes or 0
    work, sources = folded(program, prod(grid))
    doubts = [_WHOLE_OPERANDS] if work.bytes > most else _of_caches(counts(program, prod(grid)))
    unseen = (f"{listed(work.unknown, 3)} in %{name}",) if work.unknown else ()
    return Folded(work._replace(bytes=min(work.bytes, most), unknown=unseen, doubts=(*work.doubts, *doubts)), sources)


def _of_caches(blocks: Mapping[Block, Count]) -> list[Doubt]:
    """The IR of a kernel does not show whether two executions of an access touch the same elements."""
    repeating = (block for block, count in blocks.items() if count.executions > 1 or count.loops)
    return [_CACHED] if any(work.bytes for block in repeating for work in block.works) else []


def _unit(costs: Costs, programs: int | None) -> str:
    if costs.is_one_of_a_grid():
        return ONE_PROGRAM if programs is None else f"one launch of {counted(programs, 'program')}"
    entries = costs.entries()
    return "one run on one device" if len(entries) < 2 else f"one run of each of {listed(entries, 4)}"


def _doubts_of_works(works: set[Work]) -> Iterator[Doubt]:
    if names := sorted({name for work in works for name in work.unknown}):
        yield Doubt(f"the cost is unknown of {listed(names, 6)}", more=BOTH)
    yield from sorted(distinct(doubt for work in works for doubt in work.doubts))
