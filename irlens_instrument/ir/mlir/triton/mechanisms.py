"""How the hardware is to carry out an op of a Triton kernel, after any pass. It tells which pass decided that."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from irlens_instrument.ir.kernels.activity import WIDEST, Activity
from irlens_instrument.ir.kernels.mmas import FMA
from irlens_instrument.ir.mlir.dialects import role_of
from irlens_instrument.ir.mlir.source import Unparsed
from irlens_instrument.ir.mlir.syntax.tree import Operation
from irlens_instrument.ir.mlir.syntax.types import last_type
from irlens_instrument.ir.mlir.triton.dots import mma_of
from irlens_instrument.ir.mlir.triton.layouts import spread
from irlens_instrument.ir.mlir.triton.types import Shaped, shaped
from irlens_instrument.ir.traits.mechanisms import Mechanisms
from irlens_instrument.phrases import counted

_CONVERSION = "a layout conversion"
_CP_ASYNC = "an asynchronous copy to shared memory (cp.async)"
_TO_LDS = "an asynchronous copy to shared memory (LDS)"
_TMA = "an asynchronous copy by TMA (cp.async.bulk.tensor)"
_TDM = "an asynchronous copy by TDM"
_FMA = "scalar FMAs, and no MMA"
_LLVM = re.compile(r"llvm(?<!\wllvm)\.func\b")
"""It starts with a plain word, which makes a search through megabytes many times faster."""


class TritonMechanisms(Unparsed, Mechanisms):
    @cached_property
    def _operations(self) -> dict[int, Operation]:
        return {operation.line: operation for operation in self._source.operations}

    @cached_property
    def is_lowered(self) -> bool:
        return _LLVM.search(self._text) is not None

    def of(self, line: int) -> list[str]:
        operation = None if self.is_lowered else self._operations.get(line)
        return list(self._op(operation.name, self._source.aliases.expand(operation.text))) if operation else []

    def cannot_show(self, mechanism: str) -> bool:
        return self.is_lowered

    def at_the_end(self, mechanism: str, activities: Sequence[Activity]) -> str | None:
        """A layout only allows a width. Where the kernel itself holds that down, no pass has decided it."""
        if not mechanism.startswith("global "):
            return mechanism
        if not activities:
            return mechanism.replace(" of ", " of at most ")
        accesses = (own for own in activities if own.space == "global")
        whole = (own for own in accesses if not any(miss.what == "vectorize" and miss.fix for miss in own.missed))
        return mechanism if any(mechanism in _access(own.kind, own.width) for own in whole) else None

    def _op(self, qualified: str, text: str) -> Iterator[str]:
        name = qualified.partition(".")[2]
        first, result = shaped(text), shaped(last_type(text))
        if name.startswith(("async_tma_copy", "async_tma_gather", "async_tma_scatter", "async_tma_reduce")):
            yield _TMA
        elif name.startswith("async_tdm_copy"):
            yield _TDM
        elif name in ("async_copy_global_to_local", "buffer_load_to_local"):
            yield _TO_LDS if '"hip:' in self._text else _CP_ASYNC
            yield from _access("load", _run(first))
        elif qualified in ("tt.load", "tt.store") or name in ("buffer_load", "buffer_store"):
            yield from _access(name.rpartition("_")[2], _run(first))
        elif name == "convert_layout" and first and result:
            kinds = f"from {first.kind} to {result.kind}" if first.kind != result.kind else f"within {first.kind}"
            yield f"{_CONVERSION} (convert_layout) {kinds}"
        elif role_of(qualified) == "matmul" and (mma := mma_of(name, text)):
            yield _FMA if mma.instruction == FMA else mma.instruction
            yield from [f"the shape {mma.shape}"] if mma.shape else ()


def _run(tensor: Shaped | None) -> int | None:
    found = tensor and spread(tensor)
    return found.longest_run * tensor.element_bytes if tensor and found else None


def _access(kind: str, size: int | None) -> list[str]:
    return [f"global {kind}s of {counted(min(size, WIDEST), 'byte')} each"] if size else []
