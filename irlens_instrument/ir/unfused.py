"""Why a compiler left an op out of its consumers' kernels, and what that costs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Consumer(NamedTuple):
    name: str
    source: str | None
    bytes: int | None
    """Of the part of the result that it takes. None for a loop or a branch, whose ops may read it or not."""


class Unfused(NamedTuple):
    op: str
    """For an op inside a fusion, that fusion."""
    consumers: Sequence[Consumer]
    written_bytes: int | None
    """Of what they take, in one execution."""
    is_upper_bound: bool
    """Whether a side slices, and so may touch only a part."""
    sentence: str
    """Names the consumers and the cause."""
    logged: str
    """The compiler's own words."""

    @property
    def bytes(self) -> int | None:
        """Written once, and read by each consumer."""
        parts = [self.written_bytes, *(consumer.bytes for consumer in self.consumers)]
        return None if None in parts else sum(part or 0 for part in parts)
