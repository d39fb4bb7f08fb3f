"""The size of an array, from its printed shape and TVM's name of its type."""

from __future__ import annotations

import re
from typing import NamedTuple

from irlens_instrument.ir.brackets import split_commas
from irlens_instrument.ir.core.types import ArrayType, element_bits
from irlens_instrument.ir.script.loops import plain_integers

_INTEGER = re.compile(r"(?:(?:\w++\.)++(?:const|prim_value)\()?(-?\d{1,18})(?:(?:, ?[\w.]++)?\))?")


class Array(NamedTuple):
    dimensions: tuple[str, ...]
    dtype: str

    @staticmethod
    def parse(shape: str, dtype: str) -> Array:
        """`shape` is a tuple or a list."""
        return Array(tuple(split_commas(plain_integers(shape)[1:-1])), dtype)

    @property
    def type(self) -> ArrayType:
        """TVM packs what is narrower than a byte."""
        sizes = [size for size in map(integer, self.dimensions) if size is not None]
        return ArrayType(self.dtype, tuple(sizes) if len(sizes) == len(self.dimensions) else None, "", self.bits)

    @property
    def bits(self) -> int | None:
        return element_bits(self.dtype)

    @property
    def bytes(self) -> int | None:
        return self.type.bytes

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(self.dimensions)}]"


def integer(text: str) -> int | None:
    """`64`, also as `T.int64(64)`, `R.prim_value(64)` or `pl.const(64, pl.INT64)`."""
    match = _INTEGER.fullmatch(plain_integers(text))
    return int(match[1]) if match else None
