"""What one op of a kernel does on the hardware, and which optimizations it missed. Line numbers count from 0."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from irlens_instrument.ir.protocol import Query, users_own
from irlens_instrument.ir.structure import Nest

Kind = Literal["load", "store", "atomic", "matmul", "reduction", "scan", "gather", "histogram", "conversion", "wait"]
Optimization = Literal["vectorize", "asynchronous", "pipeline", "mma"]
WIDEST = 16
"""The bytes of the widest access that most targets have."""
FREE, SHUFFLES, SHARED = "nothing", "shuffles", "shared memory"
"""The `means` of a conversion or a reduction."""
NARROWEST_COPY = 4
"""The bytes of the narrowest asynchronous copy."""
FIRST_WITH_COPIES = 80
"""The compute capability that brought asynchronous copies."""


class Miss(NamedTuple):
    """Each text is a clause with no full stop: `{seen}: {cause}.`"""

    what: Optimization
    seen: str
    """`2 bytes, not 16`."""
    cause: str | None = None
    """In the user's own terms. None unless it is proven."""
    fix: str | None = None
    is_likely_gain: bool = False
    """Whether a well-tuned kernel would not have it, so that `check` may give a hint."""


class Activity(NamedTuple):
    kind: Kind
    sources: tuple[str, ...]
    """Each `file:line` of its call stack, the innermost first."""
    line: int
    nest: Nest
    """The loops that one thread runs around it."""
    means: str = ""
    """`cp.async`, `TMA`, `wgmma m64n64k16`, `shuffles`. Empty for a plain load or store."""
    count: int | None = 1  # type: ignore[assignment]
    """The accesses that one thread makes each time that it gets here."""
    space: Literal["global", "shared", "tensor"] | None = None
    """The memory that an access reads or writes. For a copy, the side that is further from the registers."""
    width: int | None = None
    """The bytes of one access by one thread."""
    element_bytes: float | None = None
    is_asynchronous: bool = False
    precision: str | None = None
    """What a matmul multiplies in."""
    bytes: int | None = None
    """What a conversion or a reduction sends through shared memory, or a bulk copy moves, for each block."""
    loop: str | None = None
    """The source line of the innermost loop around it."""
    missed: Sequence[Miss] = ()
    loop_line: int | None = None
    """Where that loop is in the IR. It tells apart the copies of a loop that was inlined twice."""
    warps: str | None = None
    """In a specialized kernel, the name of those that run it."""

    @property
    def source(self) -> str | None:
        return users_own(self.sources)

    @property
    def is_access(self) -> bool:
        return self.kind in ("load", "store", "atomic")

    @property
    def is_on_chip(self) -> bool:
        return self.space in ("shared", "tensor")

    @property
    def is_scalar(self) -> bool:
        return self.width is not None and self.width == self.element_bytes

    @property
    def executions(self) -> int | None:
        """By one thread. A loop of unknown length counts as one trip."""
        return None if self.count is None else self.count * self.nest.trips

    def is_from(self, query: Query) -> bool:
        return any(map(query.names_source, self.sources))


class Survey(NamedTuple):
    """What the IR says of one kernel."""

    name: str
    activities: Sequence[Activity]
    threads: int | None = None
    """Of one block."""
    shared_bytes: int | None = None
    """Static and dynamic, for one block."""
    tensor_columns: int | None = None
    """Of tensor memory, for one block."""
    architecture: str | None = None
    """`sm_90` or `gfx942`, if the IR names it."""
