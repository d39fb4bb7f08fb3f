"""A profile's times, put beside the ops' costs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from irlens_instrument.analysis.cost.bill import Bill, OpCost
from irlens_instrument.compilers.timing import Timed, Timing
from irlens_instrument.ir.cost.work import Work


def with_times(bill: Bill, timing: Timing) -> Bill:
    """Where the IR does not fix how often an op runs, the profile does."""
    starts = timing.runs and timing.runs * timing.devices
    timed = {op.name: op for op in timing.ops}
    is_whole = starts is not None and not timing.unattributed_seconds
    ops = [_measured(op, timed.pop(op.name, None), starts, is_whole=is_whole) for op in bill.ops]
    ops += _others(list(timed.values()), starts or timing.devices)
    doubts = [doubt for doubt in bill.doubts if not (is_whole and doubt.is_of_counts)]
    unattributed = timing.unattributed_seconds / starts if starts else None
    return replace(bill, ops=ops, doubts=doubts, runs=timing.runs, unattributed_seconds=unattributed)


def _measured(op: OpCost, timed: Timed | None, starts: int | None, *, is_whole: bool) -> OpCost:
    if timed is None or not timed.calls:
        return op._replace(executions=0) if is_whole and not op.is_certain else op
    executions = op.executions if op.is_certain or not starts else timed.calls / starts
    executions = int(executions) if executions == int(executions) else executions
    # By the mean of its calls, so that a run which the profile has only a part of does not lower it.
    return op._replace(executions=executions, seconds=timed.seconds / timed.calls * executions)


def _others(timed: list[Timed], starts: int) -> Iterator[OpCost]:
    """What takes time and has no work of its own, as a wait does, or a loop that is one kernel."""
    for op in timed:
        work = Work("collective" if op.kind == "communication" else "other", op.op)
        calls, seconds = op.calls / starts, op.seconds / starts
        yield OpCost(op.name, op.source, op.line or 0, "", work, calls, False, None, None, seconds=seconds)
