"""Temporaries that are made from much smaller arrays and are reduced to such again, as attention's scores are."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from irlens_instrument.analysis.finding import MEMORY_RATE, Finding
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.hints.program import LARGE, Program
from irlens_instrument.ir.arrays.graph import CARRY, Graph, Node, by_op
from irlens_instrument.ir.cost.work import Work
from irlens_instrument.ir.structure import reach
from irlens_instrument.phrases import size

NAME = "large-intermediate"
_DWARFING = 8
"""How many times the elements of any of its inputs it must have. A transformer's hidden layer has 4 to 6 times."""
_BEYOND_A_LAYER = 16
"""The same for a matmul that is not attention's, since some hidden layers are wider still."""
_LEAST_SHARE = 0.25
_BEYOND_CACHES = 64 * LARGE
_IN_CHUNKS = (
    "Compute it for a few rows at a time, and compute it again in the backward pass, so that it is never whole."
)
_GROUPED = "Use a kernel for grouped matmuls, or give each group a fixed capacity and use a batched matmul."
_FUSED = "Use a fused attention kernel, which never writes the scores, or take a few queries at a time."


def hints(program: Program) -> Iterator[Finding]:
    graph = program.compiled
    if graph is None or not any(node.bytes >= LARGE for node in graph.nodes):
        return
    seen: set[Node] = set()
    regions = []
    for node in graph.nodes:
        if node not in seen and _is_blown_up(program, node):
            region = _region_of(node)
            seen.update(region)
            if _is_reduced_again(program, graph, region) and not _is_a_chunk(program, region):
                regions.append(region)
    # The backward pass, and each layer, make one like it from the same lines.
    for alike in grouped(regions, lambda region: region[0].elements).values():
        if hint := _hint(program, graph, alike):
            yield hint


def _is_blown_up(program: Program, node: Node) -> bool:
    if node.bytes < LARGE or not node.users:
        return False
    cost = program.cost(node)
    largest = max((given.elements for given in _given(node)), default=0)
    is_own = cost is not None and cost.kind not in ("convolution", "collective")
    return is_own and 1 < largest <= node.elements // _DWARFING


def _given(node: Node) -> list[Node]:
    """Its inputs, but for those that are made from nothing, as a mask is, or a scale that a CPU has spread out."""
    return [given for given in node.inputs if given.verb != "fusion" or any(own.elements > 1 for own in given.inputs)]


def _is_product(program: Program, node: Node) -> bool:
    cost = program.cost(node)
    return cost is not None and cost.kind == "matmul"


def _region_of(first: Node) -> list[Node]:
    """It, and all that follows from it at about its size. A library's workspace has no user, and is no part."""

    def following(member: Node) -> Iterator[Node]:
        users = (user for user in member.users if user.users or user.verb != "custom-call")
        return (user for user in users if user.elements * 2 > first.elements)

    return list(reach([first], following))


def _is_reduced_again(program: Program, graph: Graph, region: Sequence[Node]) -> bool:
    """A matmul or a convolution that keeps the size makes it an ordinary activation."""
    if not set(region).isdisjoint(graph.outputs):
        return False
    costs = filter(None, (program.cost(user) for node in region for user in node.users))
    return not any(_keeps_size(cost.work, region[0].elements) for cost in costs)


def _keeps_size(work: Work, elements: int) -> bool:
    """A fusion may also read such an array beside a matmul of small ones."""
    if work.kind != "matmul":
        return work.kind == "convolution"
    sizes = filter(None, (product.sizes for product in work.products))
    return any(min(m * n, max(m, n) * k) * batch * 4 > elements for batch, m, n, k in sizes)


def _is_a_chunk(program: Program, region: Sequence[Node]) -> bool:
    """Whether each trip of a loop makes it straight from slices of arrays that stay the same, and keeps none."""
    first = region[0]
    if any(node.verb == CARRY for node in region):
        return False
    loop = first.place.loop
    behind = list(reach(first.inputs, lambda node: () if node.verb == CARRY else node.inputs)) if loop else []
    is_computed = any(_is_product(program, node) for node in behind)
    is_carried = any(node.verb == CARRY and node.elements > 1 and not node.is_invariant for node in behind)
    return loop is not None and not is_computed and not is_carried


