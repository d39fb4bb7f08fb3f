"""`skeleton`: what runs, in which loops, and how often."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

from irlens_instrument.analysis.scope import of_ending, of_place, of_text
from irlens_instrument.analysis.selection import snapshot_at
from irlens_instrument.analysis.skeleton.totals import Skeleton, skeleton_of, with_fusions_lumped, with_written_bytes
from irlens_instrument.analysis.wording import not_partitioned, unfinished_note
from irlens_instrument.api.request import PassName, Request
from irlens_instrument.api.results.result import Result, require_choice
from irlens_instrument.dumps.locations import input_path
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.errors import InputError
from irlens_instrument.ir.structure import Node
from irlens_instrument.ir.traits.schedule import Schedule
from irlens_instrument.ir.traits.sharding import sharding_of
from irlens_instrument.report import compact, scope as scope_report, skeleton as report
from irlens_instrument.report.skeleton import Columns
from irlens_instrument.report.terminal import Pen

if TYPE_CHECKING:
    from irlens_instrument.analysis.skeleton.overlap import Overlap
    from irlens_instrument.compilers.timing import ProfileFiles, Timing

OPS = ("all", "communication", "computation")
_FOLDED = "the calls fan out too far to write in full, so each computation is shown once. The totals are whole."


@dataclass(frozen=True, kw_only=True, repr=False)
class SkeletonResult(Result, Skeleton):
    _columns: Columns
    _is_narrowed: bool
    overlap: Sequence[Overlap] | None = None
    """With `overlap=True`, one for each collective."""
    profile: Timing | None = None

    @property
    def tree(self) -> Sequence[Node]:
        return self.roots

    def text_lines(self, pen: Pen) -> Iterator[str]:
        if self.overlap is not None or self.profile:
            yield from self._runtime_lines(pen)
            return
        # One call of the pen for many lines is much faster than one for each.
        lines = (compact if self._columns.compact else report).as_text(self, self._columns)
        while batch := list(islice(lines, 1000)):
            yield pen("\n".join(batch))
        yield from self._scope_lines(pen)

    def _runtime_lines(self, pen: Pen) -> Iterator[str]:
        from irlens_instrument.report import runtime

        if self.overlap is not None:
            yield from runtime.overlap_as_text(self.overlap, self.lower_bound, pen)
        if self.profile:
            yield from [""] if self.overlap is not None else []
            yield from runtime.timing_as_text(self.profile, self._columns, pen)
        yield from self._scope_lines(pen)

    def _scope_lines(self, pen: Pen) -> list[str]:
        # A skeleton gives no verdict on the other compiles, so it need not name them to someone who picked this one.
        return scope_report.as_text(replace(self.scope, skipped=()) if self._is_narrowed else self.scope, pen, "# ")

    def _html_lines(self, pen: Pen) -> Iterable[str]:
        if self.overlap is not None or self.profile:
            return self._runtime_lines(pen)
        if self._columns.compact:
            return [*map(pen, compact.as_text(self, self._columns)), *self._scope_lines(pen)]
        return [*report.as_table(self, self._columns, pen), *self._scope_lines(pen)]

    def _json(self) -> dict[str, object]:
        found = report.as_json(self, self._columns)
        if self.overlap is not None or self.profile:
            from irlens_instrument.report import runtime

            found |= {} if self.overlap is None else runtime.overlap_as_json(self.overlap)
            found |= runtime.timing_as_json(self.profile, self._columns) if self.profile else {}
        return found


def skeleton(
    ask: Request, place: PassName | None, columns: Columns, overlap: bool, profile: str | os.PathLike[str] | None
) -> SkeletonResult:
    files = None if profile is None else ask.profile(input_path(profile))
    compile, at = ask.place(place)
    require_choice("op", columns.op, OPS)
    snapshot = snapshot_at(compile, at)
    found = skeleton_of(snapshot)
    if columns.bytes and columns.shows("computation"):
        found = with_written_bytes(found, snapshot)
    notes = [f"warning: {warning}" for warning in found.warnings]
    if at == "final" and (note := unfinished_note(compile)):
        notes.insert(0, note)
    if (columns.op == "communication" or columns.compact) and sharding_of(module_of(snapshot)).may_gain_collectives():
        notes.append(f"warning: {not_partitioned(compile.name)}.")
    if found.is_folded:
        notes.append(_FOLDED)
    if not columns.fusion_stats:
        computation, written = map(with_fusions_lumped, (found.computation, found.written_bytes))
        found = replace(found, computation=computation, written_bytes=written)
    scope = of_ending(compile) | of_place(compile, at) | of_text(snapshot)
    result = SkeletonResult.of(found, scope=scope, notes=notes, _columns=columns, _is_narrowed=ask.is_narrowed)
    return _with_runtime(result, compile, at, overlap, files) if overlap or files else result


def _with_runtime(
    result: SkeletonResult, compile: Compile, at: str, overlap: bool, profile: ProfileFiles | None
) -> SkeletonResult:
    # Imported here, since the plain skeleton must start at once.
    from irlens_instrument.analysis.skeleton.overlap import overlaps

    module = module_of(snapshot_at(compile, at))
    if overlap and module.get(Schedule) is None:
        raise InputError(f"{module.origin}: --overlap needs the HLO of a compiled program, and this is not HLO.")
    timed = profile.timing(compile, module, result.roots) if profile else None
    doubts = [f"warning: {doubt}" for doubt in timed.doubts] if timed else []
    if overlap and sharding_of(module).may_gain_collectives():
        doubts.append(f"warning: {not_partitioned(compile.name)}.")
    found = overlaps(result, module) if overlap else None
    return replace(result, overlap=found, profile=timed, notes=(*result.notes, *doubts))
