"""A profile's times, put beside the ops' costs."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from irlens_instrument.analysis.cost.bill import Bill, bill
from irlens_instrument.analysis.cost.figures import OpCost
from irlens_instrument.analysis.cost.texts import costs_in
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.compilers.timing import Timed, Timing
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.cost.blocks import Block, Branches, Label, Repeat, counts
from irlens_instrument.ir.cost.device import Device
from irlens_instrument.ir.cost.folding import folded
from irlens_instrument.ir.cost.work import Work


def timed_bill(compile: Compile, snapshot: Snapshot, device: Device | None, timing: Timing | None) -> Bill:
    """Where the IR does not fix how often an op runs, the profile does, if there is one."""
    if timing is None:
        return bill(compile, snapshot, device)
    timed = {op.name: op for op in timing.ops if op.calls}
    found = bill(compile, snapshot, device, _as_timed(costs_in(snapshot).work(), timed))
    starts = timing.runs and timing.runs * timing.devices
    is_whole = bool(starts) and not timing.unattributed_seconds
    ops = _counted(found.ops, timed, starts) if starts and is_whole else found.ops
    ops = [_with_time(op, timed.pop(op.name, None), starts) for op in ops]
    ops += _others(list(timed.values()), starts or timing.devices)
    doubts = [doubt for doubt in found.doubts if not (is_whole and doubt.is_of_counts)]
    unattributed = timing.unattributed_seconds / starts if starts else None
    return replace(found, ops=ops, doubts=doubts, runs=timing.runs, unattributed_seconds=unattributed)


def _as_timed(program: Block, timed: Collection[str]) -> Block:
    """A call or a loop that has a time, and no op with one inside it, is one kernel. A CPU runs small loops so."""
    blocks = counts(program)
    if not any(part.label.name in timed for block in blocks for part in block.inner):
        return program
    rebuilt: dict[Block, Block] = {}
    seen_into: set[Block] = set()
    for block in reversed(blocks):
        found, inner = list(zip(block.labels(), block.works, strict=True)), []
        for label, parts in grouped(block.inner, lambda part: part.label).items():
            own = [_relinked(part, rebuilt) for part in parts]
            is_seen_into = any(callee in seen_into for part in parts for callee in part.blocks)
            # A conditional has a time of its own also where it only fetches its predicate.
            if label.name in timed and not is_seen_into and isinstance(parts[0], Repeat):
                work, sources = folded(Block(inner=own))
                found.append((label._replace(product_sources=sources), work))
            else:
                inner += own
                seen_into |= {block} if is_seen_into else set()
        seen_into |= {block} if any(label.name in timed for label, _ in found) else set()
        rebuilt[block] = _block(found, inner)
    return rebuilt[program]


def _block(found: Sequence[tuple[Label, Work]], inner: Sequence[Repeat | Branches]) -> Block:
    return Block([work for _, work in found], lambda: [label for label, _ in found], inner)


def _relinked(part: Repeat | Branches, rebuilt: Mapping[Block, Block]) -> Repeat | Branches:
    if isinstance(part, Repeat):
        return part._replace(block=rebuilt[part.block])
    return part._replace(blocks=[rebuilt[block] for block in part.blocks])


def _counted(ops: Sequence[OpCost], timed: Mapping[str, Timed], starts: int) -> list[OpCost]:
    """An op that starts no kernel of its own ran as often as those beside it."""
    beside = {op.block: timed[op.name].calls for op in ops if op.name in timed}

    def counted(op: OpCost) -> OpCost:
        calls = timed[op.name].calls if op.name in timed else beside.get(op.block, 0)
        return op._replace(executions=_mean(calls, starts), is_certain=True, tallies=None)

    return [op if op.is_certain else counted(op) for op in ops]


def _with_time(op: OpCost, timed: Timed | None, starts: int | None) -> OpCost:
    if timed is None:
        return op
    if starts and not op.is_certain:
        # Some of its calls may be among the kernels that were put down to no op, so the totals keep the IR's count.
        op = op._replace(executions=_mean(timed.calls, starts))
    # By the mean of its calls, so that a run which the profile has only a part of does not lower it.
    return op._replace(seconds=timed.seconds / timed.calls * op.executions)


def _mean(calls: int, starts: int) -> float:
    return calls / starts if calls % starts else calls // starts


def _others(timed: list[Timed], starts: int) -> Iterator[OpCost]:
    """What takes time and has no work of its own, as a wait does."""
    for op in timed:
        work = Work("collective" if op.kind == "communication" else "other", op.op)
        calls, seconds = _mean(op.calls, starts), op.seconds / starts
        yield OpCost(op.name, op.source, op.line or 0, "", work, calls, True, None, None, seconds=seconds)
