"""What `irlens memory` finds in a compile, for the page."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from irlens_instrument.analysis.memory.plans import no_plan
from irlens_instrument.analysis.memory.survey import Survey, survey
from irlens_instrument.analysis.memory.usage import Usage
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.passes import FRONTEND
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.ir.memory.model import Space
from irlens_instrument.report.check import introduced
from irlens_instrument.report.memory import text
from irlens_instrument.report.scope import sentences
from irlens_instrument.report.viewer.store import Json, Store, packed


@dataclass(frozen=True)
class MemoryData:
    overview: Json
    spaces: Sequence[tuple[Json, bytes]] = ()
    """What the menu needs of each, and the rest, compressed."""

    def stored(self, store: Store) -> Json:
        return self.overview | {"spaces": [entry | {"data": store.add(blob)} for entry, blob in self.spaces]}


def memory_data(compile: Compile) -> MemoryData:
    try:
        found = survey(compile, may_estimate=True)
        if found is None:
            raise no_plan(compile)
    except InputError as error:
        return MemoryData({"remarks": [str(error).removeprefix(f"{compile.path}: ")], "warnings": [], "faults": []})
    faults = [each.message + (f", {introduced(each.culprit)}" if each.culprit else "") for each in found.findings]
    overview = {"remarks": _remarks(found), "warnings": [*sentences(found.scope), *found.plan.notes], "faults": faults}
    places = _Places(compile)
    return MemoryData(overview, [(_entry(each, places), packed(_data(each))) for each in found.usages])


def _remarks(found: Survey) -> list[str]:
    if not found.usages:
        return [text.nothing_reserved(found)]
    totals = [text.totals_line(found, found.totals)] if found.totals else []
    if estimate := found.plan.estimate:
        totals = [f"This is an estimate. {text.estimate_line(estimate)} {estimate.advice}".rstrip()]
    return [*totals, *filter(None, map(text.idle_line, found.usages)), *text.donation_lines(found.donated)]


def _entry(usage: Usage, places: _Places) -> Json:
    space = usage.space
    return {
        "title": text.title(usage),
        "total": space.total,
        "isEstimate": space.schedule is not None and not space.is_planned,
        "limit": space.limit,
        "peak": usage.peak,
        "peakAt": usage.peak_step,
        "unmerged": usage.unmerged if space.schedule is None and space.is_planned else None,
        "place": places.of(space),
        "linesOf": f"the IR after pass {space.lines_after}" if space.lines_after else "the final IR",
    }


def _data(usage: Usage) -> Json:
    """The buffers are in columns, the largest first. A column of texts holds numbers into `texts`."""
    space = usage.space
    buffers = sorted(space.buffers, key=lambda each: -(each.bytes or 0))
    numbers = {each.name: number for number, each in enumerate(buffers)}
    texts: dict[str, int] = {}

    def column(values: Iterable[str | None]) -> list[int]:
        return [texts.setdefault(value or "", len(texts)) for value in values]

    starts, end = {}, 0
    for name, size in space.allocations.items():
        starts[name], end = end, end + (size or 0)
    return {
        "names": [each.name for each in buffers],
        "bytes": [each.bytes for each in buffers],
        "offsets": [each.offset for each in buffers],
        "addresses": [
            starts.get(buffer.allocation, 0) + (buffer.offset or 0) if usage.is_located(buffer) else None
            for buffer in buffers
        ],
        "live": [each.live for each in buffers],
        "stages": [each.stages for each in buffers],
        "lines": [each.lines for each in buffers],
        "over": {numbers[name]: [numbers[each] for each in earlier] for name, earlier in usage.lies_over.items()},
        "shapes": column(each.shape for each in buffers),
        "makers": column(text.made_by(each) if each.made_by else None for each in buffers),
        "sources": column(each.source for each in buffers),
        "opNames": column(each.op_name for each in buffers),
        "texts": list(texts),
        "conflicts": [(numbers[each.writer], numbers[each.victim]) for each in space.conflicts or ()],
        "curve": usage.curve or (),
        "schedule": space.schedule,
    }


class _Places:
    """The lines of a buffer are those of the final IR, which for a compile that forks is no one pass's output."""

    def __init__(self, compile: Compile) -> None:
        self._final = branches.final(compile)
        self._passes: dict[Snapshot, str] = {compile.frontend: FRONTEND}
        self._passes |= {step.after or step.before: step.id for step in compile.passes}
        self._lines = [] if self._final in self._passes else branches.places_in_final(compile)

    def of(self, space: Space) -> tuple[str, int] | None:
        """The pass whose output has the space's function, and what to add to a line to find it there."""
        if space.earlier_text is not None:
            return (space.lines_after, 0) if space.lines_after else None
        if self._final in self._passes:
            return self._passes[self._final], 0
        line = next((line - 1 for buffer in space.buffers for line in buffer.lines), None)
        place = self._lines[line] if line is not None and line < len(self._lines) else None
        return (self._passes[place[0]], place[1] - (line or 0)) if place and place[0] in self._passes else None
