"""The matrix instructions of each target."""

from __future__ import annotations

import re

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
