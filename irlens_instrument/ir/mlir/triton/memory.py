"""The shared memory of a Triton kernel.

The pass that allocates it writes each buffer's `allocation.offset` and the total, `ttg.shared`. Only the total outlives
the conversion to LLVM, so the buffers are read from the last snapshot that has them.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from irlens_instrument.ir.memory.model import Buffer, Space, known_sum
from irlens_instrument.ir.memory.targets import shared_limit
from irlens_instrument.ir.mlir.source import Source, Unparsed
from irlens_instrument.ir.mlir.syntax.tree import Operation
from irlens_instrument.ir.mlir.syntax.types import last_type
from irlens_instrument.ir.mlir.triton.attributes import attributes_in
from irlens_instrument.ir.mlir.triton.liveness import Liveness
from irlens_instrument.ir.mlir.triton.types import shaped
from irlens_instrument.ir.traits.memory import Memory

SPACE = "shared"

_OFFSET = "allocation.offset"


class TritonMemory(Unparsed, Memory):
    def spaces(self, earlier: Iterable[Memory]) -> list[Space] | None:
        """None before the kernel has a target."""
        attributes, kernel = attributes_in(self._text), _kernel(self._source)
        if kernel is None or attributes.warps is None:
            return None
        total, is_planned = attributes.shared_bytes, attributes.shared_bytes is not None
        is_lowered = kernel.name == "llvm.func"
        sources = (memory._source for memory in earlier if isinstance(memory, TritonMemory) and memory._has_offsets)
        holder = next(sources, None) if is_lowered else self._source
        buffers = list(_buffers(holder, is_planned=is_planned)) if holder else []
        allocations = {SPACE: total} if is_planned else {buffer.allocation: buffer.bytes for buffer in buffers}
        limit = shared_limit(attributes.architecture, is_dynamic=True)
        space = Space(
            kernel.symbol, SPACE, allocations, buffers, None, SPACE, limit, True, is_planned, is_searched=False
        )
        return [replace(space, earlier_text=holder.text) if is_lowered and holder and buffers else space]

    def on_chip(self) -> Iterator[tuple[str, str, int | None]]:
        """Until it is allocated, the sum of its buffers, without the scratch that ops will need."""
        if kernel := _kernel(self._source):
            total = attributes_in(self._text).shared_bytes
            sizes = (_size(operation, self._source) for operation in kernel.walk() if _is_allocation(operation))
            yield kernel.symbol or "", SPACE, known_sum(sizes) if total is None else total

    @property
    def _has_offsets(self) -> bool:
        """A few offsets outlive the conversion to LLVM, such as that of a call, but no buffer does."""
        return "tt.func" in self._text and _OFFSET in self._text


def _kernel(source: Source) -> Operation | None:
    """The functions that it calls have their place in the scratch of the call."""
    functions = source.functions.by_name.values()
    return next((each.operation for each in functions if each.has_body and each.is_public), None)


def _is_allocation(operation: Operation) -> bool:
    return operation.name.endswith(".local_alloc")


def _buffers(source: Source, *, is_planned: bool) -> Iterator[Buffer]:
    if (kernel := _kernel(source)) is None:
        return
    liveness = Liveness(kernel)
    for operation in kernel.walk():
        offset = re.search(rf"{_OFFSET} = (\d{{1,12}})", operation.text)
        if not (offset or _is_allocation(operation)):
            continue
        op, place = operation.name.partition(".")[2], source.locations.place(operation.location)
        uses = liveness.uses(operation) if _is_allocation(operation) else []
        shape, stages = _shape(operation, source, uses)
        name = f"%{operation.result_name}" if operation.results else f"{op} on line {operation.line + 1}"
        last = liveness.last_line(operation, uses) if _is_allocation(operation) else _last_use_of_scratch(operation)
        yield Buffer(
            name if _is_allocation(operation) else f"scratch of {name}",
            _size(operation, source),
            SPACE if is_planned else name,
            int(offset[1]) if offset else None,
            shape,
            (operation.line + 1, last + 1),
            source=place.source,
            made_by=op,
            stages=stages,
            lines=tuple(each.line + 1 for each in (operation, *uses)),
        )


def _last_use_of_scratch(operation: Operation) -> int:
    """That of `warp_specialize` only hands its operands to the other warps."""
    return operation.line if operation.name.endswith(".warp_specialize") else operation.lines.stop - 1


def _size(operation: Operation, source: Source) -> int | None:
    """Before Triton 3.9 nothing says how much scratch an op has."""
    if size := re.search(r"allocation\.size = (\d{1,12})", operation.text):
        return int(size[1])
    kind = shaped(source.aliases.expand(last_type(operation.text))) if _is_allocation(operation) else None
    return kind.bytes if kind else None


def _shape(operation: Operation, source: Source, uses: Sequence[Operation]) -> tuple[str, int | None]:
    """A pipeline's stages are the first dimension, which is only ever indexed."""
    kind = shaped(source.aliases.expand(last_type(operation.text)))
    if kind is None or not _is_allocation(operation):
        return operation.name.partition(".")[2], None
    is_staged = len(kind.sizes) > 1 and any(each.name.endswith(".memdesc_index") for each in uses)
    return f"{kind.element}[{','.join(map(str, kind.sizes[is_staged:]))}]", kind.sizes[0] if is_staged else None
