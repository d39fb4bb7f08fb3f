"""A proven cause of a missed optimization, and what removes it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from irlens_instrument.ir.kernels.activity import NARROWEST_COPY, Miss, Optimization
from irlens_instrument.phrases import counted


class Advice(NamedTuple):
    cause: str
    fix: str | None = None
    is_likely_gain: bool = False


def together(parts: Sequence[Advice]) -> Advice | None:
    """Causes that must all go. So it has a fix only if each has one."""
    if not parts:
        return None
    causes = dict.fromkeys(part.cause for part in parts)
    fixes = dict.fromkeys(part.fix or "" for part in parts)
    fix = ". ".join(fixes) if all(fixes) else None
    return Advice(", and ".join(causes), fix, all(part.is_likely_gain for part in parts))


def explained(what: Optimization, seen: str, advice: Advice | None, *, is_gain: bool = False) -> Miss:
    """Without `advice` its cause is unknown."""
    return Miss(what, seen, advice and advice.cause, advice and advice.fix, is_gain)


def too_narrow(width: int, narrow: Miss | None, who: str) -> Advice:
    """For a load of `width` bytes. `narrow` is why it is no wider."""
    cause = f"it is {counted(width, 'byte')} wide, and {who} needs {NARROWEST_COPY}"
    if narrow and narrow.cause:
        return Advice(f"{cause}: {narrow.cause}", narrow.fix, narrow.is_likely_gain)
    return Advice(cause)
