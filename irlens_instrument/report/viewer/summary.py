"""What `irlens summary` says, for the page's first screen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from irlens_instrument.analysis.finding import Finding
from irlens_instrument.analysis.summary.functions import functions
from irlens_instrument.analysis.summary.passes import Notable, notable_passes
from irlens_instrument.analysis.summary.summary import Entry, put_together, worth_a_look
from irlens_instrument.analysis.work import serially
from irlens_instrument.dumps.model import Compile, Listing
from irlens_instrument.report.records import fields_of
from irlens_instrument.report.summary.wording import HEADINGS, Wording
from irlens_instrument.report.viewer.contents import Contents
from irlens_instrument.report.viewer.places import Places
from irlens_instrument.report.viewer.store import Json

_MOST_FUNCTIONS, _MOST_LINES, _MOST_GAPS = 6, 3, 4


class Overview:
    """The compiles are numbered as in the page's menu."""

    def __init__(self, compiles: Sequence[Compile], contents: Contents, *, with_sources: bool) -> None:
        self._listings = {compile: Listing.of(compile) for compile in compiles}
        self._looks = {listing: contents.looks[compile] for compile, listing in self._listings.items()}
        self._with_sources = with_sources
        numbers = {listing: number for number, listing in enumerate(self._listings.values(), 1)}

        def passes_of(compile: Compile) -> list[Notable]:
            return notable_passes(compile, serially, lambda step: contents.change(compile, step).effect)

        # A kernel inside a program is part of that.
        programs = [listing for listing in numbers if listing.parent is None] or list(numbers)
        found = functions(programs)
        profiled = next((self._listings[compile] for compile in contents.pricing.timings), None)
        looks = {listing: self._looks[listing] for listing in worth_a_look(found, profiled)}
        self._summary = put_together(programs, found, looks, profiled, passes_of)
        self._wording = Wording(self._summary, None, numbers)
        self.main = self._summary.main.open()

    def of_recording(self) -> Json:
        summary, wording = self._summary, self._wording
        troubles = [
            {"text": text, "isWarning": trouble.kind == "warned", "compile": wording.numbers[trouble.listings[0]]}
            | {"pass": trouble.step and trouble.step.partition(" ")[0]}
            for trouble, text in zip(summary.troubles, wording.troubles(), strict=True)
        ]
        return {
            "headline": wording.headline(),
            "verdict": wording.verdict(),
            "troubles": troubles,
            "headings": HEADINGS,
            "functions": wording.rows(_MOST_FUNCTIONS),
            "repeats": list(wording.repeats()),
            "findings": list(map(self._entry, summary.faults)),
            "hints": list(map(self._entry, summary.gains)),
            "gaps": [*wording.blind_spots(), *wording.gaps(summary.scope, _MOST_GAPS)],
        }

    def of_compile(self, compile: Compile) -> Json:
        """Only for the main compile is it known which passes made the difference."""
        summary, listing = self._summary, self._listings[compile]
        wording = replace(self._wording, summary=replace(summary, looks=self._looks, main=listing, passes=()))
        own = self._looks[listing].hints
        of_function = [
            entry.finding for entry in summary.gains if entry.listing is listing and entry.finding not in own
        ]
        return {
            "setting": wording.setting(),
            "facts": list(wording.facts(_MOST_LINES, with_text=self._with_sources).items()),
            "notablePasses": summary.passes if listing is summary.main else (),
            "hints": _advice_entries(compile, [*own, *of_function]),
        }

    def _entry(self, entry: Entry) -> Json:
        wording = self._wording
        (advice,) = _advice_entries(entry.listing.open(), [entry.finding])
        where = {"compile": wording.numbers[entry.listing], "where": wording.place(entry)}
        return advice | where | {"size": wording.extent(entry)}


def _advice_entries(compile: Compile, findings: Sequence[Finding]) -> list[Json]:
    places = Places(compile) if findings else None
    return [
        {
            **fields_of(finding, "rule", "message", "caveat", "advice", "size", "source", "instruction"),
            "place": places.of_line(finding.line - 1) if places and finding.line else None,
            "command": finding.more[0] if finding.more else "check",
        }
        for finding in findings
    ]
