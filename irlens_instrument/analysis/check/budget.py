"""Limits on how much a program may compute and communicate, and how much memory it may need."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from irlens_instrument.errors import InputError
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.structure import COLLECTIVES, Placement, base_opcode, in_branches, placements, synchronous
from irlens_instrument.ir.traits.sharding import sharding_of
from irlens_instrument.phrases import counted, metric, size
from irlens_instrument.sizes import parse_flops, parse_size

NAME = "budget"
MEMORY = "memory"
COMPILES = "compiles"
FLOPS = "flops"


@dataclass(frozen=True)
class Budget:
    max_bytes: int | None = None
    """For one run on one device, as `irlens skeleton` totals them."""
    max_counts: Mapping[str, int] = field(default_factory=dict)
    """Executions of each op, synchronous and asynchronous together."""
    max_memory: int | None = None
    max_compiles: int | None = None
    """Of one function."""
    max_flops: int | None = None
    """For one run on one device, as `irlens cost` totals them."""

    @staticmethod
    def parse(
        max_bytes: object,
        max_count: object,
        max_memory: object = None,
        max_compiles: object = None,
        max_flops: object = None,
    ) -> Budget:
        """From sizes, and from counts as a mapping or as `OP=N`. Raises `InputError`."""
        communicated = _size("--max-bytes", max_bytes)
        if isinstance(max_count, Mapping):
            max_count = [f"{op}={count}" for op, count in max_count.items()]
        counts = max_count if isinstance(max_count, Iterable) and not isinstance(max_count, str) else [max_count]
        if max_compiles is not None and not re.fullmatch(r"\d{1,18}", str(max_compiles)):
            raise InputError(f"--max-compiles takes a count such as 1, not {max_compiles!r}.")
        compiles = None if max_compiles is None else int(str(max_compiles))
        limits: dict[str, int] = {}
        for op, limit in (_count(str(count)) for count in counts):
            limits[op] = min(limit, limits.get(op, limit))
        flops = None if max_flops is None else parse_flops(str(max_flops))
        if max_flops is not None and flops is None:
            raise InputError(f"--max-flops takes a count such as 2e9, 240G or 1.5TFLOP, not {max_flops!r}.")
        return Budget(communicated, limits, _size("--max-memory", max_memory), compiles, flops)

    @property
    def is_on_communication(self) -> bool:
        return self.max_bytes is not None or bool(self.max_counts)


@dataclass(frozen=True)
class Spending:
    """How much of one limit a compile uses."""

    compile: str
    what: str
    """`bytes` of communication, `memory`, `flops`, `compiles`, or an op."""
    used: int
    limit: int
    exact: bool
    """False if a trip count, a size or an op is unknown, or part of the program is."""
    every_branch: bool = False
    """Whether `used` adds up the branches of a conditional, of which only one runs."""
    final: bool = True
    """False if the count is not that of the whole, final program, which may have more or fewer."""
    upper_bound: bool = False
    """Whether `used` is the most that it may use. If that is over the limit, it proves nothing."""

    @property
    def is_over(self) -> bool:
        return self.used > self.limit and not self.upper_bound

    @property
    def is_within(self) -> bool:
        return self.used <= self.limit and (self.exact or self.upper_bound)

    def __str__(self) -> str:
        bound = "at most " if self.upper_bound else "at least " if not self.exact and self.final else ""
        used, limit = self._amounts()
        subjects = {
            "bytes": "each device communicates",
            MEMORY: "the memory that it needs is",
            FLOPS: "each device computes",
            COMPILES: f"{self.compile} is compiled",
        }
        usage = f"{subjects.get(self.what, f'{self.what} runs')} {bound}{used}"
        usage += "" if self.final else " in the IR that was seen"
        usage += " if every branch is counted" if self.every_branch else ""
        if not self.is_over and not self.is_within:
            return f"{usage}, so it is unknown whether the budget of {limit} holds"
        return f"{usage}, {'over' if self.is_over else 'within'} the budget of {limit}"

    def _amounts(self) -> tuple[str, str]:
        """What is used, and the limit. They are spelled in full where rounding would hide that they differ."""
        if self.what == FLOPS:
            used, limit, unit = metric(self.used, "FLOP"), metric(self.limit, "FLOP"), "FLOP"
        elif self.what in ("bytes", MEMORY):
            used, limit, unit = size(self.used), size(self.limit), "B"
        else:
            return counted(self.used, "time"), str(self.limit)
        is_hidden = used == limit and self.used != self.limit
        return (f"{self.used:,} {unit}", f"{self.limit:,} {unit}") if is_hidden else (used, limit)


class _Doubt(NamedTuple):
    limits: Collection[str]
    reason: str


def account(compile: str, module: Module, budget: Budget, *, is_final: bool) -> tuple[list[Spending], list[str]]:
    """What one compile uses of the limits on communication, and why one that is not exceeded may be."""
    used: Counter[str] = Counter()
    doubts = [_Doubt({"bytes", *found.ops}, found.reason) for found in sharding_of(module).uncounted()]
    for placement in placements(module.structure()):
        node = placement.node
        if node.kind == "communication" and placement.executions:
            op = synchronous(node.op)
            used.update({op: placement.executions, "bytes": (node.bytes or 0) * placement.executions})
            doubts += _doubts(placement)
    inexact = {what for doubt in doubts for what in doubt.limits}
    limits = {**({} if budget.max_bytes is None else {"bytes": budget.max_bytes}), **budget.max_counts}
    conditional = {synchronous(node.op) for node in in_branches(module.structure())} & set(used)
    conditional |= {"bytes"} if conditional else set()
    spending = [
        Spending(compile, what, used[what], limit, is_final and what not in inexact, what in conditional, is_final)
        for what, limit in limits.items()
    ]
    kept = {spent.what for spent in spending if not spent.is_over}
    reasons = [f"in {compile}, {doubt.reason}" for doubt in doubts if not kept.isdisjoint(doubt.limits)]
    return spending, list(dict.fromkeys(reasons))


def _doubts(placement: Placement) -> Iterator[_Doubt]:
    node = placement.node
    op = synchronous(node.op)
    subject = f"the {op}" + (f" %{node.name}" if node.name else "") + (f" ({node.source})" if node.source else "")
    if not placement.nest.exact:
        yield _Doubt({op, "bytes"}, f"{subject} is in a loop whose trip count is unknown")
    if node.bytes is None:
        yield _Doubt({"bytes"}, f"the size of {subject} is unknown")
    if op not in COLLECTIVES:
        # A plugin's own name for an op could stand for any of them.
        yield _Doubt(COLLECTIVES, f"{subject} could be any collective")


def _size(flag: str, given: object) -> int | None:
    parsed = None if given is None else parse_size(str(given))
    if given is not None and parsed is None:
        raise InputError(f"{flag} takes a size such as 4096, 2MB or 1.5GiB, not {given!r}.")
    return parsed


def _count(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"([\w.-]+)=(\d{1,20})", text.strip())
    if match is None:
        raise InputError(f"--max-count takes OP=N, such as all-reduce=2, not {text!r}.")
    op = base_opcode(match[1])
    if op not in COLLECTIVES:
        raise InputError(f"--max-count: {match[1]!r} is not a collective. They are {', '.join(sorted(COLLECTIVES))}.")
    return op, int(match[2])
