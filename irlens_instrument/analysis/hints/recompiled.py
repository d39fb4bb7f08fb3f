"""A function that was compiled again and again."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from irlens_instrument.analysis.finding import RUNS_PER_COMPILE, Finding
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.recompiles import by_function, causes
from irlens_instrument.compilers.registry import COMPILERS
from irlens_instrument.dumps.model import Listing
from irlens_instrument.phrases import duration, shortened

NAME = "recompiled"
MANY = 5
_LONGEST_CAUSE, _MOST_COMPARED = 140, 12
_ADVICE = {
    r"new function object|a new object": "Make the function and its static objects once, outside the loop.",
    r"\w\[[\d,]+\] -> ": "Pad the input to fewer sizes, and mask what is padding.",
    r": sharding ": "Place the arguments in the same way before each call, the first one too.",
    r"weak |\b(?:b?f|[iuc])\d+(?:\[[\d,]*\])? -> ": "Give the arguments the same type in each call.",
    r" -> ": "Pass the value that changes as an array, and not as a static or constant one.",
    r"": "Call it with the same shapes, types and static values each time, and make the function once.",
}


def hints(listings: Sequence[Listing]) -> Iterator[tuple[Sequence[Listing], Finding]]:
    """Each with the compiles of its function."""
    for group in by_function(listings):
        if len(group) >= MANY and (group[0].invocation.signature or not is_eager(group[0])):
            yield group, _hint(group)


def is_eager(listing: Listing) -> bool:
    """Whether it is one of the framework's own operations. A compiler's own dump shows that only by the name."""
    if listing.invocation.signature is not None:
        return listing.invocation.is_eager
    compiler = COMPILERS.get(listing.compiler)
    return compiler is not None and re.fullmatch(compiler.conventions.eager, listing.name) is not None


def main_cause(group: Sequence[Listing]) -> str | None:
    """Of what set the compiles of one function apart early on, the first instance of what did so most often."""
    found = [cause for own in causes(group[:_MOST_COMPARED]).values() for cause in own]
    alike = grouped(found, lambda cause: cause.partition(": ")[0]).values()
    return shortened(max(alike, key=len)[0], _LONGEST_CAUSE) if found else None


def _hint(group: Sequence[Listing]) -> Finding:
    cause = main_cause(group)
    times = [listing.invocation.seconds for listing in group[1:]]
    lost = sum(filter(None, times)) or None
    compiler = COMPILERS.get(group[-1].compiler)
    advice = next(advice for pattern, advice in _ADVICE.items() if re.search(pattern, cause or ""))
    return Finding(
        NAME,
        group[-1].name,
        f"{group[-1].name} was compiled {len(group)} times" + (f", because of {cause}" if cause else ""),
        compiler.advice.fixes.get(NAME, advice) if compiler else advice,
        source=group[-1].invocation.site,
        executions=len(group),
        size=f"{len(group)} compiles" + (f", {duration(lost)} lost" if lost else ""),
        seconds=lost,
        more=("list",),
        gain=(lost or len(group)) / RUNS_PER_COMPILE,
    )
