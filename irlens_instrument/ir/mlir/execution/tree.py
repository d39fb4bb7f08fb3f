"""The skeleton of a module: its functions, loops, branches, allocations, collectives and work."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irlens_instrument.errors import InputError
from irlens_instrument.ir.hlo.spmd import collectives
from irlens_instrument.ir.hlo.syntax import shapes
from irlens_instrument.ir.mlir.dialects import role_of
from irlens_instrument.ir.mlir.execution.calls import Calls
from irlens_instrument.ir.mlir.execution.groups import Group, Step
from irlens_instrument.ir.mlir.functions import Definition
from irlens_instrument.ir.mlir.opcodes import collective_of
from irlens_instrument.ir.mlir.syntax.aliases import Aliases
from irlens_instrument.ir.mlir.syntax.locations import Locations
from irlens_instrument.ir.mlir.syntax.operations import Operation
from irlens_instrument.ir.mlir.syntax.types import abridged, as_hlo_arrays, last_type
from irlens_instrument.ir.protocol import MAX_NESTING
from irlens_instrument.ir.structure import REGION, Node

_NOT_DRAWN = ("for", "while", "branch", "once", "terminator", "free")
"""Those with regions are drawn as what is in them."""


class TreeBuilder:
    def __init__(self, calls: Calls, aliases: Aliases, locations: Locations, origin: str) -> None:
        self._calls, self._aliases, self._locations, self._origin = calls, aliases, locations, origin
        self._built: dict[str, Node] = {}
        self._payloads: dict[str, tuple[str | None, int]] = {}
        self._depth = 0

    def roots(self) -> Iterator[Node]:
        if loose := self._nodes(self._calls.loose, None):
            yield Node("function", "ENTRY", "module", "ENTRY module:", loose[0].line, children=loose)
        for name in self._calls.roots:
            yield self._function(self._calls.functions.by_name[name])._replace(op="ENTRY", label=f"ENTRY @{name}:")

    def _function(self, function: Definition) -> Node:
        name = function.name
        if name not in self._built:
            children = self._nodes(self._calls.steps(name), function)
            self._built[name] = Node("function", "", name, f"@{name}:", function.operation.line, children=children)
        return self._built[name]

    def _nodes(self, steps: Sequence[Step], function: Definition | None) -> tuple[Node, ...]:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise InputError(f"{self._origin}: calls and regions nest more than {MAX_NESTING} deep.")
        nodes: list[Node] = []
        for step in steps:
            if isinstance(step, Group):
                nodes += self._group(step, function)
            elif role_of(step.name) not in _NOT_DRAWN:
                nodes.append(self._operation(step, function))
            elif function and role_of(step.name) == "free":
                nodes += self._pointed_to(step, function)
        self._depth -= 1
        return tuple(nodes)

    def _group(self, group: Group, function: Definition | None) -> Sequence[Node]:
        kind, name, line = group.kind, group.name, group.line
        # As in HLO, the op stands for its combiner.
        children = () if kind in ("combiner", "dead") else self._nodes(group.steps, function)
        if kind == "loop":
            if condition := self._nodes(group.condition, function):
                children = (
                    Node("function", "", "cond", "cond:", line, children=condition, is_condition=True),
                    *children,
                )
            return [Node("loop", "while", name, line=line, trips=group.trips, children=children)]
        if kind == "unknown" and children:
            return [_unknown(name, line, children)]
        if kind == "warps" and children:
            label = f"warps of {name}:  # at the same time as the others"
            return [Node("scope", "warps", name, label, line, children=children)]
        if kind in ("if", "elif", "else"):
            return [Node("branch", kind, name, line=line, children=children)]
        return [node._replace(op=f"{node.op}-start", blocking=False) if node.blocking else node for node in children]

    def _pointed_to(self, operation: Operation, function: Definition) -> Iterator[Node]:
        for each in self._calls.functions.mentioned(operation, function.module):
            if each.has_body and each is not function and (function.name, each.name) not in self._calls.cycles:
                yield _unknown(operation.name, operation.line, (self._function(each),))

    def _operation(self, operation: Operation, function: Definition | None) -> Node:
        role = role_of(operation.name)
        if role == "call" and function:
            callee = self._calls.functions.callee(operation, function.module)
            if callee and callee.has_body and (function.name, callee.name) not in self._calls.cycles:
                return self._function(callee)
        place = self._locations.place(operation.location)
        name, line = operation.result_name, operation.line
        if op := collective_of(operation):
            return self._collective(
                operation, Node("communication", op, name, None, line, None, place.name, place.source)
            )
        payload, fingerprint = self._payload(operation.clauses[-1].template)
        if role == "allocation":
            label = f"{operation.name} %{name}: {payload}"
            return Node(
                "buffer", operation.name, name, label, line, payload, None, place.source, fingerprint=fingerprint
            )
        return Node(
            "computation", operation.name, name, None, line, payload, place.name, place.source, fingerprint=fingerprint
        )

    def _payload(self, template: str) -> tuple[str | None, int]:
        if template not in self._payloads:
            expanded = self._aliases.expand(template)
            self._payloads[template] = abridged(last_type(expanded)) or None, hash(expanded)
        return self._payloads[template]

    def _collective(self, operation: Operation, node: Node) -> Node:
        text = self._aliases.expand(operation.text)
        types = text.partition("source(")[2] if "source(" in text else text.rpartition(" : ")[2]
        given, _, returned = map(as_hlo_arrays, types.rpartition("->"))
        if operation.name.endswith("enqueue_dma"):
            given, returned = [], [*given, *returned][:1]
        # Its other operands are the buffer for the result, and offsets.
        sent = given[:1] if node.op == "ragged-all-to-all" else given
        operands, results = (f"({','.join(side)})" for side in (sent, returned))
        sizes = [shapes.byte_size(operands), shapes.byte_size(results)] if sent or returned else [None]
        return node._replace(
            payload=shapes.payload(results),
            topology=collectives.listed_topology(text.replace("\\22", '"')),
            bytes=None if None in sizes else max(size or 0 for size in sizes),
            blocking=not node.op.endswith("-start") and node.op not in ("send", "recv"),
        )


def _unknown(name: str, line: int, children: tuple[Node, ...]) -> Node:
    return Node("loop", REGION, name, f"{name}:  # runs an unknown number of times", line, children=children)
