"""A limit on how often one function may be compiled."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from irlens_instrument.analysis.check.budget import COMPILES, NAME, Spending
from irlens_instrument.analysis.check.review import Review
from irlens_instrument.analysis.finding import Finding
from irlens_instrument.analysis.recompiles import by_function, causes, listed_causes
from irlens_instrument.credentials import concealed
from irlens_instrument.dumps.model import Listing

_ADVICE = (
    "Call it with the same shapes, types and static values each time, and make the jitted function once. "
    "`irlens list` has the cause of each compile."
)
_MOST_CAUSES = 4


def with_recompiles(
    reviews: Mapping[int, Review], listings: Sequence[Listing], chosen: Collection[Listing], limit: int
) -> dict[int, Review]:
    """`reviews` are by the compile's number. A function's count goes with the last of its chosen compiles.

    Its other compiles count, chosen or not.
    """
    result = {number: replace(review, is_checked=True) for number, review in reviews.items()}
    numbers = {listing: number for number, listing in enumerate(listings, 1) if listing in chosen}
    for group in by_function(listings):
        number = next((numbers[listing] for listing in reversed(group) if listing in numbers), None)
        if number in result:
            last, review = listings[number - 1], result[number]
            spent = Spending(last.name, COMPILES, len(group), limit, exact=True)
            findings = [_finding(spent, last, group), *review.findings] if spent.is_over else review.findings
            result[number] = replace(review, findings=findings, spending=[*review.spending, spent])
    return result


def _finding(spent: Spending, last: Listing, group: Sequence[Listing]) -> Finding:
    why = list(dict.fromkeys(cause for own in causes(group).values() for cause in own))
    config = f" (with {concealed(last.invocation.config)})" if last.invocation.config else ""
    message = f"{spent}{config}" + (f", because of {listed_causes(why, _MOST_CAUSES)}" if why else "")
    return Finding(NAME, last.name, message, _ADVICE, source=group[spent.limit].invocation.site)
