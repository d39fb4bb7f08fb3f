"""`compare`: how compiles differ, and from which pass on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from irlens_instrument.analysis.compare.comparison import Comparison, compare as compare_compiles
from irlens_instrument.analysis.compare.costs import costs
from irlens_instrument.analysis.compare.overview import Overview, overview
from irlens_instrument.analysis.compare.pairing import Input
from irlens_instrument.analysis.scope import Scope, joined, of_choice
from irlens_instrument.analysis.work import Work, serially
from irlens_instrument.api.request import Other, Request
from irlens_instrument.api.results.result import Result
from irlens_instrument.dumps.choice import how_to_replay, matching
from irlens_instrument.dumps.model import Recording
from irlens_instrument.dumps.parsed import refuse_unread
from irlens_instrument.dumps.tuning import winners_if_all_tuned
from irlens_instrument.errors import InputError
from irlens_instrument.phrases import counted
from irlens_instrument.report import compare as report
from irlens_instrument.report.terminal import Pen


@dataclass(frozen=True, repr=False)
class CompareResult(Result, Comparison):
    """`same` and `unmatched` cover all compiles. The other fields describe the first pair that differs."""

    unmatched: Sequence[str]
    """The compiles that some inputs lack."""
    _overview: Overview
    _at: str | None

    @property
    def pairs(self) -> tuple[CompareResult, ...]:
        """One result for each compile that several inputs have."""
        alone = (
            Overview([pair], pair, [], Scope(tuple(c.name for c in pair.compiles)) | pair.scope, is_job=False)
            for pair in self._overview.pairs
        )
        return tuple(_result(single, self._at) for single in alone)

    def page(self, work: Work = serially) -> str:
        """The comparison in the viewer, as one HTML document."""
        from irlens_instrument.report.viewer.page import comparison_page

        return comparison_page(self._overview.shown, self._at or "final", list(report.remarks(self._overview)), work)

    def text_lines(self, pen: Pen) -> Iterator[str]:
        return report.overview_as_text(self._overview, pen)

    def _json(self) -> dict[str, object]:
        return report.overview_as_json(self._overview)


def compare(ask: Request, others: Sequence[Other], at: str | None, profiles: Sequence[Path] = ()) -> CompareResult:
    """With the other inputs, or else the ranks of this one."""
    if profiles:
        return _compare_runs(ask, others, at, profiles)
    if not others:
        return _compare_job(ask.recording(), ask.module, ask.rank, at)
    return compare_inputs([ask.recording(), *map(ask.recording, others)], ask.module, ask.rank, at)


def compare_inputs(
    recordings: Sequence[Recording], module: str | None, rank: int | None, at: str | None
) -> CompareResult:
    chosen = winners_if_all_tuned([matching(recording, module, rank) for recording in recordings])
    labels = [str(recording.path) for recording in recordings]
    # The compiles of a raw dump, or of one file, share a path.
    named = [f"{label} ({listings[0].name})" for label, listings in zip(labels, chosen, strict=True)]
    labels = named if len(set(labels)) < len(set(named)) else labels
    scopes = [of_choice(*each, is_narrowed=module is not None) for each in zip(recordings, chosen, strict=True)]
    inputs = [Input(label, own, not scope.complete) for label, own, scope in zip(labels, chosen, scopes, strict=True)]
    by_position = all(len(listings) == 1 for listings in chosen)
    return _result(overview(inputs, joined(scopes), at, by_position=by_position, is_job=False), at, recordings)


def _compare_runs(ask: Request, others: Sequence[Other], at: str | None, profiles: Sequence[Path]) -> CompareResult:
    """Of each input, the compile that its profile ran."""
    if not others or len(profiles) != len(others) + 1:
        given = f"{counted(len(others) + 1, 'path')} and {counted(len(profiles), 'profile')}"
        raise InputError(
            f"compare takes two or more paths, and --profile once for each, in their order. It got {given}."
        )
    opened, compiles = [], []
    for other, path in zip([None, *others], profiles, strict=True):
        opened.append(ask.profile(path))
        compiles.append(ask.compile(other=other, with_notes=False))
    labels = [str(compile.path) for compile in compiles]
    if len(set(labels)) < len(labels):
        labels = [f"{label} ({path})" for label, path in zip(labels, profiles, strict=True)]
    found = compare_compiles(list(zip(labels, compiles, strict=True)), at)
    timed = costs(compiles, found.pair, at or "final", opened)
    found = replace(found, costs=timed)
    result = _result(Overview([found], found, [], found.scope, is_job=False), at)
    return replace(result, notes=[*result.notes, *timed.warnings])


def _compare_job(recording: Recording, module: str | None, rank: int | None, at: str | None) -> CompareResult:
    listings = matching(recording, module, rank)
    ranks = sorted({listing.process for listing in listings})
    if len(ranks) < 2:
        raise InputError(
            f"{recording.path} holds one rank, or does not say which rank compiled what, so there is nothing to "
            "compare. Name a second PATH; `irlens list` shows the path of each compile."
        )
    scope = of_choice(recording, listings, is_narrowed=module is not None)
    inputs = [Input(f"rank {n}", [each for each in listings if each.process == n], not scope.complete) for n in ranks]
    # Ranks with as many compiles are lined up by position, so that one under another name is caught.
    in_step = len({len(each.listings) for each in inputs}) == 1
    return _result(overview(inputs, scope, at, by_position=in_step, is_job=True), at, [recording])


def _result(found: Overview, at: str | None, recordings: Sequence[Recording] = ()) -> CompareResult:
    for pair in found.pairs:
        for snapshot in pair.snapshots:
            refuse_unread(snapshot)
    shown = found.shown
    notes = [note for compile in shown.compiles for note in compile.notes]
    if shown.ir_differs:
        places = {(listing.path, listing.name): (each, listing) for each in recordings for listing in each.listings}
        known = (
            (places[key], compile) for compile in shown.compiles if (key := (compile.path, compile.name)) in places
        )
        notes += (note for place, compile in known for note in how_to_replay(*place, compile))
    unmatched = [lone.sentence for lone in found.unmatched]
    return CompareResult.of(
        shown, same=found.same, unmatched=unmatched, scope=found.scope, notes=notes, _overview=found, _at=at
    )
