"""The types that an operation prints after its colon."""

from __future__ import annotations

import re
from functools import lru_cache

from irlens_instrument.ir.brackets import end_of_group
from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.mlir.syntax.tree import STRING

_TOKEN = re.compile(rf"{STRING}| -> | : | to |->|[<>(){{}}\[\]]")
_ATTRIBUTE = re.compile(r"#\w++\.(\w++)(?:<(\w++)>|(?=<))?")
_TENSOR = re.compile(r"(?:tensor|memref|memdesc)<((?>(?:[\d?]++x)*))(\w++(?:<\w++>)?)")
_ELEMENTS = {"i1": "pred", "complex<f32>": "c64", "complex<f64>": "c128"}
_POINTER = re.compile(r"!tt\.ptr<(\w++)[^<>]*+>")
_PRINT_THEIR_RESULT = ("arith.", "math.", "stablehlo.", "mhlo.", "chlo.", "sdy.", "tt.", "memref.alloc", "tensor.empty")
_LONGEST = 72


@lru_cache(maxsize=4096)
def last_type(text: str) -> str:
    """For most ops this is the type of the result. For a load or a store, it may be that of the memory."""
    depth, start, stop = 0, None, len(text)
    for token in _TOKEN.finditer(text):
        if token[0] in "<({[":
            is_after_types = depth == 0 and token[0] == "{" and start is not None
            stop = min(stop, token.start()) if is_after_types else stop
            depth += 1
        elif token[0] in ">)}]":
            depth = max(0, depth - 1)
        elif depth == 0 and (token[0] == " : " or (token[0] in (" -> ", " to ") and start is not None)):
            start, stop = token.end(), len(text)
    return "" if start is None else text[start:stop].strip(" ,").removeprefix("()")


def result_type(opcode: str, text: str) -> str:
    """Empty for an op that prints only the types of its operands, or may do so."""
    last = last_type(text)
    if opcode == "tt.addptr":
        last = last.partition(">, tensor<")[0]
    if opcode in ("arith.cmpi", "arith.cmpf"):
        return _TENSOR.sub(r"tensor<\1i1", last)
    if opcode.endswith(".select"):
        return last[last.rfind("tensor<") :] if "tensor<" in last else ""
    if f"-> {last}" in text or f" to {last}" in text or opcode.startswith(_PRINT_THEIR_RESULT):
        return _POINTER.sub(r"\1" if opcode == "tt.load" else "ptr", last)
    return ""


@lru_cache(maxsize=4096)
def abridged(type_text: str) -> str:
    """With only the kind of each layout: `tensor<64x64xf16, #nvidia_mma>`."""
    pieces, start = [], 0
    for attribute in _ATTRIBUTE.finditer(type_text):
        if attribute.start() >= start:
            pieces += [type_text[start : attribute.start()], f"#{attribute[2] or attribute[1]}"]
            start = _end_of_parameters(type_text, attribute.end())
    text = "".join(pieces) + type_text[start:]
    return text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."


def _end_of_parameters(text: str, start: int) -> int:
    tokens = _TOKEN.finditer(text, start) if text.startswith("<", start) else ()
    return end_of_group(token for token in tokens if token[0] in "<>") or start


@lru_cache(maxsize=4096)
def arrays_in(types: str) -> tuple[ArrayType, ...]:
    """Their elements are spelled as in HLO: `tensor<4x8xi32>` is `s32[4,8]`."""
    arrays = []
    for sizes, element in _TENSOR.findall(types):
        name = element_in_hlo(element)
        dimensions = sizes.split("x")[:-1]
        is_known = all(size.isdecimal() and len(size) <= 20 for size in dimensions)
        arrays.append(ArrayType(name, tuple(map(int, dimensions)) if is_known else None))
    return tuple(arrays)


def element_in_hlo(element: str) -> str:
    return _ELEMENTS.get(element) or re.sub(r"^i", "s", element).replace("ui", "u").lower()
