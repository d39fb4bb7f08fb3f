"""What each input of a comparison costs, and which lines explain the difference."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import NamedTuple

from irlens_instrument.analysis.cost.bill import Bill
from irlens_instrument.analysis.cost.difference import LineChange, line_changes
from irlens_instrument.analysis.cost.measured import timed_bill
from irlens_instrument.analysis.cost.rates import Rates, device_of
from irlens_instrument.analysis.cost.texts import last_with_costs
from irlens_instrument.analysis.scope import of_ending, of_text
from irlens_instrument.analysis.selection import snapshot_at
from irlens_instrument.analysis.skeleton.profiled import timing_of
from irlens_instrument.compilers.timing import ProfileFiles, Timing
from irlens_instrument.dumps.model import Compile
from irlens_instrument.errors import InputError


class Costs(NamedTuple):
    bills: Sequence[Bill | None]
    """For each input. None for one that was not seen whole, or whose language has no costs."""
    lines: Sequence[LineChange]
    """Between the two that are compared."""
    warnings: Sequence[str]
    """Of the profiles."""


def costs(compiles: Sequence[Compile], pair: tuple[int, int], at: str, profiles: Sequence[ProfileFiles]) -> Costs:
    """There is a profile for each compile, or none."""
    timings = [timing_of(files, one, snapshot_at(one, at)) for one, files in zip(compiles, profiles, strict=False)]
    bills = [_bill(compile, at, timing) for compile, timing in zip_longest(compiles, timings)]
    warnings = [
        f"warning: for {compile.path}, {doubt}"
        for compile, timing in zip(compiles, timings, strict=False)
        for doubt in timing.doubts
    ]
    first, second = (bills[number] for number in pair)
    return Costs(bills, line_changes(first, second) if first and second else (), warnings)


def _bill(compile: Compile, at: str, timing: Timing | None) -> Bill | None:
    with suppress(InputError):
        snapshot = last_with_costs(compile)[0] if at == "final" else snapshot_at(compile, at)
        if of_text(snapshot).complete and (at != "final" or of_ending(compile).complete):
            return timed_bill(compile, snapshot, device_of(compile, Rates()), timing)
    return None
