"""`summary`: what is in a recording, and what to look at first."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from irlens_instrument.analysis.finding import Finding
from irlens_instrument.analysis.scope import of_choice
from irlens_instrument.analysis.summary.functions import opened
from irlens_instrument.analysis.summary.summary import summarize
from irlens_instrument.api.request import Request
from irlens_instrument.api.results.result import Result, require_profile
from irlens_instrument.dumps.locations import input_path
from irlens_instrument.dumps.model import Listing, Recording
from irlens_instrument.errors import InputError
from irlens_instrument.report.summary.markdown import as_markdown
from irlens_instrument.report.summary.text import as_text
from irlens_instrument.report.summary.wording import Wording
from irlens_instrument.report.terminal import Pen

if TYPE_CHECKING:
    from irlens_instrument.analysis.cost.bill import Bill


@dataclass(frozen=True, repr=False)
class SummaryResult(Result):
    _wording: Wording
    _is_markdown: bool

    @property
    def findings(self) -> Sequence[Finding]:
        """One for each cause, the largest first."""
        return tuple(entry.finding for entry in self._wording.summary.faults)

    @property
    def hints(self) -> Sequence[Finding]:
        return tuple(entry.finding for entry in self._wording.summary.gains)

    def to_markdown(self) -> str:
        return "\n".join(as_markdown(self._wording, self.scope))

    def text_lines(self, pen: Pen) -> Iterable[str]:
        return as_markdown(self._wording, self.scope) if self._is_markdown else as_text(self._wording, self.scope, pen)

    def _html_lines(self, pen: Pen) -> Iterable[str]:
        return as_text(self._wording, self.scope, pen)

    def _json(self) -> dict[str, object]:
        from irlens_instrument.report.summary.data import as_json

        return as_json(self._wording)


def summary(ask: Request, path: Path | None, profile: str | os.PathLike[str] | None, markdown: bool) -> SummaryResult:
    """`path` is for the commands that it suggests."""
    require_profile(profile)
    recording = ask.recording()
    listings = ask.matching(recording)
    timed, notes = _profiled(ask, recording, input_path(profile)) if profile is not None else (None, [])
    found = summarize(listings, ask.work, timed)
    if not any(look.is_read for look in found.looks.values()) and not found.troubles:
        raise InputError(found.scope.unread[0])
    scope = of_choice(recording, found.looks, is_narrowed=ask.module is not None) | found.scope
    numbers = {listing: number for number, listing in enumerate(recording.listings, 1)}
    return SummaryResult(Wording(found, path, numbers), markdown, scope=scope, notes=notes)


def _profiled(ask: Request, recording: Recording, path: Path) -> tuple[tuple[Listing, Bill], list[str]]:
    from irlens_instrument.analysis.cost.measured import timed_bill
    from irlens_instrument.analysis.cost.rates import Rates, device_of
    from irlens_instrument.analysis.cost.texts import last_with_costs
    from irlens_instrument.analysis.skeleton.profiled import choose_profiled, open_profile, timing_of

    files = open_profile(path)
    listing, _ = choose_profiled(files, recording, ask.module, ask.rank)
    compile = opened(listing)
    snapshot, _ = last_with_costs(compile)
    timing = timing_of(files, compile, snapshot)
    bill = timed_bill(compile, snapshot, device_of(compile, Rates()), timing)
    return (listing, bill), [f"warning: {doubt}" for doubt in timing.doubts]
