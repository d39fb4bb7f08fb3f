"""HLO's operations on small integer arrays, with XLA's rules for overflow and division."""

from __future__ import annotations

import itertools
import math
import operator
import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from irlens_instrument.ir.core.types import element_bits
from irlens_instrument.ir.counting import DIRECTIONS, wrap
from irlens_instrument.ir.hlo.execution.values import Array, Unknown, limits
from irlens_instrument.ir.hlo.syntax.instruction import Instruction, integers

Index = tuple[int, ...]


def _divide(left: int, right: int) -> int:
    """Rounds towards zero. XLA defines x / 0 as -1, all bits set."""
    if right == 0:
        return -1
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient


_ELEMENTWISE: dict[str, Callable[..., int]] = {
    "abs": abs,
    "add": operator.add,
    "and": operator.and_,
    "clamp": lambda low, value, high: min(max(value, low), high),
    "divide": _divide,
    "maximum": max,
    "minimum": min,
    "multiply": operator.mul,
    "negate": operator.neg,
    "not": operator.invert,
    "or": operator.or_,
    "remainder": lambda left, right: left - right * _divide(left, right),
    "select": lambda condition, on_true, on_false: on_true if condition else on_false,
    "sign": lambda value: (value > 0) - (value < 0),
    "subtract": operator.sub,
    "xor": operator.xor,
}
_ON_PREDICATES = frozenset({"and", "or", "xor", "not", "select", "maximum", "minimum", "compare", "convert"})


@lru_cache(maxsize=256)
def literal(instruction: Instruction, element: str, dimensions: Index) -> Array | Unknown:
    text = instruction.arguments or instruction.attributes.get("literal", "")
    if "..." in text:
        return Unknown(f"the constant %{instruction.name} is elided", elided=True)
    words = re.findall(r"[^\s{},]+", text.replace("true", "1").replace("false", "0"))
    if len(words) != math.prod(dimensions) or not all(re.fullmatch(r"-?\d{1,20}", word) for word in words):
        return Unknown(f"the constant %{instruction.name} cannot be read")
    return Array(element, dimensions, tuple(map(int, words)))


def apply(instruction: Instruction, element: str, dimensions: Index, operands: Sequence[Array]) -> Array | Unknown:
    """The result of an instruction whose operands are known."""
    within = limits(element)
    try:
        values = _elementwise(instruction, element, operands, math.prod(dimensions))
        if values is None:
            values = _rearranged(instruction, dimensions, operands)
    except (IndexError, KeyError, TypeError, ValueError):
        return Unknown(f"the operands of %{instruction.name} do not fit its {instruction.opcode}")
    if values is None or within is None or len(values) != math.prod(dimensions):
        return Unknown(f"%{instruction.name} is a {instruction.opcode}, which is not evaluated")
    return Array(element, dimensions, tuple(wrap(value, within) for value in values))


def _elementwise(instruction: Instruction, element: str, operands: Sequence[Array], size: int) -> list[int] | None:
    opcode = instruction.opcode
    bits = element_bits(element) or 0
    mask = (1 << bits) - 1
    function: Callable[..., int] | None
    match opcode:
        case _ if element == "pred" and opcode not in _ON_PREDICATES:
            return None
        case "compare":
            function = DIRECTIONS[instruction.attributes["direction"]]
        case "convert":
            function = bool if element == "pred" else int
        case "bitcast-convert" if element_bits(operands[0].element) == bits:
            function = int
        # A shift's amount is unsigned, and shifts everything out once it reaches the width.
        case "shift-left":
            function = lambda value, amount: value << min(amount & mask, bits)  # noqa: E731
        case "shift-right-logical":
            function = lambda value, amount: (value & mask) >> min(amount & mask, bits)  # noqa: E731
        case "shift-right-arithmetic":
            signed = range(-(1 << bits - 1), 1 << bits - 1)
            function = lambda value, amount: wrap(value, signed) >> min(amount & mask, bits)  # noqa: E731
        case _:
            function = _ELEMENTWISE.get(opcode)
    if function is None:
        return None
    columns = [each.values if each.dimensions else each.values * size for each in operands]
    return [int(function(*row)) for row in zip(*columns, strict=True)]


def _rearranged(instruction: Instruction, dimensions: Index, operands: Sequence[Array]) -> list[int] | None:
    indices = itertools.product(*map(range, dimensions))
    axes = instruction.numbers("dimensions")
    match instruction.opcode:
        case "iota":
            axis = instruction.numbers("iota_dimension")[0]
            return [index[axis] for index in indices]
        case "reshape":
            return list(operands[0].values)
        case "broadcast":
            return [_at(operands[0], [index[axis] for axis in axes]) for index in indices]
        case "transpose":
            return [_at(operands[0], [index[axes.index(a)] for a in range(len(axes))]) for index in indices]
        case "reverse":
            ends = [(size - 1, -1) if axis in axes else (0, 1) for axis, size in enumerate(dimensions)]
            return [_strided(operands[0], ends, index) for index in indices]
        case "slice":
            bounds = map(integers, re.findall(r"\[([\d:\s]*)\]", instruction.attributes["slice"]))
            steps = [(start, stride[0] if stride else 1) for start, _, *stride in bounds]
            return [_strided(operands[0], steps, index) for index in indices]
        case "dynamic-slice":
            starts = _clamped([v for each in operands[1:] for v in each.values], operands[0], dimensions)
            return [_strided(operands[0], [(start, 1) for start in starts], index) for index in indices]
        case "concatenate":
            owners = [(each, i) for each in operands for i in range(each.dimensions[axes[0]])]
            pieces = ((*owners[index[axes[0]]], index) for index in indices)
            return [_at(each, [*index[: axes[0]], i, *index[axes[0] + 1 :]]) for each, i, index in pieces]
        case "gather" if len(operands[0].dimensions) == 1 and instruction.numbers("slice_sizes") == [1]:
            table = operands[0]
            return [table.values[_clamped([start], table, (1,))[0]] for start in operands[1].values]
    return None


def _clamped(starts: Sequence[int], whole: Array, sizes: Index) -> list[int]:
    return [
        min(max(start, 0), length - size) for start, length, size in zip(starts, whole.dimensions, sizes, strict=True)
    ]


def _strided(array: Array, steps: Sequence[tuple[int, int]], index: Index) -> int:
    return _at(array, [start + step * i for (start, step), i in zip(steps, index, strict=True)])


def _at(array: Array, index: Sequence[int]) -> int:
    position = 0
    for i, size in zip(index, array.dimensions, strict=True):
        if not 0 <= i < size:
            raise IndexError(i)
        position = position * size + i
    return array.values[position]
