"""A branch on a batched condition, which the framework turned into a select between the results of all branches.

It first passes each operand through a select between itself and itself, to stop the gradients of the idle branch.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irlens_instrument.analysis.finding import FLOP_RATE, Finding, why
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.hints.program import Program
from irlens_instrument.ir.arrays.graph import Graph, Node
from irlens_instrument.ir.protocol import is_in_library
from irlens_instrument.ir.structure import reach
from irlens_instrument.phrases import metric

NAME = "both-branches"
_LEAST_SHARE, _LEAST_FLOPS = 0.05, 50_000
_CHEAP = ("elementwise", "copy", "reduction")
_ADVICE = "If few elements need the costly branch, loop over the batch, or branch once on whether any does."


def hints(program: Program) -> Iterator[Finding]:
    graph = program.written
    if graph is None:
        return
    guards = [node for node in graph.with_verb("select") if _is_guard(node)]
    for source, own in grouped(guards, lambda node: node.source).items():
        conds = grouped(own, _index).values()
        flops = sum(_idle_flops(program, graph, alike) for alike in conds)
        share = flops / max(program.flops(set(graph.nodes).difference(guards)), 1) if flops else 0
        if share >= _LEAST_SHARE and flops >= _LEAST_FLOPS:
            # The compiler may find that the branches have work in common.
            flops = min(flops, round(share * (program.bill.total.flops or flops)))
            yield Finding(
                NAME,
                program.compile.name,
                "`vmap` made this branch a select, so every element of the batch computes all its branches",
                program.advice([NAME], _ADVICE),
                source=source,
                size=f"up to {metric(flops, 'FLOP')} ({share:.0%})",
                share=share,
                more=why(source, ("cost",)),
                gain=flops / FLOP_RATE,
            )


def _is_guard(select: Node) -> bool:
    """A branch inside a library is not the user's to change, and one under a real branch may be rare already."""
    if len(select.inputs) != 3 or select.inputs[1] is not select.inputs[2] or select.place.is_conditional:
        return False
    return bool(select.own_sources) and not is_in_library(select.own_sources[0])


def _index(guard: Node) -> Node:
    """Each branch compares it with its own number."""
    condition = guard.inputs[0].original
    return condition.inputs[0].original if condition.verb == "compare" and condition.inputs else condition


def _idle_flops(program: Program, graph: Graph, guards: Sequence[Node]) -> int:
    """Of one `cond` and its backward pass, if every element needs only the cheapest branch."""
    branches = [_branch(graph, alike) for alike in grouped(guards, lambda node: node.inputs[0].original).values()]
    if not any(_is_costly(program, branch) for branch in branches):
        return 0
    inside = [set(branch).difference(guards) for branch in branches]
    stacks = {node.sources for branch in inside for node in branch} - {guard.sources for guard in guards}
    forward = sorted(map(program.flops, inside))
    backward = program.flops(
        node
        for node in graph.nodes
        if node.sources in stacks and graph.is_backward(node) and not graph.is_backward(guards[0])
    )
    idle = sum(forward[1:] or forward)
    return idle + backward * idle // max(sum(forward), 1)


def _branch(graph: Graph, guards: Sequence[Node]) -> list[Node]:
    """From its operands to the select that takes its results."""
    expression, is_backward = graph.expression(guards[0]), graph.is_backward(guards[0])

    def following(node: Node) -> Iterator[Node]:
        for user in node.users:
            is_end = (
                user.verb == "select" and user.sources == guards[0].sources and graph.expression(user) == expression
            )
            if not is_end and graph.is_backward(user) == is_backward:
                yield user

    return list(reach(guards, following))


def _is_costly(program: Program, branch: Sequence[Node]) -> bool:
    """A select is the best way to run a few elementwise ops, which fuse."""
    has_loop = any(node.place.loop is not branch[0].place.loop for node in branch)
    return has_loop or any(work.kind not in _CHEAP for work in map(program.work, branch) if work)
