"""Ops that only put an array's elements in another order, and are a large share of the memory traffic."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from irlens_instrument.analysis.finding import MEMORY_RATE, Finding
from irlens_instrument.analysis.hints.program import LARGE, Program, places
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.ir.arrays.graph import ARGUMENT, Graph, Node, by_op
from irlens_instrument.ir.structure import reach
from irlens_instrument.phrases import counted, size

NAME = "layout-copies"
_LEAST_SHARE = 0.25
_ADVICE = "Keep the array in the order of axes that its users need, from where it is made or stored."


def hints(program: Program) -> Iterator[Finding]:
    graph = program.compiled
    if graph is None:
        return
    copies = [node for node in by_op(graph.nodes) if node.bytes >= LARGE and _reorders(program, graph, node)]
    if copies and compiler_of(program.compile).advice.reorders_freely(program.compile):
        copies = _written_out(program, copies)
    moved = {node: cost.work.bytes * node.place.nest.trips for node in copies if (cost := program.cost(node))}
    total = sum(moved.values())
    share = total / (program.bill.total.bytes or 1) if total else 0
    if share < _LEAST_SHARE:
        return
    lines: Counter[str | None] = Counter()
    for node in copies:
        lines[_source(node)] += moved[node]
    largest = max(copies, key=moved.__getitem__)
    assert largest.op
    sources = [source for source, _ in lines.most_common() if source]
    others = (
        f". {counted(len(copies), 'op')} do so" + (f", for {places(sources)}" if sources[1:] else "")
        if copies[1:]
        else ""
    )
    yield Finding(
        NAME,
        program.compile.name,
        f"an op only puts {largest.type} in another order{_purpose(program, largest)}{others}",
        program.advice([NAME], _ADVICE),
        largest.op.name,
        _source(largest),
        largest.op.line + 1,
        bytes=total,
        size=f"{size(total)} ({share:.0%}) of the traffic",
        share=share,
        more=("why", largest.op.name),
        gain=total / MEMORY_RATE,
    )


def _reorders(program: Program, graph: Graph, node: Node) -> bool:
    """A function that returns its argument transposed exists for that."""
    cost = program.cost(node)
    if cost is None or cost.kind != "copy" or cost.work.op not in ("copy", "transpose") or len(node.inputs) != 1:
        return False
    given = node.inputs[0]
    is_plain_copy = cost.work.op == "copy" and given.type == node.type
    is_the_purpose = given.original.verb == ARGUMENT and any(moved in graph.outputs for moved in _moved_on(node))
    return given.elements == node.elements and not is_plain_copy and not is_the_purpose


def _purpose(program: Program, copy: Node) -> str:
    users = (program.cost(user) for moved in _moved_on(copy) for user in moved.users)
    cost = next((cost for cost in users if cost and cost.kind != "copy"), None)
    return (
        f", for the {cost.work.op if cost.kind == 'other' else cost.kind} that reads it"
        if cost and cost.kind != "elementwise"
        else ""
    )


def _moved_on(node: Node) -> Iterator[Node]:
    return reach([node], lambda moved: (user for user in moved.users if user.is_moved))


def _written_out(program: Program, copies: list[Node]) -> list[Node]:
    """Those for a line that itself transposes so large an array."""
    graph = program.written
    asked = (
        [node for node in graph.with_verb("transpose") if node.bytes >= LARGE and _is_own(graph, node)] if graph else []
    )
    lines = {node.source for node in asked}
    return [node for node in copies if _source(node) in lines]


def _is_own(graph: Graph, transpose: Node) -> bool:
    """A matmul, and its gradient, transpose too."""
    is_of_product = any(
        other.verb == "dot" and graph.expression(other) == graph.expression(transpose)
        for other in (*transpose.inputs, *transpose.users)
    )
    return not is_of_product and not graph.is_backward(transpose)


def _source(node: Node) -> str | None:
    """A copy that a pass added has no line. What it is made for has."""
    return next((near.source for moved in _moved_on(node) for near in (moved, *moved.users) if near.source), None)
