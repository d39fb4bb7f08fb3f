"""Running the analyses over every pass, once for each distinct snapshot and pair of snapshots."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import isqrt
from typing import Any, NamedTuple

from irlens_instrument.analysis.passes.effects import Detail, Effect, effect_of
from irlens_instrument.analysis.scope import Scope
from irlens_instrument.analysis.work import Work
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.history import branches
from irlens_instrument.history.hops import Hop, hops
from irlens_instrument.ir.language import Language
from irlens_instrument.report.viewer.diffs import DiffData, diff_data
from irlens_instrument.report.viewer.findings import findings_entry
from irlens_instrument.report.viewer.lineage import lineage_data, way_entries
from irlens_instrument.report.viewer.memory import MemoryData, memory_data
from irlens_instrument.report.viewer.snapshots import SnapshotData, snapshot_data
from irlens_instrument.report.viewer.store import Json, Store

_Pair = tuple[Snapshot, Snapshot | None]
_Analysed = tuple[Effect, DiffData | None, Collection[str]]
"""A `Change` whose diffs are not yet stored."""


@dataclass(frozen=True)
class Change:
    effect: Effect
    diffs: Json | None
    in_other_branches: Collection[str] = ()


class _Job(NamedTuple):
    """`analyse` may run in another process. `keep` takes its result in this one."""

    analyse: Callable[[], Any]
    keep: Callable[[Any], None]
    weight: int


class Contents:
    """Passes should come in the order in which they ran, since only the last few snapshots stay parsed."""

    def __init__(self, passes: Mapping[Compile, Sequence[Pass]], work: Work) -> None:
        self.store = Store()
        self.snapshots: list[Json] = []
        self.languages: dict[str, Json] = {}
        self.numbers: dict[Snapshot, int] = {}
        self.scopes: dict[Snapshot, Scope] = {}
        self.findings: dict[Compile, Json] = {}
        self.memory: dict[Compile, MemoryData] = {}
        self.lineage: dict[Compile, list[Json]] = {}
        self._changes: dict[_Pair, Change] = {}
        seen: set[Snapshot | _Pair] = set()
        jobs = [job for compile, steps in passes.items() for job in self._jobs(compile, steps, seen)]
        for job, result in zip(jobs, work(lambda job: job.analyse(), jobs, [job.weight for job in jobs]), strict=True):
            job.keep(result)

    def change(self, compile: Compile, step: Pass) -> Change:
        return self._changes.get((step.before, step.after)) or Change(effect_of(compile, Detail(), step), None)

    def use(self, language: Language) -> str:
        """Describe a language to the page, and return the name by which the page knows it."""
        self.languages[language.name] = {
            "highlighting": list(language.highlighting.items()),
            "metadata": language.metadata,
            "suffix": language.suffixes[0],
        }
        return language.name

    def _jobs(self, compile: Compile, steps: Sequence[Pass], seen: set[Snapshot | _Pair]) -> Iterator[_Job]:
        way = hops(compile)
        self.lineage[compile] = way_entries(compile, way)
        waiting = list(zip(way, self.lineage[compile], strict=True))
        for step in steps:
            pair = step.before, step.after
            for side in pair:
                if side and side not in seen:
                    seen.add(side)
                    yield _Job(partial(snapshot_data, side), partial(self._keep_snapshot, side), _weight(side))
            if step.after and step.after is not step.before and pair not in seen:
                seen.add(pair)
                yield _Job(partial(_change, compile, step), partial(self._keep_change, pair), 2 * _weight(step.after))
            # While both its snapshots are still parsed.
            while waiting and {(hop := waiting[0][0]).before, hop.after} <= seen and hop.step.index <= step.index:
                _, entry = waiting.pop(0)
                yield _Job(partial(lineage_data, compile, hop), partial(self._keep_hop, hop, entry), _weight(hop.after))
        last = steps[-1].before
        yield _Job(partial(findings_entry, compile), partial(self.findings.__setitem__, compile), 2 * _weight(last))
        yield _Job(partial(memory_data, compile), partial(self.memory.__setitem__, compile), 2 * _weight(last))

    def _keep_snapshot(self, snapshot: Snapshot, data: SnapshotData) -> None:
        self.numbers[snapshot] = len(self.snapshots)
        self.scopes[snapshot] = data.scope
        self.snapshots.append(data.stored(snapshot, self.store) | {"language": self.use(snapshot.language)})

    def _keep_hop(self, hop: Hop, entry: Json, links: bytes | None) -> None:
        ends = {"before": self.numbers[hop.before], "after": self.numbers[hop.after]}
        entry |= ends | {"links": None if links is None else self.store.add(links)}

    def _keep_change(self, pair: _Pair, result: _Analysed) -> None:
        effect, diffs, in_other_branches = result
        self._changes[pair] = Change(effect, diffs.stored(self.store) if diffs else None, in_other_branches)


def _weight(snapshot: Snapshot) -> int:
    """The estimated cost of analysing a snapshot.

    Large ones are mostly small unchanged functions, hence the square root.
    """
    return isqrt(snapshot.path.stat().st_size if snapshot.path else len(snapshot.text()))


def _change(compile: Compile, step: Pass) -> _Analysed:
    effect = effect_of(compile, Detail(), step)
    if step.after is None or effect.status == "no-op":
        return effect, None, ()
    in_other_branches = branches.in_other_branches(compile, step)
    return effect, diff_data(step.before, step.after, in_other_branches), in_other_branches
