"""Inductor's scheduler as irlens's kernels, and what it knows of where each comes from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from irlens.plugin import torch_dump

graphs = torch_dump.graphs


class Schedule:
    """Of one graph, from its lowering to its code."""

    def __init__(self, lowering: Any, printed: Sequence[graphs.Graph]) -> None:
        self.lowering, self.printed = lowering, printed
        self.refused: list[tuple[Any, ...]] = []
        """The arguments of each call of a `WhyNoFuse`: itself, a format and the values for that."""
        self._calls: dict[str, list[torch_dump.Origins]] = {}
        self._refusals: list[tuple[str, str, str]] = []
        self._computed: dict[str, list[str]] = {}
        self._spelled = cache(str)

    @property
    def provenance(self) -> torch_dump.Provenance:
        holders = ((own.name, own.get_origin_node()) for own in self.lowering.buffers if own.name)
        return torch_dump.Provenance(self._calls, {name: node.name for name, node in holders if node}, self._refusals)

    def note_call(self, kernel: str, scheduled: Any) -> None:
        """`scheduled` is a list of the scheduler's nodes among marks, or the operation of a library's call."""
        own: list[Any] = (
            [getattr(node, "node", None) for node in scheduled] if isinstance(scheduled, list) else [scheduled]
        )
        operations = [operation for operation in own if hasattr(operation, "get_operation_name")]
        nodes = dict.fromkeys(name for operation in operations for name in self._nodes_of(operation))
        names = dict.fromkeys(filter(None, (operation.operation_name for operation in operations)))
        self._calls.setdefault(kernel, []).append(torch_dump.Origins(list(nodes), list(names)))

    def note_refusals(self, nodes: Sequence[Any]) -> None:
        """For each of the final nodes, with each other one that reads its result."""
        refused = {_pair_of(why): (reason, tuple(values)) for why, reason, *values in self.refused}
        writers = {name: node for node in nodes for name in node.get_buffer_names()}
        found: dict[tuple[str, str], tuple[str, str, str]] = {}
        reads = [(node, leaf, name) for node in nodes for leaf in node.get_nodes() for name in _reads(leaf)]
        for node, leaf, name in reads:
            if (writer := writers.get(name)) is None or writer is node or writer.is_extern() or node.is_extern():
                continue
            pair = writer.get_name(), node.get_name()
            refusal = refused.get(pair) or refused.get(pair[::-1])
            producers, consumers = (self._nodes_of(own) for own in (self.lowering.name_to_buffer[name], leaf.node))
            if refusal and producers and consumers and pair not in found:
                reason = " ".join((refusal[0] % refusal[1]).split())
                found[pair] = producers[-1], self._first_reader(producers[-1], consumers), reason
        self._refusals = list(found.values())

    def text(self, nodes: Sequence[Any]) -> str:
        graph = self.printed[0]
        placed = [(leaf, name) for node in nodes for leaf in node.get_nodes() for name in self._nodes_of(leaf.node)]
        library = (name for leaf, name in placed if leaf.is_extern())
        members = torch_dump.Members(graph, (name for _, name in placed), library)
        kernels = [self._kernel(node, members) for node in nodes]
        outputs = (output.maybe_get_name() if hasattr(output, "maybe_get_name") else None for output in self._outputs())
        returned = graphs.Node("", "", graphs.RETURN, f"{graphs.RETURN} ({', '.join(map(str, outputs))})")
        schedule = graphs.Graph(graph.name, [*members.given, *kernels, returned], True, graph.facts)
        return str(graphs.text_of([schedule, *self.printed[1:]]))

    def _outputs(self) -> Iterable[Any]:
        return self.lowering.graph_outputs or ()

    def _kernel(self, node: Any, members: torch_dump.Members) -> graphs.Kernel:
        leaves = list(node.get_nodes())
        if leaves != [node]:
            inside, written = {leaf.get_name() for leaf in leaves}, set(node.get_buffer_names())
            reads = [
                name for name in dict.fromkeys(name for leaf in leaves for name in _reads(leaf)) if name not in written
            ]
            writes = [
                own.get_name() for own in node.get_outputs() if any(user.get_name() not in inside for user in own.users)
            ]
            kernel = graphs.Kernel(
                node.get_name(), "", "foreach" if node.is_foreach() else "fused", "", reads, writes=writes
            )
            kernel.children = [self._kernel(leaf, members) for leaf in leaves]
            return kernel
        kind, target = self._described(node)
        kernel = graphs.Kernel(node.get_name(), "", kind, "", _reads(node), target=target)
        kernel.writes = list(node.get_buffer_names())
        declared = [self._declaration(buffer.node) for buffer in node.get_outputs()]
        loads, stores = (
            list(self._accesses(verb, own)) for verb, own in zip(graphs.ACCESSES, _dependencies(node), strict=True)
        )
        computed = members.of(self._nodes_of(node.node), is_library=node.is_extern())
        kernel.children = [*declared, *loads, *computed, *stores]
        return kernel

    def _described(self, node: Any) -> tuple[str, str]:
        if type(node).__name__.startswith("Nop") or type(node.node).__name__ == "MultiOutput":
            return "nop", ""
        if node.is_extern():
            return "extern", str(getattr(node.node, "python_kernel_name", None) or type(node.node).__name__)
        if node.is_template():
            return "template", ""
        ranges = " | ".join(", ".join(map(self._spelled, own)) for own in node.get_ranges()).removesuffix(" | ")
        return "reduction" if node.is_reduction() else "pointwise", ranges

    def _declaration(self, buffer: Any) -> graphs.Node:
        layout, origin, annotated = buffer.get_output_spec(), buffer.get_origin_node(), ""
        if hasattr(layout, "dtype") and hasattr(layout, "stride"):
            extents, strides = (f"[{', '.join(map(self._spelled, own))}]" for own in (layout.size, layout.stride))
            annotated = torch_dump.annotation(str(layout.dtype), extents, strides, layout.device.type)
        return graphs.Node(
            buffer.get_name(), annotated, graphs.BUFFER, "buffer()", origin=origin.name if origin else ""
        )

    def _accesses(self, verb: str, dependencies: Iterable[Any]) -> Iterator[graphs.Node]:
        for own in dependencies:
            if type(own).__name__ == "MemoryDep":
                yield graphs.Node("", "", verb, f"{verb} {own.name}[{self._spelled(own.index)}]")

    def _first_reader(self, producer: str, consumers: Sequence[str]) -> str:
        values, seen = self.printed[0].values, {producer}
        for name in consumers:
            if not seen.isdisjoint(values[name].operands):
                if values[name].opcode not in torch_dump.VIEWS:
                    return name
                seen.add(name)
        return consumers[-1]

    def _nodes_of(self, operation: Any) -> list[str]:
        """In the order of the graph. Its `origins` also have nodes that went into the buffers which it reads."""
        name = getattr(operation, "operation_name", None) or ""
        if name not in self._computed:
            self._computed[name] = self._find_nodes(operation) if name else []
        return self._computed[name]

    def _find_nodes(self, operation: Any) -> list[str]:
        own = operation.get_origin_node()
        if type(operation).__name__ == "MultiOutput" or not hasattr(operation, "get_read_names"):
            return []
        origins, last = self._origins(operation)
        if hasattr(operation, "python_kernel_name"):
            return [node.name for node in ([own] if own in origins else last[-1:])]
        read = filter(None, map(self.lowering.name_to_buffer.get, operation.get_read_names()))
        stored = {node for buffer in read for node in (buffer.get_origin_node(), *self._origins(buffer)[1])}
        found = list(last)
        # The second half of a reduction that was split has the origins of the first.
        for node in (node for node in found if node not in stored):
            found += (given for given in node.all_input_nodes if given in origins and given not in stored)
            origins.difference_update(node.all_input_nodes)
        return [node.name for node in sorted(found) if node.op == "call_function"]

    def _origins(self, operation: Any) -> tuple[set[Any], list[Any]]:
        """With those among them that no other reads."""
        origins = {node for node in operation.origins if node.graph is self.lowering.module.graph}
        return origins, sorted(node for node in origins if origins.isdisjoint(node.users))


def _pair_of(why: Any) -> tuple[str, str]:
    return (why.name1, why.name2) if hasattr(why, "name1") else (why.node1.get_name(), why.node2.get_name())


def _dependencies(node: Any) -> tuple[Iterable[Any], Iterable[Any]]:
    return node.read_writes.reads, node.read_writes.writes


def _reads(node: Any) -> list[str]:
    """Without those that only order it after another node."""
    return list(dict.fromkeys(own.name for own in node.read_writes.reads if type(own).__name__ != "WeakDep"))
