"""`memory`: what fills the memory, what reuses what, and what changed against another compile."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from irlens_instrument.analysis.memory.difference import Difference, differences
from irlens_instrument.analysis.memory.faults import Fault
from irlens_instrument.analysis.memory.plans import Limits, need, no_plan
from irlens_instrument.analysis.memory.survey import Survey, survey, with_kernels
from irlens_instrument.analysis.memory.usage import Usage
from irlens_instrument.analysis.scope import joined
from irlens_instrument.api.results.result import Result, require_choice
from irlens_instrument.dumps.choice import Needs
from irlens_instrument.dumps.model import Compile, Listing
from irlens_instrument.errors import InputError
from irlens_instrument.ir.memory.model import Buffer, Conflict, Donation, Kernel, Totals
from irlens_instrument.report import scope as scope_report
from irlens_instrument.report.memory import data, difference, text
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


@dataclass(frozen=True, repr=False)
class MemoryResult(Result):
    """With two compiles, the fields are about the first."""

    total: int | None
    """The bytes that are reserved on one device, which `check` holds to `max_memory` unless they are `estimated`."""
    estimated: bool
    """Whether the compiler has assigned no buffers, so that the figures are worked out from the IR."""
    spaces: tuple[MemorySpace, ...]
    totals: Totals | None
    donated: tuple[Donation, ...]
    kernels: tuple[Kernel, ...]
    findings: tuple[Fault, ...]
    other: MemoryResult | None
    """The second compile."""
    _survey: Survey
    _layout: text.Layout
    _glances: Mapping[int, Survey]
    """Of the compiles that were not chosen, by their numbers."""

    def text_lines(self, pen: Pen) -> Iterator[str]:
        if self.other:
            yield from difference.as_text([self._survey, self.other._survey], self._differences, self._layout, pen)
        else:
            yield from text.as_text(self._survey, self._layout, pen)
        if self._glances:
            yield from ("", pen("Other compiles, which --module picks", "bold"))
            rows = [[str(number), each.compile.name, text.glance(each)] for number, each in self._glances.items()]
            yield from pen.table([">#", "name", "memory"], rows)
        yield from scope_report.as_text(self.scope, pen)

    def _json(self) -> dict[str, object]:
        result = data.as_json(self._survey)
        result["others"] = [
            {"number": number, "compile": each.compile.name, "total": need(each.plan), "summary": text.glance(each)}
            for number, each in self._glances.items()
        ]
        if self.other:
            result["other"] = data.as_json(self.other._survey)
            result["difference"] = data.differences_as_json(self._differences)
        return result

    @property
    def _differences(self) -> list[Difference]:
        return list(differences(self._survey.usages, self.other._survey.usages if self.other else ()))


@dataclass(frozen=True)
class Options:
    function: str | None
    top: int
    by: str
    limits: Limits
    registers: bool


def memory(
    places: Sequence[tuple[Compile, str]], options: Options, others: Mapping[int, Listing], needs: Needs
) -> MemoryResult:
    """`places` are one compile or two, each with the pass to look after."""
    require_choice("by", options.by, GROUPINGS)
    if not isinstance(options.top, int) or options.top < 0:
        raise InputError(f"--top takes a number of rows, or 0 for all, not {options.top!r}.")
    first, *second = results = [_result(_survey(*place, options), options) for place in places]
    if not second:
        return replace(first, _glances=dict(_glances(others, needs, options.limits)))
    notes = tuple(note for each in results for note in each.notes)
    return replace(first, other=second[0], scope=joined(each.scope for each in results), notes=notes)


def _survey(compile: Compile, at: str, options: Options) -> Survey:
    found = survey(compile, at, options.limits, options.function, may_estimate=True)
    if found is None:
        raise no_plan(compile, at)
    return with_kernels(found, options.function, may_compile=options.registers) if at == "final" else found


def _result(found: Survey, options: Options) -> MemoryResult:
    return MemoryResult(
        need(found.plan),
        found.plan.estimate is not None,
        tuple(map(MemorySpace.of, found.usages)),
        found.plan.totals,
        tuple(found.plan.donations),
        tuple(found.kernels),
        tuple(found.faults),
        None,
        found,
        text.Layout(options.top, options.by),
        {},
        scope=found.scope,
        notes=tuple(found.notes),
    )


def _glances(others: Mapping[int, Listing], needs: Needs, limits: Limits) -> Iterator[tuple[int, Survey]]:
    largest = sorted(others, key=lambda number: -needs(others[number]))[:_MOST_OTHERS]
    for number in sorted(largest):
        with suppress(InputError):
            if (found := survey(others[number].open(), limits=limits, may_estimate=True)) and found.usages:
                yield number, found
