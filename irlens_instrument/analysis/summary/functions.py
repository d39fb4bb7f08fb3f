"""What was compiled, how often and for how long, and what failed or warned."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Literal, NamedTuple

from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.hints.recompiled import is_eager, main_cause
from irlens_instrument.analysis.recompiles import by_function
from irlens_instrument.dumps.model import Compile, Listing
from irlens_instrument.dumps.tuning import contenders
from irlens_instrument.errors import InputError


class Function(NamedTuple):
    """Its compiles on all ranks, with each config of an autotuner."""

    listings: Sequence[Listing]
    repeats: Sequence[Listing]
    """The most that one process made of it with one config."""

    @property
    def name(self) -> str:
        return self.listings[0].name

    @property
    def seconds(self) -> float | None:
        times = [listing.invocation.seconds for listing in self.listings]
        return None if all(time is None for time in times) else sum(filter(None, times))

    @property
    def is_eager(self) -> bool:
        return is_eager(self.listings[0])

    @property
    def cause(self) -> str | None:
        return main_cause(self.repeats) if self.repeats[1:] else None

    @property
    def telling(self) -> list[Listing]:
        """Those worth looking into, the likeliest to be the one that ran first. Ranks compile the same program."""
        candidates = contenders(self.listings)
        rank = min(listing.process for listing in candidates)
        own = [listing for listing in reversed(candidates) if listing.process == rank]
        return sorted(own, key=lambda listing: (not listing.has_succeeded, -listing.size))


class Trouble(NamedTuple):
    """One message, however many compiles gave it."""

    kind: Literal["failed", "was cut short", "warned"]
    message: str
    listings: Sequence[Listing]
    step: str | None = None
    """The pass, as `57 (fusion)`."""


@lru_cache(maxsize=8)
def opened(listing: Listing) -> Compile:
    """Each opening has its own snapshots, which would be read and parsed anew."""
    return listing.open()


def functions(listings: Sequence[Listing]) -> list[Function]:
    """A kernel inside a program is part of that. It is a function of its own only where it was picked."""
    groups = by_function(listings) or [[listing] for listing in listings]
    alike = grouped(groups, lambda group: (group[0].name, str((group[0].invocation.signature or {}).get("function"))))
    return [Function([listing for group in own for listing in group], max(own, key=len)) for own in alike.values()]


def troubles(listings: Sequence[Listing]) -> list[Trouble]:
    """Failures first."""
    suspects = (listing for listing in listings if listing.may_have_warned or not listing.has_succeeded)
    found = [trouble for listing in suspects for trouble in _troubles_of(listing)]
    alike = grouped(found, lambda trouble: (trouble.kind, re.sub(r"\d+", "", trouble.message))).values()
    merged = [own[0]._replace(listings=list(dict.fromkeys(one.listings[0] for one in own))) for own in alike]
    return sorted(merged, key=lambda trouble: (trouble.kind == "warned", -len(trouble.listings)))


def _troubles_of(listing: Listing) -> Iterator[Trouble]:
    # What cannot be read is part of the scope.
    with suppress(InputError):
        compile = opened(listing)
        steps = list(compile.walk())
        if not compile.has_succeeded:
            failed = next((step for step in reversed(steps) if step.after is None), None)
            error = compile.error or (failed and failed.error) or ""
            kind: Literal["failed", "was cut short"] = "was cut short" if compile.is_cut_short else "failed"
            yield Trouble(kind, _in_one_line(error), [listing], f"{failed.id} ({failed.name})" if failed else None)
        yield from (Trouble("warned", _in_one_line(text), [listing]) for text in compile.warnings)
        for step in (step for step in steps if step.log):
            yield from (
                Trouble("warned", _in_one_line(text), [listing], f"{step.id} ({step.name})") for text in step.warnings
            )


def _in_one_line(message: str) -> str:
    """Without the place in the compiler's own source."""
    return re.sub(r"^\w+\.(?:cc|cpp|h):\d+: ", "", " ".join(message.split()))
