"""Running the analyses over every pass, once for each distinct snapshot and pair of snapshots."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from math import isqrt
from typing import Any, NamedTuple

from irlens_instrument.analysis.cache import entry_for
from irlens_instrument.analysis.cost.measured import timed_bill
from irlens_instrument.analysis.cost.rates import Rates, device_of
from irlens_instrument.analysis.cost.texts import last_with_costs
from irlens_instrument.analysis.passes.effects import Detail, Effect, effect_of
from irlens_instrument.analysis.scope import Scope
from irlens_instrument.analysis.skeleton.axes import meshes_of
from irlens_instrument.analysis.summary.examine import with_bill
from irlens_instrument.analysis.summary.look import Look
from irlens_instrument.analysis.summary.summary import look_into
from irlens_instrument.analysis.work import Work, serially
from irlens_instrument.compilers.timing import Timing
from irlens_instrument.dumps.model import Compile, Listing
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.history.hops import Hop, hops
from irlens_instrument.ir.cost.device import Device
from irlens_instrument.ir.language import Language
from irlens_instrument.report.viewer.code import CodeData, code_data
from irlens_instrument.report.viewer.costs import CostData, cost_data
from irlens_instrument.report.viewer.diffs import DiffData, diff_data
from irlens_instrument.report.viewer.findings import findings_and_review
from irlens_instrument.report.viewer.lineage import lineage_data, way_entries
from irlens_instrument.report.viewer.memory import MemoryData, memory_data
from irlens_instrument.report.viewer.snapshots import SnapshotData, snapshot_data
from irlens_instrument.report.viewer.store import Json, Store

_Pair = tuple[Snapshot, Snapshot | None]
_Analysed = tuple[Effect, DiffData | None, frozenset[str]]
"""A `Change` whose diffs are not yet stored."""
_Passes = tuple[list[SnapshotData], list[_Analysed], list[bytes | None]]
"""The results about a compile's snapshots, changes and hops, as the cache has them."""
_SNAPSHOT, _CHANGE, _HOP = range(3)


@dataclass(frozen=True)
class Change:
    effect: Effect
    diffs: Json | None
    in_other_branches: Collection[str] = ()


class Pricing(NamedTuple):
    """What the user adds to the costs of the compiles."""

    rates: Rates = Rates()
    timings: Mapping[Compile, Timing] = {}


class _Job(NamedTuple):
    """`analyse` may run in another process. `keep` takes its result in this one."""

    analyse: Callable[[], Any]
    keep: Callable[[Any], None]
    weight: int
    place: tuple[int, str] | None = None
    """If the result follows from the passes alone: which list of `_Passes` has it, and which pass it is about."""


class _Batch:
    """The jobs of one compile, with the results that an earlier command has left in the cache."""

    def __init__(self, compile: Compile, steps: Sequence[Pass], jobs: Sequence[_Job]) -> None:
        self.jobs = jobs
        self.entry = entry_for(compile, steps, ("view", repr(meshes_of(compile)), *(job.place for job in jobs)))
        self._lists = [[job for job in jobs if job.place and job.place[0] == kind] for kind in range(3)]
        kept = self.entry.read(_Passes) if self.entry else None
        self.known = dict(zip(chain(*self._lists), chain(*kept), strict=True)) if kept else {}

    def finish(self, results: Mapping[_Job, Any]) -> None:
        if self.entry and not self.known:
            found = [[results[job] for job in jobs] for jobs in self._lists]
            # Only what is said of a damaged text names its file.
            scopes = [*(data.scope for data in found[_SNAPSHOT]), *(change[0].scope for change in found[_CHANGE])]
            if all(scope.complete for scope in scopes):
                self.entry.write(found)
        for job in self.jobs:
            job.keep(self.known[job] if job in self.known else results[job])


