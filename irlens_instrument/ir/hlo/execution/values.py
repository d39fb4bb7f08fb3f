"""What evaluating an instruction can give: a small integer array, a tuple, a symbol, or no answer."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from irlens_instrument.ir.core.types import element_bits

MAX_ELEMENTS = 1 << 16
"""Larger arrays are data, not counters or tables of offsets, and are not evaluated."""


@dataclass(frozen=True, slots=True)
class Array:
    element: str
    dimensions: tuple[int, ...]
    values: tuple[int, ...]
    """In row-major order, whatever the layout."""

    @property
    def scalar(self) -> int | None:
        return self.values[0] if len(self.values) == 1 else None


@dataclass(frozen=True, slots=True)
class Unknown:
    reason: str
    elided: bool = False
    """Whether it comes from a constant that was printed as `{...}`."""


@dataclass(frozen=True, slots=True)
class Symbol:
    """The element of a loop's state at `path`, plus `offset`."""

    path: tuple[int, ...]
    offset: int = 0


@dataclass(frozen=True, slots=True)
class Comparison:
    """`symbol <direction> bound`."""

    symbol: Symbol
    direction: str
    bound: int


Value: TypeAlias = "Array | Unknown | Symbol | Comparison | tuple[Value, ...]"


@lru_cache(maxsize=64)
def limits(element: str) -> range | None:
    """The values of an integer or predicate type. None for any other type."""
    if element == "pred":
        return range(2)
    bits = element_bits(element)
    if not bits or element[0] not in "su":
        return None
    return range(-(1 << bits - 1), 1 << bits - 1) if element[0] == "s" else range(1 << bits)


def element_at(value: Value, path: tuple[int, ...]) -> Value:
    for index in path:
        if not isinstance(value, tuple) or not 0 <= index < len(value):
            return value if isinstance(value, Unknown) else Unknown("a tuple has no such element")
        value = value[index]
    return value