def _hint(program: Program, graph: Graph, regions: Sequence[Sequence[Node]]) -> Finding | None:
    spread = (given for region in regions for given in region[0].inputs if given.elements == region[0].elements)
    members = dict.fromkeys([*(node for region in regions for node in region), *spread])
    first = regions[0][0]
    largest = max((node for node in members if node.elements == first.elements), key=lambda node: node.bytes)
    held, peak = _at_peak(program, list(members))
    moved = _traffic(program, list(members))
    of_peak, of_traffic = held / peak if peak else 0, moved / (program.bill.total.bytes or 1)
    in_and_out = sum(node.bytes for node in (*graph.arguments, *graph.outputs))
    fills_memory = of_peak >= _LEAST_SHARE and held >= max(LARGE, in_and_out)
    if not fills_memory and not (of_traffic >= _LEAST_SHARE and largest.bytes >= _BEYOND_CACHES):
        return None
    source, given = _source(program, regions[0]), max(_given(first), key=lambda node: node.elements)
    what, advice = str(largest.type), program.advice([NAME], _IN_CHUNKS)
    if _is_attention(program, source):
        what, advice = f"{what}, the scores of attention,", program.advice([f"{NAME} attention"], _FUSED)
    elif _is_ragged(program, source):
        what, advice = f"{what}, a ragged matmul's rows for every group,", program.advice([f"{NAME} ragged"], _GROUPED)
    elif _is_product(program, first) and first.elements < _BEYOND_A_LAYER * given.elements:
        return None
    assert first.op is not None
    return Finding(
        NAME,
        program.compile.name,
        f"{what} takes {size(largest.bytes)}, and is made from arrays of {size(given.bytes)}",
        advice,
        first.op.name,
        source,
        first.op.line + 1,
        bytes=largest.bytes,
        size=(f"{size(held)} ({of_peak:.0%}) of the peak, " if held else "") + f"{of_traffic:.0%} of the traffic",
        share=of_peak if held else of_traffic,
        more=("memory",) if fills_memory else ("cost", "--by", "source"),
        gain=max(moved, held) / MEMORY_RATE,
    )


def _at_peak(program: Program, members: Sequence[Node]) -> tuple[int, int | None]:
    """Their bytes there, and the peak. What a loop carries has the name of the loop's state, and goes by its shape."""
    if program.usage is None:
        return 0, None
    names = {node.op.name for node in members if node.op and node.verb != CARRY}
    # An op may also declare its buffers inside itself. Their lines count from 1.
    inside = {line + 1 for node in members if node.op and node.op.regions for line in node.op.lines[1:]}
    carried = {str(node.type) for node in members if node.verb == CARRY}
    held = 0
    for buffer, added in program.usage.shares:
        # An op with several results may have small ones too.
        is_theirs = re.sub(r"^%|\{.*", "", buffer.name) in names or not inside.isdisjoint(buffer.lines[:1])
        is_named = is_theirs and (buffer.bytes or 0) >= LARGE // 4
        held += added if buffer.kind == "temporary" and (is_named or buffer.shape in carried) else 0
    return held, program.usage.peak


def _traffic(program: Program, members: Sequence[Node]) -> int:
    inside = set(members)
    written: dict[object, int] = {}
    for node in members:
        written[node.op, node.place] = written.get((node.op, node.place), 0) + node.bytes
    moved = 0
    for node in by_op(user for member in members for user in (member, *member.users)):
        if cost := program.cost(node):
            own = written.get((node.op, node.place), 0) + sum(given.bytes for given in inside.intersection(node.inputs))
            moved += min(own, cost.work.bytes) * node.place.nest.trips
    return moved


def _is_attention(program: Program, source: str | None) -> bool:
    """As written, a matmul makes it, a softmax follows, and another matmul of the forward pass reduces it."""
    graph = program.unfused
    made = [node for node in graph.with_verb("dot") if node.source == source] if graph else []
    for first in made:
        alike = _region_of(first)
        has_softmax = any(
            node.verb == "softmax"
            or (node.verb == "exponential" and any(user.verb in ("reduce", "convert") for user in node.users))
            for node in alike
        )
        users = (user for node in alike for user in node.users if user.verb == "dot")
        if has_softmax and graph and not all(map(graph.is_backward, users)):
            return True
    return False


def _is_ragged(program: Program, source: str | None) -> bool:
    """A target that has no such matmul gets a dense one, with the rows of the other groups masked."""
    graph = program.written
    return graph is not None and any(
        node.source == source and "ragged_dot" in graph.scope(node) for node in graph.nodes
    )


def _source(program: Program, region: Sequence[Node]) -> str | None:
    """Where the program as written first has so large an array. A fusion has the line of its last op, or none."""
    first, written = region[0], program.written.nodes if program.written else ()
    own = next((node.source for node in region if node.source), None)
    same = [node for node in written if node.source == own and node.elements >= first.elements]
    same = same or [node for node in written if node.elements == first.elements and node.source]
    if not same:
        return own
    start = min(same, key=lambda node: (node.is_moved, node.number))
    behind = reach([start], lambda node: (given for given in node.inputs if given.elements * 2 > start.elements))
    made = (node for node in behind if node.source and not node.is_moved and node.verb != CARRY)
    return max(made, key=lambda node: (node.verb == "dot", -node.number), default=start).source
