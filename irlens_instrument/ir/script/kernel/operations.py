"""What one statement of TIR has the hardware do, and with which instruction."""

from __future__ import annotations

import re
from collections.abc import Iterator

from irlens_instrument.ir.kernels.activity import SHARED, SHUFFLES
from irlens_instrument.ir.script.declarations import integer
from irlens_instrument.ir.script.kernel.accesses import Operation, accesses, promised_lanes
from irlens_instrument.ir.script.kernel.places import Buffer, Place
from irlens_instrument.ir.script.syntax import CallSyntax, parse_assignment, parse_call
from irlens_instrument.ir.script.work import does_work, op_of

MBARRIER = "an mbarrier"
_COPIES = "the asynchronous copies"
_WAITS = {
    MBARRIER: r"mbarrier\w*?[._]wait|wait_barrier",
    _COPIES: r"ptx_wait_group|cp_async[._]wait",
    "wgmma": r"warpgroup_wait|wait_wgmma|wgmma[._]wait",
    "the TMA stores": r"tma_store_wait|cp_async[._]bulk[._]wait",
    "tensor memory": r"tcgen05[._]wait",
    "the cluster": r"cluster_(?:sync|wait)",
    "the grid": r"sync_grid|grid_sync",
    "the warp": r"sync_warp|warp_sync",
    "all threads": r"storage_sync|sync_?threads|cta_sync|bar(?:rier)?[._]sync|named_barrier(?!_arrive)",
}
# The first that matches names it.
_MMAS = {
    "tcgen05.mma": r"tcgen05[._]mma",
    "wgmma": r"wgmma",
    "mfma": r"mfma",
    "wmma": r"wmma|tvm_b?mma_sync",
    "mma.sync": r"mma",
}
_NO_MMA = re.compile(r"descriptor|fence|store|fill|arrive|commit|wait|load_matrix")
_MMA_SHAPE = re.compile(r'"(?:\w*?(?<!\d))?(m\d++n\d++k\d++|\d++x\d++x\d++)_?(\w*+)"')
_OPERAND_TYPE = re.compile(r'"((?:b?fp?|tf|u?int|[su]|[bt]?float)\d++(?!_\d)\w*+|e\dm\d)"')
_TMA = re.compile(r"(?<![a-z])tma_(?:copy|load|store)(?!_wait|_arrive)|cp_async_bulk_(?:tensor_)?(?:g2s|s2g)")
_CP_ASYNC = re.compile(r"ptx[._]cp_async(?:_c[ag]\w*+|[._]legacy)?|(?:\w++\.)?cp_async_raw")
_ATOMIC = re.compile(
    r"\bT\.(?:\w++\.)*atomic_?([a-z]+?)(?:x(\d))?(?:_\w++)?\(|\"(?:tl::)?[Aa]tomic([A-Z][a-z]+?)(?:x(\d))?\b"
)
_ANNOTATED = re.compile(r'type_annotation\("(\w++)"')
_ALL_REDUCE = re.compile(r'"tl::AllReduce<[^,]++, (\d{1,9}), ')
_SHUFFLE = re.compile(r"\bT\.(?:\w++\.)*(?:tvm_warp_shuffle|_*+shfl|warp_reduce)\w*+\(|\"__shfl\w*+\"")
_SCAN = re.compile(r'"tl::Cum(?:Sum|Max)')
_MATRIX_BITS = 32
"""What each thread gets of one 8x8 matrix."""


def operations(place: Place) -> Iterator[Operation]:
    statement, op = place.statement, op_of(place.statement)
    if statement.opens_block:
        yield from [Operation("wait", _COPIES)] if '"async_wait_queue_scope"' in statement.text else ()
        yield from accesses(place) if statement.keyword in ("if", "elif", "while") else ()
        return
    is_assignment = parse_assignment(statement.text)[0].isidentifier() and "Buffer(" not in statement.text
    if not (is_assignment or does_work(statement)):
        return
    atomic = _ATOMIC.search(statement.text)
    if atomic:
        yield _atomic(place, atomic)
    if atomic or is_assignment or re.fullmatch(r"store|stg\d+", op):
        yield from accesses(place)
        yield from _reductions(place)
    elif instruction := _instruction(place, op):
        yield instruction


def wait_of(op: str) -> str | None:
    """What an op waits for."""
    return next((means for means, pattern in _WAITS.items() if re.search(pattern, op)), None)


def is_cp_async(place: Place) -> bool:
    return _CP_ASYNC.fullmatch(op_of(place.statement)) is not None


