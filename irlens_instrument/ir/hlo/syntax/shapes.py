"""HLO shapes: `f32[8,4]{1,0}`, and tuples of them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from irlens_instrument.ir.brackets import split_commas
from irlens_instrument.ir.core.types import ArrayType

_ARRAY = re.compile(r"(?<!\w)(\w++)\[([^\[\]]*+)\](\{[^{}]*+\})?")
_LAYOUT = re.compile(r"\{[^{}]*+\}|/\*.*?\*/")
_PACKED = re.compile(r"E\(([1-9]\d{0,2})\)")


def is_row_major(array: ArrayType) -> bool:
    """Whether the elements lie in memory in their logical order."""
    order = re.findall(r"\d{1,9}", array.layout.partition(":")[0])
    sizes = dict(enumerate(array.dimensions or ()))
    long = [int(axis) for axis in order if sizes.get(int(axis)) != 1]
    return long == sorted(long, reverse=True) and (len(long) <= 1 or "T(" not in array.layout)


@lru_cache(maxsize=4096)
def arrays(shape: str) -> tuple[ArrayType, ...]:
    """The arrays in a shape, with tuples flattened."""
    return tuple(
        ArrayType(element, _dimensions(sizes), layout, _packing(layout)) for element, sizes, layout in _find(shape)
    )


def array(shape: str) -> ArrayType | None:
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


def _packing(layout: str) -> int | None:
    """As in `s4[8]{0:E(4)}`."""
    packed = _PACKED.search(layout)
    return int(packed[1]) if packed else None


def _dimensions(sizes: str) -> tuple[int, ...] | None:
    """None if one is unbounded. A bounded one, `<=8`, counts at its bound."""
    bounds = [size.removeprefix("<=") for size in sizes.split(",") if size]
    readable = all(bound.isdecimal() and len(bound) <= 20 for bound in bounds)
    return tuple(map(int, bounds)) if readable else None
