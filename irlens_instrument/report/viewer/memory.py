"""What `irlens memory` finds in a compile, for the page."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from irlens_instrument.analysis.memory.faults import Fault
from irlens_instrument.analysis.memory.plans import no_plan
from irlens_instrument.analysis.memory.survey import Survey, survey
from irlens_instrument.analysis.memory.usage import Usage, source_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.errors import InputError
from irlens_instrument.ir.memory.model import Space
from irlens_instrument.phrases import size
from irlens_instrument.report.check import introduced
from irlens_instrument.report.memory import text
from irlens_instrument.report.scope import sentences
from irlens_instrument.report.viewer.places import Places
from irlens_instrument.report.viewer.store import Json, Store, packed

_LINE = re.compile(r"(?<= on line )\d+")


class _Home(NamedTuple):
    """The IR in which the page shows a space's lines. The Memory tab numbers them as that IR does."""

    pass_id: str | None
    shift: int = 0
    """What to add to a line of the analysis."""
    name: str = "the final IR"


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
    places = Places(compile)
    homes = [_home(usage.space, places) for usage in found.usages]
    faults = [_fault(fault, found.usages, homes) for fault in found.findings]
    overview = {"remarks": _remarks(found), "warnings": [*sentences(found.scope), *found.plan.notes], "faults": faults}
    spaces = zip(found.usages, homes, strict=True)
    return MemoryData(overview, [(_entry(usage, home), packed(_data(usage, home))) for usage, home in spaces])


def _home(space: Space, places: Places) -> _Home:
    if space.earlier_text is not None:
        return _Home(space.lines_after, 0, f"the IR after pass {space.lines_after}" if space.lines_after else "the IR")
    if places.final_pass:
        return _Home(places.final_pass)
    line = next((line - 1 for buffer in space.buffers for line in buffer.lines), None)
    if line is None or (place := places.of_line(line)) is None:
        return _Home(None)
    return _Home(place[0], place[1] - line, f"the IR after pass {place[0]}")


def _fault(fault: Fault, usages: Sequence[Usage], homes: Sequence[_Home]) -> Json:
    """`finding` is the message of the same fault among the findings."""
    names = [(usage.space.function, usage.space.name) for usage in usages]
    entry: Json = {"finding": fault.message, "cause": introduced(fault.culprit) if fault.culprit else ""}
    if (fault.function, fault.space) not in names:
        return entry | {"message": fault.message, "space": None}
    number = names.index((fault.function, fault.space))
    usage, shift = usages[number], homes[number].shift
    largest = (buffer.name for buffer, _ in usage.shares if usage.is_at_peak(buffer) is not False)
    return entry | {
        "message": _LINE.sub(lambda line: str(int(line[0]) + shift), fault.message),
        "space": number,
        "buffer": fault.buffers[0] if fault.buffers else next(largest, ""),
        "line": fault.line and fault.line + shift,
    }


def _remarks(found: Survey) -> list[str]:
    if not found.usages:
        return [text.nothing_reserved(found)]
    totals = [text.totals_line(found, found.totals)] if found.totals else []
    if estimate := found.plan.estimate:
        totals = [f"This is an estimate. {text.estimate_line(estimate)} {estimate.advice}".rstrip()]
    return [*totals, *filter(None, map(text.idle_line, found.usages)), *text.donation_lines(found.donated)]


def _step_shift(space: Space, home: _Home) -> int:
    """A kernel's steps are lines."""
    return home.shift if space.schedule is None else 0


def _entry(usage: Usage, home: _Home) -> Json:
    space = usage.space
    return {
        "title": text.title(usage),
        "total": space.total,
        "isKernel": space.schedule is None,
        "isEstimate": space.schedule is not None and not space.is_planned,
        "limit": space.limit,
        "peak": usage.peak,
        "peakAt": None if usage.peak_step is None else usage.peak_step + _step_shift(space, home),
        "unmerged": usage.unmerged if space.schedule is None and space.is_planned else None,
        "pass": home.pass_id,
        "linesOf": home.name,
    }


def _data(usage: Usage, home: _Home) -> Json:
    """The buffers are in columns, the largest first. A column of texts holds numbers into `texts`."""
    space, shift = usage.space, _step_shift(usage.space, home)
    buffers = sorted(space.buffers, key=lambda each: -(each.bytes or 0))
    numbers = {each.name: number for number, each in enumerate(buffers)}
    texts: dict[str, int] = {}

    def column(values: Iterable[str | None]) -> list[int]:
        return [texts.setdefault(value or "", len(texts)) for value in values]

    starts = _starts(space)
    return {
        "names": [each.name for each in buffers],
        "bytes": [each.bytes for each in buffers],
        "offsets": [each.offset for each in buffers],
        "addresses": [
            starts[buffer.allocation] + (buffer.offset or 0) if usage.is_located(buffer) else None for buffer in buffers
        ],
        "live": [buffer.live and (buffer.live[0] + shift, buffer.live[1] + shift) for buffer in buffers],
        "stages": [each.stages for each in buffers],
        "lines": [[line + home.shift for line in buffer.lines] for buffer in buffers],
        "over": {numbers[name]: [numbers[each] for each in earlier] for name, earlier in usage.lies_over.items()},
        "shapes": column(each.shape for each in buffers),
        "makers": column(text.made_by(each) if each.made_by else None for each in buffers),
        "sources": column(each.source for each in buffers),
        "groups": column(map(source_of, buffers)),
        "opNames": column(each.op_name for each in buffers),
        "texts": list(texts),
        "bySource": [(row.source, size(row.bytes)) for row in usage.by_source],
        "conflicts": [(numbers[each.writer], numbers[each.victim]) for each in space.conflicts or ()],
        "curve": [(step + shift, live) for step, live in usage.curve or ()],
        "schedule": space.schedule,
    }


def _starts(space: Space) -> dict[str, int]:
    """Of each allocation, when they are laid end to end. In an estimate, each buffer has one that is not listed."""
    lengths = {name: length or 0 for name, length in space.allocations.items()}
    for buffer in (buffer for buffer in space.buffers if buffer.allocation not in space.allocations):
        lengths[buffer.allocation] = max(lengths.get(buffer.allocation, 0), (buffer.offset or 0) + (buffer.bytes or 0))
    return dict(zip(lengths, accumulate(lengths.values(), initial=0), strict=False))
