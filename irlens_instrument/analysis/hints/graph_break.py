"""A line at which the compiler stopped capturing the program, so that it runs as several graphs with Python between."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irlens_instrument.analysis.finding import Finding
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.dumps.model import Listing

NAME = "graph-break"
_RETURN_TO_PYTHON = 5e-5
"""In seconds, for the order alone."""
_ADVICE = "Move it out of the compiled function, or write it with tensor operations."


def hints(listings: Sequence[Listing]) -> Iterator[tuple[Sequence[Listing], Finding]]:
    """Each with the first compile that has it. A break in a function that is inlined is also one in its callers."""
    found = ((reason, listing) for listing in listings for reason in listing.invocation.breaks)
    for (reason, first), *_ in grouped(found, lambda pair: pair[0].source or pair[0].reason).values():
        message = f"the graph breaks here, and nothing is fused across it. {reason.reason}"
        yield (
            [first],
            Finding(
                NAME,
                first.name,
                message,
                reason.advice or _ADVICE,
                source=reason.source,
                size="a return to Python each time",
                more=("list",),
                gain=_RETURN_TO_PYTHON,
            ),
        )