def _instruction(place: Place, op: str) -> Operation | None:
    call = parse_call(place.text.removeprefix("T.evaluate(")[:-1] if "T.evaluate(" in place.text else place.text)
    if call is None:
        return None
    if means := wait_of(op):
        return Operation("wait", means)
    if _TMA.search(op):
        is_store = re.search("store|s2g", op) is not None
        return Operation("store" if is_store else "load", "TMA", Buffer("", "", "global"), is_asynchronous=True)
    if is_cp_async(place):
        return _asynchronous_copy(place, call)
    if matrix := re.search(r"(ld|st)matrix|(load|store)_matrix", op):
        return _matrix_access(place, call, matrix[1] or matrix[2])._replace(op=op)
    if moved := re.fullmatch(r"(?:ptx\.)?tcgen05[._](ld|st)\w*+", op):
        return Operation("load" if moved[1] == "ld" else "store", f"tcgen05.{moved[1]}", Buffer("", "", "shared.tmem"))
    if _SCAN.search(place.text):
        return Operation("reduction", "scan")
    if "tl::AllReduce" in place.text:
        return next(_reductions(place), None)
    return _matmul(place, call, op)


def _asynchronous_copy(place: Place, call: CallSyntax) -> Operation:
    """TileLang's call counts elements. TVM's own has offsets too, may start with a type, and counts bytes."""
    named = list(place.buffers.values())
    annotated = _ANNOTATED.search(place.text)
    dtype = annotated[1] if annotated else named[0].dtype if named else ""
    buffer = next((found for found in named if found.space == "global"), Buffer("", dtype, "global"))
    sizes = [integer(argument) for argument in call.arguments]
    first = int("".join(call.arguments[:1]).startswith('"'))
    lanes = None
    if len(sizes) in (3, 4) and sizes[2]:
        lanes = sizes[2] * promised_lanes(place, place.text)
    elif size := next((size for size in sizes[first + 4 : first + 5] if size), None):
        buffer = buffer if buffer.bits else buffer._replace(dtype="uint8")
        lanes = size * 8 // (buffer.bits or 8)
    copy = Operation("load", "cp.async", buffer, lanes=lanes, is_asynchronous=True)
    # TileLang's template for AMD copies through registers, except at 4 bytes.
    return copy._replace(means="", is_asynchronous=False) if place.target.is_amd and copy.bits != 32 else copy


def _matrix_access(place: Place, call: CallSyntax, direction: str) -> Operation:
    """`ldmatrix` reads shared memory. A `wmma` fragment may also be read from global memory."""
    memories = (found.buffer for found in place.subscripts() if found.buffer.space in ("global", "shared"))
    buffer = next(memories, Buffer("", "", "shared"))
    if direction in ("load", "store"):
        return Operation("load" if direction == "load" else "store", f"wmma.{direction}", buffer)
    matrices = next((number for number in map(integer, call.arguments[1:3]) if number), None)
    lanes = matrices * _MATRIX_BITS // buffer.bits if matrices and buffer.bits else None
    return Operation("load" if direction == "ld" else "store", f"{direction}matrix", buffer, lanes=lanes)


def _matmul(place: Place, call: CallSyntax, op: str) -> Operation | None:
    means = next((means for means, pattern in _MMAS.items() if re.search(pattern, op)), None)
    if means is None or _NO_MMA.search(op):
        return None
    named = _MMA_SHAPE.search(place.text)
    shape = named[1] if named else ""
    types = _OPERAND_TYPE.findall(place.text.partition(", ")[2])
    if means == "mfma" and named and named[2]:
        types.insert(0, named[2].removesuffix("_1k").partition("_")[0])
    if re.fullmatch(r"ptx_tcgen05_mma_[st]s", op) and len(call.arguments) > 7:
        # Its eighth argument is PTX's instruction descriptor.
        if bits := integer(call.arguments[7]):
            shape = f"m{(bits >> 24 & 31) << 4}n{(bits >> 17 & 63) << 3}"
        types = [call.arguments[0].strip('"')]
    return Operation(
        "matmul",
        means,
        is_asynchronous=means in ("wgmma", "tcgen05.mma"),
        shape=shape,
        types=tuple(dict.fromkeys(types)),
        op=op,
    )


def _atomic(place: Place, call: re.Match[str]) -> Operation:
    action, lanes = (call[1] or call[3]).lower(), int(call[2] or call[4] or 1)
    target = next((found for found in place.subscripts() if found.start > call.start()), None)
    if target is None:
        return Operation("atomic", f"atomic {action}")
    return Operation("atomic", f"atomic {action}", target.buffer, target.text, lanes)


def _reductions(place: Place) -> Iterator[Operation]:
    """Across threads."""
    if reduced := _ALL_REDUCE.search(place.text):
        workspace = next((found.buffer for found in place.subscripts() if found.buffer.space == "shared"), None)
        is_in_warp = int(reduced[1]) <= (64 if place.target.is_amd else 32) or not (
            workspace or "access_ptr" in place.text
        )
        yield Operation("reduction", SHUFFLES if is_in_warp else SHARED)
    elif _SHUFFLE.search(place.text):
        yield Operation("reduction", SHUFFLES)
    elif place.reductions:
        written = (found.buffer for found in place.subscripts() if found.start == 0)
        yield from (Operation("reduction", SHARED, buffer) for buffer in written if buffer.space == "shared")
