"""The text diff, function by function. It needs nothing of a language but where its functions are."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from irlens_instrument.ir.matching.sequences import line_segments
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.protocol import Alignment, Function, Segment, lines_of


def outside(functions: Sequence[Function], length: int) -> list[int]:
    """The lines that belong to no function."""
    lines: list[int] = []
    start = 0
    for function in functions:
        lines += range(start, function.start)
        start = max(start, function.stop)
    return [*lines, *range(start, length)]


def unpaired(before: Function | None, after: Function | None) -> Alignment:
    """A function that only one side has."""
    return Alignment(before, after, [Segment(False, _span(before), _span(after))])


def _span(function: Function | None) -> range:
    return range(function.start, function.stop) if function else range(0)


def align_text(before: Module, after: Module, old_names: Mapping[str, str] | None = None) -> list[Alignment]:
    """Pair functions by name, and diff their lines. `old_names` has the earlier name of each renamed function."""
    old_names = old_names or {}
    taken = set(old_names.values())
    old, new = lines_of(before.text), lines_of(after.text)
    rest = line_segments(old, outside(before.functions, len(old)), new, outside(after.functions, len(new)))
    alignments = [Alignment(None, None, rest)]
    waiting: dict[str, list[Function]] = {}
    for function in reversed(before.functions):
        waiting.setdefault(function.name, []).append(function)
    for function in after.functions:
        old_name = old_names.get(function.name, None if function.name in taken else function.name)
        if old_name is not None and waiting.get(old_name):
            twin = waiting[old_name].pop()
            alignments.append(Alignment(twin, function, line_segments(old, _span(twin), new, _span(function))))
        else:
            alignments.append(unpaired(None, function))
    gone = sorted((function for twins in waiting.values() for function in twins), key=lambda f: f.start)
    return alignments + [unpaired(function, None) for function in gone]
