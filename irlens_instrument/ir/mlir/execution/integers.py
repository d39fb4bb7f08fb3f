"""The integers that are known at compile time, and the comparisons between them."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from irlens_instrument.ir.counting import DIRECTIONS
from irlens_instrument.ir.mlir.dialects import is_known
from irlens_instrument.ir.mlir.syntax.tree import Operation, Value
from irlens_instrument.ir.mlir.syntax.types import last_type

_LITERAL = re.compile(r"(?:constant[ (]|value = )(?:dense<)?(-?\d{1,20})>?(?: : (?:tensor<)?(?:[us]?i\d|index)|$)")
_TYPE = re.compile(r"\(?(?:tensor<)?(?:([us]?)i([1-9]\d?)|index)\b")
_EXACT: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("add", "addi"), operator.add),
    **dict.fromkeys(("sub", "subi", "subtract"), operator.sub),
    **dict.fromkeys(("mul", "muli", "multiply"), operator.mul),
}
# These agree with Python, and in their signed and unsigned forms, as long as no operand is negative.
_NATURAL: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("divsi", "divui", "floordivsi", "sdiv", "udiv"), operator.floordiv),
    **dict.fromkeys(("ceildivsi", "ceildivui"), lambda a, b: -(-a // b)),
    **dict.fromkeys(("minsi", "minui"), lambda a, b: min(a, b)),
    **dict.fromkeys(("maxsi", "maxui"), lambda a, b: max(a, b)),
    **dict.fromkeys(("index_cast", "index_castui", "bitcast", "extsi", "extui", "trunci", "convert"), operator.pos),
    **dict.fromkeys(("sext", "zext", "trunc", "unrealized_conversion_cast"), operator.pos),
}
_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_PREDICATE = re.compile(
    r'(?:cmpi|icmp|cmp) "?([a-z]{2,3})\b|predicate = (\d) :|(?:compare|comparison_direction)[ ="]++([A-Z]{2})\b'
)
_DEEPEST = 12


class Comparison(NamedTuple):
    left: Value
    direction: str
    right: Value
    within: range
    """What the two can hold."""


class Offset(NamedTuple):
    """An unknown part and a number. Two with the same unknown part are a known distance apart."""

    unknown: object
    number: int


def verb(operation: Operation) -> str:
    """An op's name without its dialect. Empty for a dialect in which it could mean anything."""
    return operation.name.rpartition(".")[2] if is_known(operation.name) or "." not in operation.name else ""


def integer(value: Value, known: Mapping[Value, int | None] | None = None, depth: int = 0) -> int | None:
    operation = value.operation
    if operation is None or depth > _DEEPEST:
        return known.get(value) if known else None
    name = verb(operation)
    if name == "constant":
        literal = _LITERAL.search(operation.text)
        return int(literal[1]) if literal else None
    function = _EXACT.get(name) or _NATURAL.get(name)
    within = _values_of(last_type(operation.text), is_unsigned=False) if function else None
    operands = [integer(each, known, depth + 1) for each in operation.operands[:3]] if within else [None]
    numbers = [each for each in operands if each is not None and (each >= 0 or name in _EXACT)]
    if function is None or within is None or len(numbers) < len(operands):
        return None
    try:
        result = function(*numbers)
    except (TypeError, ZeroDivisionError):
        return None
    return result if result in within else None


def offset_of(value: Value) -> Offset:
    """A tile's loop often runs from `%i` to `%i + 32`."""
    if (number := integer(value)) is not None:
        return Offset(None, number)
    terms = value.operation.operands if value.operation and verb(value.operation) in ("add", "addi") else []
    for base, term in (terms, terms[::-1]) if len(terms) == 2 else ():
        if (number := integer(term)) is not None:
            return Offset(identity(base), number)
    return Offset(identity(value), 0)


def identity(value: Value) -> object:
    """`%0#0` and `%0#1` are one `Value`, so such a one equals no other."""
    return object() if value.operation and ":" in value.operation.results else value


def comparison(value: Value) -> Comparison | None:
    operation = value.operation
    if operation is None or verb(operation) not in ("cmpi", "icmp", "cmp", "compare"):
        return None
    found, operands = _PREDICATE.search(operation.text), operation.operands
    if found is None or len(operands) != 2:
        return None
    predicate = _PREDICATES[int(found[2])] if found[2] else found[1] or found[3]
    types = operation.text.rpartition(" : ")[2] if " : " in operation.text else "index"
    within = _values_of(types, is_unsigned=predicate[0] == "u")
    direction = predicate[-2:].upper()
    return Comparison(operands[0], direction, operands[1], within) if within and direction in DIRECTIONS else None


def _values_of(type_text: str, *, is_unsigned: bool) -> range | None:
    found = _TYPE.match(type_text)
    if found is None:
        return None
    size = 1 << int(found[2] or 64)
    return range(size) if is_unsigned or found[1] == "u" else range(-size // 2, size // 2)
