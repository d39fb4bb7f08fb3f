"""A Python loop whose body the trace emitted again for each trip.

Ops of one form that have the same call stack, down to the column, can only come from a loop.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from itertools import chain
from statistics import multimode
from typing import NamedTuple

from irlens_instrument.analysis.finding import RUNS_PER_COMPILE, Finding, why
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.hints.program import Program
from irlens_instrument.analysis.kernel.table import in_order
from irlens_instrument.dumps.model import Invocation
from irlens_instrument.dumps.source_files import SourceFiles
from irlens_instrument.dumps.source_loops import SourceLoops
from irlens_instrument.ir.arrays.graph import CARRY, JOIN, Graph, Node, by_op
from irlens_instrument.ir.protocol import is_in_library
from irlens_instrument.ir.structure import reach
from irlens_instrument.phrases import duration

NAME = "unrolled-loop"
_LEAST_TIMES = 8
_LEAST_SHARE = 0.25
_UNBROKEN = 0.8
_GLUE = frozenset({"constant", "bitcast", "broadcast", "convert", "iota", "reshape", "slice", CARRY, JOIN})
_ROLLED = "Make it a loop of the program, over stacked inputs or weights, so that its body is compiled once."
_BATCHED = "Its trips do not depend on each other, so compute them all at once, over a stacked axis."

Stack = tuple[str, ...]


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
    stacks = _whole_stacks(graph, ops)
    for loop in _loops(program, graph, grouped(forward, stacks.__getitem__)):
        frames = set(loop.frames)
        inside = {node for node in ops if not frames.isdisjoint(stacks[node])}
        share = len(inside) / len(ops)
        if share < _LEAST_SHARE or _is_asked_for(loop) or not _is_in_a_row(loop, forward, inside):
            continue
        carried = next(filter(_is_chain, loop.copies), None)
        # A sum over the leaves of a tree carries only a scalar.
        is_recurrence = carried is not None and (carried is loop.copies[0] or carried[0].elements > 1)
        if is_recurrence or _shares_an_array(loop.copies[0], inside):
            yield _hint(program, loop, len(inside), share, is_chain=carried is not None)


def _whole_stacks(graph: Graph, ops: Sequence[Node]) -> dict[Node, Stack]:
    """Under a checkpoint, the forward pass has lost the frames that call it. The backward pass still has them."""
    stacks = {node: node.sources for node in ops}
    examples = {stack: node for node, stack in stacks.items() if stack}
    whole = grouped(
        (stack for stack, node in examples.items() if "checkpoint" in graph.scope(node)), lambda stack: stack[0]
    )
    longer = {
        stack: next((other for other in whole.get(stack[0], ()) if set(stack) < set(other)), stack)
        for stack in examples
    }
    return {node: longer.get(stack, stack) for node, stack in stacks.items()}


def _loops(program: Program, graph: Graph, stacks: Mapping[Stack, Sequence[Node]]) -> Iterator[_Loop]:
    if all(len(own) < _LEAST_TIMES for own in stacks.values()):
        return
    forms = {stack: _copies(graph, own) for stack, own in stacks.items()}
    repeated = {stack for stack, own in forms.items() if any(len(alike) >= _LEAST_TIMES for alike in own)}
    bodies = _bodies(program, list(stacks), repeated) if repeated else {}
    taken: set[Stack] = set()
    lines: dict[Hashable, dict[str, list[list[Node]]]] = {}

    def rank(frame: str) -> tuple[int, int]:
        """First the line that most of it lies under, and of a chain of such lines the innermost."""
        under = [stack for stack in bodies[frame] if stack in repeated]
        return -len(under), under[0].index(frame)

    for frame in sorted(bodies, key=rank):
        own = bodies[frame]
        copies = [alike for stack in own for alike in forms[stack]]
        # One expression may have an op twice, and the first trip may differ from the others.
        times = min(multimode(len(alike) for alike in copies if alike[1:]), default=1)
        if times >= _LEAST_TIMES and taken.isdisjoint(own):
            taken.update(own)
            caller = own[0][own[0].index(frame) + 1 :][:1]
            body = lines.setdefault((frame.rpartition(":")[0], caller, times), {})
            body[frame] = [alike for alike in copies if len(alike) == times]
    for body in lines.values():
        copies = sorted(
            chain(*body.values()), key=lambda alike: -max(node.elements for node in (alike[0], *alike[0].inputs))
        )
        yield _Loop(sorted(body, key=in_order), len(copies[0]), copies)


def _bodies(program: Program, stacks: Sequence[Stack], repeated: Collection[Stack]) -> dict[str, list[Stack]]:
    """The user's lines that may be in a loop, with the stacks under each.

    Without the text of its file, that is a line under which everything is repeated.
    """
    loops, around = SourceLoops(SourceFiles(program.compile)), _around(stacks, program.compile.invocation)
    once = {frame for stack in stacks if stack not in repeated for frame in stack}
    bodies: dict[str, list[Stack]] = {}
    for stack in stacks:
        for frame in dict.fromkeys(stack):
            if frame not in around and not is_in_library(frame):
                bodies.setdefault(frame, []).append(stack)
    bodies = {frame: own for frame, own in bodies.items() if any(stack in repeated for stack in own)}
    known = {frame: loops.has(frame) for frame in bodies}
    return {frame: own for frame, own in bodies.items() if known[frame] or (known[frame] is None and frame not in once)}


def _copies(graph: Graph, nodes: Sequence[Node]) -> list[list[Node]]:
    """Of ops with one stack, those of each form."""

    def form(node: Node) -> Hashable:
        assert node.op is not None
        # One of the framework's own functions may repeat an op many times. Only its calls count.
        is_built_in = node.place.owner is not None and not node.own_sources
        return node.op if is_built_in else (node.op.template, node.type)

    found: list[list[Node]] = []
    for own in grouped(nodes, lambda node: (graph.expression(node), node.verb)).values():
        # The first trip often has another type, or no batch yet.
        is_one_form = len(own) > 2 and len(set(map(form, own[1:]))) == 1
        found += [list(own)] if is_one_form else grouped(own, form).values()
    return found


def _around(stacks: Sequence[Stack], invocation: Invocation) -> set[str]:
    """The frames from which the function was traced. A loop there calls it, and is not in it."""
    site, innermost = invocation.site, {stack[0] for stack in stacks}
    if called := {frame for stack in stacks if site in stack for frame in stack[stack.index(site) :]}:
        return called - innermost
    # It was traced at another line than it was compiled at. The first line after its definition is its own.
    common = [frame for frame in stacks[0] if all(frame in stack for stack in stacks)]
    start = in_order(invocation.definition)
    own = min(
        (frame for frame in common if start <= in_order(frame) and start[1] == in_order(frame)[1]),
        key=in_order,
        default=None,
    )
    return set(common[common.index(own) + 1 :] if own else common) - innermost


def _is_in_a_row(loop: _Loop, forward: Sequence[Node], inside: set[Node]) -> bool:
    """Three trips in each of four layers are not twelve in a row."""
    first, *_, last = loop.copies[0]
    between = [node for node in forward if first.number <= node.number <= last.number]
    return sum(node in inside for node in between) >= _UNBROKEN * len(between)


def _is_asked_for(loop: _Loop) -> bool:
    """A loop of the program that was told to unroll repeats its own counting too."""
    first, *_, last = loop.copies[0]
    body = first.place.loop
    own = body.owner.sources if body and body.owner and body is last.place.loop else ()
    return bool(own) and any(frame in own for frame in loop.frames)


def _is_chain(copies: Sequence[Node]) -> bool:
    """Whether the last follows from one of the others."""
    *earlier, last = copies

    def given(node: Node) -> Sequence[Node]:
        return () if node.number < earlier[0].number else node.inputs[:1] if node.verb == CARRY else node.inputs

    return not set(earlier).isdisjoint(reach([last], given))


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
