"""The program as it runs: the calls of the generated code, each with the nodes of the FX graph that it computes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from irlens_instrument.compilers.torch import wrapper as wrappers
from irlens_instrument.compilers.torch.origins import Inference, base_of, opcodes_of
from irlens_instrument.compilers.torch.wrapper import Call, Wrapper
from irlens_instrument.ir.fx.graphs import ATTRIBUTE, BUFFER, GLUE, PLACEHOLDER, RETURN, Graph, Kernel, Node, text_of
from irlens_instrument.ir.fx.opcodes import VIEWS, is_on_sizes, opcode_of_target
from irlens_instrument.ir.fx.ops import EXTERN, SUM
from irlens_instrument.ir.structure import reach

INFERRED = (
    "Inductor did not say which nodes some kernels compute, so irlens worked that out from the buffers that they "
    "read and write. Their source lines and flops may be off."
)


class Origins(NamedTuple):
    """What Inductor says of one call."""

    nodes: Sequence[str]
    scheduled: Sequence[str] = ()
    """The scheduler's nodes that it is the code of."""


class Provenance(NamedTuple):
    calls: Mapping[str, Sequence[Origins]] = {}
    """By the function that is called, in the order of the calls."""
    buffers: Mapping[str, str] = {}
    """The node whose result each holds."""
    refusals: Sequence[tuple[str, str, str]] = ()


class Program(NamedTuple):
    graphs: Sequence[Graph]
    """The schedule, and the bodies of its ops."""
    is_inferred: bool
    kernels: Mapping[str, wrappers.Definition]
    """By the name of the first op that starts each."""

    @property
    def text(self) -> str:
        return text_of(self.graphs)


def op_name(kernel: str, taken: Collection[str]) -> str:
    """The two passes number their kernels apart. `taken` are the names in the forward pass."""
    return f"{kernel}_backward" if kernel in taken else kernel


def program(code: str, graphs: Sequence[Graph], provenance: Provenance, taken: Collection[str] = ()) -> Program | None:
    """`graphs` are what Inductor lowered, the outermost first. None if the code cannot be read."""
    wrapper, graph = wrappers.read(code), graphs[0]
    if wrapper is None:
        return None
    stated = _stated(wrapper, graph, provenance)
    nodes: Mapping[Call, Sequence[str]] = {call: own.nodes for call, own in stated.items()}
    unstated = (call for call in wrapper.calls if call.kind != EXTERN and call not in stated)
    is_inferred = any(provenance.buffers.keys().isdisjoint(call.writes) for call in unstated)
    if graph.nodes and len(stated) < len(wrapper.calls):
        nodes = Inference(wrapper, graph, nodes, provenance.buffers).nodes
    builder = _Builder(wrapper, graph, nodes, {**_returned(wrapper, graph), **provenance.buffers}, taken)
    kernels = [builder.kernel(call, stated[call].scheduled if call in stated else ()) for call in wrapper.calls]
    returned = Node("", "", RETURN, f"{RETURN} ({', '.join(wrapper.outputs)})")
    unused = builder.declarations(wrapper.outputs, None)
    given = builder.members.given or [Node(name, "", PLACEHOLDER, "placeholder()") for name in wrapper.inputs]
    body = [*given, *kernels, *unused, returned]
    schedule = Graph(graph.name, body, True, graph.facts, refusals=list(provenance.refusals))
    definitions = {op_name(name, taken): definition for name, definition in wrapper.definitions.items()}
    return Program([schedule, *graphs[1:]], is_inferred and bool(graph.nodes), definitions)


def _returned(wrapper: Wrapper, graph: Graph) -> dict[str, str]:
    """The node whose result each output of the code holds."""
    if len(wrapper.outputs) != len(graph.outputs):
        return {}
    pairs = zip(wrapper.outputs, graph.outputs, strict=True)
    return {buffer: base_of(value, graph) for buffer, value in pairs if graph.tensor(value)}


def _stated(wrapper: Wrapper, graph: Graph, provenance: Provenance) -> dict[Call, Origins]:
    """What is said of a function counts only if it is said as often as that is called."""
    counts, seen = Counter(call.target for call in wrapper.calls), Counter[str]()
    found: dict[Call, Origins] = {}
    for call in wrapper.calls:
        said = provenance.calls.get(call.target, ())
        if len(said) == counts[call.target]:
            origins = said[seen[call.target]]
            names = [name for name in origins.nodes if name in graph.values]
            if call.kind == EXTERN:
                own = (name for op in opcodes_of(call) for name in names if graph.values[name].opcode.rstrip("_") == op)
                names = list(own)[:1] or [name for name in names if graph.values[name].opcode not in VIEWS][-1:]
            found |= (
                {call: origins._replace(nodes=names)} if names or (origins.scheduled and call.kind != EXTERN) else {}
            )
        seen[call.target] += 1
    return found


