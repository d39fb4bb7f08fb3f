"""What a profile of a run says of a compile's ops."""

from __future__ import annotations

from collections.abc import Collection, Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from irlens_instrument.dumps.model import Compile
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.structure import Node


class Timed(NamedTuple):
    """An op or a loop. Its calls and seconds are summed over all devices and runs."""

    name: str
    op: str
    calls: int
    seconds: float
    source: str | None
    line: int | None = None
    """That of its row in the skeleton, which for an asynchronous op is its wrapper's."""
    kind: str = "computation"
    lower_bound: bool = False
    """Whether some of its time may be missing, since the profile does not show whose that is or how long."""


@dataclass(frozen=True)
class Timing:
    ops: Sequence[Timed]
    """The slowest first. No op's time includes another's."""
    loops: Sequence[Timed]
    """Each has the time of the ops inside it."""
    devices: int
    runs: int | None
    doubts: Sequence[str]
    unattributed_seconds: float = 0
    """Those of the program's kernels whose instruction is not known."""

    @property
    def seconds(self) -> float:
        return sum(op.seconds for op in self.ops) + self.unattributed_seconds

    def by_source(self) -> list[Timed]:
        lines: dict[str | None, Timed] = {}
        for op in self.ops:
            so_far = lines.get(op.source, Timed("", "", 0, 0, op.source))
            lines[op.source] = so_far._replace(
                calls=so_far.calls + op.calls,
                seconds=so_far.seconds + op.seconds,
                lower_bound=so_far.lower_bound or op.lower_bound or self.unattributed_seconds > 0,
            )
        return slowest_first(lines.values())


class ProfileFiles(Protocol):
    def programs(self, likely: str) -> Container[str]:
        """The names of all that ran. `likely` is the one whose times will probably be asked for."""

    def timing(self, compile: Compile, module: Module, skeleton: Sequence[Node]) -> Timing:
        """Raises `InputError` if the profile has no run of this program."""


def slowest_first(rows: Collection[Timed]) -> list[Timed]:
    return sorted(rows, key=lambda row: -row.seconds)
