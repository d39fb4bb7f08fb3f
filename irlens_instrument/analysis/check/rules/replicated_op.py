"""Every device gathers all the shards, runs an op on all of them that treats each apart, and keeps one's result."""

from __future__ import annotations

from irlens_instrument.analysis.check.rules.collectives import Facts, Waste, collective_rule, proven_of_results
from irlens_instrument.ir.hlo.execution import flow
from irlens_instrument.ir.hlo.execution.flow import Ref, Use
from irlens_instrument.ir.hlo.execution.scopes import Collective
from irlens_instrument.ir.hlo.spmd.batches import batch_axes
from irlens_instrument.ir.hlo.spmd.partitions import Partitions, Unproven, cut_axes, dimensions
from irlens_instrument.ir.structure import is_elementwise
from irlens_instrument.transforms.views import VIEWS, axis_after

_ADVICE = "Run it inside jax.shard_map, with the same sharding on both sides: nothing needs to be sent."


def examine(gather: Collective, facts: Facts) -> Waste:
    axes = gather.instruction.numbers("dimensions")
    if len(axes) != 1:
        raise Unproven("it does not gather along one dimension")
    groups = facts.partitions.groups(gather.instruction)
    ops: dict[str, None] = {}

    def prove(result: Ref) -> None:
        if not 0 <= axes[0] < len(dimensions(result.shape)):
            raise Unproven("it does not gather along one of its dimensions")
        batched, cuts = _followed(result, axes[0], len(groups[0]))
        if not batched or not cuts:
            raise Unproven("no op between it and a dynamic-slice treats the shards apart")
        for cut, axis in cuts:
            _require_own_shard(cut, axis, gather, facts.partitions)
        ops.update(dict.fromkeys(batched))

    scopes, _, part = proven_of_results(gather, prove)
    message = (
        f"each device gathers {len(groups[0])} shards, runs {' and '.join(ops)} on all of them, and keeps the result "
        "of its own, which needs no other device's data"
    )
    return Waste(message, _ADVICE, scopes, part)


def _followed(array: Ref, gathered_axis: int, parts: int) -> tuple[list[str], list[tuple[Use, int]]]:
    """The batched ops that the array goes through, and the slices in which it ends, with the axis of its shards."""
    batched, cuts = [], []
    pending, seen = [(array, gathered_axis)], {array}
    for value, axis in pending:
        _, uses, exits = flow.follow(value)
        if exits:
            raise Unproven(f"all of %{value.name} is in the result of %{exits[0].scope.computation.name}")
        for use in uses:
            user, next_axis = use.instruction, axis
            if user.opcode == "dynamic-slice" and use.slot == 0:
                cuts.append((use, axis))
                continue
            if user.opcode in VIEWS:
                next_axis = axis_after(use, axis, parts)
            elif axis in (batch_axes(user, len(dimensions(use.operand.shape))) or ()):
                batched.append(user.target or user.opcode)
            elif not is_elementwise(user.opcode):
                raise Unproven(f"the {user.opcode} %{user.name} is not known to treat the shards apart")
            results = {use.result._replace(path=path) for path in flow.leaves(user.shape)} - seen
            seen |= results
            pending += ((result, next_axis) for result in results)
    return batched, cuts


def _require_own_shard(cut: Use, axis: int, gather: Collective, partitions: Partitions) -> None:
    groups = partitions.groups(gather.instruction)
    if axis in cut_axes(cut):
        whole, part = dimensions(cut.operand.shape)[axis], dimensions(cut.instruction.shape)[axis]
        offsets = partitions.offsets(cut, axis)
        places = (offsets[device] == place * part for group in groups for place, device in enumerate(group))
        if part * len(groups[0]) == whole and all(places):
            return
    raise Unproven(f"%{cut.instruction.name} does not cut out the shard that the device had")


RULE = collective_rule("replicated-op", {"all-gather"}, examine)
