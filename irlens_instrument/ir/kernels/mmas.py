"""The matrix instructions of each target, and what is said of a matmul that misses them."""

from __future__ import annotations

import re

from irlens_instrument.ir.kernels.activity import Miss
from irlens_instrument.ir.kernels.advice import Advice, explained

FMA = "FMA"
"""The `means` of a matmul that has no MMA."""
FEWEST_ROWS = 64
"""Of the smallest wgmma or tcgen05.mma."""
_BEST = {
    r"gfx9(?:0[8a]|[45]\d)": "mfma",
    r"gfx1[12]\w++": "wmma",
    r"sm_1[01]\d[af]?": "tcgen05.mma",
    r"sm_90a?": "wgmma",
    r"sm_(?:[78]\d|1[2-9]\d)[af]?": "mma.sync",
}


def best_mma(architecture: str | None) -> str | None:
    return next((best for pattern, best in _BEST.items() if re.fullmatch(pattern, architecture or "")), None)


def missed_tensor_cores(advice: Advice | None) -> Miss:
    return explained("mma", "scalar FMAs, not tensor cores", advice, is_gain=advice is None or advice.is_likely_gain)


def too_few_rows(rows: int, best: str) -> Advice:
    return Advice(f"M is {rows}, and {best} needs {FEWEST_ROWS}", f"Give its left operand {FEWEST_ROWS} rows or more")
