"""Which instruction a dot runs on, in which precision, and why not on the best that the target has."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from irlens_instrument.ir.kernels.activity import Activity, Miss
from irlens_instrument.ir.kernels.advice import Advice, explained, together
from irlens_instrument.ir.kernels.mmas import FEWEST_ROWS, FMA, best_mma, missed_tensor_cores, too_few_rows
from irlens_instrument.ir.mlir.syntax.tree import Operation
from irlens_instrument.ir.mlir.syntax.types import element_in_hlo
from irlens_instrument.ir.mlir.triton.kernel import Kernel
from irlens_instrument.ir.mlir.triton.types import SCALED, Shaped, all_shaped
from irlens_instrument.ir.mlir.triton.values import verb

_FIRST_WITH_MMA = 80
_AMD_SIDE = 16
_SHAPE = re.compile(r"(?:wgmma|mma)\..*?\.(m\d++n\d++k\d++)|v_(?:mfma|wmma)_\w*?_(\d++x\d++x\d++)")


class Mma(NamedTuple):
    instruction: str
    shape: str = ""


def mma_of(name: str, text: str) -> Mma | None:
    """By the op and the layout of its result. `text` has the layouts spelled out."""
    if name.startswith("tc_gen5_mma"):
        return Mma("tcgen05.mma")
    tensors = all_shaped(text)
    if not tensors:
        return None
    operand, result = tensors[0], tensors[-1]
    shape = result.parameter("instrShape")
    if result.kind == "blocked":
        return Mma(FMA)
    if result.kind == "nvidia_mma" and result.parameter("versionMajor") == [3] and len(shape) == 3:
        # The shape is that of one of the four warps.
        return Mma("wgmma", f"m{4 * shape[0]}n{shape[1]}k{shape[2]}")
    if result.kind == "nvidia_mma" and len(shape) >= 2:
        return Mma("mma.sync", f"m{shape[-2]}n{shape[-1]}k{256 // (operand.bits or 16)}")
    if result.kind in ("amd_mfma", "amd_wmma"):
        return Mma(result.kind.removeprefix("amd_"), "x".join(map(str, shape or [16, 16, 16])))
    return None


def dot(kernel: Kernel, operation: Operation) -> Activity:
    text = kernel.values.text(operation)
    activity = kernel.activity(operation, "matmul")._replace(count=None)
    mma, tensors = mma_of(verb(operation), text), all_shaped(text)
    if mma is None or not tensors:
        return activity
    opcodes = [instruction.opcode for instruction in kernel.instructions(operation)]
    shapes = {found[1] or found[2] for found in map(_SHAPE.match, set(opcodes)) if found}
    shape = shapes.pop() if len(shapes) == 1 else mma.shape
    return activity._replace(
        means=f"{mma.instruction} {shape}".strip(),
        precision=_precision(kernel, operation, mma, tensors[0]),
        is_asynchronous=mma.instruction in ("wgmma", "tcgen05.mma"),
        missed=list(_missed(kernel, operation, mma, tensors[0], tensors[-1])),
    )


def _precision(kernel: Kernel, operation: Operation, mma: Mma, operand: Shaped) -> str:
    if scaled := re.search(r"lhs = (\w++)", operation.text):
        return SCALED.get(scaled[1], scaled[1])
    asked = kernel.program.precision(operation)
    if asked and "x" in asked and mma.instruction != FMA:
        return asked
    if operand.element != "f32" or mma.instruction == FMA:
        return element_in_hlo(operand.element)
    has_xf32 = kernel.attributes.architecture == "gfx942" and "inputPrecision = tf32" in operation.text
    return "tf32" if has_xf32 or not kernel.attributes.is_amd else "f32"


def _missed(kernel: Kernel, operation: Operation, mma: Mma, operand: Shaped, result: Shaped) -> Iterator[Miss]:
    best = best_mma(kernel.attributes.architecture)
    if best is None or mma.instruction == best:
        return
    if mma.instruction == FMA:
        yield missed_tensor_cores(_on_no_mma(kernel, operation, operand, result))
    else:
        said = together(list(_on_older_mma(kernel, operation, best, operand, result)))
        yield explained("mma", f"{mma.instruction}, not {best}", said)


def _on_no_mma(kernel: Kernel, operation: Operation, operand: Shaped, result: Shaped) -> Advice | None:
    target = kernel.attributes
    if 0 < target.capability < _FIRST_WITH_MMA and "nvidia_mma" not in kernel.values.source.text:
        return Advice(f"this Triton uses no tensor cores for it on {target.architecture}")
    if operand.element == "f32" and "inputPrecision" not in operation.text and target.capability:
        fix = 'Use input_precision="tf32", or "tf32x3" for nearly the same accuracy, or 16-bit operands'
        return Advice('its operands are f32 and its input_precision is "ieee", which no MMA has', fix, True)
    if operand.element == "f32" and best_mma(target.architecture) == "wmma":
        return Advice("its operands are f32, which wmma does not take", "Use f16 or bf16 operands", True)
    if operand.element == "f64":
        return Advice(f"its operands are f64, for which this Triton has no MMA on {target.architecture}")
    if target.is_amd and min(result.sizes[-2:], default=_AMD_SIDE) < _AMD_SIDE:
        cause = f"its result is {' x '.join(map(str, result.sizes[-2:]))}, and an MMA's is {_AMD_SIDE} x {_AMD_SIDE}"
        return Advice(cause, f"Give it {_AMD_SIDE} rows and columns or more", True)
    return None


def _on_older_mma(kernel: Kernel, operation: Operation, best: str, operand: Shaped, result: Shaped) -> Iterator[Advice]:
    if operand.element == "f64":
        yield Advice(f"its operands are f64, which {best} does not take")
        return
    if len(result.sizes) != 2:
        yield Advice(f"it has a batch dimension, and {best} is used only without one", "Loop over the batch")
    if len(result.sizes) >= 2 and (rows := result.sizes[-2]) < FEWEST_ROWS:
        yield too_few_rows(rows, best)
    warps = (kernel.threads(operation) or 0) // kernel.attributes.lanes
    if warps and (warps % 4 if best == "wgmma" else warps not in (4, 8)):
        needs = "a multiple of 4" if best == "wgmma" else "4 or 8"
        yield Advice(f"num_warps is {warps}, and {best} needs {needs}", "Set num_warps to 4 or 8")
