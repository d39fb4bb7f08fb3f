"""An operation in words, which stay the same when a later pass only spells a decision out."""

from __future__ import annotations

from irlens_instrument.ir.kernels.activity import SHUFFLES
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


def _width(operation: Operation) -> str:
    if not (operation.bits and operation.buffer):
        return ""
    size = operation.bits / 8
    return f", {size:g} byte{'' if size == 1 else 's'} wide ({operation.lanes} x {operation.buffer.dtype})"
