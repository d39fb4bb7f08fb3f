"""What the earlier snapshots of a kernel know about its shared buffers. Merging drops their sizes and shapes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from irlens_instrument.ir.brackets import outside_brackets
from irlens_instrument.ir.protocol import is_in_library
from irlens_instrument.ir.script.declarations import Array, integer
from irlens_instrument.ir.script.memory.kernels import KernelText, Shared

_SPLIT_OFF = re.compile(r"(.+)_kernel(?:_?(\d{1,6}))?")
_COPY_NUMBER = re.compile(r"_\d++$")
_SIGN = re.compile(r"[()\[\]:]| [-+] ")


class Past(NamedTuple):
    """The kernels of one snapshot, and its source lines, from 0."""

    kernels: Sequence[KernelText]
    sources: Mapping[int, str]


class Version(NamedTuple):
    buffer: Shared
    kernel: KernelText
    sources: Mapping[int, str]


class History:
    """One buffer's versions, from the present to the frontend."""

    def __init__(self, present: Version, earlier: Sequence[Past]) -> None:
        self._versions = [present]
        for past in earlier:
            buffer, kernel, _ = self._versions[-1]
            if (before := same_kernel(kernel, past.kernels)) and (same := _same_buffer(buffer, before)):
                self._versions.append(Version(same, before, past.sources))
        self._allocated = [each.buffer for each in self._versions if not each.buffer.inside]
        self._arrays = [each.array for each in self._allocated if each.array]

    @property
    def name(self) -> str:
        """As the user wrote it, or as the pass did that made it."""
        first = self._versions[-1].buffer.name
        stem = _COPY_NUMBER.sub("", first)
        is_printers = stem == self._versions[0].buffer.name and stem not in self._versions[-1].kernel.buffers
        return stem if is_printers else first

    @property
    def bytes(self) -> int | None:
        present = self._versions[0].buffer
        if not present.inside or self._is_seen_before_merge:
            return self._arrays[0].bytes
        # A view may claim one element, or the part that one statement uses.
        claimed, written = present.array and present.array.bytes, self._arrays and self._arrays[-1].bytes
        is_credible = claimed and present.array and present.array.dimensions != ("1",)
        return claimed if is_credible and (not written or (claimed or 0) % written == 0) else None

    @property
    def stages(self) -> int | None:
        if self._staging:
            return self._staging[0]
        is_unchanged = len(self._arrays) > 1 and any(each.is_in_block for each in self._allocated)
        return 1 if is_unchanged and self._shape_of(self.bytes) else None

    @property
    def shape(self) -> str:
        """Of one stage. The earliest that has the present size, since later ones are swizzled or flat."""
        size, present = self.bytes, self._versions[0].buffer.array
        array = self._shape_of(size and size // (self.stages or 1)) or (self._staging and self._staging[1])
        return str(array or next(iter(self._arrays[-1:] if size is None else self._arrays), present or ""))

    @property
    def _staging(self) -> tuple[int, Array] | None:
        """Each pass that pipelines puts a dimension in front. This is their product, and the array before that."""
        stages, one = 1, None
        for later, former in pairwise(self._arrays):
            count = integer("".join(later.dimensions[:1])) or 0
            if later.dimensions[1:] == former.dimensions and count > 1:
                stages, one = stages * count, former
        return (stages, one) if one else None

    @property
    def offset(self) -> int | None:
        """TVM's own merge adds it to every subscript, in elements."""
        present = self._versions[0].buffer
        if not present.inside or present.offset is not None:
            return integer(present.offset or "")
        if not self._is_seen_before_merge or not (original := self._allocated[0].first_index):
            return None
        terms, constant = _terms(original)
        for index in (each.buffer.first_index for each in self._versions if each.buffer.inside):
            if index and (merged := _terms(index))[0] == terms and (bits := self._arrays[0].bits):
                return (merged[1] - constant) * bits // 8
        return None

    @property
    def source(self) -> str | None:
        """Where it is allocated, or else first used. A line of a library counts only if the kernel is in one."""
        is_library = all(map(is_in_library, self._versions[-1].sources.values()))
        return next((each for each in filter(None, self._sources()) if is_library or not is_in_library(each)), None)

    def _sources(self) -> Iterator[str | None]:
        for buffer, kernel, sources in reversed(self._versions):
            yield sources.get(buffer.line - 1)
            yield from (sources.get(each.line - 1) for each in kernel.accesses.values() if buffer.name in each.names)

    @property
    def _is_seen_before_merge(self) -> bool:
        return bool(self._allocated) and not self._allocated[0].is_in_block

    def _shape_of(self, size: int | None) -> Array | None:
        return next((each for each in reversed(self._arrays) if size and each.bytes == size), None)


def same_kernel(kernel: KernelText, earlier: Sequence[KernelText]) -> KernelText | None:
    """Splitting the host from the device turns the second kernel of `f` into the function `f_kernel_1`."""
    wanted = [(kernel.function, kernel.number)]
    if split := _SPLIT_OFF.fullmatch(kernel.function):
        wanted.append((split[1], int(split[2] or 0)))
    return next((each for key in wanted for each in earlier if (each.function, each.number) == key), None)


def _same_buffer(buffer: Shared, earlier: KernelText) -> Shared | None:
    """The printer numbers a name that is taken, and a pass may allocate under the name of a view."""
    stem = _COPY_NUMBER.sub("", buffer.name)
    alike = [each for each in earlier.buffers.values() if _COPY_NUMBER.sub("", each.name) == stem]
    found = earlier.buffers.get(buffer.name) or (alike[0] if len(alike) == 1 else earlier.owners.get(buffer.name))
    return found if found and found.scope == buffer.scope and found.name in earlier.buffers else None


def _terms(index: str) -> tuple[list[str], int]:
    """The terms of a subscript that are not constant, and the sum of the others. Of a slice, its start."""
    terms, start, sign = [], 0, "+"
    for token in outside_brackets(_SIGN.finditer(f"{index}:")):
        terms.append(sign + index[start : token.start()])
        start, sign = token.end(), token[0].strip()
        if sign == ":":
            break
    constants = [term for term in terms if re.fullmatch(r"[-+]\d{1,18}", term)]
    return sorted(term for term in terms if term not in constants), sum(map(int, constants))
