"""What one op costs, and what several do together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from irlens_instrument.ir.cost.device import Bound, Floor
from irlens_instrument.ir.cost.work import Kind, Work

Tally = Literal["flops", "bytes", "floor", "scalar", "matrix", "least"]
"""A sum over a program. Each takes the branches that make it largest, and `least` those with the fewest flops."""


class Cost(NamedTuple):
    """For one run on one device, over all executions."""

    flops: int | None
    bytes: int | None
    seconds: float | None
    floor_seconds: float | None


class OpCost(NamedTuple):
    name: str
    source: str | None
    line: int
    """Of the IR, from 0."""
    runner: str
    work: Work
    """Of one execution."""
    executions: float
    """With a profile, the mean over its runs where the IR leaves the count open."""
    is_certain: bool
    """Whether the IR or a profile fixes how often it runs."""
    precision: str | None
    floor: Floor | None
    """Of one execution."""
    l2_bytes: int | None = None
    """The device's."""
    within: str | None = None
    """The kernel that it is a statement of. In one kernel, some ops compute while others move."""
    product_sources: Sequence[str | None] = ()
    """The line of each of its matmuls, if it has several."""
    block: int = 0
    """Ops with the same number run equally often."""
    tallies: Mapping[Tally, int] | None = None
    """How often it counts in each sum, where the IR does not fix how often it runs."""
    seconds: float | None = None

    @property
    def kind(self) -> Kind:
        return self.work.kind

    @property
    def flops(self) -> int | None:
        """None for an op that no rule covers."""
        return round(self.work.flops * self.executions) if self.work.flops or not self.work.unknown else None

    @property
    def bytes(self) -> int | None:
        return round(self.work.bytes * self.executions) if self.work.bytes or not self.work.unknown else None

    @property
    def floor_seconds(self) -> float | None:
        return self.floor and self.floor.seconds * self.executions

    @property
    def bound(self) -> Bound | None:
        return self.floor and self.floor.bound

    @property
    def fits_in_l2(self) -> bool | None:
        return self.work.bytes <= self.l2_bytes if self.l2_bytes and self.bytes is not None else None

    @property
    def below_floor(self) -> str | None:
        """Why it took less than its floor. L2 may hold what it reads when it starts, and what it writes at its end."""
        if not self.seconds or not self.floor_seconds or self.seconds >= self.floor_seconds:
            return None
        spared = self.work.bytes * (1 - self.seconds / self.floor_seconds)
        if self.bound != "memory" or spared > 2 * (self.l2_bytes or 0):
            return "faster than its floor"
        return "fits in L2" if self.fits_in_l2 else "fits partly in L2"

    def times_in(self, tally: Tally, *, of_program: bool = True) -> float:
        return self.tallies.get(tally, self.executions) if of_program and self.tallies else self.executions


def total(ops: Sequence[OpCost], *, of_program: bool = False) -> Cost:
    """A figure is None if none of the ops has it. Only the whole program's takes one branch for each figure."""
    flops = sum(round(op.work.flops * op.times_in("flops", of_program=of_program)) for op in ops)
    moved = sum(round(op.work.bytes * op.times_in("bytes", of_program=of_program)) for op in ops)
    times = [op.seconds for op in ops if op.seconds is not None]
    floors = floors_by_bound(ops, of_program=of_program)
    is_known = not ops or not all(op.work.unknown for op in ops)
    return Cost(
        flops if flops or is_known else None,
        moved if moved or is_known else None,
        sum(times) if times else None,
        sum(floors.values()) if floors else None,
    )


def floors_by_bound(ops: Iterable[OpCost], *, of_program: bool = False) -> dict[Bound | None, float]:
    """They add up to the floor of all."""
    found: defaultdict[Bound | None, float] = defaultdict(float)
    kernels: dict[str, Floor] = {}
    for op in ops:
        if op.floor and op.within is None:
            found[op.floor.bound] += op.floor.seconds * op.times_in("floor", of_program=of_program)
        elif op.floor and op.within is not None:
            so_far = kernels.get(op.within, Floor(0, 0, 0, True))
            kernels[op.within] = Floor(
                so_far.scalar + op.floor.scalar * op.times_in("scalar", of_program=of_program),
                so_far.matrix + op.floor.matrix * op.times_in("matrix", of_program=of_program),
                so_far.memory + op.floor.memory * op.times_in("bytes", of_program=of_program),
                so_far.is_whole and op.floor.is_whole,
            )
        elif op.within is not None:
            kernels[op.within] = kernels.get(op.within, Floor(0, 0, 0, False))._replace(is_whole=False)
    for floor in kernels.values():
        if floor.seconds or floor.is_whole:
            found[floor.bound] += floor.seconds
    return dict(found)
