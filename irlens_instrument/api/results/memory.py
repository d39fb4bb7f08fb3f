"""`memory`: what fills the memory, what reuses what, and what changed against another compile."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property

from irlens_instrument.analysis.memory.plans import Limits, needs_of, no_plan
from irlens_instrument.analysis.memory.survey import Survey, survey, with_kernels
from irlens_instrument.analysis.memory.usage import Usage
from irlens_instrument.api.request import PassName, Request, Source
from irlens_instrument.api.results.result import Result, require_choice, require_rows
from irlens_instrument.dumps.choice import Needs
from irlens_instrument.dumps.model import Compile, Listing
from irlens_instrument.errors import InputError
from irlens_instrument.ir.memory.model import Buffer, Conflict
from irlens_instrument.report import scope as scope_report
from irlens_instrument.report.memory import data, difference, text
from irlens_instrument.report.memory.text import Layout
from irlens_instrument.report.terminal import Pen

GROUPINGS = ("buffer", "source")
_MOST_OTHERS = 8


@dataclass(frozen=True, repr=False)
class MemorySpace:
    function: str | None
    """None for a whole module."""
    space: str
    total: int | None
    """The bytes that are reserved."""
    peak: int | None
    """The most that are live at once."""
    limit: int | None
    buffers: tuple[Buffer, ...]
    at_peak: tuple[Buffer, ...]
    """The largest first."""
    conflicts: tuple[Conflict, ...] | None

    @staticmethod
    def of(usage: Usage) -> MemorySpace:
        space = usage.space
        at_peak = sorted(filter(usage.is_at_peak, space.buffers), key=lambda each: -(each.bytes or 0))
        conflicts = None if space.conflicts is None else tuple(space.conflicts)
        figures = space.total, usage.peak, space.limit
        return MemorySpace(space.function, space.name, *figures, tuple(space.buffers), tuple(at_peak), conflicts)

    def __repr__(self) -> str:
        return f"<MemorySpace {' '.join(filter(None, [self.function, self.space]))}: {self.total} B>"


@dataclass(frozen=True, kw_only=True, repr=False)
class MemoryResult(Result, Survey):
    """With two compiles, the fields are about the first."""

    other: MemoryResult | None = None
    """The second compile."""
    _layout: Layout
    _glances: Sequence[tuple[int, Survey]] = ()
    """Of the compiles that were not chosen, with their numbers."""

    @cached_property
    def spaces(self) -> Sequence[MemorySpace]:
        return tuple(map(MemorySpace.of, self.usages))

    def text_lines(self, pen: Pen) -> Iterator[str]:
        if self.other:
            yield from difference.as_text([self, self.other], self._layout, pen)
        else:
            yield from text.as_text(self, self._layout, pen)
        if self._glances:
            yield from ("", pen("Other compiles, which --module picks", "bold"))
            rows = [[str(number), other.compile.name, text.glance(other)] for number, other in self._glances]
            yield from pen.table([">#", "name", "memory"], rows)
        yield from scope_report.as_text(self.scope, pen)

    def _json(self) -> dict[str, object]:
        result = data.as_json(self)
        result["others"] = [
            {"number": number, "compile": other.compile.name, "total": other.total, "summary": text.glance(other)}
            for number, other in self._glances
        ]
        if self.other:
            result["other"] = data.as_json(self.other)
            result["difference"] = data.differences_as_json(self, self.other)
        return result


def memory(
    ask: Request, other: object, at: PassName, function: str | None, limits: Limits, layout: Layout, registers: bool
) -> MemoryResult:
    if not isinstance(other, Source | str | os.PathLike | None):
        raise InputError(f"{other!r} is no path, recording or compile.")
    needs = cache(needs_of)
    sources = [ask.source] if other is None else [ask.source, other]
    # What a dump says of its passes has no bearing on a buffer assignment.
    compiles = [ask.compile(at, source, needs=needs, with_notes=False) for source in sources]
    words = [ask.word(at, compile) for compile in compiles]
    require_choice("by", layout.by, GROUPINGS)
    require_rows(layout.top)

    def result_of(compile: Compile, word: str) -> MemoryResult:
        found = survey(compile, word, limits, function, may_estimate=True)
        if found is None:
            raise no_plan(compile, word)
        if word == "final":
            found = with_kernels(found, function, may_compile=registers)
        return MemoryResult.of(found, _layout=layout)

    first = result_of(compiles[0], words[0])
    if other is None:
        return first if ask.is_narrowed else replace(first, _glances=list(_glances(ask.others, needs, limits)))
    second = result_of(compiles[1], words[1])
    return replace(first, other=second, scope=first.scope | second.scope, notes=[*first.notes, *second.notes])


def _glances(others: Mapping[int, Listing], needs: Needs, limits: Limits) -> Iterator[tuple[int, Survey]]:
    largest = sorted(others, key=lambda number: -needs(others[number]))[:_MOST_OTHERS]
    for number in sorted(largest):
        with suppress(InputError):
            if (found := survey(others[number].open(), limits=limits, may_estimate=True)) and found.usages:
                yield number, found
