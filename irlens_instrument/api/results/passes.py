"""`passes`: which passes changed the IR."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from irlens_instrument.analysis.passes.effects import Detail, PassRow, pass_rows
from irlens_instrument.analysis.passes.times import has_durations
from irlens_instrument.analysis.scope import joined, of_ending, of_passes, of_text
from irlens_instrument.analysis.wording import elided_values
from irlens_instrument.api.request import Request
from irlens_instrument.api.results.result import Result, require_choice, require_rows
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import elided, refuse_unread
from irlens_instrument.errors import InputError
from irlens_instrument.report import passes as report
from irlens_instrument.report.terminal import Pen

ORDERS = ("order", "time")
_SLOWEST = 15


@dataclass(frozen=True, repr=False)
class PassTable(Result):
    """For reading. `Compile.passes` has the same facts as objects."""

    _compile: Compile
    _rows: Sequence[PassRow]
    _layout: report.Layout

    def text_lines(self, pen: Pen) -> Iterable[str]:
        return report.as_text(self._compile, self._rows, self._layout, self.scope, pen)

    def _json(self) -> dict[str, object]:
        return report.as_json(self._compile, self._rows, self._layout)


def pass_table(ask: Request, changed: bool, no_op: bool, sort: str, top: int | None, detail: Detail) -> PassTable:
    compile = ask.compile()
    require_choice("sort", sort, ORDERS)
    top = (_SLOWEST if sort == "time" else 0) if top is None else require_rows(top)
    if not compile.passes:
        refuse_unread(compile.frontend)
    if changed and no_op:
        raise InputError("changed and no_op exclude each other.")
    if sort == "time" and not has_durations(compile):
        again = ", or use `irlens replay --level timed`" if compile.reproducer else ""
        raise InputError(
            f"{compile.path}: its passes have no durations. Record it with `irlens run --level timed`{again}."
        )
    rows = pass_rows(compile, detail, ask.work)
    if sort == "time":
        rows.sort(key=lambda row: -(row.step.seconds or 0))
    scope = joined([of_ending(compile), of_passes(compile), *(row.effect.scope for row in rows)])
    # The other snapshots were parsed for their diffs.
    if all(row.effect.status in ("no-op", "failed", "unknown") for row in rows):
        with suppress(InputError):
            scope |= of_text(compile.frontend)
    layout = report.Layout(changed, no_op, nested=detail.nested_counts, by_time=sort == "time", top=top)
    return PassTable(compile, rows, layout, scope=scope, notes=list(_unseen(compile, rows)))


def _unseen(compile: Compile, rows: Sequence[PassRow]) -> Iterator[str]:
    """Bare snapshots have nothing in the place of what the printer hides."""
    with suppress(InputError):
        is_claimed = not compile.marks_end and any(row.effect.status != "changed" for row in rows)
        if is_claimed and (count := elided(compile.frontend)):
            yield f"{compile.path} has {elided_values(count)}. A pass that changes only those looks like a no-op."
