"""Which ops came from which earlier ones. Lines count from 0."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from irlens_instrument.ir.module import Module
from irlens_instrument.ir.protocol import Segment
from irlens_instrument.ir.structure import Paths

Event = Literal[
    "",
    "introduced",
    "lost",
    "combined",
    "made asynchronous",
    "made synchronous",
    "rewritten",
    "lowered",
    "hoisted",
    "sunk",
    "fused",
    "unfused",
    "inlined",
    "outlined",
    "cloned",
    "edited",
    "renamed",
    "translated",
]
"""What a pass did to an instruction. `lost` means that it may be an earlier one, and nothing shows which."""

Mesh = Mapping[str, int]
"""The size of each named axis, the slowest first."""


class Link(NamedTuple):
    earlier: tuple[int, ...]
    """Its lines before the pass: several if it was combined from several, and none if it is new or lost."""
    event: Event = ""
    detail: str = ""


class Descent(ABC):
    """How the ops of a text come from those of the text before it."""

    @abstractmethod
    def of(self, line: int) -> Link: ...

    @abstractmethod
    def links(self) -> Iterable[tuple[int, Link]]:
        """Every op that is not `untouched`, with its line."""

    def untouched(self) -> Iterable[Segment]:
        """The lines that stayed as they were."""
        return ()

    def doubtful(self) -> Iterable[int]:
        """The earlier lines that no link leads to, and that may live on all the same."""
        return ()

    def stand_in(self, earlier_line: int) -> int | None:
        """For an op that is gone or now unused: the one that its users read in its place, if they live on."""
        return None

    def resharding(self, line: int, meshes: Sequence[Mesh]) -> Resharding | None:
        """For a collective that this pass introduced. None if the earlier text has no shardings around it."""
        return None


class Sharded(NamedTuple):
    """A value before partitioning."""

    name: str
    what: str
    """Its op, or `argument w`."""
    source: str | None
    sharding: str
    """By the names of the mesh's axes, where they are known."""


class Resharding(NamedTuple):
    """The values between which a partitioner put a collective."""

    producer: Sharded
    consumer: Sharded
    is_partial: bool = False
    """Whether the collective adds up the producer's partial results."""
    needed_by: Literal["producer", "consumer", None] = None
    """Which of the two reads elements that other devices hold, where the dump shows that."""
    unsplit: Literal["needlessly", "opaque", None] = None
    """Set if that one runs whole on each device although it treats the shards apart, or may."""
    operands: Sequence[Sharded] = ()
    """The producer's, where the cause may lie with them."""
    beside: Sequence[Sharded] = ()
    """The consumer's other operands."""
    is_of_result: bool = False
    """Whether the consumer's sharding is that of its result, and not the one in which it asks for the value."""
    partitioned_names: Sequence[str] = ()
    """The instructions that hold the producer's value, by which a warning may name it."""
    parameter: str | None = None
    """The producer's number, if it is a parameter. A warning calls them all by one name."""


class Subject(NamedTuple):
    """One instruction."""

    name: str
    opcode: str
    op: str
    """As a skeleton prints it: `fusion:loop`."""
    shape: str
    lines: range
    work_line: int
    """Where the op that it stands for begins: its own line, or that of the one op which it only wraps."""
    function: str
    nests: Paths
    """Empty if nothing runs it."""
    source: str | None
    consumer: str | None
    """The instruction whose line `source` is, if it has none of its own."""
    op_name: str | None
    kernel: str | None = None
    """The fusion that it is part of."""
    contents: Mapping[str, int] = {}
    """For a fusion, how many of each op it holds."""
    topology: str | None = None
    bytes: int | None = None
    loops: Sequence[str] = ()
    """The names of the loops around it, the innermost first."""
    layers: Sequence[str] = ()
    """Its name, and those of the ops that it only wraps."""
    is_conditional: bool = False
    is_constraint: bool = False
    """Whether it only asks for a sharding."""
    stands_for: tuple[str, int] | None = None
    """For a library call, or a fusion with an emitter of its own: the op that it is there for, and the line of that."""


class Lineage:
    """For a language that knows more of its ops' history than their roles, operands and sources show."""

    def descent(self, earlier: Module, *, keeps_names: bool) -> Descent | None:
        """`keeps_names` is false after a pass that may have given one instruction's name to another."""
        return None

    def subject(self, line: int) -> Subject | None:
        """The instruction that begins on a line."""
        return None

    def reasons(self, line: int) -> Sequence[str]:
        """What the text itself shows about why an instruction is there."""
        return ()

    def reasons_together(self, lines: Sequence[int]) -> Sequence[str]:
        """The same for all the instructions that one line of the program became."""
        return ()
