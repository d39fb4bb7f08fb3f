"""Which source lines explain the differences in cost and in memory between two compiles, for the page."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from irlens_instrument.analysis.compare.comparison import Comparison
from irlens_instrument.analysis.memory.difference import Difference, space_differences
from irlens_instrument.analysis.memory.survey import survey
from irlens_instrument.errors import InputError
from irlens_instrument.report import compare, cost_difference
from irlens_instrument.report.cost import NO_SOURCE
from irlens_instrument.report.memory import difference as memory_difference, text
from irlens_instrument.report.terminal import Pen
from irlens_instrument.report.viewer.store import Json

_UNWRAPPED = 1 << 20


def explanations(comparison: Comparison, at: str) -> Json:
    """Each of `tables` has a row for each line. A row's `side` is the compile that has the line, 0 or 1."""
    costs = comparison.costs
    is_priced = costs and all(costs.bills[number] for number in comparison.pair)
    names = {number: comparison.inputs[number] for number in comparison.pair}
    return {
        "costTotals": cost_difference.total_rows(costs.bills) if costs and is_priced else [],
        "tables": [*(_of_cost(comparison) if is_priced else ()), *(_of_memory(comparison) if at == "final" else ())],
        "kernelChanges": list(compare.kernel_lines(comparison, names, Pen(width=_UNWRAPPED), with_files=True)),
    }


def _of_cost(comparison: Comparison) -> Iterator[Json]:
    headings, lines = cost_difference.notable_lines(comparison)
    rows = [
        {"cells": cells, "source": new or old, "side": int(new is not None), "label": NO_SOURCE, "detail": ""}
        for (old, new), cells in lines
    ]
    if rows:
        yield {"title": "The lines that explain the difference in cost", "headings": headings, "rows": rows}


def _of_memory(comparison: Comparison) -> Iterator[Json]:
    with suppress(InputError):
        first, second = (survey(comparison.compiles[number], may_estimate=True) for number in comparison.pair)
        if first and second:
            estimate = ", by an estimate" if first.estimated or second.estimated else ""
            for difference in space_differences(first.usages, second.usages):
                yield from _of_space(difference, estimate)


def _of_space(difference: Difference, estimate: str) -> Iterator[Json]:
    usage = difference.either
    if not difference.is_explained:
        title = f"{text.title(usage)}: what explains its difference is unknown, since the peak of a side is"
        yield {"title": title, "headings": [], "rows": []}
    elif difference.sources:
        rows = [
            {
                "cells": memory_difference.figure_texts(change.bytes, text.amount(usage)),
                "source": None if change.what.startswith("(") else change.examples[-1].source,
                "side": int(change.counts[1] > 0),
                "label": change.what,
                "detail": memory_difference.largest_of(change),
            }
            for change in difference.sources
        ]
        peak = "" if usage.space.schedule is None else " at the peak"
        title = f"The lines that explain the difference in memory{peak}{estimate}: {text.title(usage)}"
        yield {"title": title, "headings": ["from", "to", "change"], "rows": rows}
