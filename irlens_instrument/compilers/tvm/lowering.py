"""Finding a kernel's statements again in TileLang's macros."""

from __future__ import annotations

import os
import re

from irlens_instrument.ir.protocol import is_in_library

_GEMM_MACROS = re.compile(r"gemm|mma|mfma")
"""In the names of the files whose macros lower a `gemm`."""


def lowers(source: str, op: str) -> bool:
    return "gemm" in op and is_in_library(source) and _GEMM_MACROS.search(os.path.basename(source)) is not None
