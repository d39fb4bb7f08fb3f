"""What runs an op of the final IR: kernels that the compiler generated, or a library."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from irlens_instrument.ir.choices import Config


class Launch(NamedTuple):
    """One start of a generated kernel. On a CPU only its name is known."""

    kernel: str
    grid: tuple[int, ...] | None = None
    threads: tuple[int, ...] | None = None
    """Of each block."""
    dynamic_shared_bytes: int | None = None


class Runner(NamedTuple):
    """It has launches, a library, or a reason why neither is known."""

    op: str
    """The op that is started: for one inside a fusion, that fusion."""
    emitter: Config | None = None
    """What generated its kernels."""
    launches: Sequence[Launch] = ()
    library: Config | None = None
    """Who runs it, if the compiler generated no code for it."""
    unknown_because: str | None = None
    child: str | None = None
    """If another compiler made its kernel: the op by which that compile names its parent."""


class Runners(Protocol):
    """Those of one compile."""

    def of(self, line: int) -> Runner | None:
        """For the op that begins on a line of the final IR. None if it starts nothing, as a tuple or a loop."""

    def launches(self) -> Mapping[str, Sequence[Launch]]:
        """By the name of each op that starts generated kernels."""
