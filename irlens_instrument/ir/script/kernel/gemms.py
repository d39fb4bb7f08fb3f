"""Why a matrix product runs on a weaker instruction than its target has, or on none."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from irlens_instrument.ir.core.types import element_bits
from irlens_instrument.ir.kernels.activity import Miss
from irlens_instrument.ir.kernels.advice import Advice, explained, together
from irlens_instrument.ir.kernels.mmas import FEWEST_ROWS, FMA, best_mma, missed_tensor_cores, too_few_rows
from irlens_instrument.ir.script.declarations import integer
from irlens_instrument.ir.script.kernel.indices import parsed, variables, without_casts
from irlens_instrument.ir.script.kernel.places import Buffer, Place, Target
from irlens_instrument.ir.script.kernel.program import is_gemm, regions
from irlens_instrument.ir.script.syntax import parse_assignment, parse_call
from irlens_instrument.phrases import is_on

_PRECISIONS = {
    r"(?:fp?|float)(16|32|64)": r"f\1",
    r"bf(?:loat)?16": "bf16",
    r"(?:custom\[)?tf(?:loat)?32.*": "tf32",
    r"(?:float8_|fp8_?)?e4m3": "f8e4m3fn",
    r"(?:float8_|fp8_?)?(e\dm\d\w*)": r"f8\1",
    r"(?:int|i)(\d+)": r"s\1",
    r"uint(\d+)": r"u\1",
}
_WARPGROUP = 128
_K_BITS = 256
"""Of each row of one wgmma's left operand."""


class Gemm(NamedTuple):
    """A product of two matrices in the user's program."""

    left: Buffer
    right: Buffer
    total: Buffer
    is_tile_op: bool = False
    is_k_major: bool = True
    """Whether the last dimension of both operands is the one that is summed over."""
    rows: int | None = None
    depth: int | None = None


def precision_of(dtype: str, instruction: str, target: Target) -> str:
    """NVIDIA has no MMA for f32, and takes such operands as TF32."""
    spellings = (re.sub(name, short, dtype) for name, short in _PRECISIONS.items() if re.fullmatch(name, dtype))
    precision = next(spellings, dtype)
    return "tf32" if precision == "f32" and target.capability and instruction != FMA else precision


def multiplied_in(place: Place, gemm: Gemm) -> str:
    """The type of a scalar product. `place` is the statement of the final IR, which may cast the operands first."""
    value = parsed(parse_assignment(place.text)[2])
    return (value and _cast_of_element(value)) or gemm.left.dtype


def _cast_of_element(node: ast.AST) -> str | None:
    match node:
        case ast.Call(func=ast.Attribute(attr="Cast"), args=[ast.Constant(value=str(dtype)), inner]):
            if isinstance(without_casts(inner), ast.Subscript):
                return re.sub(r"x\d++$", "", dtype)
        case ast.Subscript():
            return None
    return next(filter(None, map(_cast_of_element, ast.iter_child_nodes(node))), None)


def gemm_at(place: Place) -> Gemm | None:
    if not is_gemm(place):
        return _in_loops(place)
    operands, call = [region.buffer for region in regions(place)], parse_call(place.text)
    if call is None or len(operands) < 3:
        return None
    if "gemm_sp" in call.name or len(call.arguments) < 8 or len(operands) > 3:
        return Gemm(operands[0], operands[0], operands[-1], True)
    is_k_major = "False" in call.arguments[3] and "True" in call.arguments[4]
    left, right, total = operands
    return Gemm(left, right, total, True, is_k_major, integer(call.arguments[5]), integer(call.arguments[7]))


def _in_loops(place: Place) -> Gemm | None:
    """`C[i, j] = C[i, j] + A[i, k] * B[k, j]`, in which each operand has an axis that the other lacks."""
    target, _, value = parse_assignment(place.text)
    match parsed(value) if "*" in value else None:
        case ast.BinOp(left=ast.Subscript() as total, op=ast.Add(), right=term):
            product = without_casts(term)
        case _:
            return None
    written = parsed(target)
    if not (isinstance(product, ast.BinOp) and isinstance(product.op, ast.Mult) and written):
        return None
    factors = [without_casts(product.left), without_casts(product.right), total]
    loads = [factor for factor in factors if isinstance(factor, ast.Subscript)]
    buffers = [buffer for load in loads if (buffer := place.buffers.get(ast.unparse(load.value)))]
    if len(buffers) < 3 or ast.dump(written) != ast.dump(total):
        return None
    left, right, result = (variables(ast.unparse(load.slice)) for load in loads)
    is_product = left & right - result and left & result - right and right & result - left
    return Gemm(buffers[0], buffers[1], buffers[2]) if is_product else None


