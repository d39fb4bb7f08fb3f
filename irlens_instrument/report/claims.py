"""A figure that may not be exact, in words and as a mark."""

from __future__ import annotations

from irlens_instrument.ir.cost.doubts import Claim

MARKS = {"exact": "", "at least": ">=", "at least if its loops run": "?", "at most": "<=", "unknown": "?"}


def qualified(figure: str, bound: Claim) -> str:
    if bound == "unknown":
        return f"unknown ({figure} counted)"
    if bound == "at least if its loops run":
        return f"at least {figure} if its loops run"
    return figure if bound == "exact" else f"{bound} {figure}"
