"""Which library each of XLA's custom calls goes to, and what it does there.

XLA gives AMD's libraries the names of NVIDIA's.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple


class Target(NamedTuple):
    library: str
    """Empty for what XLA runs itself."""
    op: str = ""
    """What it does. Empty if that is not known."""
    form: str = ""
    """Which of the op's routines it is, where they are told their sizes in different ways."""
    replaces_op: bool = False
    """Whether a backend makes it of an instruction with that opcode."""


def _solvers(routine: str, op: str) -> dict[str, Target]:
    names = {"(?:lapack|blas)_[sdcz]": "LAPACK", "cu(?:solver|blas)?_": "cuSOLVER", "hip(?:solver|blas)?_": "hipSOLVER"}
    return {rf"{prefix}{routine}(?:_\w+)?": Target(name, op) for prefix, name in names.items()}


_TARGETS: Mapping[str, Target] = {
    r"__cublas\$(?:gemm|lt\$matmul.*)": Target("cuBLAS", "dot", replaces_op=True),
    r"__cublas\$lt\$groupedMatmul": Target("cuBLAS", "ragged-dot", replaces_op=True),
    r"__cublas\$triangularSolve": Target("cuBLAS", "triangular-solve", replaces_op=True),
    r"__cudnn\$blockScaledDot|__op\$block_scaled_dot": Target("cuDNN", "dot", "block-scaled"),
    r"__cudnn\$convBackwardInput": Target("cuDNN", "convolution", "input gradient", replaces_op=True),
    r"__cudnn\$convBackwardFilter": Target("cuDNN", "convolution", "filter gradient", replaces_op=True),
    r"__cudnn\$convReorder.*": Target("cuDNN", "transpose"),
    r"__cudnn\$conv.*": Target("cuDNN", "convolution", replaces_op=True),
    r"__cudnn\$fmha.*": Target("cuDNN", "attention"),
    r"__cudnn\$norm": Target("cuDNN", "norm"),
    r"__cudnn\$.*": Target("cuDNN"),
    r"__cusolver\$cholesky": Target("cuSOLVER", "cholesky", replaces_op=True),
    r"__cub\$DeviceRadixSort.*|xla\.gpu\.ext\.cub_sort.*": Target("CUB", "sort", replaces_op=True),
    r"te_fused_attn_(?:for|back)ward_ffi": Target("Transformer Engine", "attention", "Transformer Engine"),
    r"__onednn\$matmul": Target("oneDNN", "dot", "oneDNN", replaces_op=True),
    r"__onednn\$matmul_reorder": Target("oneDNN", "transpose"),
    r"__onednn\$convolution": Target("oneDNN", "convolution", "oneDNN", replaces_op=True),
    r"__onednn\$softmax": Target("oneDNN", "softmax"),
    r"__onednn\$layernorm": Target("oneDNN", "norm"),
    r"__onednn\$.*": Target("oneDNN"),
    **_solvers("potrf", "cholesky"),
    **_solvers("trsm", "triangular-solve"),
    **_solvers("getrf", "lu"),
    **_solvers("(?:geqrf|orgqr|ungqr)", "qr"),
    r"cusolver_.*": Target("cuSOLVER"),
    r"lapack_.*": Target("LAPACK"),
    r"(?:cu|hip)_lu_pivots_to_permutation|PadToStatic|SliceToDynamic": Target("", "copy"),
    r"(?:__gpu\$|Approx)?TopK|mhlo\.topk": Target("", "topk"),
    r"mhlo\.(?:erf|tan|a?sinh?|a?cosh?|atanh)": Target("", "transcendental"),
    r"ragged_all_to_all": Target("", "ragged-all-to-all"),
    r"Sharding|ShardingGroup|SPMD\w+Shape|xla\.sdy\..*|annotate_device_placement|LayoutConstraint|AllocateBuffer"
    r"|CreateBuffer|Pin|Unpin|MoveTo(?:Host|Device)|NoOp|shape_assertion": Target("", "bitcast"),
}
REPLACED_OPS = frozenset(target.op for target in _TARGETS.values() if target.replaces_op)


@lru_cache(maxsize=256)
def target_named(name: str) -> Target:
    return next((target for pattern, target in _TARGETS.items() if re.fullmatch(pattern, name)), Target(""))
