"""The type of an array, and the width of an element however a language spells it."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

_NAMED = {"pred": 8, "bool": 8, "token": 0}
_SPELLING = re.compile(r"(?:bool|(?:custom\[|e\dm\d_)?[a-z]++(\d{1,3}+))\S*?(?:x(\d{1,4}))?")


class ArrayType(NamedTuple):
    element: str
    """As its language spells it: `bf16`, `i32`, `float16x2`."""
    dimensions: tuple[int, ...] | None
    """None if one is not known."""
    layout: str = ""
    packed_bits: int | None = None
    """What an element takes if several share a byte. Otherwise each takes whole bytes."""

    @property
    def size(self) -> int | None:
        return None if self.dimensions is None else math.prod(self.dimensions)

    @property
    def bits(self) -> int | None:
        """Of one element in memory."""
        own = element_bits(self.element)
        return own and (self.packed_bits or (own + 7) // 8 * 8)

    @property
    def bytes(self) -> int | None:
        size, bits = self.size, self.bits
        return None if size is None or bits is None else (size * bits + 7) // 8

    def __str__(self) -> str:
        return f"{self.element}[{'?' if self.dimensions is None else ','.join(map(str, self.dimensions))}]"


def in_words(types: Sequence[ArrayType], results: int) -> tuple[str, ...]:
    """One text for each result. A single result may be a tuple."""
    if len(types) == results:
        return tuple(map(str, types))
    return (f"({', '.join(map(str, types))})",) if types and results == 1 else ()


@lru_cache(maxsize=256)
def element_bits(element: str) -> int | None:
    """A vector, such as TVM's `float16x2`, is one element."""
    match = _SPELLING.fullmatch(element)
    if match is None or element in _NAMED:
        return _NAMED.get(element)
    return int(8 if "unpacked" in element else match[1] or 8) * int(match[2] or 1)
