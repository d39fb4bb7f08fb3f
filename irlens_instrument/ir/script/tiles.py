"""TileLang's tile ops, with their operands named by role."""

from __future__ import annotations

import re

from irlens_instrument.ir.brackets import split_commas
from irlens_instrument.ir.script.syntax import CallSyntax, parse_call

_COPY = ("src", "dst")
_ROLES = {
    "async_copy": _COPY,
    "atomicadd": _COPY,
    "atomicmax": _COPY,
    "atomicmin": _COPY,
    "copy": _COPY,
    "cumsum": (*_COPY, "dim", "reverse"),
    "fill": ("dst", "value"),
    "gemm": ("A", "B", "C", "transpose_A", "transpose_B", "M", "N", "K", "policy", "clear_accum"),
    "gemm_sp": ("A", "E", "B", "C"),
    "im2col": _COPY,
    "reduce": (*_COPY, "kind", "dim", "clear"),
    "tma_copy": _COPY,
    "transpose": _COPY,
}
_DEFAULTS = ("T.bool(False)", "False")


def describe(call: CallSyntax, shapes: dict[str, list[str]]) -> str | None:
    """`copy src=A[0:128, 0:32] dst=a_tile`, or None if this is no tile op. `shapes` has the buffers' sizes."""
    op = call.name.rpartition(".")[2]
    roles = _ROLES.get(op) or (_ROLES["gemm"] if op.endswith("_gemm") else None)
    if roles is None or not any(argument.startswith("T.region(") for argument in call.arguments):
        return None
    named = [
        f"{role}={_region(argument, shapes).replace('T.bool(True)', 'True')}"
        for role, argument in zip(roles, call.arguments, strict=False)
        if argument not in _DEFAULTS
    ]
    rest = [_region(argument, shapes) for argument in call.arguments[len(roles) :]]
    extra = [f"args=({', '.join(rest)})"] if set(rest) - {"0", *_DEFAULTS} else []
    return " ".join([op, *named, *extra, *(f"{key}={value}" for key, value in call.keywords.items())])


def _region(argument: str, shapes: dict[str, list[str]]) -> str:
    """`T.region(A[i, 0], access, 4, 8)` as `A[i:i + 4, 0:8]`, and a whole buffer by its name."""
    region = parse_call(argument)
    load = re.fullmatch(r"(\w++)\[(.*)\]", region.arguments[0]) if region and region.arguments else None
    if region is None or region.name != "region" or load is None:
        return argument
    starts, extents = split_commas(load[2]), region.arguments[2:]
    if len(starts) != len(extents):
        return f"{load[0]} extents=({', '.join(extents)})"
    if set(starts) == {"0"} and shapes.get(load[1]) == extents:
        return load[1]
    return f"{load[1]}[{', '.join(map(_span, starts, extents))}]"


def _span(start: str, extent: str) -> str:
    if extent == "1":
        return start
    if re.fullmatch(r"\d{1,18}:\d{1,18}", f"{start}:{extent}"):
        return f"{start}:{int(start) + int(extent)}"
    return f"0:{extent}" if start == "0" else f"{start}:{start} + {extent}"