def weaker(
    gemm: Gemm, instruction: str, target: Target, threads: int | None, options: Mapping[str, str]
) -> Miss | None:
    """`threads` are those that the user asked for."""
    best = best_mma(target.architecture)
    if best is None or instruction == best or (instruction != FMA and not gemm.is_tile_op):
        return None
    if instruction == FMA:
        return missed_tensor_cores(_on_no_mma(gemm, target))
    causes = _not_wgmma(gemm, threads, options) if best == "wgmma" else _not_tcgen05(gemm)
    said = together(list(causes)) if best in ("wgmma", "tcgen05.mma") and gemm.rows else None
    return explained("mma", f"{instruction}, not {best}", said)


def _on_no_mma(gemm: Gemm, target: Target) -> Advice | None:
    dtype = gemm.left.dtype
    if not gemm.is_tile_op:
        fix = "Use T.gemm" if target.is_tilelang else "Tensorize it with one of the target's MMA intrinsics"
        # Tensor cores would round wider operands.
        return Advice("the product is written as loops over single elements", fix, (gemm.left.bits or 32) <= 16)
    if 0 < target.capability < 80 and dtype != "float16" and "int" not in dtype:
        return Advice(f"its operands are {dtype}, for which {target.architecture} has no MMA", "Use float16 operands")
    return None


def _not_wgmma(gemm: Gemm, threads: int | None, options: Mapping[str, str]) -> Iterator[Advice]:
    """The conditions of TileLang's `AllowWgmma`."""
    dtype, bits = gemm.left.dtype, element_bits(gemm.left.dtype)
    if is_on(str(options.get("tl.disable_wgmma", "false"))):
        yield Advice('the pass config "tl.disable_wgmma" is set', 'Leave "tl.disable_wgmma" out')
    if gemm.rows and gemm.rows < FEWEST_ROWS:
        yield too_few_rows(gemm.rows, "wgmma")
    if threads and threads % _WARPGROUP:
        cause = f"the kernel has {threads} threads, and wgmma needs a multiple of {_WARPGROUP}"
        yield Advice(cause, f"Give the kernel {_WARPGROUP} threads, or a multiple")
    if gemm.right.space != "shared":
        name = gemm.right.name
        yield Advice(f"its right operand {name} is not in shared memory", f"Put {name} in shared memory")
    if dtype in ("float32", "float64", "int4"):
        fix = "Declare the operands as T.tfloat32, with transpose_B=True" if dtype == "float32" else None
        yield Advice(f"its operands are {dtype}, which TileLang does not give to wgmma", fix)
        return
    if bits != 16 and not gemm.is_k_major:
        cause = f"wgmma takes {dtype} only with K as the last dimension of both operands"
        yield Advice(cause, "Lay the operands out so, and pass transpose_B=True")
    if bits and gemm.depth and gemm.depth * bits % _K_BITS:
        step = _K_BITS // bits
        yield Advice(f"K is {gemm.depth}, and wgmma needs a multiple of {step}", f"Make K a multiple of {step}")


def _not_tcgen05(gemm: Gemm) -> Iterator[Advice]:
    if gemm.left.dtype == "float64":
        yield Advice("its operands are float64, which tcgen05.mma does not take")
        return
    if gemm.total.space != "tensor":
        name = gemm.total.name
        fix = (
            f"Allocate {name} with T.alloc_tmem, pass T.gemm an mbar from T.alloc_barrier(1), "
            f"clear {name} with clear_accum in the first trip, and copy it to a fragment to read it"
        )
        yield Advice(f"its accumulator {name} is not in tensor memory", fix)
    for operand, spaces in ((gemm.left, ("shared", "tensor")), (gemm.right, ("shared",))):
        if operand.space not in spaces:
            yield Advice(f"its operand {operand.name} is not in shared memory", f"Put {operand.name} in shared memory")
