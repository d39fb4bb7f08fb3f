"""What an instruction does when a backend has handed it to a library, or to an emitter of its own."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from irlens_instrument.ir.hlo.syntax.instruction import Instruction
from irlens_instrument.ir.hlo.syntax.module import Computation
from irlens_instrument.ir.hlo.syntax.shapes import elements

PRODUCTS = frozenset({"dot", "convolution", "ragged-dot", "scaled-dot"})
"""The ops for whose sake a fusion exists, whatever else is in it."""


class LibraryCall(NamedTuple):
    op: str
    """The opcode that it took the place of."""
    library: str


# XLA gives AMD's libraries these names too.
_TARGETS = {
    r"__cublas\$(?:gemm|lt\$matmul.*)": LibraryCall("dot", "cuBLAS"),
    r"__cublas\$lt\$groupedMatmul": LibraryCall("ragged-dot", "cuBLAS"),
    r"__cublas\$triangularSolve": LibraryCall("triangular-solve", "cuBLAS"),
    r"__cudnn\$conv(?!Reorder).*": LibraryCall("convolution", "cuDNN"),
    r"__cusolver\$cholesky": LibraryCall("cholesky", "cuSOLVER"),
    r"__cub\$DeviceRadixSort.*|xla\.gpu\.ext\.cub_sort.*": LibraryCall("sort", "CUB"),
    r"__onednn\$matmul": LibraryCall("dot", "oneDNN"),
    r"__onednn\$convolution": LibraryCall("convolution", "oneDNN"),
}
LIBRARY_OPS = frozenset(call.op for call in _TARGETS.values())
_EMITTERS = {"__triton": "Triton", "__cudnn$fusion": "cuDNN"}
_WORKSPACE = re.compile(r"[su]8\[\d++\].*")


def library_call(instruction: Instruction) -> LibraryCall | None:
    return _library_call(instruction.target) if instruction.opcode == "custom-call" else None


@lru_cache(maxsize=256)
def _library_call(target: str) -> LibraryCall | None:
    return next((call for pattern, call in _TARGETS.items() if re.fullmatch(pattern, target)), None)


def true_opcode(instruction: Instruction) -> str:
    call = library_call(instruction)
    return call.op if call else instruction.opcode


def emitter(fusion: Instruction) -> str | None:
    """`Triton` or `cuDNN`. None for a fusion that XLA emits itself."""
    return emitter_in(fusion.attributes.get("backend_config", ""))


@lru_cache(maxsize=1024)
def emitter_in(config: str) -> str | None:
    return next((name for mark, name in _EMITTERS.items() if mark in config), None)


def product_in(fused: Computation) -> Instruction | None:
    """The last matmul or convolution of a fusion."""
    found = [instruction for _, instruction in fused.holding("dot(", "convolution(") if instruction.opcode in PRODUCTS]
    return found[-1] if found else None


def is_workspace(call: Instruction, element: int) -> bool:
    """A library's scratch bytes are the last of its results."""
    results = elements(call.shape) or ()
    is_last = len(results) > 1 and element == len(results) - 1
    return is_last and library_call(call) is not None and _WORKSPACE.fullmatch(results[-1]) is not None
