"""The flops and the bytes that a pass saved or added."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from irlens_instrument.analysis.cost.texts import costs_in, is_lowered
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.ir.cost.blocks import Repeat, bytes_in, counts, flops_in, summed
from irlens_instrument.ir.traits.sharding import sharding_of
from irlens_instrument.phrases import metric, size

_LEAST_SHARE = 0.01
"""A smaller change is not worth a place in the summary."""


class Saving(NamedTuple):
    """Each has the figure before the pass, and the one after it."""

    flops: tuple[int, int]
    bytes: tuple[int, int]
    is_partitioning: bool = False
    """Whether the figures before it are for all devices, and those after it for one."""

    @property
    def sentence(self) -> str:
        """`saves 8.2 GiB of memory traffic and 1.2 GFLOP`."""
        amounts: dict[str, list[str]] = {}
        moved, computed = (abs(new - old) for old, new in (self.bytes, self.flops))
        spelled = f"{size(moved)} of memory traffic", metric(computed, "FLOP")
        for (old, new), amount in zip((self.bytes, self.flops), spelled, strict=True):
            if abs(new - old) > _LEAST_SHARE * max(old, new):
                amounts.setdefault("saves" if new < old else "adds", []).append(amount)
        text = ", ".join(f"{verb} {' and '.join(own)}" for verb, own in amounts.items())
        return f"{text} on each device" if text and self.is_partitioning else text


class _Total(NamedTuple):
    flops: int
    bytes: int
    terms: tuple[object, ...]
    """How it was counted, and what was left out."""
    is_unpartitioned: bool


def saving_of(before: Snapshot, after: Snapshot) -> Saving | None:
    """None unless both are counted alike. A pass that proves a trip count, or expands an unknown op, adds nothing."""
    if before.language is not after.language or is_lowered(before) or is_lowered(after):
        return None
    old, new = _total(before), _total(after)
    if old is None or new is None or old.terms != new.terms:
        return None
    return Saving((old.flops, new.flops), (old.bytes, new.bytes), old.is_unpartitioned and not new.is_unpartitioned)


@lru_cache(maxsize=1024)
def _total(snapshot: Snapshot) -> _Total | None:
    with suppress(InputError):
        costs = costs_in(snapshot)
        program = costs.work()
        blocks = counts(program)
        unknown = {name for block in blocks for work in block.works if work.unknown for name in work.unknown}
        open_loops = {part.label for block in blocks for part in block.inner if _is_open(part)}
        is_unpartitioned = sharding_of(module_of(snapshot)).may_gain_collectives()
        terms = costs.basis(), len(open_loops), *sorted(unknown)
        return _Total(summed(program, flops_in), summed(program, bytes_in), terms, is_unpartitioned)
    return None


def _is_open(part: object) -> bool:
    return isinstance(part, Repeat) and part.times is None
