"""`cost`: what each op and line computes and moves, how long that need take, and how long it took."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from irlens_instrument.analysis.cost.bill import Bill, bill
from irlens_instrument.analysis.cost.rates import Rates, device_of
from irlens_instrument.analysis.cost.rows import KEYS, Row, rows
from irlens_instrument.analysis.cost.texts import last_with_costs
from irlens_instrument.analysis.kernel.table import Table, tables_named
from irlens_instrument.analysis.scope import of_ending, of_place, of_text
from irlens_instrument.analysis.selection import snapshot_at
from irlens_instrument.api.request import PassName, Request
from irlens_instrument.api.results.result import Result, require_choice, require_profile, require_rows
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.locations import input_path
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.source_files import SourceFiles
from irlens_instrument.report import cost as report, kernel as kernel_report, scope as scope_report
from irlens_instrument.report.terminal import Pen

GROUPINGS = tuple(KEYS)


@dataclass(frozen=True, kw_only=True, repr=False)
class CostResult(Result, Bill):
    at: str
    """The pass after which it was counted."""
    kernels: Sequence[Table]
    """Each kernel for a GPU that the author wrote, with its `usage`, its `occupancy` and its `lines`."""
    _compile: Compile
    _layout: report.Layout

    @property
    def exact(self) -> bool:
        return not self.doubts and self.scope.complete

    @property
    def lines(self) -> Sequence[Row]:
        """The ops of each source line, the costliest first."""
        return tuple(rows(self, "source"))

    def text_lines(self, pen: Pen, *, is_table: bool = False) -> Iterable[str]:
        for table in self.kernels if self._layout.by is None else ():
            yield from (*kernel_report.as_text(table, pen), "")
        yield from report.as_text(self, self._layout, SourceFiles(self._compile), pen, is_table=is_table)
        yield from scope_report.as_text(self.scope, pen)

    def _html_lines(self, pen: Pen) -> Iterable[str]:
        return self.text_lines(pen, is_table=True)

    def _json(self) -> dict[str, object]:
        compile = self._compile
        kernels = compiler_of(compile).code.kernel_names(compile) if self.at == "final" else {}
        found = {"at": self.at, "exact": self.exact, **report.as_json(self, kernels, SourceFiles(compile))}
        return kernel_report.added_to(found, self.kernels)


def _parent(ask: Request, compile: Compile) -> Compile | None:
    """A kernel runs on the device of the program that calls it."""
    if compile.parent is None:
        return None
    wanted = compile.parent.path, compile.parent.name
    listings = ask.source._recording().listings
    return next((listing.open() for listing in listings if (listing.path, listing.name) == wanted), None)


def cost(
    ask: Request,
    place: PassName,
    layout: report.Layout,
    rates: Rates,
    profile: str | os.PathLike[str] | None,
    function: str | None,
    may_compile: bool,
) -> CostResult:
    require_choice("by", layout.by or "op", GROUPINGS)
    require_rows(layout.top)
    require_profile(profile)
    files = None if profile is None else ask.profile(input_path(profile))
    compile, at = ask.place(place)
    kernels = tables_named(compile, function, may_compile=may_compile and layout.by is None) if at == "final" else []
    layout = layout._replace(by=layout.by or (None if kernels else "op"))
    snapshot, at = last_with_costs(compile) if at == "final" else (snapshot_at(compile, at), at)
    layout = layout._replace(is_instead_of_final=place == "final" and at != "final")
    device, notes = device_of(compile, rates, _parent(ask, compile)), []
    if files:
        from irlens_instrument.analysis.cost.measured import timed_bill
        from irlens_instrument.analysis.skeleton.profiled import timing_of

        timing = timing_of(files, compile, snapshot)
        found = timed_bill(compile, snapshot, device, timing)
        notes += [f"warning: {doubt}" for doubt in timing.doubts]
    else:
        found = bill(compile, snapshot, device)
    scope = of_ending(compile) | of_place(compile, at) | of_text(snapshot)
    notes += dict.fromkeys(note for table in kernels for note in table.notes)
    return CostResult.of(
        found, at=at, kernels=kernels, scope=scope, notes=notes, _compile=compile, _layout=layout._replace(at=at)
    )
