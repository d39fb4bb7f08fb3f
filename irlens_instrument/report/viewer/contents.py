"""Running the analyses over every pass, once for each distinct snapshot and pair of snapshots."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from irlens_instrument.analysis import branches
from irlens_instrument.analysis.passes import Detail, Effect, effect_of
from irlens_instrument.analysis.work import Work
from irlens_instrument.dumps.model import Compile, Pass
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.report.viewer.diffs import DiffData, diff_data
from irlens_instrument.report.viewer.snapshots import SnapshotData, snapshot_data
from irlens_instrument.report.viewer.store import Json, Store

_Pair = tuple[Snapshot, Snapshot | None]
_Job = Snapshot | tuple[Compile, Pass]
_Outcome = SnapshotData | tuple[Effect, DiffData | None]


@dataclass(frozen=True)
class Change:
    effect: Effect
    diffs: Json | None


class Contents:
    """`steps` should come in the order in which they ran, since only the last few snapshots stay parsed."""

    def __init__(self, steps: Iterable[tuple[Compile, Pass]], work: Work) -> None:
        self.store = Store()
        self.snapshots: list[Json] = []
        self._numbers: dict[Snapshot, int] = {}
        self._changes: dict[_Pair, Change] = {}
        jobs = list(_jobs(steps))
        for job, outcome in zip(jobs, work(_analyse, jobs, [_weight(job) for job in jobs]), strict=True):
            if isinstance(job, Snapshot) and isinstance(outcome, SnapshotData):
                self._numbers[job] = len(self.snapshots)
                self.snapshots.append(outcome.stored(job, self.store))
            elif isinstance(job, tuple) and isinstance(outcome, tuple):
                (_, step), (effect, diffs) = job, outcome
                self._changes[step.before, step.after] = Change(effect, diffs.stored(self.store) if diffs else None)

    def number(self, snapshot: Snapshot) -> int:
        return self._numbers[snapshot]

    def change(self, compile: Compile, step: Pass) -> Change:
        return self._changes.get((step.before, step.after)) or Change(effect_of(compile, Detail(), step), None)


def _jobs(steps: Iterable[tuple[Compile, Pass]]) -> Iterator[_Job]:
    seen: set[Snapshot | _Pair] = set()
    for compile, step in steps:
        for snapshot in (step.before, step.after):
            if snapshot and snapshot not in seen:
                seen.add(snapshot)
                yield snapshot
        if step.after not in (None, step.before) and (step.before, step.after) not in seen:
            seen.add((step.before, step.after))
            yield compile, step


def _weight(job: _Job) -> int:
    snapshot = job if isinstance(job, Snapshot) else job[1].before
    size = snapshot.path.stat().st_size if snapshot.path else len(snapshot.text())
    return size if job is snapshot else 2 * size


def _analyse(job: _Job) -> _Outcome:
    if isinstance(job, Snapshot):
        return snapshot_data(job)
    compile, step = job
    effect = effect_of(compile, Detail(), step)
    if step.after is None or effect.status == "no-op":
        return effect, None
    return effect, diff_data(step.before, step.after, branches.elsewhere(compile, step))
