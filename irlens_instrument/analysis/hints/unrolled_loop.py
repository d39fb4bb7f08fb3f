"""A Python loop whose body the trace emitted again for each trip.

Ops of one form that have the same call stack, down to the column, can only come from a loop.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from irlens_instrument.analysis.finding import RUNS_PER_COMPILE, Finding, why
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.hints.program import Program
from irlens_instrument.ir.arrays.graph import CARRY, JOIN, Graph, Node, by_op
from irlens_instrument.ir.protocol import is_in_library
from irlens_instrument.ir.structure import reach
from irlens_instrument.phrases import duration

NAME = "unrolled-loop"
_LEAST_TIMES = 8
_LEAST_SHARE = 0.25
_GLUE = frozenset({"constant", "bitcast", "broadcast", "convert", "iota", "reshape", "slice", CARRY, JOIN})
_ROLLED = "Make it a loop of the program, over stacked inputs or weights, so that its body is compiled once."
_BATCHED = "Its trips do not depend on each other, so compute them all at once, over a stacked axis."


class _Loop(NamedTuple):
    frames: Sequence[str]
    """The user's lines that are its body."""
    times: int
    copies: Sequence[Sequence[Node]]
    """Of each of its ops, the largest first."""


def hints(program: Program) -> Iterator[Finding]:
    graph = program.written
    ops = [node for node in by_op(graph.nodes) if node.op and node.verb not in _GLUE] if graph else []
    if graph is None or len(ops) < _LEAST_TIMES:
        return
    forward = [node for node in ops if node.sources and not graph.is_backward(node)]
    for loop in _loops(graph, forward, program.compile.invocation.site):
        inside = {node for node in ops if not set(loop.frames).isdisjoint(node.sources)}
        share = len(inside) / len(ops)
        if share < _LEAST_SHARE or _is_asked_for(loop, inside):
            continue
        carried = next(filter(_is_chain, loop.copies), None)
        # A sum over the leaves of a tree carries only a scalar.
        is_recurrence = carried is not None and (carried is loop.copies[0] or carried[0].elements > 1)
        if is_recurrence or _shares_an_array(loop.copies[0], inside):
            yield _hint(program, loop, len(inside), share, is_chain=carried is not None)


def _loops(graph: Graph, forward: Sequence[Node], site: str | None) -> Iterator[_Loop]:
    stacks = grouped(forward, lambda node: node.sources)
    repeated = {stack: _copies(graph, own) for stack, own in stacks.items() if len(own) >= _LEAST_TIMES}
    if not any(repeated.values()):
        return
    outside = {frame for stack in stacks if not repeated.get(stack) for frame in stack} | _around(list(stacks), site)
    bodies: dict[str, list[tuple[str, ...]]] = {}
    for stack in filter(repeated.get, repeated):
        for frame in stack:
            if frame not in outside and not is_in_library(frame):
                bodies.setdefault(frame, []).append(stack)
    lines = []
    # The line that most of it lies under. Of a chain of such lines, the first in `bodies` is the innermost.
    taken: set[tuple[str, ...]] = set()
    for frame in sorted(bodies, key=lambda frame: -len(bodies[frame])):
        if taken.isdisjoint(bodies[frame]):
            taken.update(bodies[frame])
            copies = [own for stack in bodies[frame] for own in repeated[stack]]
            stack = bodies[frame][0]
            caller = frame.rpartition(":")[0], stack[stack.index(frame) + 1 :][:1]
            lines.append((caller, Counter(map(len, copies)).most_common(1)[0][0], frame, copies))
    for (_, times), own in grouped(lines, lambda line: line[:2]).items():
        copies = [alike for *_, found in own for alike in found if len(alike) == times]
        frames = sorted((frame for _, _, frame, _ in own), key=lambda frame: (len(frame), frame))
        copies.sort(key=lambda alike: -max(node.elements for node in (alike[0], *alike[0].inputs)))
        yield _Loop(frames, times, copies)


def _copies(graph: Graph, nodes: Sequence[Node]) -> list[list[Node]]:
    """Of ops with one stack, each form that stands often enough."""

    def form(node: Node) -> Hashable:
        assert node.op is not None
        # One of the framework's own functions may repeat an op many times. Only its calls count.
        is_built_in = node.place.owner is not None and node.op.sources[:1] in ((), node.place.sources[:1])
        return node.op if is_built_in else (graph.expression(node), node.op.template, node.type)

    return [alike for alike in grouped(nodes, form).values() if len(alike) >= _LEAST_TIMES]


def _around(stacks: Sequence[tuple[str, ...]], site: str | None) -> set[str]:
    """The frames from which the function was traced. A loop there calls it, and is not in it."""
    if called := {frame for stack in stacks if site in stack for frame in stack[stack.index(site) :]}:
        return called - {stack[0] for stack in stacks}
    return set.intersection(*map(set, stacks)) - {stack[0] for stack in stacks}


def _is_asked_for(loop: _Loop, inside: set[Node]) -> bool:
    """A loop of the program that was told to unroll repeats its own counting too."""
    body = loop.copies[0][0].place.loop
    own = body.owner.sources if body and body.owner else ()
    return bool(own) and any(frame in own for frame in loop.frames)


def _is_chain(copies: Sequence[Node]) -> bool:
    """Whether the last follows from one of the others."""
    ordered = sorted(copies, key=lambda node: node.number)
    behind = reach(
        ordered[-1].inputs, lambda node: node.inputs if node.number > ordered[0].number and node.verb != CARRY else ()
    )
    return not set(ordered[:-1]).isdisjoint(behind)


def _shares_an_array(copies: Sequence[Node], inside: set[Node]) -> bool:
    """A map over the leaves of a tree shares no more than a scalar, and no loop could take its place."""

    def given(copy: Node) -> set[Node]:
        behind = reach([copy], lambda node: node.inputs if node in inside or node.verb in _GLUE - {CARRY} else ())
        return {
            node
            for node in behind
            if node.elements > 1 and node.verb not in ("broadcast", "iota") and "f" in node.type.element
        }

    return not given(copies[0]).isdisjoint(given(copies[-1]))


def _hint(program: Program, loop: _Loop, count: int, share: float, *, is_chain: bool) -> Finding:
    first, *others = loop.frames
    last = others[-1].rpartition(":")[2] if others else None
    what = f"the lines from here to {last} are" if last else "this line is"
    seconds = program.compile.invocation.seconds
    took = f", which took {duration(seconds)} to compile" if seconds else ""
    return Finding(
        NAME,
        program.compile.name,
        f"{what} emitted {loop.times} times in a row, as {count:,} ops of the program{took}",
        program.advice([NAME], _ROLLED) if is_chain else program.advice([f"{NAME} independent"], _BATCHED),
        source=first,
        executions=loop.times,
        size=f"{loop.times} copies, {share:.0%} of the program",
        share=share,
        more=why(first, ("skeleton", "--at", "frontend")),
        gain=share * (seconds or count / 1000) / RUNS_PER_COMPILE,
    )
