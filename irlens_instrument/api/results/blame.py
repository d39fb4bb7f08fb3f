"""`blame`: which passes introduced, moved or removed something."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from irlens_instrument.analysis.blame import search
from irlens_instrument.analysis.blame.search import Blame
from irlens_instrument.analysis.selection import up_to
from irlens_instrument.api.request import PassName, Request
from irlens_instrument.api.results.result import Result
from irlens_instrument.compilers.registry import without_glue
from irlens_instrument.dumps.model import Listing
from irlens_instrument.errors import InputError
from irlens_instrument.ir.protocol import Query
from irlens_instrument.report import blame as report
from irlens_instrument.report.terminal import Pen


@dataclass(frozen=True, repr=False)
class BlameResult(Result, Blame):
    other_compiles: Mapping[int, str]
    """If nothing matched, the numbers and names of the compiles that have a match."""
    _subject: str
    _end: str
    """The IR that `final_count` is of."""
    _shows_all: bool
    _is_read_whole: bool
    """This compile, whatever the rest of the input lacks."""

    def text_lines(self, pen: Pen) -> Iterable[str]:
        return report.as_text(
            self,
            self._subject,
            self.other_compiles,
            pen,
            shows_all=self._shows_all,
            is_read_whole=self._is_read_whole,
            end=self._end,
        )

    def _json(self) -> dict[str, object]:
        return report.as_json(self, self.other_compiles)


def query_for(op: str | None, text: str | re.Pattern[str] | None, source: str | None) -> Query:
    if sum(given is not None for given in (op, text, source)) != 1:
        raise InputError("blame takes exactly one of op, text and source.")
    if source is not None and not re.fullmatch(r".+:\d+", source):
        raise InputError(f"--source takes FILE:LINE, such as model.py:42, not {source!r}.")
    try:
        return Query(op, None if text is None else re.compile(text), source)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"--text {text!r} is not a valid regex: {error}.") from error


def blame(ask: Request, query: Query, place: PassName | None, shows_all: bool) -> BlameResult:
    ask.about(query.source)
    whole, at = ask.place("final" if place is None else place)
    compile = without_glue(whole) if place is None else up_to(whole, at)
    found = search.blame(compile, query, ask.work)
    if place is None and compile is not whole and all(event.pass_id == "code" for event in found.events):
        compile, found = whole, search.blame(whole, query, ask.work)
    subject = (query.text.pattern if query.text else query.op or query.source) or "''"
    end = "the final IR" if compile is whole else f"the IR after pass {len(compile.passes)}"
    holders = {} if found.events else {n: other.name for n, other in ask.others.items() if _has_match(other, query)}
    return BlameResult.of(
        found,
        other_compiles=holders,
        _subject=subject,
        _end=end,
        _shows_all=shows_all,
        _is_read_whole=found.scope.complete,
    )


def _has_match(listing: Listing, query: Query) -> bool:
    with suppress(InputError):
        return search.has_match(listing.open(), query)
    return False
