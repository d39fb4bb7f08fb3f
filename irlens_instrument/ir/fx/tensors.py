"""The type of a tensor as FX annotates it: `bf16[8, s27][s27, 1]cuda:0`."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

from irlens_instrument.ir.core.types import ArrayType

_ANNOTATION = re.compile(r"([a-z]\w*+)\[([^\[\]]*+)\](?:\[([^\[\]]*+)\])?([a-z]*+)(?::\d++)?")
_OPERATORS: Mapping[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda base, exponent: base ** range(16)[exponent],
}
_FUNCTIONS: Mapping[str, Callable[..., int]] = {
    "max": max,
    "min": min,
    "mod": operator.mod,
    "pythonmod": operator.mod,
    "floordiv": operator.floordiv,
    "ceildiv": lambda dividend, divisor: -(-dividend // divisor),
}
_ELEMENTS = {"bfloat": "bf", "float": "f", "uint": "u", "int": "i", "complex": "c", "bool": "b8"}
_LARGEST = 1 << 63

Sizes = tuple[tuple[str, int], ...]
"""The value that each symbol had in the call that was compiled."""


class Tensor(NamedTuple):
    type: ArrayType
    storage_bytes: int | None
    """From its first element to its last. Padding adds to that, and a broadcast takes from it."""
    device: str
    is_symbolic: bool


@lru_cache(maxsize=8192)
def tensor_of(annotation: str, sizes: Sizes) -> Tensor | None:
    """None for a value that is no tensor."""
    found = _ANNOTATION.fullmatch(annotation)
    if found is None:
        return None
    element, extents, strides, device = found.groups()
    array = ArrayType(element, _numbers(extents, dict(sizes)))
    steps = _numbers(strides, dict(sizes)) if strides else None
    storage = array.bytes
    if storage and array.dimensions and steps and len(steps) == len(array.dimensions):
        span = 1 + sum((extent - 1) * step for extent, step in zip(array.dimensions, steps, strict=True))
        storage = ArrayType(element, (span,)).bytes
    return Tensor(array, storage, device, re.search("[a-z]", extents) is not None)


def annotation(dtype: str, extents: str, strides: str, device: str) -> str:
    """From the words of Inductor's files: `torch.float32`, `(8, 4)`, `(4, 1)` and `cuda:0`."""
    element = re.sub("^[a-z]++", lambda word: _ELEMENTS.get(word[0], word[0]), dtype.removeprefix("torch."))
    extents, strides = (numbers.strip()[1:-1].strip(", ") for numbers in (extents, strides))
    return f"{element.replace('_', '')}[{extents}][{strides}]{device.partition(':')[0]}"


def _numbers(text: str, sizes: Mapping[str, int]) -> tuple[int, ...] | None:
    try:
        listed = ast.parse(f"[{text}]", mode="eval").body
        numbers = tuple(_value(item, sizes) for item in getattr(listed, "elts", [listed]))
    except (SyntaxError, ValueError, LookupError, TypeError, ZeroDivisionError, RecursionError, MemoryError):
        return None
    return numbers if all(0 <= number < _LARGEST for number in numbers) else None


def _value(expression: ast.expr, sizes: Mapping[str, int]) -> int:
    match expression:
        case ast.Constant(int(number)):
            return number
        case ast.Name(symbol):
            return sizes[symbol]
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand, sizes)
        case ast.BinOp(left, op, right):
            return min(_OPERATORS[type(op)](_value(left, sizes), _value(right, sizes)), _LARGEST)
        case ast.Call(ast.Name(function), arguments):
            return _FUNCTIONS[function.lower()](*(_value(argument, sizes) for argument in arguments))
    raise ValueError(expression)
