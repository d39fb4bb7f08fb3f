"""The dialects of kernels: Triton's, Mosaic's, and MLIR's own arithmetic.

Values lie on the chip, so only what goes to or from global memory is counted as bytes. Integers are mostly addresses,
so their arithmetic is no flop.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from math import prod

from irlens_instrument.ir.core.roles import Role
from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.cost.doubts import Doubt, nonzero
from irlens_instrument.ir.cost.rules import work_of
from irlens_instrument.ir.cost.work import Operation, Product, Work, dimensions, elements, size, unknown
from irlens_instrument.ir.mlir.syntax.types import element_in_hlo
from irlens_instrument.ir.mlir.triton.types import SCALED

_MASKED = "an access with a mask is counted in full"

_ARRAY = re.compile(r"<((?>(?:[\d?]{1,18}x)+))(?:!tt\.ptr<)?(\w++)")
_SCALAR = re.compile(r"\b(?:b?f\d\w*+|[su]?i\d++|index)\b")
_IS_FLOAT = re.compile(r"b?f\d")
_AS_IN_HLO = {
    r"arith\.(?:\w+f|[su]itofp|fpto[su]i|select)|math\.(?:absf|ceil|floor|round\w*|copysign)": "add",
    r"llvm\.(?:f(?:add|sub|mul|div|neg|cmp|pext|ptrunc)|intr\.(?:m(?:ax|in)(?:num|imum)|fabs))": "add",
    r"tt\.(?:fp_to_fp|clampf|precise_divf)|ttg\.fp4_to_fp|tpu\.(?:truncf|extf|sitofp|fptosi|reciprocal)": "add",
    r"math\.\w+|tt\.(?:precise_sqrt|extern_elementwise)": "exponential",
    r"tt\.reduce|vector\.(?:multi_)?reduction": "reduce",
    r"tt\.scan": "associative-scan",
}
_MATMULS = ("tpu.matmul", "mosaic_gpu.wgmma", "mosaic_gpu.mma", "mosaic_gpu.tcgen05_mma")
_COPIES = ("mosaic_gpu.async_load", "mosaic_gpu.async_store", "tpu.enqueue_dma")
_THROUGH_MEMREF = re.compile(r"(?:memref|affine|vector|tpu)\.(?:vector_|masked|strided_)?(?:load|store|transfer_\w+)")
_ON_CHIP_MEMREF = re.compile(r"memref<.*(?:<workgroup>|<private>|<[vs]mem>|, 3>)")
_ON_CHIP = re.compile(
    r"(?:arith|affine|llvm|nvvm|nvgpu|index|builtin|ub|gpu|vector|memref|tt|ttg|ttng|nvws|amdg|amdgpu|triton_\w+|tpu)\."
)
_OPAQUE = re.compile(
    r".*(?:inline_asm|contract|outerproduct|call|launch_func|histogram|mma(?!.*(?:fence|commit|wait)).*)"
    r"|llvm\.(?:atomic\w*|intr\.(?!assume).*)|nv\w+\.(?:cp\.async|tma\.async|device_async)(?!.*(?:group|wait)).*"
)
_BOOKKEEPING = re.compile(
    r"llvm\.(?:intr\.)?assume|rocdl\.(?:s|sched)\..*|.*(?:barrier|wait|fence|arrive|layout_cast).*"
)
_WGMMA = re.compile(r"wgmma\.mma_async\S*?\.m(\d{1,3})n(\d{1,3})k(\d{1,3})\.\w++\.(\w++)")
_WARPGROUP = 128
_INSTRUCTION = re.compile(
    r"\b(?:\w*mma(?!\.(?:fence|commit|wait))|(?:ld|st|red|atom)\.(?!shared)\w++|cp\.(?:reduce\.)?async(?!\S*_group)|ex2|tanh|cvt)\b"
)
"""Those in inline assembly that compute, or that may touch global memory."""
_INPUT_PRECISIONS = {"0": "tf32", "1": "tf32x3", "2": "f32", "3": "bf16x3", "4": "bf16x6", "ieee": "f32"}


def work(name: str, role: Role, text: str, combiners: Sequence[Work]) -> Work | None:
    types = _types(text)
    try:
        if name == "llvm.inline_asm":
            return _assembly(text)
        if name in ("llvm.load", "llvm.store"):
            return None if re.search(r"ptr<[3-6]>|llvm\.struct", text) or not types else _access(name, text, types)
        if role == "matmul" or name in _MATMULS:
            return _matmul(name, text, types)
        if _THROUGH_MEMREF.fullmatch(name):
            vectors = _types(" : " + " ".join(re.findall(r"vector<\w++", text)))
            data = vectors[-1:] or [types[0]._replace(dimensions=())]
            return None if _ON_CHIP_MEMREF.search(text) else _access(name, text, data)
        if role in ("load", "store") or name in _COPIES or re.search(r"atomic_(?:rmw|cas)|_reduce$", name):
            return _access(name, text, types if role == "store" else types[::-1])
        if opcode := next((own for pattern, own in _AS_IN_HLO.items() if re.fullmatch(pattern, name)), None):
            return _arithmetic(name, opcode, types, combiners)
    except (LookupError, ValueError):
        return unknown(f"{name} of an unknown size")
    is_free = _BOOKKEEPING.fullmatch(name) or (_ON_CHIP.match(name) and not _OPAQUE.fullmatch(name))
    return None if is_free else unknown(name)


def _types(text: str) -> list[ArrayType]:
    """Those after its attributes. A tensor of pointers stands for what they point to."""
    signature = re.sub(r"\{[^{}]*+\}", "", text).partition(" : ")[2]
    found = [
        ArrayType(element_in_hlo(element), None if "?" in sizes else tuple(map(int, sizes.split("x")[:-1])))
        for sizes, element in _ARRAY.findall(signature)
    ]
    return found or [ArrayType(element_in_hlo(element), ()) for element in _SCALAR.findall(signature)]


def _access(name: str, text: str, types: Sequence[ArrayType]) -> Work:
    """The first of the largest types is the data's. The others are those of offsets, masks and barriers."""
    data = [array for array in types if array.element != "pred"] or types
    # A copy names the whole of the array in global memory, and the tile on the chip.
    array = min(data[-2:], key=elements) if name in _COPIES else max(data, key=elements)
    is_atomic = "atomic" in name or name.endswith("_reduce")
    is_masked = " mask " in text or (name in ("tt.load", "tt.store") and text.count("%") > 2)
    flops = elements(array) if is_atomic and _IS_FLOAT.match(array.element) else 0
    moved = size([array]) * (2 if is_atomic else 1)
    work = Work("other" if is_atomic else "copy", name, array, flops, moved)
    return masked(work) if is_masked else work


