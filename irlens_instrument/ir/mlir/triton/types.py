"""The shapes, elements and layouts of Triton's tensors and buffers. Aliases must have been spelled out."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from irlens_instrument.ir.core.types import ArrayType

SCALED = {"e2m1": "f4e2m1fn", "e4m3": "f8e4m3fn", "e5m2": "f8e5m2", "fp16": "f16", "bf16": "bf16"}
"""The formats of a scaled dot, as HLO names them."""
_SHAPED = re.compile(r"(?:tensor|memdesc)<((?>(?:\d{1,9}x)*))(!tt\.ptr<)?(\w++)[^,#]*+(?:, (#.*))?")
_START = re.compile(r"(?:tensor|memdesc)<")
_PADDING = re.compile(r"(\d{1,9}):\+(\d{1,9})")


class Shaped(NamedTuple):
    sizes: tuple[int, ...]
    element: str
    """For a tensor of pointers, what they point to."""
    layout: str
    """From its start to the end of the text."""

    @property
    def bits(self) -> int | None:
        """Of one element in memory, where a boolean takes a byte."""
        return ArrayType(self.element, self.sizes).bits

    @property
    def element_bytes(self) -> int:
        """1 where it is not known."""
        return (self.bits or 8) // 8

    @property
    def parent(self) -> Shaped:
        """With the layout that a slice, or that of a dot's operand, is derived from."""
        return self._replace(layout=self.layout.partition("parent = ")[2])

    @property
    def kind(self) -> str:
        """`blocked` or `nvidia_mma`."""
        match = re.match(r"#\w++\.(\w++)", self.layout)
        return match[1] if match else ""

    def parameter(self, name: str) -> list[int]:
        match = re.search(rf"\b{name} = (\[[\d, ]*+\]|\d++)", self.layout)
        return [int(each) for each in re.findall(r"\d{1,9}", match[1])] if match else []

    @property
    def bytes(self) -> int | None:
        """In the shared memory of one block. None for a layout whose size is not known."""
        count = math.prod(self.sizes) // self.blocks
        if self.kind == "padded_shared":
            # No padding follows the last element.
            intervals = _PADDING.findall(self.layout.partition("]")[0])
            count += sum(
                (count - 1) // int(interval) * int(padding) for interval, padding in intervals if int(interval)
            )
        elif self.kind == "partitioned_shared" or "fp4Padded = true" in self.layout:
            return None
        return self.bits and count * self.bits // 8

    @property
    def blocks(self) -> int:
        """Among how many blocks of a cluster it is split. They each have all of it along a basis of zeros."""
        bases = self.bases("CGALayout") or self.bases("block")
        return (math.prod(self.parameter("CTASplitNum")) or 1) << sum(map(any, bases))

    def bases(self, name: str) -> list[list[int]]:
        match = re.search(rf"\b{name} = \[((?>(?:\[[\d, ]*+\](?:, )?)*))\]", self.layout)
        rows = re.findall(r"\[(.*?)\]", match[1]) if match else []
        return [[int(each) for each in re.findall(r"\d{1,9}", row)] for row in rows]


def shaped(text: str) -> Shaped | None:
    """The first in the text."""
    match = _SHAPED.search(text)
    return Shaped(tuple(map(int, match[1].split("x")[:-1])), match[3], match[4] or "") if match else None


def all_shaped(text: str) -> list[Shaped]:
    return [found for start in _START.finditer(text) if (found := shaped(text[start.start() :]))]
