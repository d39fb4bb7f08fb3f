"""Collectives that give what another has given already."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from itertools import islice

from irlens_instrument.analysis.finding import LINK_RATE, Finding
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.hints.program import LARGE, Program, places
from irlens_instrument.ir.arrays.graph import Graph, Node
from irlens_instrument.ir.structure import COLLECTIVES, reach
from irlens_instrument.phrases import size

NAME = "repeated-collective"
_LEAST_SHARE, _LEAST_BYTES = 0.05, LARGE // 4
_VERBS = ("all-gather", "all-reduce", "all-to-all", "reduce-scatter")
_NEAR = 8
"""How many of an op's users, and of theirs, to look at for what it is for."""
_ADVICE = "Exchange it once, and use that result in both places. It then takes memory until its last use."


def hints(program: Program) -> Iterator[Finding]:
    graph = program.compiled
    if graph is None:
        return
    candidates = [
        node for node in graph.with_verb(*_VERBS) if not node.place.is_conditional and not _is_recomputed(graph, node)
    ]
    alike = grouped(candidates, lambda node: _effect(graph, node)).values()
    repeats = [(own[0], node) for own in alike for node in own[1:]]
    wasted = sum(_moved(node) for _, node in repeats)
    share = wasted / max(sum(map(_moved, graph.with_verb(*COLLECTIVES))), 1)
    if wasted < _LEAST_BYTES or share < _LEAST_SHARE:
        return
    first, again = max(repeats, key=lambda pair: _moved(pair[1]))
    assert first.op and again.op
    verbs = " and ".join(dict.fromkeys(f"{node.verb}s" for _, node in repeats))
    others = (
        f". {len(repeats)} {verbs} repeat another, for {places(_source(node) for _, node in repeats)}"
        if repeats[1:]
        else ""
    )
    where = f" at {places([_source(first)])}" if _source(first) not in (None, _source(again)) else ""
    yield Finding(
        NAME,
        program.compile.name,
        f"this {again.verb} gives the same {again.type} as %{first.op.name}{where}{others}",
        program.advice([NAME], _ADVICE),
        again.op.name,
        _source(again) or _source(first),
        again.op.line + 1,
        bytes=wasted,
        size=f"{size(wasted)} ({share:.0%}) of the communication",
        share=share,
        more=("why", again.op.name),
        gain=wasted / LINK_RATE,
    )


def _effect(graph: Graph, node: Node) -> Hashable:
    operand = _operand(node)
    while operand.verb == "copy" and operand.inputs:
        operand = operand.inputs[0]
    return graph.exchange(node) or node, node.place.loop, operand, node.type.dimensions


def _operand(node: Node) -> Node:
    """An op that combines several collectives has a result for each operand, in their order."""
    siblings = (
        [user for user in node.inputs[0].users if (user.op, user.place) == (node.op, node.place)] if node.inputs else []
    )
    position = node.number - siblings[0].number if siblings else 0
    return node.inputs[position] if position < len(node.inputs) else node


def _moved(node: Node) -> int:
    return max(node.bytes, _operand(node).bytes) * node.place.nest.trips


def _near(node: Node) -> Iterator[Node]:
    return islice(reach([node], lambda near: near.users if near is node or not near.source else ()), _NEAR)


def _source(node: Node) -> str | None:
    """One that gathers an argument has no line of its own."""
    return next((near.source for near in _near(node) if near.source), None)


def _is_recomputed(graph: Graph, node: Node) -> bool:
    """Under a checkpoint, the program has asked for it to be done again."""
    return any("checkpoint" in graph.scope(near) for near in _near(node))
