"""`irlens diff`, as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from irlens_instrument.analysis.diff.characters import Spans, differing
from irlens_instrument.analysis.diff.counterparts import Run
from irlens_instrument.analysis.diff.lines import MODULE, Diff, FunctionDiff
from irlens_instrument.analysis.diff.structure import StructureDiff
from irlens_instrument.ir.protocol import Segment
from irlens_instrument.report.records import fields_of
from irlens_instrument.report.terminal import Pen

_COLOURS = {"-": "red", "+": "green", " ": ""}


class Line(NamedTuple):
    """Line numbers count from 1, as they are shown."""

    mark: Literal["-", "+", " "]
    before: int | None
    after: int | None
    text: str
    spans: Spans
    """The characters that differ from the line's counterpart."""


def hunks(diff: Diff | StructureDiff, segments: Sequence[Segment], context: int) -> Iterator[list[Line]]:
    """The changed lines with `context` unchanged ones around them."""
    hunk: list[Line] = []
    runs = [(same, list(run)) for same, run in groupby(segments, key=lambda segment: segment.same)]
    for position, (same, run) in enumerate(runs if any(not same for same, _ in runs) else ()):
        if not same:
            hunk += _changed(diff, Run.of(run))
            continue
        pairs = [
            (b.before[min(n, len(b.before) - 1)] if b.before else None, j) for b in run for n, j in enumerate(b.after)
        ]
        head = context if position > 0 else 0
        tail = context if position < len(runs) - 1 else 0
        if len(pairs) > head + tail:
            hunk += _unchanged(diff, pairs[:head])
            yield from [hunk] if hunk else ()
            hunk, pairs = [], pairs[len(pairs) - tail :]
        hunk += _unchanged(diff, pairs)
    yield from [hunk] if hunk else ()


def as_text(diff: Diff, pen: Pen, context: int) -> Iterator[str]:
    for function in diff.functions:
        if function.status == "other-branch" and function.name != MODULE:
            yield pen(f"{function.name}: continues in another branch", "dim")
        elif function.added or function.removed:
            yield pen(_heading(function), "bold")
            yield from _hunks_as_text(hunks(diff, function.segments, context), pen)
    if diff.status == "renamed" and diff.mode == "clean":
        yield "Only names, numbering, source locations or a free order differ. --mode text shows them."
    elif diff.status == "no-op":
        yield "No difference."


def structure_as_text(diff: StructureDiff, pen: Pen, context: int) -> Iterator[str]:
    yield from (pen(change, "bold") for change in diff.changes)
    if diff.changes:
        yield ""
    yield from _hunks_as_text(hunks(diff, diff.segments, context), pen)
    if not (diff.changes or diff.added or diff.removed):
        yield "The structure is the same."


def function_as_json(diff: Diff, function: FunctionDiff, context: int) -> dict[str, object]:
    counts = fields_of(function, "name", "old_name", "status", "added", "removed")
    return counts | {"hunks": hunks_as_json(diff, function.segments, context)}


def hunks_as_json(diff: Diff | StructureDiff, segments: Sequence[Segment], context: int) -> list[list[object]]:
    return [[line._asdict() for line in hunk] for hunk in hunks(diff, segments, context)]


def _unchanged(diff: Diff | StructureDiff, pairs: Sequence[tuple[int | None, int]]) -> list[Line]:
    return [Line(" ", None if i is None else i + 1, j + 1, diff.after[j], []) for i, j in pairs]


def _changed(diff: Diff | StructureDiff, run: Run) -> list[Line]:
    removed = [Line("-", i + 1, None, diff.before[i], []) for i in run.removed]
    added = [Line("+", None, j + 1, diff.after[j], []) for j in run.added]
    for m, n in run.edits(diff.counterparts):
        old, new = differing(removed[m].text, added[n].text)
        removed[m], added[n] = removed[m]._replace(spans=old), added[n]._replace(spans=new)
    return removed + added


def _heading(function: FunctionDiff) -> str:
    name = function.name if function.name == function.old_name else f"{function.old_name} -> {function.name}"
    return f"{name}: {function.status}, +{function.added} -{function.removed}"


def _hunks_as_text(found: Iterator[list[Line]], pen: Pen) -> Iterator[str]:
    for hunk in found:
        old = next((f" -{line.before}" for line in hunk if line.before is not None), "")
        new = next((f" +{line.after}" for line in hunk if line.after is not None), "")
        yield pen(f"@@{old}{new} @@", "cyan")
        for line in hunk:
            yield from _line_as_text(line, pen)


def _line_as_text(line: Line, pen: Pen) -> Iterator[str]:
    """Without colour, a `?` line points at the characters that differ."""
    colour = _COLOURS[line.mark]
    pieces, pointer, start = [pen(line.mark, colour)], "?", 0
    for low, high in line.spans:
        same, different = pen(line.text[start:low], colour), pen(line.text[low:high], f"reverse {colour}")
        pieces += same, different
        pointer += " " * len(same) + "^" * len(different)
        start = high
    yield "".join([*pieces, pen(line.text[start:], colour)])
    if line.spans and not pen.colour:
        yield pointer
