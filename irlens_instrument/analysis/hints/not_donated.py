"""State that a function returns in new buffers, although it could write over the old ones."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irlens_instrument.analysis.finding import MEMORY_RATE, Finding
from irlens_instrument.analysis.hints.program import LARGE, Program
from irlens_instrument.ir.arrays.graph import ARGUMENT, PRODUCTS, Graph, Node
from irlens_instrument.ir.protocol import users_own
from irlens_instrument.ir.structure import COLLECTIVES, reach
from irlens_instrument.phrases import counted, listed, percent, size

NAME = "not-donated"
_MAKE_ANEW = frozenset({*PRODUCTS, "reduce", "reduce-window", "custom-call", "gather", "sort", "fft", "broadcast"})
"""What these give is no new state of their operand, and cannot be written over it."""
_LEAST_SHARE = 0.1
_MADE_UP = re.compile(r"^%|^(?:flat_|kw)?args\b|^dynamic_nodonate$")
"""A name that the IR or a wrapper gave an argument."""
_CARRY_FIRST = "A loop reads it as it writes the result, so that gains nothing until the loop carries it."
_ADVICE = "Donate {names}, and use only what the call returns from then on."


class _State(NamedTuple):
    """One array that is not donated."""

    argument: Node
    output: Node
    """Its next value, which reuses nothing."""
    name: str
    """Of the whole argument that it is a leaf of."""
    saved: int
    """Its bytes on one device."""


def hints(program: Program) -> Iterator[Finding]:
    graph = program.earliest
    if graph is None or sum(node.bytes for node in _undonated(graph)) < LARGE:
        return
    states = _worth_naming(sorted(_states(program, graph), key=lambda state: state.argument.number))
    if sum(state.argument.bytes for state in states) < LARGE:
        return
    # One array that goes through a model, as in inference, is no state.
    is_slight = len(states) == 1 and states[0].saved < _LEAST_SHARE * (program.reported_memory or 0)
    if not is_slight or any(map(graph.is_backward, graph.nodes)):
        yield _hint(program, states)


def _hint(program: Program, states: Sequence[_State]) -> Finding:
    invocation = program.compile.invocation
    names = tuple(dict.fromkeys(state.name for state in states))
    is_named = not any(map(_MADE_UP.search, names))
    quoted = [f"`{name}`" for name in names] if is_named else ["an argument"]
    subject = listed(quoted, 4) if quoted[2:] else " and ".join(quoted)
    message = f"{subject} {'come' if quoted[1:] else 'comes'} back in {counted(len(states), 'new buffer')}."
    message += f" It is called at {os.path.basename(invocation.site)}." if invocation.site else ""
    cases = [f"{NAME} {(invocation.signature or {}).get('wrapper')}", NAME if is_named else f"{NAME} unnamed"]
    advice = program.advice(cases, _ADVICE, names=subject, tuple=repr(names if names[1:] else names[0]))
    advice += f" {_CARRY_FIRST}" if any(_is_only_scanned(program, state) for state in states) else ""
    saved, total = sum(state.saved for state in states), program.reported_memory
    return Finding(
        NAME,
        program.compile.name,
        message,
        advice,
        source=users_own(tuple(filter(None, [invocation.definition, invocation.site]))),
        bytes=saved,
        size=f"up to {size(saved)} of memory" + (f" ({percent(saved / total)})" if total else ""),
        share=saved / total if total else None,
        more=program.about_memory,
        gain=saved / MEMORY_RATE,
    )


def _undonated(graph: Graph) -> list[Node]:
    return [node for node, parameter in graph.arguments.items() if parameter.is_donated is False]


def _states(program: Program, graph: Graph) -> Iterator[_State]:
    compiled, renamed = program.compiled or graph, program.compile.invocation.argument_names
    ends, compiled_ends = ([*own.arguments, *own.outputs] for own in (graph, compiled))
    local = compiled_ends if len(compiled_ends) == len(ends) else ends
    for argument, position in _updated(program, graph):
        given, returned = local[argument.number], local[len(graph.arguments) + position]
        # They differ if they are sharded in different ways.
        if str(given.type) == str(returned.type):
            name = graph.arguments[argument].name
            yield _State(argument, graph.outputs[position], _whole_name(renamed.get(name, name)), given.bytes)


def _worth_naming(states: Sequence[_State]) -> list[_State]:
    """A step count or a key that goes with the state is not."""
    sizes: Counter[str] = Counter()
    for state in states:
        sizes[state.name] += state.argument.bytes
    largest = max(sizes.values(), default=0)
    return [state for state in states if sizes[state.name] * 100 >= largest]


def _updated(program: Program, graph: Graph) -> Iterator[tuple[Node, int]]:
    """Each argument that is not donated, with the position of an output that is its next value and reuses nothing."""
    free = Counter(str(node.type) for node in graph.outputs)
    free.subtract(str(node.type) for node, parameter in graph.arguments.items() if parameter.is_donated)
    wanted = {str(node.type) for node in _undonated(graph)}
    # A gradient has the shape of its argument, which the caller still needs.
    outputs = [
        (position, _states_before(program, output))
        for position, output in enumerate(graph.outputs)
        if str(output.type) in wanted and not graph.is_backward(output)
    ]
    taken: set[Node] = set()
    # Adam's new weights follow from its moments too, and those only from themselves.
    for position, before in sorted(outputs, key=lambda pair: len(pair[1])):
        argument = next((node for node in before if node not in taken), None)
        if argument is None:
            continue
        taken.add(argument)
        if not graph.arguments[argument].is_donated and free[str(argument.type)] > 0:
            free[str(argument.type)] -= 1
            yield argument, position


def _states_before(program: Program, output: Node) -> Sequence[Node]:
    """The nearest first."""
    behind = reach([output], lambda node: () if _makes_anew(program, node) else node.inputs)
    return [node for node in behind if node.verb == ARGUMENT and str(node.type) == str(output.type)]


def _is_only_scanned(program: Program, state: _State) -> bool:
    behind = reach([state.output], lambda node: () if node.is_invariant or _makes_anew(program, node) else node.inputs)
    return state.argument not in behind


def _makes_anew(program: Program, node: Node) -> bool:
    if node.verb in COLLECTIVES:
        # One that combines several has a result for each, and is a gradient's.
        return len(node.inputs) > 1
    if node.verb == "fusion" and program.written is None:
        cost = program.cost(node)
        return cost is None or bool(cost.work.products) or all(given.elements != node.elements for given in node.inputs)
    return node.verb in _MAKE_ANEW and not (node.is_moved and node.elements == node.inputs[0].elements)


def _whole_name(name: str) -> str:
    """`state` for `state.params['w']`."""
    return re.split(r"[.\[]", name)[0]
