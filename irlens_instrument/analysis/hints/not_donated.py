"""State that a function returns in new buffers, although it could write over the old ones."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from irlens_instrument.analysis.finding import MEMORY_RATE, Finding
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.hints.program import LARGE, Program
from irlens_instrument.ir.arrays.graph import ARGUMENT, PRODUCTS, Graph, Node
from irlens_instrument.ir.protocol import users_own
from irlens_instrument.ir.structure import reach
from irlens_instrument.phrases import counted, listed, percent, size

NAME = "not-donated"
_MAKE_ANEW = frozenset({*PRODUCTS, "reduce", "reduce-window", "custom-call", "gather", "sort", "fft", "broadcast"})
"""What these give is no new state of their operand, and cannot be written over it."""
_LEAST_SHARE = 0.1
_MADE_UP = re.compile(r"^%|^(?:flat_|kw)?args\b|^dynamic_nodonate$")
"""A name that the IR or a wrapper gave an argument."""
_ADVICE = "Donate {names}, and use only what the call returns from then on."


def hints(program: Program) -> Iterator[Finding]:
    graph = program.earliest
    if graph is None or sum(node.bytes for node in _undonated(graph)) < LARGE:
        return
    on_device = _bytes_on_device(program, graph)
    updated = [(argument, position) for argument, position in _updated(graph) if on_device(argument, position)]
    if sum(argument.bytes for argument, _ in updated) < LARGE:
        return
    saved = sum(on_device(*pair) for pair in updated)
    invocation = program.compile.invocation
    renamed = invocation.argument_names
    spelled = {node: renamed.get(parameter.name, parameter.name) for node, parameter in graph.arguments.items()}
    by_name = grouped(
        sorted((node for node, _ in updated), key=lambda node: node.number), lambda node: _whole_name(spelled[node])
    )
    # A step count or a key that goes with the state is not worth a word.
    sizes = {name: sum(node.bytes for node in own) for name, own in by_name.items()}
    names = [name for name in sizes if sizes[name] * 100 >= max(sizes.values())]
    is_named = not any(map(_MADE_UP.search, names))
    quoted = [f"`{name}`" for name in names] if is_named else ["an argument"]
    subject = listed(quoted, 4) if quoted[2:] else " and ".join(quoted)
    total = program.memory
    called = f" It is called at {os.path.basename(invocation.site)}." if invocation.site else ""
    arrays = [node for name in names for node in by_name[name]]
    # One array that goes through a model, as in inference, is no state.
    if total and not arrays[1:] and saved < _LEAST_SHARE * total and not any(map(graph.is_backward, graph.nodes)):
        return
    is_scanned = any(_is_only_scanned(argument, graph.outputs[position]) for argument, position in updated)
    first = (
        " A loop reads it as it writes the result, so that gains nothing until the loop carries it."
        if is_scanned
        else ""
    )
    cases = [f"{NAME} {(invocation.signature or {}).get('wrapper')}", NAME if is_named else f"{NAME} unnamed"]
    yield Finding(
        NAME,
        program.compile.name,
        f"{subject} {'come' if quoted[1:] else 'comes'} back in {counted(len(arrays), 'new buffer')}.{called}",
        program.advice(cases, _ADVICE, names=subject, tuple=repr(tuple(names)) if names[1:] else repr(names[0]))
        + first,
        source=users_own(tuple(filter(None, [invocation.definition, invocation.site]))),
        bytes=saved,
        size=f"up to {size(saved)} of memory" + (f" ({percent(saved / total)})" if total else ""),
        share=saved / total if total else None,
        more=program.about_memory,
        gain=saved / MEMORY_RATE,
    )


def _undonated(graph: Graph) -> list[Node]:
    return [node for node, parameter in graph.arguments.items() if parameter.is_donated is False]


def _updated(graph: Graph) -> Iterator[tuple[Node, int]]:
    """Each argument that is not donated, with the position of an output that is its next value and reuses nothing."""
    free = Counter(str(node.type) for node in graph.outputs)
    free.subtract(str(node.type) for node, parameter in graph.arguments.items() if parameter.is_donated)
    wanted = {str(node.type) for node in _undonated(graph)}
    # A gradient has the shape of its argument, which the caller still needs.
    outputs = [
        (position, _states_before(output))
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


def _states_before(output: Node) -> Sequence[Node]:
    """The nearest first."""
    behind = reach([output], lambda node: () if _makes_anew(node) else node.inputs)
    return [node for node in behind if node.verb == ARGUMENT and str(node.type) == str(output.type)]


def _is_only_scanned(argument: Node, output: Node) -> bool:
    return argument not in reach([output], lambda node: () if _makes_anew(node) or node.is_invariant else node.inputs)


def _makes_anew(node: Node) -> bool:
    return node.verb in _MAKE_ANEW and not (node.is_moved and node.elements == node.inputs[0].elements)


def _bytes_on_device(program: Program, graph: Graph) -> Callable[[Node, int], int]:
    """For an argument and the position of its output. It gives 0 if they are sharded in different ways."""
    compiled = program.compiled
    if compiled is None or (len(compiled.arguments), len(compiled.outputs)) != (
        len(graph.arguments),
        len(graph.outputs),
    ):
        return lambda argument, position: argument.bytes
    local, outputs = dict(zip(graph.arguments, compiled.arguments, strict=True)), compiled.outputs
    return lambda argument, position: local[argument].bytes * (str(local[argument].type) == str(outputs[position].type))


def _whole_name(name: str) -> str:
    """`state` for `state.params['w']`."""
    return re.split(r"[.\[]", name)[0]
