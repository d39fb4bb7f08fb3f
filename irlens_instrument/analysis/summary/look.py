"""What looking into one compile shows. None is unknown.

These records are kept between commands, so this file imports none of the analyses that fill them in.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from irlens_instrument.analysis.cost.figures import Cost
from irlens_instrument.analysis.finding import Finding
from irlens_instrument.analysis.scope import Scope
from irlens_instrument.ir.cost.doubts import Claim
from irlens_instrument.ir.memory.model import known_sum


class Line(NamedTuple):
    source: str | None
    kind: str
    """What it mainly does."""
    share: float
    """Of what `Figures.measure` names."""
    cost: Cost


class Exchange(NamedTuple):
    """The collectives of one kind that one line leads to."""

    op: str
    source: str | None
    executions: int
    bytes: int | None
    serves: str | None
    """The op of the program that they were made for."""


class Memory(NamedTuple):
    reserved: int | None = None
    limit: int | None = None
    estimated: bool = False
    is_on_chip: bool = False

    @property
    def fits(self) -> bool:
        """As far as is known."""
        return not self.limit or (self.reserved or 0) <= self.limit


class Kernel(NamedTuple):
    name: str
    registers: int | None
    spill_bytes: int | None
    blocks_per_sm: int | None
    limited_by: str | None


@dataclass(frozen=True)
class Figures:
    device: str | None = None
    unit: str | None = None
    """What the cost is for, in words."""
    cost: Cost = Cost(None, None, None, None)  # noqa: RUF009
    bounds: Mapping[str, Claim] = field(default_factory=dict)
    runs: int | None = None
    """Those of the profile."""
    measure: str = ""
    """By what `lines` are the costliest."""
    lines: Sequence[Line] = ()
    memory: Memory = Memory()  # noqa: RUF009
    exchanges: Sequence[Exchange] = ()
    """The most bytes first."""
    are_exchanges_exact: bool = True
    kernels: Sequence[Kernel] = ()

    @property
    def collectives(self) -> int:
        return sum(exchange.executions for exchange in self.exchanges)

    @property
    def communicated(self) -> int | None:
        return known_sum(exchange.bytes for exchange in self.exchanges)


@dataclass(frozen=True)
class Look:
    """What looking into one compile shows."""

    figures: Figures = field(default_factory=Figures)
    findings: Sequence[Finding] = ()
    hints: Sequence[Finding] = ()
    is_checked: bool = False
    """Whether any rule or hint applies to it."""
    unseen: Mapping[str, str] = field(default_factory=dict)
    """Why, for each hint that could not be looked for."""
    scope: Scope = field(default_factory=Scope)
    is_read: bool = True
