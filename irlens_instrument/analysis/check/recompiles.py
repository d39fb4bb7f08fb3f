"""A limit on how often one function may be compiled."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from irlens_instrument.analysis.check.budget import COMPILES, NAME, Spending
from irlens_instrument.analysis.check.review import Finding
from irlens_instrument.analysis.recompiles import by_function, causes
from irlens_instrument.credentials import concealed
from irlens_instrument.dumps.model import Listing

_ADVICE = (
    "Call it with the same shapes, types and static values each time, and make the jitted function once. "
    "`irlens list` has the cause of each compile."
)
_MOST_CAUSES = 4


class Recompiles(NamedTuple):
    spending: Spending
    finding: Finding | None


def recompiles(listings: Sequence[Listing], chosen: Collection[Listing], limit: int) -> dict[Listing, Recompiles]:
    """By the last chosen compile of each function. Its other compiles count, chosen or not."""
    found = {}
    for group in by_function(listings):
        if (last := next((each for each in reversed(group) if each in chosen), None)) is None:
            continue
        spending = Spending(last.name, COMPILES, len(group), limit, exact=True)
        finding = None
        if spending.is_over:
            why = list(dict.fromkeys(cause for each in causes(group).values() for cause in each))
            because = f", because of {'; '.join(why[:_MOST_CAUSES])}" if why else ""
            because += f"; and {len(why) - _MOST_CAUSES} more" if len(why) > _MOST_CAUSES else ""
            config = f" (with {concealed(last.invocation.config)})" if last.invocation.config else ""
            finding = Finding(
                NAME, last.name, f"{spending}{config}{because}", _ADVICE, source=group[limit].invocation.site
            )
        found[last] = Recompiles(spending, finding)
    return found
