"""Looking into the compiles that matter, and putting what was found in order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from irlens_instrument.analysis.cache import entry_about, remembered
from irlens_instrument.analysis.check.rules import RULES
from irlens_instrument.analysis.finding import FLOP_RATE, MEMORY_RATE, Finding
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.hints import recompiled
from irlens_instrument.analysis.hints.calls import hints_on_calls
from irlens_instrument.analysis.scope import Scope, joined
from irlens_instrument.analysis.summary.functions import Function, Trouble, functions, opened, troubles
from irlens_instrument.analysis.summary.look import Figures, Look
from irlens_instrument.analysis.summary.passes import Notable, notable_passes
from irlens_instrument.analysis.work import Work, serially
from irlens_instrument.dumps.model import Compile, Listing
from irlens_instrument.errors import InputError
from irlens_instrument.lazy import imported_on_use

if TYPE_CHECKING:
    from irlens_instrument.analysis.check.review import Review
    from irlens_instrument.analysis.cost.bill import Bill

_MOST_COMPILES, _MOST_OF_ONE_FUNCTION = 100, 8
"""That are looked into. The others are only counted, and the scope says so."""
_examine = imported_on_use("irlens_instrument.analysis.summary.examine", "examine")


class Entry(NamedTuple):
    """All the instances of one cause."""

    finding: Finding
    """The largest."""
    listing: Listing
    """The compile that has that."""
    instances: int = 1
    """In that compile."""
    compiles: int = 1

    @property
    def gain(self) -> float:
        return self.finding.gain * self.instances


@dataclass(frozen=True)
class Summary:
    listings: Sequence[Listing]
    functions: Sequence[Function]
    """Those that matter most first."""
    troubles: Sequence[Trouble]
    looks: Mapping[Listing, Look]
    main: Listing
    """The one that the profile ran, or else the costliest."""
    passes: Sequence[Notable]
    """Of `main`."""
    faults: Sequence[Entry]
    gains: Sequence[Entry]
    scope: Scope


def summarize(listings: Sequence[Listing], work: Work = serially, timed: tuple[Listing, Bill] | None = None) -> Summary:
    """`timed` is the compile that a profile ran, and its bill with the profile's times."""
    found, profiled = functions(listings), timed[0] if timed else None
    chosen = worth_a_look(found, profiled)
    # Only one level of work can be spread over several cores.
    results = (
        work(partial(look_into, serially), chosen, [listing.size for listing in chosen])
        if chosen[1:]
        else [look_into(work, chosen[0])]
    )
    looks = dict(zip(chosen, results, strict=True))
    if timed:
        from irlens_instrument.analysis.summary.examine import with_bill

        looks[timed[0]] = replace(looks[timed[0]], figures=with_bill(looks[timed[0]].figures, timed[1]))
    return put_together(listings, found, looks, profiled, partial(notable_passes, work=work))


def put_together(
    listings: Sequence[Listing],
    found: Sequence[Function],
    looks: Mapping[Listing, Look],
    profiled: Listing | None,
    passes_of: Callable[[Compile], Sequence[Notable]],
) -> Summary:
    found = sorted(found, key=lambda function: _importance(function, looks), reverse=True)
    main = profiled or shown(found[0], looks) or next(iter(looks))
    passes: Sequence[Notable] = ()
    with suppress(InputError):
        passes = passes_of(opened(main))
    hints = [(hint, listing) for listing, look in looks.items() for hint in look.hints]
    hints += ((hint, group[-1]) for group, hint in hints_on_calls(listings))
    faults = _entries((finding, listing) for listing, look in looks.items() for finding in look.findings)
    scope = joined(look.scope for look in looks.values())
    return Summary(listings, found, troubles(listings), looks, main, passes, faults, _entries(hints), scope)


def shown(function: Function, looks: Mapping[Listing, Look]) -> Listing | None:
    """The compile whose figures stand for a function: the profiled one, or else the costliest that can run."""
    seen = [listing for listing in function.telling if listing in looks]
    seen = [listing for listing in seen if listing.status != "failed" and looks[listing].figures.memory.fits] or seen
    return max(seen, key=lambda listing: _weight(looks[listing].figures), default=None)


def _weight(found: Figures) -> tuple[float, float]:
    flops, moved, seconds, _ = found.cost
    return seconds or 0, (flops or 0) / FLOP_RATE + (moved or 0) / MEMORY_RATE


def _importance(function: Function, looks: Mapping[Listing, Look]) -> tuple[object, ...]:
    listing = shown(function, looks)
    seconds, work = _weight(looks[listing].figures) if listing else (0, 0)
    return seconds, not function.is_eager, work, function.telling[0].size


def worth_a_look(found: Sequence[Function], profiled: Listing | None) -> list[Listing]:
    """One compile of each function, the largest first, and then more of those that have several."""
    telling = sorted((function.telling for function in found), key=lambda own: -own[0].size)
    rounds = (own[turn] for turn in range(_MOST_OF_ONE_FUNCTION) for own in telling if turn < len(own))
    return list(dict.fromkeys([*filter(None, [profiled]), *islice(rounds, _MOST_COMPILES)]))


def look_into(work: Work, listing: Listing, reviewed: Review | None = None) -> Look:
    """`reviewed` is for a caller that has applied all the rules already."""
    try:
        compile = opened(listing)
        # A plugin's rule can change at any time.
        entry = None if RULES.plugins else entry_about(compile, ("summary", reviewed is None), compile.passes)
        return remembered(entry, Look, lambda: _examine(compile, work, reviewed))
    except InputError as error:
        return Look(scope=Scope(unread=(str(error),)), is_read=False)


def _cause(finding: Finding) -> tuple[str | None, ...]:
    """One line may call several functions, each of which is compiled again."""
    is_of_line = finding.source is not None and finding.rule != recompiled.NAME
    return finding.rule, finding.source, None if is_of_line else finding.compile


def _entries(found: Iterable[tuple[Finding, Listing]]) -> list[Entry]:
    entries = []
    for alike in grouped(found, lambda pair: _cause(pair[0])).values():
        finding, listing = max(alike, key=lambda pair: pair[0].gain)
        compiles = [own for _, own in alike]
        entries.append(Entry(finding, listing, compiles.count(listing), len(set(compiles))))
    return sorted(entries, key=lambda entry: -entry.gain)