class Contents:
    """Passes should come in the order in which they ran, since only the last few snapshots stay parsed."""

    def __init__(self, passes: Mapping[Compile, Sequence[Pass]], work: Work, pricing: Pricing) -> None:
        self.store = Store()
        self.pricing = pricing
        self._compiles = {(compile.path, compile.name): compile for compile in passes}
        self.snapshots: list[Json] = []
        self.languages: dict[str, Json] = {}
        self.numbers: dict[Snapshot, int] = {}
        self.scopes: dict[Snapshot, Scope] = {}
        self.findings: dict[Compile, Json] = {}
        self.memory: dict[Compile, MemoryData] = {}
        self.costs: dict[Compile, CostData] = {}
        self.looks: dict[Compile, Look] = {}
        self.code: dict[Compile, CodeData] = {}
        self.lineage: dict[Compile, list[Json]] = {}
        self._changes: dict[_Pair, Change] = {}
        seen: set[Snapshot | _Pair] = set()
        batches = [_Batch(compile, steps, list(self._jobs(compile, steps, seen))) for compile, steps in passes.items()]
        jobs = [job for batch in batches for job in batch.jobs if job not in batch.known]
        results = dict(zip(jobs, work(lambda job: job.analyse(), jobs, [job.weight for job in jobs]), strict=True))
        for batch in batches:
            batch.finish(results)
        if entry := next((batch.entry for batch in batches if batch.entry and not batch.known), None):
            entry.make_room()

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
                    keep = partial(self._keep_snapshot, side)
                    yield _Job(
                        partial(snapshot_data, compile, side),
                        keep,
                        _weight(side),
                        (_SNAPSHOT, f"{step.id} {side is step.after}"),
                    )
            if step.after and step.after is not step.before and pair not in seen:
                seen.add(pair)
                analyse, weight = partial(_change, compile, step), 2 * _weight(step.after)
                yield _Job(analyse, partial(self._keep_change, pair), weight, (_CHANGE, step.id))
            # While both its snapshots are still parsed.
            while waiting and {(hop := waiting[0][0]).before, hop.after} <= seen and hop.step.index <= step.index:
                _, entry = waiting.pop(0)
                link, store = partial(lineage_data, compile, hop), partial(self._keep_hop, hop, entry)
                yield _Job(link, store, _weight(hop.after), (_HOP, hop.step.id))
        last = steps[-1].before
        yield _Job(partial(self._check, compile), partial(self._keep_check, compile), 3 * _weight(last))
        yield _Job(partial(memory_data, compile), partial(self.memory.__setitem__, compile), 2 * _weight(last))
        yield _Job(partial(self._cost_data, compile), partial(self.costs.__setitem__, compile), 2 * _weight(last))
        yield _Job(partial(code_data, compile), partial(self.code.__setitem__, compile), 3 * _weight(last))

    def _cost_data(self, compile: Compile) -> CostData:
        return cost_data(compile, self._device(compile), self.pricing.timings.get(compile))

    def _check(self, compile: Compile) -> tuple[Json, Look]:
        """The look has the figures of the Cost tab, where the user has added to those."""
        findings, review = findings_and_review(compile)
        look, timing = look_into(serially, Listing.of(compile), review), self.pricing.timings.get(compile)
        if timing or compile.parent or self.pricing.rates != Rates():
            with suppress(InputError):
                bill = timed_bill(compile, last_with_costs(compile)[0], self._device(compile), timing)
                look = replace(look, figures=with_bill(look.figures, bill))
        return findings, look

    def _keep_check(self, compile: Compile, result: tuple[Json, Look]) -> None:
        self.findings[compile], self.looks[compile] = result

    def _device(self, compile: Compile) -> Device | None:
        """A kernel runs on the device of the program that calls it."""
        parent = self._compiles.get((compile.parent.path, compile.parent.name)) if compile.parent else None
        return device_of(compile, self.pricing.rates, parent)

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
    return isqrt(snapshot.size)


def _change(compile: Compile, step: Pass) -> _Analysed:
    effect = effect_of(compile, Detail(), step)
    if step.after is None or effect.status == "no-op":
        return effect, None, frozenset()
    in_other_branches = branches.in_other_branches(compile, step)
    return effect, diff_data(step.before, step.after, in_other_branches), in_other_branches
