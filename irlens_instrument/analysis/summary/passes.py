"""The few passes that made the difference."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

from irlens_instrument.analysis.cache import entry_about, remembered
from irlens_instrument.analysis.cost.savings import Saving, saving_of
from irlens_instrument.analysis.passes.effects import Detail, Effect, PassRow, pass_rows
from irlens_instrument.analysis.work import Work
from irlens_instrument.compilers.registry import without_glue
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.phrases import duration

_MOST = 3
_LEAST_SHARE = 0.05
_SLOW = 0.25
"""Of the time of all passes."""


class Notable(NamedTuple):
    id: str
    name: str
    effect: str


def notable_passes(compile: Compile, work: Work, effect_of: Callable[[Pass], Effect] | None = None) -> list[Notable]:
    """Those with the largest lasting effect on the cost or, where that is not known, on the IR. Then the slowest.

    `effect_of` is for a caller that has analysed the passes already.
    """
    compile = without_glue(compile)
    steps = [step for step in compile.passes if step.kind == "real"]
    if effect_of:
        rows = [PassRow(step, effect_of(step)) for step in steps]
        found = _by_cost(steps, [row.effect.saving for row in rows]) or _by_edits(compile, rows)
    else:
        entry = entry_about(compile, "notable passes", compile.passes)
        found = remembered(entry, list[Notable], lambda: _analysed(compile, steps, work))
    slowest = max(steps, key=lambda step: step.seconds or 0, default=None)
    if slowest and slowest.seconds and slowest.seconds > _SLOW * sum(step.seconds or 0 for step in steps) > 0.1:
        found.append(Notable(slowest.id, slowest.name, f"is the slowest, with {duration(slowest.seconds)}"))
    return found


def _analysed(compile: Compile, steps: Sequence[Pass], work: Work) -> list[Notable]:
    changed = [step for step in steps if step.after and not step.before.same_as(step.after)]
    found = _by_cost(changed, work(_saving, changed, [1] * len(changed)))
    return found or _by_edits(compile, pass_rows(compile, Detail(), work))


def _saving(step: Pass) -> Saving | None:
    return saving_of(step.before, step.after) if step.after else None


def _by_cost(steps: Sequence[Pass], savings: Sequence[Saving | None]) -> list[Notable]:
    known = [(step, saving) for step, saving in zip(steps, savings, strict=True) if saving]
    of_bytes, of_flops = (
        _lasting([saving.bytes for _, saving in known]),
        _lasting([saving.flops for _, saving in known]),
    )
    shares = list(map(max, of_bytes, of_flops))
    largest = sorted(range(len(known)), key=lambda position: -shares[position])[:_MOST]
    chosen = [known[position] for position in sorted(largest) if shares[position] >= _LEAST_SHARE]
    return [Notable(step.id, step.name, saving.sentence) for step, saving in chosen]


def _lasting(changes: Sequence[tuple[int, int]]) -> list[float]:
    """Of each change from one figure to another, the share that neither undoes an earlier one nor is undone."""
    levels = list(accumulate((new - old for old, new in changes), initial=0))
    lowest_so_far = list(accumulate(levels, min))
    lowest_to_come = list(accumulate(reversed(levels), min))[::-1]
    shares = []
    for position, (old, new) in enumerate(changes):
        saved = lowest_so_far[position] - levels[position + 1]
        added = lowest_to_come[position + 1] - levels[position]
        shares.append(max(saved if new < old else added, 0) / max(old, new, 1))
    return shares


def _by_edits(compile: Compile, all_rows: Sequence[PassRow]) -> list[Notable]:
    rows = [row for row in all_rows if row.effect.status == "changed" and row.step.kind == "real"]
    telling = [row for row in rows if re.fullmatch(compile.conventions.decisive, row.step.name)]
    telling = telling or [row for row in rows if not row.effect.summary.startswith(("same structure", "edits"))] or rows
    largest = sorted(telling, key=lambda row: -(row.effect.added or 0) - (row.effect.removed or 0))[:_MOST]
    return [
        Notable(row.step.id, row.step.name, row.effect.summary or f"+{row.effect.added} -{row.effect.removed} lines")
        for row in telling
        if row in largest
    ]
