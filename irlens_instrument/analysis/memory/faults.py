"""What does not fit, and which buffers are written over while they are live."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irlens_instrument.analysis.memory.plans import Plans
from irlens_instrument.analysis.memory.usage import Pool, Usage, pools
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.history.hops import Culprit
from irlens_instrument.ir.memory.model import Buffer, Conflict, Space
from irlens_instrument.phrases import listed

OVER_LIMIT = "memory-limit"
CONFLICT = "memory-conflict"


class Fault(NamedTuple):
    rule: str
    function: str | None
    space: str
    message: str
    advice: str
    buffers: tuple[str, ...] = ()
    source: str | None = None
    line: int | None = None
    culprit: Culprit | None = None
    """The pass that made two buffers overlap."""


def faults(plans: Plans, spaces: Sequence[Space], passes: int) -> list[Fault]:
    """`spaces` are those after so many top-level passes."""
    found = [fault for pool in pools(spaces) for fault in _overflow(pool)]
    blame = _Blame(plans, passes)
    for space in spaces:
        buffers = {each.name: each for each in space.buffers} if space.conflicts else {}
        for conflict in space.conflicts or ():
            writer, victim = buffers[conflict.writer], buffers[conflict.victim]
            culprit = None if space.schedule is not None else blame.culprit(space.name, writer, victim)
            found.append(_conflict(space, conflict, writer, victim)._replace(culprit=culprit))
    return found


def _overflow(pool: Pool) -> Iterator[Fault]:
    """A space may have a lower limit than the pool that it is part of."""
    for part in [pool, *(Pool(pool.function, each.name, [each]) for each in pool.spaces)]:
        if part.is_planned and part.limit is not None and part.least > part.limit:
            buffers = _worth_shrinking(part)
            amount = f"{'at least ' if part.total is None else ''}{part.least:,} B of {part.name}"
            amount += "" if part.name.endswith("memory") else " memory"
            message = f"{part.function or 'the program'} needs {amount}, {part.least - part.limit:,} B over the limit"
            staged = [each.name for each in buffers if (each.stages or 1) > 1]
            advice = f"Shrink {listed([each.name for each in buffers[:3]])}" if buffers else "Use less"
            advice += f", or keep fewer pipeline stages of {listed(staged)}." if staged else "."
            source = next((each.source for each in buffers[:1]), None)
            yield Fault(
                OVER_LIMIT, part.function, part.spaces[0].name, f"{message} of {part.limit:,} B", advice, (), source
            )
            return


def _worth_shrinking(pool: Pool) -> list[Buffer]:
    """What is live at a peak, and is no trifle. The largest comes first."""
    usages = map(Usage, pool.spaces)
    shares = [pair for usage in usages for pair in usage.shares if usage.is_at_peak(pair[0]) is not False]
    shares.sort(key=lambda pair: -pair[1])
    return [buffer for buffer, size in shares if size * 50 >= shares[0][1]]


def _conflict(space: Space, conflict: Conflict, writer: Buffer, victim: Buffer) -> Fault:
    reader = {"later": "is read later", "next trip": "the next trip reads", "concurrently": "other threads are using"}
    start = max(writer.offset or 0, victim.offset or 0)
    stop = min((each.offset or 0) + (each.bytes or 0) for each in (writer, victim))
    lines = f"; written on line {conflict.write_line}, read on line {conflict.read_line}" if conflict.read_line else ""
    where = f"bytes {start} to {stop} in {space.name}" + (f" of {space.function}" if space.function else "")
    return Fault(
        CONFLICT,
        space.function,
        space.name,
        f"{writer.name} overwrites {victim.name}, which {reader[conflict.when]} ({where}{lines})",
        "Results may be wrong. Give the two separate addresses, or turn off the reuse that joined them.",
        (writer.name, victim.name),
        writer.source,
        conflict.write_line,
    )


class _Blame:
    def __init__(self, plans: Plans, passes: int) -> None:
        self._plans = plans
        self._steps = plans.compile.passes[:passes]
        self._found: dict[Snapshot, set[object]] = {}

    def culprit(self, space: str, *pair: Buffer) -> Culprit | None:
        """The last pass whose output has the conflict and whose input has not."""
        marks = _marks(space, *pair)
        for step in reversed(self._steps):
            if self._makes(step, marks):
                nested = next((each for each in reversed(step.nested) if self._makes(each, marks)), None)
                return Culprit(step.index, (nested or step).id, step.name, nested.name if nested else None)
        first = next(iter(self._steps), None)
        is_from_start = first and first.unseen != "input" and marks & self._conflicts(first.before, 0)
        return Culprit(0, "frontend", "frontend", None) if is_from_start else None

    def _makes(self, step: Pass, marks: set[object]) -> bool:
        if step.after is None or step.after is step.before:
            return False
        has_it = marks & self._conflicts(step.after, step.index - ("." in step.id))
        return bool(has_it) and not marks & self._conflicts(step.before, step.index - 1)

    def _conflicts(self, snapshot: Snapshot, passes: int) -> set[object]:
        if snapshot not in self._found:
            found = self._found[snapshot] = set()
            for space in self._plans.spaces(snapshot, passes) or ():
                buffers = {each.name: each for each in space.buffers}
                for conflict in space.conflicts or ():
                    found |= _marks(space.name, buffers[conflict.writer], buffers[conflict.victim])
        return self._found[snapshot]


def _marks(space: str, *pair: Buffer) -> set[object]:
    """A later pass may rename the two, or move them."""
    places = tuple(sorted((each.offset or 0, each.bytes or 0, each.shape) for each in pair))
    return {(space, frozenset(each.name for each in pair)), (space, places)}
