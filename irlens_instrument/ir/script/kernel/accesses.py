"""The plain loads and stores of one statement of TIR, as wide as the generated code has them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from irlens_instrument.ir.brackets import outside_brackets, split_commas
from irlens_instrument.ir.kernels.activity import WIDEST, Kind
from irlens_instrument.ir.script.kernel.indices import divisor, variables
from irlens_instrument.ir.script.kernel.places import Buffer, Place, Subscript, Target

Space = Literal["global", "shared", "tensor"]
_SPACES: tuple[Space, ...] = ("global", "shared", "tensor")
_ADDRESS = re.compile(r"(?:T\.(ld|st)g(\d{1,3})\()?T\.(?:address_of|access_ptr)\($")
_RAMP = re.compile(r"T\.Ramp\((.*), ([^,]++), (\d{1,9})\)")
_VECTOR = re.compile(r'T\.(?:Ramp|Broadcast)\(.*, (\d{1,9})\)|"u?int\d++x(\d{1,9})"')
_SLICING = re.compile(r"[()\[\]:]")
_FIRST_WITH_32_BYTES = 100
_PRINTS_C = ("cuda", "metal", "opencl")
"""The targets for which TVM's code generator prints source. LLVM loads a vector wherever it starts."""


class Operation(NamedTuple):
    kind: Kind
    means: str = ""
    """Empty for a plain load or store."""
    buffer: Buffer | None = None
    """For a copy, the side that is further from the registers."""
    position: str = ""
    """The text of its index."""
    lanes: int | None = None
    """The buffer's elements in one access."""
    accesses: int = 1
    is_asynchronous: bool = False
    shape: str = ""
    """Of a matrix instruction."""
    types: tuple[str, ...] = ()
    """Those that a matrix instruction names, its operands' first."""
    op: str = ""
    """The IR's name for a matrix instruction."""

    @property
    def space(self) -> Space | None:
        return next((space for space in _SPACES if self.buffer and self.buffer.space == space), None)

    @property
    def start(self) -> str:
        """The last index of its first element."""
        return _vector("".join(split_commas(self.position)[-1:]))[0]

    @property
    def instruction(self) -> str:
        return f"{self.means} {self.shape}".strip()

    @property
    def width(self) -> int | None:
        return -(-self.bits // 8) if self.bits else None

    @property
    def bits(self) -> int | None:
        """Of one access."""
        element = self.buffer.bits if self.buffer else None
        return element * self.lanes if element and self.lanes else None


def accesses(place: Place) -> Iterator[Operation]:
    """The plain loads and stores of global and shared memory."""
    text = place.text
    for subscript in place.subscripts():
        buffer, index, start = subscript
        if buffer.space not in ("global", "shared"):
            continue
        address = _ADDRESS.search(text, max(start - 40, 0), start)
        if address is None:
            lanes, count = _spread(subscript, place)
            yield Operation("load" if start else "store", "", buffer, index, lanes, count)
        elif address[2] and buffer.bits:
            kind: Kind = "store" if address[1] == "st" else "load"
            yield Operation(kind, "", buffer, index, int(address[2]) // buffer.bits)


def on_hardware(access: Operation, target: Target) -> Operation:
    """The device's compiler makes several accesses of a vector that is wider than the hardware's."""
    has_wider = target.is_tilelang and target.capability >= _FIRST_WITH_32_BYTES and access.space == "global"
    widest = WIDEST * 8 * (2 if has_wider else 1)
    parts, rest = divmod(access.bits or 0, widest)
    if access.means or parts < 2 or rest or not (access.lanes and (target.capability or target.is_amd)):
        return access
    return access._replace(lanes=access.lanes // parts, accesses=access.accesses * parts)


def promised_lanes(place: Place, text: str) -> int:
    """The width that a loop around the statement promises, before a pass has made vectors of it."""
    loops = [loop for _, loop in place.loops() if loop.kind == "vectorized" and loop.trips]
    used = variables(place.spelled_out(text)) if loops else set()
    return next((loop.trips or 1 for loop in loops if loop.variable in used), 1)


def splits_unaligned_loads(target: Target) -> bool:
    """Whether the code generator loads single elements for a vector that does not start at a multiple of its length."""
    return target.kind in _PRINTS_C and not target.is_tilelang


def _spread(subscript: Subscript, place: Place) -> tuple[int | None, int]:
    """The neighbouring elements in one access, and the accesses. A stride or a gather takes them one by one."""
    last = "".join(split_commas(subscript.text)[-1:])
    start, stride, lanes = _vector(last)
    if lanes == 1:
        return promised_lanes(place, subscript.text), 1
    if lanes is None:
        return None, 1
    is_checked = subscript.start > 0 and splits_unaligned_loads(place.target)
    if stride != "1" or (is_checked and divisor(start, {}) % lanes):
        return 1, lanes
    return lanes, 1


def _vector(index: str) -> tuple[str, str | None, int | None]:
    """The start, the stride and the lanes of one dimension's index. A gather has no stride."""
    colons = [colon.start() for colon in outside_brackets(_SLICING.finditer(index))]
    start, *rest = (index[left + 1 : right] for left, right in pairwise([-1, *colons, len(index)]))
    if rest:
        stride = rest[1] if len(rest) > 1 else "1"
        length = _length(start, rest[0])
        if length and re.fullmatch(r"[1-9]\d{0,8}", stride):
            return start, stride, -(-length // int(stride))
        return start, stride, None if stride == "1" else 1
    ramp = _RAMP.fullmatch(index)
    if ramp and len(split_commas(index[len("T.Ramp(") : -1])) == 3:
        return ramp[1], ramp[2].strip(), int(ramp[3]) or None
    if vector := _VECTOR.search(index):
        return index, None, int(vector[1] or vector[2]) or None
    inner = re.search(r"\[([^\[\]]*+)\]", index)
    return index, None, _vector("".join(split_commas(inner[1])[-1:]))[2] if inner else 1


def _length(start: str, stop: str) -> int | None:
    if re.fullmatch(r"\d{1,18}:\d{1,18}", f"{start}:{stop}"):
        return max(int(stop) - int(start), 0)
    more = stop.removeprefix(f"{start} + ")
    return int(more) if re.fullmatch(r"\d{1,9}", more) else None
