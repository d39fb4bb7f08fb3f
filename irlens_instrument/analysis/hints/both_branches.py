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
        branches = [_branch(graph, alike) for alike in grouped(own, lambda node: node.inputs[0].original).values()]
        costly = [branch for branch in branches if _is_costly(program, branch)]
        if not costly:
            continue
        # Of the branches of one `cond`, any but the costliest may be the one that is needed.
        most = max(map(program.flops, costly))
        idle = [node for branch in costly if program.flops(branch) == most for node in branch]
        stacks = {node.sources for node in idle} - {guard.sources for guard in own}
        flops = program.flops([*idle, *(node for node in graph.nodes if node.sources in stacks)])
        share = flops / max(program.flops(graph.nodes), 1)
        if share >= _LEAST_SHARE and flops >= _LEAST_FLOPS:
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
