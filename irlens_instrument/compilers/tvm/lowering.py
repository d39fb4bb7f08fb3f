"""Finding a kernel's statements again in TileLang's macros and in the generated code."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from irlens_instrument.ir.protocol import is_in_library

_CALLEE = re.compile(r"(?<![\w:.])([A-Za-z_][\w:]*+)[<(]")
_GEMM_MACROS = re.compile(r"gemm|mma|mfma")
"""In the names of the files whose macros lower a `gemm`."""
_SYNCHRONIZING = ("commit", "wait")
"""`cp_async_wait` is the code for a wait, and not for a `cp_async`."""


def lowers(source: str, op: str) -> bool:
    return "gemm" in op and is_in_library(source) and _GEMM_MACROS.search(os.path.basename(source)) is not None


def calls_in_code(ops: Mapping[str, int], statements: Mapping[str, int], code: str) -> Iterator[str]:
    """The functions that the generated code calls for a line. `ops` counts its statements, and `statements` all.

    Code spells an op its own way, so a function must have the op's name in its own, and be called as often.
    Where several lines share several such functions, only the start of their names is known.
    """
    calls = Counter(_CALLEE.findall(code))
    words = {word for op in statements for word in op.split("_") if word in _SYNCHRONIZING}
    for op, own in ops.items():
        stem = re.sub(r"^(?:ptx|tvm|tl)[._]|_", "", op)
        strangers = words - set(op.split("_"))
        named = {name: count for name, count in calls.items() if stem in name.replace("_", "")}
        named = {name: count for name, count in named.items() if strangers.isdisjoint(name.split("_"))}
        if sum(named.values()) != statements[op]:
            yield from (name for name, count in named.items() if count == statements[op])
        elif len(named) > 1 and own < statements[op]:
            yield f"{os.path.commonprefix(list(named))}*"  # noqa: RUF071
        else:
            yield from named
