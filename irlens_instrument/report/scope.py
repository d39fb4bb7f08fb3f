"""An answer's scope, as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from irlens_instrument.analysis.scope import Scope
from irlens_instrument.phrases import counted, listed
from irlens_instrument.report.terminal import Pen

_MOST_GAPS = 5


def sentences(scope: Scope) -> Iterator[str]:
    """None if the scope is the whole input."""
    if scope.skipped and scope.choices:
        yield f"Scope: {' '.join(scope.choices)} Skipped: {names(scope.skipped)}."
    elif scope.skipped:
        total = len(scope.compiles) + len(scope.skipped)
        which = f" ({names(scope.compiles)})" if scope.compiles else ""
        yield f"Scope: {len(scope.compiles)} of {total} compiles{which}. Skipped: {names(scope.skipped)}."
    if scope.eager:
        yield f"Scope: without {counted(len(scope.eager), 'eager operation')} on one device: {names(scope.eager, 3)}."
    yield from gaps(scope)


def gaps(scope: Scope, most: int = _MOST_GAPS) -> Iterator[str]:
    found = [*scope.missing, *scope.unread]
    yield from (f"Incomplete: {gap}{'' if gap.endswith(('.', '?')) else '.'}" for gap in found[:most])
    if len(found) > most:
        yield f"Incomplete in {counted(len(found) - most, 'more place')}, which --json lists."


def as_text(scope: Scope, pen: Pen, prefix: str = "") -> list[str]:
    return [pen(prefix + sentence, "yellow") for sentence in sentences(scope)]


def names(compiles: Sequence[str], most: int = 5) -> str:
    counts = Counter(compiles)
    return listed([name if count == 1 else f"{name} ({count} times)" for name, count in counts.items()], most)