class _Builder:
    def __init__(
        self,
        wrapper: Wrapper,
        graph: Graph,
        nodes: Mapping[Call, Sequence[str]],
        holders: Mapping[str, str],
        taken: Collection[str],
    ) -> None:
        self._wrapper, self._graph, self._nodes, self._holders, self._taken = wrapper, graph, nodes, holders, taken
        library = (name for call, names in nodes.items() if call.kind == EXTERN for name in names)
        self.members = Members(graph, (name for names in nodes.values() for name in names), library)
        self._declared: dict[str, Node] = {}
        self._uses: Counter[str] = Counter()

    def kernel(self, call: Call, scheduled: Sequence[str]) -> Kernel:
        is_extern = call.kind == EXTERN
        names = self._nodes.get(call, ())
        main = self._graph.values[names[0]] if is_extern and names else None
        stem = f"{main.name if main else opcode_of_target(call.target)}.call" if is_extern else call.target
        stem = f"{call.writes[0]}.call" if call.kind == SUM else stem
        stem = op_name(stem, self._taken)
        name, self._uses[stem] = f"{stem}.{self._uses[stem]}".removesuffix(".0"), self._uses[stem] + 1
        reads, writes = list(dict.fromkeys(call.reads)), list(dict.fromkeys(call.writes))
        kernel = Kernel(name, "", call.kind, "", reads, origin=",".join(scheduled), target=call.target, writes=writes)
        kernel.children = [
            *self.declarations([*reads, *writes], (call, main)),
            *self.members.of(names, is_library=is_extern),
        ]
        return kernel

    def declarations(self, buffers: Sequence[str], maker: tuple[Call, Node | None] | None) -> list[Node]:
        """Of those that have none yet, each after the one whose memory it has."""
        found: list[Node] = []
        for name in buffers:
            if (node := self._wrapper.buffers.get(name)) and name not in self._declared:
                self._declared[name] = node
                found += self.declarations(node.operands, None)
                value = self._result(name, *maker) if maker and node.opcode == BUFFER else None
                origin = self._holders.get(name) or (value.name if value else "")
                self._declared[name] = replace(node, annotation=self._annotation(node, value), origin=origin)
                found.append(self._declared[name])
        return found

    def _annotation(self, declared: Node, value: Node | None) -> str:
        """The code gives no type for what a library returns, nor for an input. The graph does."""
        name = next(iter(declared.operands), "")
        base = self._declared.get(name) or self._graph.values.get(name) or value
        if base and declared.annotation.startswith("["):
            return re.sub(r"\[.*\]", lambda _: declared.annotation, base.annotation)
        return declared.annotation or (base.annotation if base else "")

    def _result(self, buffer: str, call: Call, main: Node | None) -> Node | None:
        if main is None or buffer not in call.writes or (position := call.items.get(buffer)) is None:
            return main if buffer in call.writes else None
        users = self._graph.users.get(main.name, ())
        return next((user for user in users if user.expression == f"{main.name}[{position}]"), None)


class Members:
    """Hands the nodes of a graph out to kernels. `placed` have a known kernel, and those in `library` a library's."""

    def __init__(self, graph: Graph, placed: Iterable[str], library: Iterable[str]) -> None:
        self._graph, self._placed, self._library = graph, set(placed), set(library)
        self._order = {node.name: number for number, node in enumerate(graph.nodes) if node.opcode != PLACEHOLDER}
        self.given = [*graph.inputs, *(node for node in graph.nodes if node.opcode == ATTRIBUTE and node.annotation)]
        """The inputs and the constants."""

    def of(self, names: Sequence[str], *, is_library: bool) -> list[Node]:
        """With the views that they read through and the items of their results, so that every operand has a type."""
        served = [] if is_library else [name for name in names if name in self._library]
        own = [name for name in names if name not in served]
        found = [name for name in reach(own, self._related) if name in self._order]
        self._placed.update(found)
        glue = [
            Node(f"{name}_{GLUE}", "", GLUE, f"{GLUE}()", sources=self._graph.values[name].sources) for name in served
        ]
        return [*glue, *(self._graph.values[name] for name in sorted(found, key=self._order.__getitem__))]

    def _related(self, name: str) -> list[str]:
        node = self._graph.values[name]
        has_items = not node.annotation and node.opcode not in VIEWS
        items = [user.name for user in self._graph.users.get(name, ()) if has_items and user.opcode == "getitem"]
        return [
            own for own in (*node.operands, *items) if own not in self._placed and _is_free(self._graph.values[own])
        ]


def _is_free(node: Node) -> bool:
    """A `cat` that no kernel computes has had its parts written in place."""
    is_body = node.opcode == ATTRIBUTE and not node.annotation
    return node.opcode in VIEWS or node.opcode == "cat" or is_on_sizes(node) or is_body
