"""Spaces, buffers, offsets and live ranges. Users see these records, so lines count from 1. None means unknown."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from irlens_instrument.phrases import counted

BufferKind = Literal["argument", "output", "constant", "temporary"]
When = Literal["later", "next trip", "concurrently"]


class Buffer(NamedTuple):
    name: str
    bytes: int | None
    allocation: str
    """The key in `Space.allocations` of what it lies in."""
    offset: int | None
    """From the start of its allocation."""
    shape: str
    live: tuple[int, int] | None
    """The first and the last step of the space's schedule or, where there is none, line of the IR."""
    kind: BufferKind = "temporary"
    source: str | None = None
    op_name: str | None = None
    made_by: str | None = None
    stages: int | None = None
    """How many copies of `shape` a software pipeline keeps in it."""
    view_of: str | None = None
    """The buffer whose bytes it is another name for."""
    lines: tuple[int, ...] = ()
    """Where the IR defines it, and then where it is used."""


class Conflict(NamedTuple):
    """`writer` is written over bytes of `victim` that are still to be read."""

    writer: str
    victim: str
    write_line: int | None = None
    read_line: int | None = None
    when: When = "later"


@dataclass(frozen=True)
class Space:
    """One kind of memory, as one function or a whole module uses it."""

    function: str | None
    name: str
    allocations: Mapping[str, int | None]
    """The bytes of each block that is reserved."""
    buffers: Sequence[Buffer]
    conflicts: Sequence[Conflict] | None
    pool: str
    """The memory that it is part of. The spaces of one function and pool must fit together."""
    limit: int | None = None
    is_on_chip: bool = False
    is_planned: bool = True
    """False if passes are still to lay it out, so that its total may change."""
    schedule: Sequence[str] | None = None
    """The instruction at each step, for a program that is one long schedule. None for a kernel."""
    reported_peak: int | None = None
    """The step that the compiler's own report calls the peak."""
    is_searched: bool = True
    """False if `conflicts` is None because irlens looks for none in this language."""
    earlier_text: str | None = None
    """The IR that the buffers were read from, and whose lines they count, if this one no longer has them."""
    lines_after: str | None = None
    """The id of the pass whose output that is. The analysis fills it in."""

    @property
    def total(self) -> int | None:
        return known_sum(self.allocations.values())


class Unplaced(NamedTuple):
    """Memory that a function needs, and that is in none of its spaces."""

    function: str
    what: str
    bytes: int | None
    """At most."""


class Totals(NamedTuple):
    """Of one device. `aliased` is in both `arguments` and `outputs`."""

    arguments: int
    outputs: int
    aliased: int
    temporaries: int


class Donation(NamedTuple):
    argument: str
    reused: bool
    bytes: int | None = None
    reason: str | None = None
    """Why it was not reused, where the shapes show it."""


class Kernel(NamedTuple):
    """What the device's assembler says of one kernel. The counts are for each thread."""

    function: str
    registers: int | None = None
    spill_bytes: int | None = None
    """Of the stores."""
    spill_load_bytes: int | None = None
    stack_bytes: int | None = None
    static_shared_bytes: int | None = None
    """For each block."""
    unknown_because: str | None = None
    """Why `registers` is None."""
    scalar_registers: int | None = None
    """AMD's, which all threads of a wave share."""
    spilled_scalar_registers: int | None = None
    waves: int | None = None
    """How many of AMD's waves LLVM expects to fit on a SIMD."""
    warnings: tuple[str, ...] = ()
    """Of a likely loss of speed."""

    @property
    def spills(self) -> bool:
        return bool(self.spill_bytes or self.spilled_scalar_registers)

    @property
    def spilled(self) -> str:
        """`1,160 B spilled`, or nothing."""
        parts = [f"{self.spill_bytes:,} B"] if self.spill_bytes else []
        parts += [counted(self.spilled_scalar_registers, "scalar register")] if self.spilled_scalar_registers else []
        return f"{' and '.join(parts)} spilled" if parts else ""


HOST = "host"
"""The pool that a budget for the device leaves out."""


class Estimate(NamedTuple):
    cause: str
    """Why there are no exact figures."""
    advice: str
    """How to get them, if there is a way."""
    origin: str
    """The IR that it rests on."""
    is_per_device: bool
    """False for a module that is not yet partitioned, whose arrays are whole."""


@dataclass(frozen=True)
class Plan:
    """All the memory of one compile."""

    spaces: Sequence[Space]
    totals: Totals | None = None
    donations: Sequence[Donation] = ()
    gaps: Sequence[str] = ()
    """What is cut off or unread in the files that it comes from."""
    notes: Sequence[str] = ()
    name: str | None = None
    """Of the program, where the artifacts know it better than the dump's file names do."""
    unplaced: Sequence[Unplaced] = ()
    estimate: Estimate | None = None
    """Set if the compiler has not laid the memory out, and irlens worked it out from the IR."""
    saved: Sequence[Buffer] | None = None
    """What a forward pass keeps for its backward pass, where the two are graphs of their own."""


def known_sum(sizes: Iterable[int | None]) -> int | None:
    """None if any is."""
    parts = list(sizes)
    return None if None in parts else sum(filter(None, parts))


def overlap(one: Buffer, other: Buffer) -> bool:
    """Whether they are known to share bytes."""
    if one.offset is None or other.offset is None or not one.bytes or not other.bytes:
        return False
    is_apart = one.offset + one.bytes <= other.offset or other.offset + other.bytes <= one.offset
    return one.allocation == other.allocation and not is_apart
