"""What each op of a kernel in TTGIR does on the hardware."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache

from irlens_instrument.ir.core.ops import Ops
from irlens_instrument.ir.kernels.activity import Activity, Survey
from irlens_instrument.ir.kernels.advice import Advice
from irlens_instrument.ir.mlir.dialects import role_of
from irlens_instrument.ir.mlir.source import Source
from irlens_instrument.ir.mlir.syntax.tree import Operation
from irlens_instrument.ir.mlir.triton import accesses, dots, exchanges, pipelining
from irlens_instrument.ir.mlir.triton.attributes import attributes_in
from irlens_instrument.ir.mlir.triton.exchanges import Scratch
from irlens_instrument.ir.mlir.triton.kernel import Kernel
from irlens_instrument.ir.mlir.triton.program import Program
from irlens_instrument.ir.mlir.triton.values import Values, verb
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.traits.kernel import Evidence

_ON_CHIP = (
    "local_alloc",
    "local_store",
    "local_load",
    "local_load_packed_tranposed",
    "tmem_alloc",
    "tmem_store",
    "tmem_load",
)
_WAITS = {
    "async_wait": "the asynchronous copies",
    "async_tdm_wait": "the asynchronous copies",
    "async_tma_store_wait": "the TMA stores",
    "warp_group_dot_wait": "wgmma",
    "wait_barrier": "an mbarrier",
    "barrier": "all threads",
    "local_barrier": "all threads",
}


def survey(module: Module, evidence: Evidence, source_of: Callable[[Module], Source | None]) -> Survey | None:
    """`source_of` parses a module, unless that is no MLIR."""
    own = attributes_in(module.text)
    if own.warps is None or "tt.func" not in module.text or module.gaps or not (source := source_of(module)):
        return None
    frontend, laid_out, name = evidence.frontend, evidence.laid_out, _name(module.ops)
    program = Program(Values(source), source_of(frontend), evidence.arguments)
    kernel = Kernel(module.ops, program, evidence.instructions(name), evidence.options.get("num_stages"))
    is_laid_out = attributes_in(frontend.text).warps is not None
    kernel.has_own_layouts = is_laid_out and frontend is not module
    placed = attributes_in(laid_out.text)
    has_scratch = placed.shared_bytes is not None and "llvm.func" not in laid_out.text
    scratch = cache(lambda: exchanges.scratch_in(later) if has_scratch and (later := source_of(laid_out)) else {})
    found = [activity for operation in kernel.nests for activity in _activities(kernel, operation, scratch)]
    if is_laid_out:
        found = [_as_given(activity, is_alone=frontend is module) for activity in found]
    warps = placed.all_warps or own.warps
    return Survey(name, found, warps * own.lanes, placed.shared_bytes, placed.tensor_columns, own.architecture)


def _name(ops: Ops) -> str:
    return next((function.name for function in ops.functions if function.is_public), "")


def _as_given(activity: Activity, *, is_alone: bool) -> Activity:
    """The author of a kernel with layouts has chosen its pipeline and its MMAs. A file alone may be from any pass."""
    kept = [miss for miss in activity.missed if miss.what == "vectorize" or (is_alone and miss.cause)]
    return activity._replace(missed=kept)


def _activities(kernel: Kernel, operation: Operation, scratch: Callable[[], Scratch]) -> Iterator[Activity]:
    name = verb(operation)
    if name in accesses.KINDS and not operation.name.startswith("llvm."):
        access = accesses.Access(kernel, operation)
        yield _in_its_loop(kernel, operation, access.activity(), access.turning) if access.tensor else access.activity()
    elif copy := accesses.bulk_copy(kernel, operation):
        yield _in_its_loop(kernel, operation, copy)
    elif role_of(operation.name) == "matmul":
        yield dots.dot(kernel, operation)
    elif name == "convert_layout":
        yield exchanges.conversion(kernel, operation, scratch())
    elif name in ("reduce", "scan"):
        yield exchanges.reduction(kernel, operation)
    elif name in ("gather", "histogram"):
        yield exchanges.lookup(kernel, operation, "gather" if name == "gather" else "histogram")
    elif name in _ON_CHIP:
        yield from exchanges.on_chip(kernel, operation)
    elif name in _WAITS:
        yield kernel.activity(operation, "wait")._replace(means=_WAITS[name])


def _in_its_loop(kernel: Kernel, operation: Operation, activity: Activity, turning: Advice | None = None) -> Activity:
    loop = kernel.loop_around(operation)
    if loop is None or activity.kind != "load":
        return activity
    return activity._replace(
        missed=[*activity.missed, *pipelining.Load(kernel, operation, loop, activity).missed(turning)]
    )
