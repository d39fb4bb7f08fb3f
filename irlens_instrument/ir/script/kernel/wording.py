"""An operation in words, which stay the same when a later pass only spells a decision out."""

from __future__ import annotations

from collections.abc import Sequence

from irlens_instrument.ir.kernels.activity import SHUFFLES, Activity
from irlens_instrument.ir.script.kernel.accesses import Operation


def in_words(operation: Operation) -> str | None:
    """None for a wait."""
    kind, means = operation.kind, operation.means
    if kind == "wait":
        return None
    if kind == "matmul":
        types = f"({', '.join(operation.types)})" if operation.types else ""
        return " ".join(filter(None, [operation.op, operation.shape, types]))
    if kind == "reduction":
        return (
            "a scan"
            if means == "scan"
            else f"a reduction across threads, {'by' if means == SHUFFLES else 'through'} {means}"
        )
    if kind == "atomic":
        return means + (f" on {operation.space} memory" if operation.space else "") + _width(operation)
    if means:
        return operation.op or means + _width(operation)
    direction = "stores to" if kind == "store" else "loads from"
    return f"{'scalar' if operation.lanes == 1 else 'vector'} {direction} {operation.space} memory{_width(operation)}"


def is_like(operation: Operation, activity: Activity) -> bool:
    own = operation.kind, operation.instruction, operation.width
    return own == (activity.kind, activity.means, activity.width) and activity.space in (None, operation.space)


def how_often(activities: Sequence[Activity]) -> str:
    """In one thread. Nothing where a loop's length is unknown, or for a lone instruction outside any loop."""
    if any(activity.executions is None or not activity.nest.exact for activity in activities):
        return ""
    inside = sum(activity.executions or 0 for activity in activities if activity.nest.depth)
    outside = sum(activity.executions or 0 for activity in activities) - inside
    if not inside:
        return f", {_times(outside)}" if outside > 1 else ""
    return f", {_times(inside)} in its loop" + (f" and {_times(outside)} outside it" if outside else "")


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def _width(operation: Operation) -> str:
    if not (operation.bits and operation.buffer):
        return ""
    size = operation.bits / 8
    return f", {size:g} byte{'' if size == 1 else 's'} wide ({operation.lanes} x {operation.buffer.dtype})"
