"""A proven cause of a missed optimization, and what removes it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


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
