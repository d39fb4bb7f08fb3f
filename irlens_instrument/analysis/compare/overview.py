"""Comparing whole inputs, compile by compile."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from irlens_instrument.analysis.compare.comparison import Comparison, compare
from irlens_instrument.analysis.compare.pairing import Input, Pair, Unmatched, pair_compiles
from irlens_instrument.analysis.scope import Scope, joined
from irlens_instrument.errors import InputError


@dataclass(frozen=True)
class Overview:
    pairs: Sequence[Comparison]
    shown: Comparison
    """The first pair that differs, or else the largest. With no pairs, the largest compile of each input."""
    unmatched: Sequence[Unmatched]
    scope: Scope
    is_job: bool

    @property
    def same(self) -> bool | None:
        verdicts = [pair.same for pair in self.pairs]
        found = self.scope.verdict(False in verdicts or any(each.is_difference for each in self.unmatched))
        return False if found else None if found is None or None in verdicts else True


def overview(inputs: Sequence[Input], scope: Scope, at: str | None, *, by_position: bool, is_job: bool) -> Overview:
    """A pair that cannot be read is an `InputError` only if there is no other."""
    pairs, unmatched = pair_compiles(inputs, by_position=by_position)
    compared: list[tuple[Comparison, int]] = []
    errors = []
    for pair in pairs:
        try:
            compared.append((_compare(pair, at), max(listing.size for _, listing in pair)))
        except InputError as error:
            errors.append(error)
    if errors and not compared:
        raise errors[0]
    comparisons = [comparison for comparison, _ in compared]
    differing = [comparison for comparison in comparisons if comparison.same is False]
    if compared:
        shown = differing[0] if differing else max(compared, key=lambda each: (each[0].same is None, each[1]))[0]
    else:
        shown = _compare([(each.label, max(each.listings, key=lambda listing: listing.size)) for each in inputs], at)
    paired = {listing for pair in pairs for _, listing in pair}
    lone = [each for one in inputs for each in one.listings if each not in paired and each.status == "incomplete"]
    own = Scope(
        unread=tuple(map(str, errors)), missing=tuple(f"{each.path}: {each.name} was cut short" for each in lone)
    )
    return Overview(comparisons, shown, unmatched, joined([scope, own, *(each.scope for each in comparisons)]), is_job)


def _compare(pair: Pair, at: str | None) -> Comparison:
    return compare([(label, listing.open()) for label, listing in pair], at)
