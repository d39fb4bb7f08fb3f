"""Which waits belong to a statement that uses shared memory."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Sequence
from itertools import dropwhile, takewhile

from irlens_instrument.ir.script.kernel.indices import parsed, terms
from irlens_instrument.ir.script.kernel.operations import MBARRIER, operations, wait_of
from irlens_instrument.ir.script.kernel.places import Place, Subscript
from irlens_instrument.ir.script.work import does_work, op_of

_USES_SHARED = re.compile(r"wgmma|tcgen05|cp_async|tma_|(?:ld|st)matrix")


def nearest_waits(place: Place, places: Sequence[Place]) -> tuple[list[str], list[str]] | None:
    """The ops before it and after it, in the text of its branch. None if it uses no shared memory."""
    is_shared = any(buffer.scope.startswith("shared") for buffer in place.buffers.values())
    if not (is_shared or _USES_SHARED.search(op_of(place.statement))):
        return None
    path = [other for other in places if does_work(other.statement) and _may_both_run(other, place)]
    before = _first_waits(other for other in reversed(path) if other.line < place.line)
    return before[::-1], _first_waits(other for other in path if other.line > place.line)


def mbarrier_of(place: Place, places: Sequence[Place]) -> tuple[str, list[str]] | None:
    """That of a TMA load, and the ops that wait for it. Those are often in the branch of other warps."""
    is_tma_load = any(found.means == "TMA" and found.kind == "load" for found in operations(place))
    signalled = _barrier_in(place) if is_tma_load else None
    if signalled is None:
        return None
    waits = (
        other for other in places if other.around[0] is place.around[0] and wait_of(op_of(other.statement)) == MBARRIER
    )
    ops = [op_of(wait.statement) for wait in waits if _may_be_same(signalled, _barrier_in(wait))]
    slots = _slots(signalled.text)
    index = signalled.text if slots is None else slots.start if len(slots) == 1 else f"{slots.start}:{slots.stop}"
    return f"{signalled.buffer.name}[{index}]", ops


def _barrier_in(place: Place) -> Subscript | None:
    barriers = (
        found for found in place.subscripts() if found.buffer.space == "barrier" or found.buffer.dtype == "uint64"
    )
    return next(barriers, None)


def _may_be_same(one: Subscript, other: Subscript | None) -> bool:
    if other is None or one.buffer.name != other.buffer.name:
        return False
    first, second = _slots(one.text), _slots(other.text)
    return first is None or second is None or max(first.start, second.start) < min(first.stop, second.stop)


def _slots(index: str) -> range | None:
    """The values of an index such as `k % 3 + 3`, with which a pipeline goes round its barriers."""
    node = parsed(index)
    if node is None:
        return None
    start, length = 0, 1
    for factor, rest in terms(node):
        if rest is None:
            start += factor
        elif factor > 0 and (values := _values(rest)):
            length += factor * (values - 1)
        else:
            return None
    return range(start, start + length)


def _values(node: ast.expr) -> int | None:
    """How many a remainder can have."""
    match node:
        case ast.BinOp(op=ast.Mod(), right=ast.Constant(value=int(count))):
            return count
        case ast.Call(func=ast.Attribute(attr="truncmod" | "floormod"), args=[_, ast.Constant(value=int(count))]):
            return count
        case ast.Call(func=ast.Attribute(attr="bitwise_and"), args=[_, ast.Constant(value=int(mask))]):
            return mask + 1
    return None


def _may_both_run(one: Place, other: Place) -> bool:
    """Not if they are in different functions, or in the two branches of one `if`."""
    for depth, (first, second) in enumerate(zip(one.around, other.around, strict=False)):
        if first is not second:
            if depth == 0:
                return False
            siblings = one.around[depth - 1].children
            low, high = sorted((siblings.index(first), siblings.index(second)))
            return not all(block.keyword in ("else", "elif") for block in siblings[low + 1 : high + 1])
    return True


def _first_waits(places: Iterable[Place]) -> list[str]:
    """The first, and those right beside it."""
    ops = (op_of(place.statement) for place in places)
    return list(takewhile(wait_of, dropwhile(lambda op: not wait_of(op), ops)))
