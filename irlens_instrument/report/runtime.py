"""`irlens skeleton --overlap` and `--profile`, as text and as JSON."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from irlens_instrument.analysis.skeleton.overlap import Overlap, exposed_bytes
from irlens_instrument.analysis.skeleton.totals import with_fusions_lumped
from irlens_instrument.compilers.timing import Timed, Timing
from irlens_instrument.phrases import counted, duration, listed, size
from irlens_instrument.report.records import fields_of
from irlens_instrument.report.skeleton import Columns
from irlens_instrument.report.terminal import Cell, Pen

_MOST_OPS = 15
_MOST_OTHERS = 8
_VERDICTS = {True: ("exposed", "yellow"), False: ("overlapped", "green"), None: ("unknown", "magenta")}


def overlap_as_text(found: Sequence[Overlap], is_lower_bound: bool, pen: Pen) -> Iterator[str]:
    if not found:
        yield "There is no collective."
        return
    headings = ["collective", "op", "", ">executions", ">bytes", "source", "between its start and its done"]
    yield from pen.table(headings, map(_overlap_row, found))
    exposed, hidden, unknown = (exposed_bytes(found, each) for each in (True, False, None))
    count = sum(each.executions for each in found if each.exposed)
    bound = "at least " if is_lower_bound else ""
    yield ""
    total = counted(sum(each.executions for each in found), "execution")
    yield f"Exposed: {bound}{size(exposed)} per device, in {count} of {total}."
    if any(each.exposed is False for each in found):
        yield f"Overlapped: {bound}{size(hidden)}. Only a profile shows whether the work between lasts long enough."
    if any(each.exposed is None for each in found):
        yield f"Unknown: {size(unknown)}. The IR is not scheduled, or the done is in another computation."


def overlap_as_json(found: Sequence[Overlap]) -> dict[str, object]:
    return {"overlap": [each._asdict() for each in found], "exposed_bytes": exposed_bytes(found)}


def timing_as_text(timing: Timing, columns: Columns, pen: Pen) -> Iterator[str]:
    yield f"{summary(timing)}."
    if timing.unattributed_seconds:
        yield "Any loop or line may have a part of that, so their times are lower bounds."
    ops = [op for op in timing.ops if columns.shows(op.kind)]
    sections = (ops, "op", _MOST_OPS), (timing.loops, "loop", _MOST_OTHERS), (timing.by_source(), "line", _MOST_OTHERS)
    for rows, noun, most in sections:
        if rows:
            yield ""
            headings = [">time", ">share", ">calls", noun, "", "source"]
            yield from pen.table(headings, (_timed_row(row, timing.seconds) for row in rows[:most]))
        if len(rows) > most:
            rest = duration(sum(row.seconds for row in rows[most:]))
            yield f"... and {counted(len(rows) - most, f'more {noun}')}, with {rest}"


def timing_as_json(timing: Timing, columns: Columns) -> dict[str, object]:
    def rows(found: Sequence[Timed], *keys: str) -> list[dict[str, object]]:
        return [fields_of(row, *keys, "calls", "seconds", "source", "lower_bound") for row in found]

    return {
        "profile": rows([op for op in timing.ops if columns.shows(op.kind)], "name", "op"),
        "profile_loops": rows(timing.loops, "name"),
        "profile_sources": rows(timing.by_source()),
        "profile_totals": fields_of(timing, "seconds", "unattributed_seconds", "devices", "runs"),
        "profile_warnings": timing.doubts,
    }


def summary(timing: Timing) -> str:
    runs = "an unknown number of runs" if timing.runs is None else counted(timing.runs, "run")
    total = f"{duration(timing.seconds)} in ops, summed over {counted(timing.devices, 'device')} and {runs}"
    if not timing.unattributed_seconds:
        return total
    rest = timing.unattributed_seconds
    return f"{total}. Of that, {duration(rest)} ({share(rest, timing.seconds)}) could not be put down to an op"


def share(seconds: float, total: float) -> str:
    return f"{seconds / total:.1%}" if total else ""


def time_of(row: Timed) -> str:
    return f">= {duration(row.seconds)}" if row.lower_bound else duration(row.seconds)


def _timed_row(row: Timed, total: float) -> list[Cell]:
    source = os.path.basename(row.source or "")
    numbers = [time_of(row), share(row.seconds, total), str(row.calls)]
    return [*numbers, f"%{row.name}", row.op, source] if row.name else [*numbers, source or "no source line", "", ""]


def _overlap_row(row: Overlap) -> list[Cell]:
    ops = sorted(with_fusions_lumped(row.ops_between).items(), key=lambda each: -each[1])
    between = "" if row.blocking or row.between is None else listed([f"{n} {op}" for op, n in ops], 3) or "nothing"
    between += ", giving only scalars" if row.only_scalars and not row.blocking else ""
    verdict = ("blocking", "yellow") if row.blocking and row.exposed else _VERDICTS[row.exposed]
    source = os.path.basename(row.source or "")
    return [f"%{row.name}", row.op, verdict, str(row.executions), size(row.bytes), source, between]
