"""The size of an array, from its printed shape and TVM's name of its type."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from irlens_instrument.ir.brackets import split_commas
from irlens_instrument.ir.script.loops import plain_integers

_DTYPE = re.compile(r"(?:bool|(?:custom\[)?[a-z]++(\d{1,3}+))\S*?(?:x(\d{1,4}))?")
_INTEGER = re.compile(r"(?:(?:\w++\.)++(?:const|prim_value)\()?(-?\d{1,18})(?:(?:, ?[\w.]++)?\))?")


class Array(NamedTuple):
    dimensions: tuple[str, ...]
    dtype: str

    @staticmethod
    def parse(shape: str, dtype: str) -> Array:
        """`shape` is a tuple or a list."""
        return Array(tuple(split_commas(plain_integers(shape)[1:-1])), dtype)

    @property
    def bits(self) -> int | None:
        """Of one element."""
        match = _DTYPE.fullmatch(self.dtype)
        if match is None:
            return None
        return int(8 if "unpacked" in self.dtype else match[1] or 8) * int(match[2] or 1)

    @property
    def bytes(self) -> int | None:
        """None if a dimension is symbolic."""
        sizes = [size for size in map(integer, self.dimensions) if size is not None]
        if self.bits is None or len(sizes) < len(self.dimensions):
            return None
        return (math.prod(sizes) * self.bits + 7) // 8

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(self.dimensions)}]"


def integer(text: str) -> int | None:
    """`64`, also as `T.int64(64)`, `R.prim_value(64)` or `pl.const(64, pl.INT64)`."""
    match = _INTEGER.fullmatch(plain_integers(text))
    return int(match[1]) if match else None
