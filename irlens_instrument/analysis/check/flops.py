"""The part of `check` that holds a compile to a budget of flops."""

from __future__ import annotations

from typing import NamedTuple

from irlens_instrument.analysis.check.budget import FLOPS, Spending
from irlens_instrument.analysis.cost.bill import ONE_PROGRAM, bill
from irlens_instrument.analysis.cost.texts import last_with_costs
from irlens_instrument.analysis.scope import Scope, of_ending, of_text
from irlens_instrument.dumps.model import Compile


class FlopsReview(NamedTuple):
    spending: Spending
    scope: Scope
    doubts: list[str]
    """Why the budget may not hold, although all of the IR was read."""


def review_flops(compile: Compile, most: int) -> FlopsReview:
    """An upper bound within the budget proves that it holds, and a lower bound over it that it does not."""
    snapshot, _ = last_with_costs(compile)
    found = bill(compile, snapshot, None)
    scope = of_ending(compile) | of_text(snapshot)
    reasons = [doubt.reason for doubt in found.doubts if "flops" in doubt.more]
    if found.unit == ONE_PROGRAM:
        reasons.append("the grid is unknown, and one program of it is counted")
    counted, least = found.total.flops or 0, found.least_flops
    is_closed = scope.complete and not reasons
    upper_bound = is_closed and least < counted and least <= most
    used, exact = counted if upper_bound else least, is_closed and least == counted
    spending = Spending(compile.name, FLOPS, used, most, exact, final=scope.complete, upper_bound=upper_bound)
    if counted > most:
        reasons += [doubt.reason for doubt in found.doubts if "flops" in doubt.less]
    return FlopsReview(spending, scope, [] if spending.is_over else [f"in {compile.name}, {why}" for why in reasons])
