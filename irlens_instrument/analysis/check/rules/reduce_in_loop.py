"""A sum across devices on every trip, which is only added to a running total. Sums commute, so one would do."""

from __future__ import annotations

from collections.abc import Callable

from irlens_instrument.analysis.check.rules.collectives import (
    Facts,
    Waste,
    collective_rule,
    enclosing_loop,
    is_sum,
    proven_of_results,
)
from irlens_instrument.analysis.check.rules.linearity import keeps_values, scales
from irlens_instrument.ir.hlo.execution import flow
from irlens_instrument.ir.hlo.execution.flow import Ref, Use
from irlens_instrument.ir.hlo.execution.origins import Path
from irlens_instrument.ir.hlo.execution.scopes import Collective, Scope
from irlens_instrument.ir.hlo.spmd.partitions import Unproven


def examine(reduce: Collective, facts: Facts) -> Waste:
    if not is_sum(reduce):
        raise Unproven("it is not a sum")
    scopes, what, part = proven_of_results(reduce, _prove_accumulated)
    return Waste(
        f"the loop only accumulates {what} of this all-reduce",
        "Accumulate the local values, and all-reduce the total once after the loop. "
        "Floating-point sums will round differently.",
        scopes,
        part,
        sharding_advice=(
            "The partitioner added it because each trip sums over a sharded dimension. Keep that dimension in the "
            "running total, with one partial sum for each shard, and sum over it after the loop. "
            "Floating-point sums will round differently."
        ),
    )


def _prove_accumulated(result: Ref) -> None:
    loop = enclosing_loop(result.scope)
    condition, body = loop.siblings
    path = _destination(result, body, _is_linear, "its result")
    total, tested = flow.parameter(body, 0, path), flow.parameter(condition, 0, path)
    if total is None or _destination(total, body, _adds_to, "the total that it is added to") != path:
        raise Unproven("its result is not added to the previous trip's")
    if tested is None or (reads := flow.follow(tested)).uses or reads.exits:
        raise Unproven("the loop's condition reads the total")


def _destination(value: Ref, body: Scope, allowed: Callable[[Use], bool], what: str) -> Path:
    """The element of the loop's state in which a value ends, by a single chain of allowed instructions."""
    seen = set()
    while value not in seen:
        seen.add(value)
        _, uses, exits = flow.follow(value)
        if other := next((use.instruction for use in uses if not allowed(use)), None):
            raise Unproven(f"{what} is read by the {other.opcode} %{other.name}")
        if len(uses) + len(exits) > 1:
            raise Unproven(f"{what} is used more than once in the loop")
        if exits and exits[0].scope is body:
            return exits[0].path
        if not uses:
            break
        value = uses[0].result
    raise Unproven("its result is not added to the previous trip's")


def _adds_to(use: Use) -> bool:
    """Whether the operand goes into the result as it is."""
    opcode = use.instruction.opcode
    return keeps_values(use) or opcode == "add" or (opcode == "subtract" and use.slot == 0)


def _is_linear(use: Use) -> bool:
    return scales(use) or _adds_to(use) or use.instruction.opcode in ("subtract", "negate")


RULE = collective_rule("reduce-in-loop", {"all-reduce"}, examine, in_loops=True)
