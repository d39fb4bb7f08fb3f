"""The elements of its arguments that a function of TIR reads and writes. Each counts once in each direction."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.script.cost.indices import Domain, Sum, are_independent
from irlens_instrument.ir.script.cost.types import in_hlo
from irlens_instrument.ir.script.declarations import ALLOCATES, Array, declaration, integer
from irlens_instrument.ir.script.syntax import CallSyntax

_MOST_TRACED = 1 << 26
"""Of a larger buffer it is known only whether an access covers all of it."""
Stream = tuple[str, bool]
"""A buffer, and whether it is written."""


class Buffer(NamedTuple):
    home: str
    """The buffer that it is a view of, or its own name."""
    array: ArrayType
    extents: tuple[int, ...]
    """With 1 for a size that is known only at run time."""
    is_outside: bool
    """Whether it is in global memory, and not one of the function's temporaries."""
    is_aligned: bool = True
    """Whether its elements are those of its home, in the same order."""


@dataclass
class _Touched:
    """A set has a bit for each element, and is -1 for all."""

    surely: int = 0
    perhaps: int = 0
    bits: int = 0
    """Those counted so far."""


class Traffic:
    def __init__(self) -> None:
        self.buffers: dict[str, Buffer] = {}
        self._touched: defaultdict[Stream, _Touched] = defaultdict(_Touched)
        self._homes: dict[str, Buffer] = {}

    def declare(self, name: str, call: CallSyntax) -> None:
        if call.name == "view":
            self._view(name, call)
            return
        shape, dtype, scope, settings = declaration(call)
        base = self.buffers.get(re.split(r"[.\[]", settings.get("data") or settings.get("of", ""))[0])
        declared = Array.parse(shape, dtype)
        array = in_hlo(declared.type)
        extents = tuple(1 if (extent := integer(text)) is None else extent for text in declared.dimensions)
        if base is None:
            is_outside = (scope.startswith("global") or not scope) and not ALLOCATES.fullmatch(call.callee)
            self.buffers[name] = self._homes[name] = Buffer(name, array, extents, is_outside)
        else:
            self.buffers[name] = _seen_as(base, array, extents, is_plain="elem_offset" not in settings)

    def _view(self, name: str, call: CallSyntax) -> None:
        """`a.view(3200)`."""
        if base := self.buffers.get(call.callee.partition(".")[0]):
            extents = tuple(integer(argument) or 0 for argument in call.arguments)
            self.buffers[name] = _seen_as(base, base.array, extents, is_plain=not call.keywords)

    def stream(self, name: str, *, is_write: bool) -> Stream | None:
        """None for a buffer whose accesses are no traffic."""
        buffer = self.buffers.get(name)
        return (buffer.home, is_write) if buffer and buffer.is_outside else None

    def touch(self, name: str, indices: Sequence[Sum | None], domain: Domain, accesses: int, *, is_write: bool) -> int:
        """The bytes that no earlier access has moved. Where the indices do not tell, as many as there may be."""
        stream = self.stream(name, is_write=is_write)
        if stream is None or not accesses:
            return 0
        buffer, home, touched = self.buffers[name], self._homes[stream[0]], self._touched[stream]
        width, size = buffer.array.bits or 0, prod(home.extents)
        domain, position = _position(buffer, indices, domain)
        found = None if position is None else _elements(position, size)
        fresh = accesses
        if found is not None:
            fresh = min(_count(found | touched.perhaps, size) - _count(touched.perhaps, size), accesses)
            touched.surely |= found if domain.is_placed else 0
            # Elements that were not counted must be counted when another access has them.
            touched.perhaps |= found if fresh < accesses or _count(found, size) == accesses else 0
        before = touched.bits
        touched.bits = min(before + fresh * width, size * (home.array.bits or 0))
        return (touched.bits + 7) // 8 - (before + 7) // 8

    def has_touched(self, stream: Stream | None) -> bool:
        return stream is not None and self._touched[stream].bits > 0

    def is_exact(self, stream: Stream) -> bool:
        """Once all accesses have been seen."""
        home, touched = self._homes[stream[0]], self._touched[stream]
        return touched.bits == _count(touched.surely, prod(home.extents)) * (home.array.bits or 0)

    def is_sized(self, stream: Stream) -> bool:
        return self._homes[stream[0]].array.dimensions is not None


def _seen_as(base: Buffer, array: ArrayType, extents: tuple[int, ...], *, is_plain: bool) -> Buffer:
    is_same = (prod(extents), array.bits) == (prod(base.extents), base.array.bits)
    return Buffer(base.home, array, extents, base.is_outside, base.is_aligned and is_same and is_plain)


def _position(buffer: Buffer, indices: Sequence[Sum | None], domain: Domain) -> tuple[Domain, Sum | None]:
    """Among the elements of its home. What lies beyond a buffer's edge is not touched, as in a ragged tile."""
    known = [index for index in indices if index is not None]
    if not buffer.is_aligned or not len(known) == len(indices) == len(buffer.extents):
        return domain, None
    for index, extent in zip(known, buffer.extents, strict=True):
        domain = domain if _is_inside(domain.clipped(index), extent) else domain.within(index, 0, extent)
    position = Sum()
    for index, extent in zip(known, buffer.extents, strict=True):
        own = domain.clipped(index)
        if own is None or not _is_inside(own, extent):
            return domain, None
        position = own.plus(position, extent)
    return domain, position if are_independent(position.terms) else None


def _is_inside(index: Sum | None, extent: int) -> bool:
    return index is not None and index.span.start >= 0 and index.span.stop <= extent


def _elements(position: Sum, size: int) -> int | None:
    steps = sorted((abs(factor), digit.extent) for digit, factor in position.terms.items())
    run = 1
    while steps and steps[0][0] <= run:
        step, extent = steps.pop(0)
        run += step * (extent - 1)
    if run == size:
        return -1
    if size > _MOST_TRACED:
        return None
    found = ((1 << run) - 1) << position.span.start
    for step, extent in steps:
        copies = 1
        while copies < extent:
            more = min(copies, extent - copies)
            found, copies = found | found << step * more, copies + more
    return found


def _count(elements: int, size: int) -> int:
    return size if elements < 0 else elements.bit_count()
