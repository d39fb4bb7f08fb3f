"""The shapes, elements and layouts of Triton's tensors and buffers. Aliases must have been spelled out."""

from __future__ import annotations

import math
import re
from itertools import takewhile
from typing import NamedTuple

from irlens_instrument.ir.core.types import ArrayType

_SHAPED = re.compile(r"(?:tensor|memdesc)<((?>(?:\d{1,9}x)*))(!tt\.ptr<)?(\w++)[^,#]*+(?:, (#.*))?")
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
        bases = self._bases("CGALayout") or self._bases("block")
        return (math.prod(self.parameter("CTASplitNum")) or 1) << sum(map(any, bases))

    @property
    def contiguous_bytes(self) -> int | None:
        """How many bytes in a row one thread holds. For an MMA's layout, if the tensor lies in memory by rows."""
        count = self._contiguous_elements()
        return count * self.bits // 8 if count and self.bits else None

    def _contiguous_elements(self) -> int | None:
        is_transposed = re.search(r"\bisTransposed? = true", self.layout)
        match self.kind:
            case "blocked":
                each, order = self.parameter("sizePerThread"), self.parameter("order")
                is_sound = order and order[0] < min(len(each), len(self.sizes))
                return min(each[order[0]], self.sizes[order[0]]) if is_sound else None
            case "linear":
                bases = self._bases("register")
                doublings = (basis == [step << n for step in bases[0]] for n, basis in enumerate(bases))
                return 1 << len(list(takewhile(bool, doublings))) if bases and sum(bases[0]) == 1 else 1
            case "dot_op":
                return next(iter(self.parameter("kWidth")), None)
            case "nvidia_mma":
                return 2
            case "amd_mfma":
                return 4 if is_transposed else 1
            case "amd_wmma":
                return 8 if is_transposed and self.parameter("version") != [1] else 1
        return None

    def _bases(self, name: str) -> list[list[int]]:
        match = re.search(rf"\b{name} = \[((?>(?:\[[\d, ]*+\](?:, )?)*))\]", self.layout)
        rows = re.findall(r"\[(.*?)\]", match[1]) if match else []
        return [[int(each) for each in re.findall(r"\d{1,9}", row)] for row in rows]


def shaped(text: str) -> Shaped | None:
    """The first in the text."""
    match = _SHAPED.search(text)
    return Shaped(tuple(map(int, match[1].split("x")[:-1])), match[3], match[4] or "") if match else None
