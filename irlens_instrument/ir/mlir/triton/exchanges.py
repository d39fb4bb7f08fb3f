"""What moves values between the threads of a block: layout conversions, reductions, and memory on the chip."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from typing import Literal

from irlens_instrument.ir.kernels.activity import FREE, SHARED, SHUFFLES, Activity
from irlens_instrument.ir.mlir.source import Source
from irlens_instrument.ir.mlir.syntax.tree import Operation
from irlens_instrument.ir.mlir.triton.accesses import observed_width
from irlens_instrument.ir.mlir.triton.kernel import Kernel
from irlens_instrument.ir.mlir.triton.layouts import spread
from irlens_instrument.ir.mlir.triton.types import Shaped, all_shaped, shaped
from irlens_instrument.ir.mlir.triton.values import verb
from irlens_instrument.ir.structure import reach

Scratch = Mapping[tuple[object, ...], bool]
"""For each conversion, whether the allocator gave it shared memory."""

_IN_A_WARP = "within each warp"
_SHUFFLING = ("convert_layout", "reduce", "scan", "gather", "histogram")
_SHARING = (*_SHUFFLING, "local_alloc", "local_store", "atomic_rmw", "atomic_cas")


def scratch_in(laid_out: Source) -> Scratch:
    conversions = (operation for operation in laid_out.operations if verb(operation) == "convert_layout")
    return {_identity(laid_out, operation): "allocation.offset" in operation.text for operation in conversions}


def _identity(source: Source, conversion: Operation) -> tuple[object, ...]:
    types = source.aliases.expand(conversion.text.rpartition(" : ")[2])
    return source.locations.place(conversion.location).positions, types


def conversion(kernel: Kernel, operation: Operation, scratch: Scratch) -> Activity:
    activity = kernel.activity(operation, "conversion")._replace(count=None)
    is_shared = scratch.get(_identity(kernel.values.source, operation))
    if is_shared is None:
        is_shared = _is_in_code(kernel, operation, "store", _SHARING)
    if is_shared:
        return activity._replace(means=SHARED, bytes=_bytes(kernel.values.result(operation)))
    if is_shared is None:
        return activity
    shuffles = _is_in_code(kernel, operation, "shuffle", _SHUFFLING)
    return activity._replace(means=_IN_A_WARP if shuffles is None else SHUFFLES if shuffles else FREE)


def _is_in_code(kernel: Kernel, operation: Operation, purpose: str, makers: tuple[str, ...]) -> bool | None:
    """None without the code, or if another op of the same expression may have made such instructions."""
    if not kernel.has_code or not kernel.values.place(operation).positions:
        return None
    if not any(own.purpose == purpose and own.space != "global" for own in kernel.instructions(operation)):
        return False
    types = operation.text.rpartition(" : ")[2]
    rivals = (twin for twin in kernel.twins(operation) if verb(twin) in makers and not twin.text.endswith(types))
    return None if any(rivals) else True


def reduction(kernel: Kernel, operation: Operation) -> Activity:
    activity = kernel.activity(operation, "scan" if verb(operation) == "scan" else "reduction")._replace(count=None)
    text = kernel.values.text(operation)
    tensor, axis = shaped(text), re.search(r"axis = (\d)", text)
    held = spread(tensor) if tensor else None
    if held is None or axis is None or int(axis[1]) >= len(held.sizes):
        return activity
    steps = {SHUFFLES: held.crosses_lanes(int(axis[1])), SHARED: held.crosses_warps(int(axis[1]))}
    return activity._replace(means=" and ".join(step for step in steps if steps[step]) or "each thread alone")


def lookup(kernel: Kernel, operation: Operation, kind: Literal["gather", "histogram"]) -> Activity:
    """Only its machine code tells what it takes."""
    own = kernel.instructions(operation)
    steps = {
        SHUFFLES: any(found.purpose == "shuffle" for found in own),
        SHARED: any(found.space == "shared" for found in own),
    }
    return kernel.activity(operation, kind)._replace(count=None, means=" and ".join(filter(steps.get, steps)))


def on_chip(kernel: Kernel, operation: Operation) -> Iterator[Activity]:
    """An allocation stores its operand, if it has one."""
    name = verb(operation)
    tensors = all_shaped(kernel.values.text(operation))
    if (name.endswith("_alloc") and not operation.operands) or not tensors:
        return
    kind: Literal["load", "store"] = "load" if "_load" in name else "store"
    tensor = tensors[-1 if kind == "load" else 0]
    activity = kernel.activity(operation, kind)._replace(count=None, element_bytes=tensor.element_bytes)
    if name.startswith("tmem_"):
        yield activity._replace(space="tensor")
        return
    if name == "local_alloc" and _is_read_back(kernel, operation):
        yield kernel.activity(operation, "conversion")._replace(means=SHARED, count=None, bytes=_bytes(tensor))
    widths, held = observed_width(kernel, operation, [kind], "shared"), spread(tensor)
    width = next(iter(widths)) if len(widths) == 1 else None
    count = max(held.held * tensor.element_bytes // width, 1) if held and width else None
    yield activity._replace(space="shared", width=width, count=count)


def _is_read_back(kernel: Kernel, allocation: Operation) -> bool:
    """That is how `reduce-data-duplication` spells a conversion."""

    def following(operation: Operation) -> Iterator[Operation]:
        return kernel.users(operation) if operation is allocation or "memdesc_" in operation.name else iter(())

    return any("local_load" in user.name for user in reach([allocation], following))


def _bytes(tensor: Shaped | None) -> int | None:
    return math.prod(tensor.sizes) * tensor.element_bytes if tensor else None
