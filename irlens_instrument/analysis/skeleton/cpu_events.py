"""Where an event on CPU is not one whole execution of its op."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from math import ceil

from irlens_instrument.analysis.skeleton.attribution import Attribution
from irlens_instrument.compilers.xla.profiles.events import Tally
from irlens_instrument.compilers.xla.profiles.overruns import Overrun, overruns
from irlens_instrument.compilers.xla.profiles.sessions import Profile
from irlens_instrument.errors import InputError
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.traits.schedule import schedule_of
from irlens_instrument.phrases import counted, duration, listed

_NEGLIGIBLE = 0.01
"""Of the whole time."""


def overruns_by_op(profile: Profile, tallies: Collection[Tally], module: Module) -> dict[str, Overrun]:
    """The time that each op took on other threads, after its events."""
    ops = {count: kernel.op for tally in tallies for kernel, count in tally.counts.items()}
    readers = cache(schedule_of(module).readers)
    totals: dict[str, Overrun] = defaultdict(Overrun)
    for sums in profile.files:
        try:
            found = overruns(sums, readers)
        except OSError as error:
            raise InputError(
                f"{profile.path}: its events cannot be sorted in a temporary file: {error}. Set TMPDIR."
            ) from error
        for count, overrun in found.items():
            if count in ops:
                total = totals[ops[count]]
                total.seconds += overrun.seconds
                total.doubtful_seconds += overrun.doubtful_seconds
                total.unended += overrun.unended
    return dict(totals)


def about_ends(found: Mapping[str, Overrun], seconds: float) -> Iterator[str]:
    """`seconds` are those of all ops."""
    if unended := [f"%{op}" for op, overrun in found.items() if overrun.unended]:
        executions = counted(sum(overrun.unended for overrun in found.values()), "execution")
        yield (
            f"the profile does not show the end of {executions} of {listed(unended, 3)}, "
            "so their work on other threads is not counted."
        )
    doubtful = {op: overrun.doubtful_seconds for op, overrun in found.items() if overrun.doubtful_seconds}
    if sum(doubtful.values()) > _NEGLIGIBLE * seconds:
        names = [f"%{op}" for op in sorted(doubtful, key=lambda op: -doubtful[op])]
        yield (
            f"the profile does not show exactly when {listed(names, 3)} ended on other threads, "
            f"so the times may be off by {duration(sum(doubtful.values()))} in all."
        )


def count_sorts_once(found: Attribution, tally: Tally, sorts: Mapping[str, int], module: Module) -> None:
    """XLA sorts in place, and first copies each operand that lies elsewhere. Those copies have the sort's name.

    `sorts` has the number of operands of each.
    """
    for sort, operands in sorts.items():
        events = found.calls[sort]
        if events and (executions := _executions_beside(sort, tally, sorts, module)):
            events_in_one = min(max(round(events / executions), 1), operands + 1)
            found.calls[sort] = ceil(events / events_in_one)


def _executions_beside(sort: str, tally: Tally, sorts: Collection[str], module: Module) -> int:
    """How often the computation that holds a sort ran."""
    line = next((op.line for op in module.ops.named(sort)), 0)
    lines = next(range(home.start, home.stop) for home in module.functions if home.start <= line < home.stop)
    beside = {
        kernel.op: count
        for kernel, count in tally.counts.items()
        if any(op.line in lines for op in module.ops.named(kernel.op))
    }
    if votes := Counter(count.events for op, count in beside.items() if op not in sorts):
        return max(votes, key=votes.__getitem__)
    if schedule_of(module).around(sort):
        return sum(count.openings for count in beside.values())
    return tally.run_sizes.total()
