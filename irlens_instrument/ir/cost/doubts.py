"""Why a figure is not exact, and in which direction it may be off."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple

Figure = Literal["flops", "bytes"]
Figures = tuple[Figure, ...]
Claim = Literal["exact", "at least", "at least if its loops run", "at most", "unknown"]

FLOPS: Figures = ("flops",)
BYTES: Figures = ("bytes",)
BOTH: Figures = ("flops", "bytes")


class Doubt(NamedTuple):
    reason: str
    more: Figures = ()
    """Those of which the program may have more than is counted."""
    less: Figures = ()
    counts_a_trip: bool = False
    """Whether it is of a loop that counts once, and may not run at all."""
    is_of_counts: bool = False
    """Whether a profile settles it, by showing how often ops ran."""


def nonzero(flops: float, moved: float) -> Figures:
    """How often something runs has no bearing on a figure that it does not add to."""
    return (FLOPS if flops else ()) + (BYTES if moved else ())


def claim(doubts: Iterable[Doubt], figures: Figures) -> Claim:
    """What can be said of a number that grows with each of `figures`."""
    may_be_more = may_be_less = counts_a_trip = False
    for doubt in doubts:
        if any(figure in doubt.more for figure in figures):
            may_be_more, counts_a_trip = True, counts_a_trip or doubt.counts_a_trip
        may_be_less |= any(figure in doubt.less for figure in figures)
    if may_be_less:
        return "unknown" if may_be_more else "at most"
    if counts_a_trip:
        return "at least if its loops run"
    return "at least" if may_be_more else "exact"


def distinct(doubts: Iterable[Doubt]) -> tuple[Doubt, ...]:
    """One for each reason."""
    found: dict[str, Doubt] = {}
    for doubt in doubts:
        other = found.get(doubt.reason, doubt)
        found[doubt.reason] = doubt._replace(more=_either(doubt.more, other.more), less=_either(doubt.less, other.less))
    return tuple(found.values())


def _either(first: Figures, second: Figures) -> Figures:
    return tuple(figure for figure in BOTH if figure in first or figure in second)
