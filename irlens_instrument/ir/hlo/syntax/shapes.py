"""HLO shapes: `f32[8,4]{1,0}`, and tuples of them."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from irlens_instrument.ir.brackets import split_commas

_ARRAY = re.compile(r"(?<!\w)(\w++)\[([^\[\]]*+)\](\{[^{}]*+\})?")
_BITS = re.compile(r"[a-z]+(\d{1,3})")
_LAYOUT = re.compile(r"\{[^{}]*+\}|/\*.*?\*/")
_PACKED = re.compile(r"E\(([1-9]\d{0,2})\)")


class ArrayShape(NamedTuple):
    element: str
    dimensions: tuple[int, ...] | None
    """None if a dimension is unbounded. A bounded one, `<=8`, counts at its bound."""
    layout: str

    @property
    def size(self) -> int | None:
        return None if self.dimensions is None else math.prod(self.dimensions)

    @property
    def is_row_major(self) -> bool:
        """Whether the elements lie in memory in their logical order."""
        order = re.findall(r"\d{1,9}", self.layout.partition(":")[0])
        sizes = dict(enumerate(self.dimensions or ()))
        long = [int(axis) for axis in order if sizes.get(int(axis)) != 1]
        return long == sorted(long, reverse=True) and (len(long) <= 1 or "T(" not in self.layout)

    @property
    def bytes(self) -> int | None:
        """An element takes whole bytes, unless the layout packs it, as in `s4[8]{0:E(4)}`."""
        bits = element_bits(self.element)
        if self.size is None or bits is None:
            return None
        packed = _PACKED.search(self.layout)
        return (self.size * int(packed[1]) + 7) // 8 if packed else self.size * ((bits + 7) // 8)


def element_bits(element: str) -> int | None:
    if element in ("pred", "token"):
        return 8 if element == "pred" else 0
    bits = _BITS.match(element)
    return int(bits[1]) if bits else None


@lru_cache(maxsize=4096)
def arrays(shape: str) -> tuple[ArrayShape, ...]:
    """The arrays in a shape, with tuples flattened."""
    return tuple(ArrayShape(element, _dimensions(sizes), layout) for element, sizes, layout in _find(shape))


def array(shape: str) -> ArrayShape | None:
    """None for a tuple."""
    found = () if shape.startswith("(") else arrays(shape)
    return found[0] if found else None


@lru_cache(maxsize=256)
def elements(shape: str) -> Sequence[str] | None:
    """The shapes in a tuple. None for an array."""
    return split_commas(shape[1:-1]) if shape.startswith("(") else None


def element_at(shape: str, path: Iterable[int]) -> str:
    """The shape that these indices lead to in nested tuples. Empty if there is none."""
    for index in path:
        parts = elements(shape) or ()
        shape = parts[index].strip() if 0 <= index < len(parts) else ""
    return shape


@lru_cache(maxsize=4096)
def byte_size(shape: str) -> int | None:
    sizes = [each.bytes for each in arrays(shape)]
    return None if not shape or None in sizes else sum(size or 0 for size in sizes)


@lru_cache(maxsize=4096)
def payload(shape: str) -> str | None:
    """The flattened shape, with equal arrays merged: `2xbf16[8]{0}, s32[]`."""
    counts = Counter(f"{element}[{sizes}]{layout}" for element, sizes, layout in _find(shape))
    return ", ".join(text if count == 1 else f"{count}x{text}" for text, count in counts.items()) or None


def without_layouts(shape: str) -> str:
    return _LAYOUT.sub("", shape)


def _find(shape: str) -> list[tuple[str, str, str]]:
    return _ARRAY.findall("".join(shape.split()))


def _dimensions(sizes: str) -> tuple[int, ...] | None:
    bounds = [size.removeprefix("<=") for size in sizes.split(",") if size]
    readable = all(bound.isdecimal() and len(bound) <= 20 for bound in bounds)
    return tuple(map(int, bounds)) if readable else None
