"""Arrays that are part of the program's text, and so of every compile and every executable."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import filterfalse

from irlens_instrument.analysis.finding import MEMORY_RATE, RUNS_PER_COMPILE, Finding
from irlens_instrument.analysis.grouping import grouped, surplus
from irlens_instrument.analysis.hints.program import LARGE, Program, places
from irlens_instrument.ir.arrays.graph import CARRY, Graph, Node
from irlens_instrument.ir.protocol import is_in_library
from irlens_instrument.ir.structure import reach
from irlens_instrument.phrases import counted, duration, size

NAME = "large-constant"
_LEAST_PART = LARGE // 16
"""A captured model is many arrays, which count together."""
_ALWAYS, _LEAST_SHARE = 4 * LARGE, 0.01
"""Less than the first counts only if it is that share of the memory. A large model's table of positions does not."""
_ADVICE = "Pass it as an argument, and compute what follows from it alone once, outside the function."


def hints(program: Program) -> Iterator[Finding]:
    graph = program.earliest
    arguments = graph.arguments.items() if graph else ()
    captured = [node for node, parameter in arguments if parameter.is_captured and node.bytes >= _LEAST_PART]
    baked = [*_constants(graph), *captured]
    total = sum(node.bytes for node in baked)
    if total < LARGE:
        return
    if total < _ALWAYS and total < _LEAST_SHARE * (program.reported_memory or 0):
        return
    largest = max(baked, key=lambda node: node.bytes)
    what = f"{counted(len(baked), 'array')}, up to {largest.type}, are" if baked[1:] else f"{largest.type} is"
    fate = "captured from outside the function" if largest in captured else "baked into the program"
    message = f"{what} {fate}"
    compiled = _constants(program.compiled) if program.written else []
    held = sum(node.bytes for node in (*compiled, *captured))
    if held > total:
        folded = surplus(compiled, baked, lambda node: str(node.type))
        where = places(node.source for node in folded)
        message += f". Folding made {size(held - total)} more of constants" + (f", for {where}" if where else "")
    if derived := _derived(captured):
        message += f". Each run computes {derived.type} from it alone, at {places([derived.source])}"
    seconds = _folding_seconds(program)
    message += f". The passes that fold took {duration(seconds)}" if seconds else ""
    yield Finding(
        NAME,
        program.compile.name,
        message,
        program.advice([NAME], _ADVICE),
        source=_first_use(largest),
        bytes=total,
        size=f"{size(max(held, total))} {'with' if largest in captured else 'in'} each executable",
        seconds=seconds,
        more=program.about_memory,
        gain=max(held, total) / MEMORY_RATE + (seconds or 0) / RUNS_PER_COMPILE,
    )


def _constants(graph: Graph | None) -> Sequence[Node]:
    """The compiler keeps one of those that are equal."""
    if graph is None:
        return ()
    large = (node for node in graph.with_verb("constant") if node.bytes >= _LEAST_PART)
    return [alike[0] for alike in grouped(large, graph.content).values()]


def _derived(captured: Sequence[Node]) -> Node | None:
    """The last large array that follows from nothing else. Folding would have made it a constant."""
    known = set(captured)
    for node in sorted(reach(captured, lambda node: node.users), key=lambda node: node.number):
        if node.verb != CARRY and all(
            given in known or (given.elements == 1 and not given.inputs and given.op) for given in node.inputs
        ):
            known.add(node)
    made = [node for node in known if node.bytes >= LARGE and node.source and not node.is_moved]
    return max(made, key=lambda node: node.number, default=None)


def _first_use(constant: Node) -> str | None:
    """A constant has no line of its own, or that of the whole function."""

    def has_line(node: Node) -> bool:
        return node.verb != CARRY and node.sources not in ((), constant.sources)

    handed_on = reach([constant], lambda node: filterfalse(has_line, node.users))
    users = [user for node in handed_on for user in node.users if has_line(user)]
    first = min(users, key=lambda user: (is_in_library(user.source or ""), user.number), default=constant)
    return first.source


def _folding_seconds(program: Program) -> float | None:
    compile = program.compile
    folding = [step.seconds for step in compile.walk() if re.fullmatch(compile.conventions.folding, step.name)]
    return sum(filter(None, folding)) or None