def masked(work: Work) -> Work:
    return work.doubted(Doubt(_MASKED, less=nonzero(work.flops, work.bytes)))


def _matmul(name: str, text: str, types: Sequence[ArrayType]) -> Work:
    """Mosaic's has its accumulator first, and Blackwell's has it third, with no result."""
    is_mosaic = name.startswith("mosaic_gpu.")
    left = types[1 if is_mosaic else 0]
    result = types[0] if is_mosaic else types[2] if "gen5" in name else types[-1]
    *batch, rows, columns = dimensions(result)
    scaled = re.search(r"lhs = (\w++)", text)
    precision = SCALED.get(scaled[1], scaled[1]) if scaled else left.element
    depth = elements(left) // max(prod(batch) * rows, 1) * (2 if scaled and scaled[1] == "e2m1" else 1)
    if precision == "f32":
        asked = re.search(r"inputPrecision = (\w++)", text)
        usual = "default" if name in _MATMULS and "fp32" not in text else "highest"
        precision = _INPUT_PRECISIONS.get(asked[1], asked[1]) if asked else usual
    flops = 2 * elements(result) * depth
    return Work(
        "matmul", name, result, flops, products=(Product(flops, precision, (prod(batch), rows, columns, depth)),)
    )


def _assembly(text: str) -> Work | None:
    """Mosaic GPU's IR is that of one thread, which does its share of a warpgroup's matmul."""
    if found := _WGMMA.search(text):
        rows, columns, depth = map(int, found.groups()[:3])
        product = Product(2 * rows * columns * depth // _WARPGROUP, SCALED.get(found[4], found[4]), None)
        return Work("matmul", "wgmma", None, product.flops, products=(product,))
    opcode = _INSTRUCTION.search(text)
    return unknown(f"PTX's {opcode[0]}") if opcode else None


def _arithmetic(name: str, opcode: str, types: Sequence[ArrayType], combiners: Sequence[Work]) -> Work | None:
    if not any(_IS_FLOAT.match(array.element) for array in types):
        return None
    result = types[-1]
    if opcode == "reduce" and elements(result) == elements(types[0]):
        # It gives a scalar, whose type is not among those of arrays.
        result = result._replace(dimensions=())
    is_fused = name == "math.fma"
    operation = Operation(
        "add" if is_fused else opcode, types[:1], [result], {}, combiners or [Work("other", "", flops=1)]
    )
    found = work_of(operation)
    return found and found._replace(op=name, bytes=0, flops=found.flops * (2 if is_fused else 1))
