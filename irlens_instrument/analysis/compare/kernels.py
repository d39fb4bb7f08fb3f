"""Which lines of a kernel the hardware carries out differently in two compiles, and why."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.kernel.table import Line, Table, in_order, tables
from irlens_instrument.analysis.kernel.wording import manner, misses
from irlens_instrument.analysis.recompiles import argument_changes
from irlens_instrument.dumps.model import Compile
from irlens_instrument.ir.kernels.activity import Miss

_WRITTEN = ("load", "store", "atomic", "matmul", "reduction")
"""What the author spells out, and no pass moves to another line."""
_SPECIALIZATIONS = {
    r"(\w++): 1 -> [iu]\d\d\b.*": r"\1 is no longer 1",
    r"(\w++): [iu]\d\d\b.* -> 1 \(static\)": r"\1 is now 1",
    r"(\w++): (\w++) \(divisibility 16\) -> \2": r"\1 is no longer known to be a multiple of 16",
    r"(\w++): (\w++) -> \2 \(divisibility 16\)": r"\1 is now known to be a multiple of 16",
    r"(\w++): (\*\w++) \(divisibility 16\) -> \2": r"\1 is no longer known to be aligned",
    r"(\w++): (\*\w++) -> \2 \(divisibility 16\)": r"\1 is now known to be aligned",
}
"""What a compiler learns from the values that a kernel is called with."""


class LineChange(NamedTuple):
    """Each pair has the first compile's, and the second's."""

    sources: tuple[str | None, str | None]
    manners: tuple[Sequence[str], Sequence[str]]
    missed: tuple[Sequence[Miss], Sequence[Miss]]
    """What only that side misses."""


class KernelChange(NamedTuple):
    tables: tuple[Table, Table]
    arguments: Sequence[str]
    """How the calls differ: `sk is no longer 1`."""
    lines: Sequence[LineChange]


def kernel_changes(first: Compile, second: Compile) -> list[KernelChange]:
    old, new = tables(first), tables(second)
    pairs = [(one, other) for one in old for other in new if one.name == other.name or len(old) == len(new) == 1]
    arguments = [_in_words(change) for change in argument_changes(first, second)] if pairs else []
    return [KernelChange(pair, arguments, list(_lines(*pair))) for pair in pairs]


def _in_words(change: str) -> str:
    matches = ((re.fullmatch(pattern, change), words) for pattern, words in _SPECIALIZATIONS.items())
    return next((match.expand(words) for match, words in matches if match), change)


def _lines(first: Table, second: Table) -> Iterator[LineChange]:
    for pair in _paired(_working(first), _working(second)):
        old, new = (line.activities if line else () for line in pair)
        manners, missed = (manner(old), manner(new)), (misses(old), misses(new))
        own = _only(*missed), _only(*missed[::-1])
        if set(manners[0]) != set(manners[1]) or any(own):
            yield LineChange((pair[0].source if pair[0] else None, pair[1].source if pair[1] else None), manners, own)


def _working(table: Table) -> list[Line]:
    """Without their instructions, since finding the spills takes a disassembler."""
    lines = grouped(table.survey.activities, lambda activity: activity.source)
    return [Line(source, lines[source]) for source in sorted(lines, key=in_order) if manner(lines[source])]


def _only(own: Sequence[Miss], others: Sequence[Miss]) -> list[Miss]:
    return [miss for miss in own if all((miss.what, miss.seen) != (other.what, other.seen) for other in others)]


def _paired(old: Sequence[Line], new: Sequence[Line]) -> Iterator[tuple[Line | None, Line | None]]:
    """By their numbers. Where an edit has moved the loads, stores and matmuls, by the order of those."""

    def place(line: Line) -> str:
        return os.path.basename(line.source or "")

    def work(line: Line) -> frozenset[str]:
        return frozenset(own.kind for own in line.activities if own.kind in _WRITTEN and not own.is_on_chip)

    before, after = ({place(line): line for line in side} for side in (old, new))
    written = [{(place(line), work(line)) for line in side if work(line)} for side in (old, new)]
    if written[0] <= written[1] or written[1] <= written[0]:
        yield from ((before.get(key), after.get(key)) for key in {**before, **after})
        return
    matcher = SequenceMatcher(None, list(map(work, old)), list(map(work, new)), autojunk=False)
    for tag, start, stop, other_start, other_stop in matcher.get_opcodes():
        ours, theirs = old[start:stop], new[other_start:other_stop]
        if tag == "equal":
            yield from zip(ours, theirs, strict=True)
        else:
            yield from ((line, None) for line in ours)
            yield from ((None, line) for line in theirs)
