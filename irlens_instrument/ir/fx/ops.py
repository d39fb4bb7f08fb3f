"""The op of a graph, of a node and of a kernel."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property, lru_cache

from irlens_instrument.ir.core.op import Op, Step, placed
from irlens_instrument.ir.core.ops import Ops
from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.fx.graphs import ATTRIBUTE, DECLARATIONS, PLACEHOLDER, Graph, Kernel, Node, computed
from irlens_instrument.ir.fx.opcodes import ROLES, VIEWS, is_on_sizes, opcode_of_target
from irlens_instrument.ir.fx.rules import is_elementwise, work_of_node
from irlens_instrument.ir.protocol import Query, users_own
from irlens_instrument.ir.structure import ONCE, Nest, Node as Row
from irlens_instrument.lazy import on_demand

EXTERN = "extern"
"""The opcode of a kernel that Inductor did not generate."""
SUM = "sum"
"""That of the library's call which adds up the partial sums of a kernel that reduces along two axes."""
UNROUNDED = "unrounded"
"""As an opcode to look for, it means the nodes whose rounding to 16 bits a kernel skips."""
_HEAVY = 4
"""A kernel is there for its reduction or its matmul, and not for an elementwise op of about that size."""
_WORD = re.compile(r"(?<![\w.])\w++")


class NodeOp(Op):
    def __init__(self, node: Node, graph: Graph, kernel: KernelOp | None) -> None:
        self.syntax, self.graph, self.kernel = node, graph, kernel
        """`kernel` is the outermost one that it is in."""
        self.opcode, self.line, self.name, self.sources = node.opcode, node.line, node.name, node.sources
        self.lines = self.own_lines = range(node.line, node.stop)
        self.role = "free" if is_on_sizes(node) or (kernel and node.opcode in DECLARATIONS) else ROLES[node.opcode]
        self.results = [node.name] if node.name else []
        self.operands = [name for name in node.operands if name in graph.values]
        if node.opcode == ATTRIBUTE and not node.annotation:
            self.mentions = [graph.name + node.expression.removeprefix("self")]

    @on_demand
    def text(self) -> str:
        return self.syntax.printed().partition("  # ")[0]

    @on_demand
    def source(self) -> str | None:
        return users_own(tuple(self.sources))

    @on_demand
    def types(self) -> Sequence[ArrayType]:
        return [tensor.type for tensor in self.graph.results(self.syntax)]

    @on_demand
    def template(self) -> str:
        node = self.syntax
        # PyTorch prints one expression of sizes in several ways.
        annotation = "" if is_on_sizes(node) else node.annotation.replace(" ", "")
        return f"{annotation} = {_without_names(node.expression, tuple(self.operands))}"

    @on_demand
    def sort(self) -> Hashable:
        return self.opcode, self.is_unrounded

    @property
    def is_unrounded(self) -> bool:
        """Whether its result has 16 bits, and another node of its kernel reads it as it was computed, with 32."""
        node = self.syntax
        if self.kernel is None or self.kernel.opcode == EXTERN or not node.annotation.startswith(("bf16", "f16")):
            return False
        is_emulated = self.graph.facts.get("casts") == "emulated"
        return is_elementwise(node) and node.name in self.kernel.read_inside and not is_emulated

    def occurrences(self, opcode: str) -> Sequence[tuple[Nest, int]]:
        is_meant = self.is_unrounded if opcode == UNROUNDED else opcode_of_target(opcode) == self.opcode
        return ((ONCE, 1),) if is_meant else ()

    def node(self) -> Row:
        row = super().node()
        if self.role != "collective":
            return row
        sizes = [tensor.type.bytes for tensor in map(self.graph.tensor, self.syntax.operands) if tensor]
        if row.bytes is not None:
            row = row._replace(bytes=max(row.bytes, sum(filter(None, sizes))))
        group = re.findall(r"'([^']*+)'", self.syntax.expression)[-1:]
        return row._replace(topology=f"process group {group[0]}") if group else row


class KernelOp(NodeOp):
    syntax: Kernel

    def __init__(self, node: Kernel, graph: Graph, kernel: KernelOp | None) -> None:
        super().__init__(node, graph, kernel)
        self.role = "free" if node.opcode == "nop" else "work"
        self.operands = [name for name in (*node.operands, *node.writes) if name in graph.values]
        inner = [_op(child, graph, kernel or self) for child in node.children]
        self.regions = [inner] if inner else []
        self.lines = range(node.line, inner[-1].lines.stop if inner else node.stop)
        del self.sources

    @on_demand
    def members(self) -> Sequence[NodeOp]:
        """The nodes of the FX graph that it computes."""
        own = set(computed(self.syntax))
        return [op for op in self.walk() if isinstance(op, NodeOp) and op.syntax in own]

    @on_demand
    def main(self) -> NodeOp | None:
        """The member that it is there for: the one that computes most, or else the last with a line."""

        called = opcode_of_target(self.syntax.target)

        def weight(op: NodeOp) -> tuple[bool, bool, int]:
            work = work_of_node(op.syntax, self.graph)
            is_heavy = work is not None and work.kind not in ("elementwise", "copy")
            is_own = op.role not in ("move", "free") and not (self.opcode == EXTERN and op.opcode == "cat" != called)
            done = max(work.flops + work.transcendentals, (work.array and work.array.size) or 0) if work else 0
            return is_own, bool(op.sources), done * (_HEAVY if is_heavy else 1)

        return max(reversed(self.members), key=weight, default=None)

    @on_demand
    def read_inside(self) -> frozenset[str]:
        """The members whose results other members compute with."""
        read: set[str] = set()
        for op in reversed(self.members):
            if op.opcode not in VIEWS or op.name in read:
                read.update(op.syntax.operands)
        return frozenset(read)

    @on_demand
    def sources(self) -> Sequence[str]:
        return self.main.sources if self.main else ()

    @on_demand
    def types(self) -> Sequence[ArrayType]:
        return [tensor.type for tensor in map(self.graph.tensor, self.syntax.writes) if tensor]

    @on_demand
    def template(self) -> str:
        """A generated kernel's name ends with its number."""
        return f"{self.opcode}[{re.sub(r'_[0-9]++$', '', self.syntax.target)}] -> {len(self.syntax.writes)}"

    @on_demand
    def sort(self) -> Hashable:
        return self.opcode, self.kernel is None

    def occurrences(self, opcode: str) -> Sequence[tuple[Nest, int]]:
        return ((ONCE, 1),) if opcode == self.opcode or (opcode == "kernel" and self.kernel is None) else ()

    def source_in(self, query: Query) -> str | None:
        """Its members are found in its place."""
        return None

    def inside(self) -> Sequence[Step]:
        return self.walk()[1:]

    def node(self) -> Row:
        if self.opcode == EXTERN and self.main:
            return self.main.node()._replace(name=self.name, line=self.line)
        called = opcode_of_target(self.syntax.target) if self.opcode == EXTERN else ""
        return super().node()._replace(op=called or f"kernel:{self.opcode}")


class GraphOp(Op):
    def __init__(self, graph: Graph, *, runs: bool) -> None:
        self.graph, self.opcode, self.role, self.is_public = graph, "graph", "function", runs
        self.members = [_op(node, graph, None) for node in graph.nodes]
        self.results, self.arguments = [graph.name], [node.name for node in graph.parameters]
        self.lines, self.regions = range(graph.line, graph.stop), [self.members]
        self.own_lines = range(graph.line, graph.line + 1)
        self.text = f"graph {graph.name}"
        self.template = " ".join(["graph", *(node.annotation for node in graph.parameters)])


class GraphOps(Ops):
    def __init__(self, graphs: Sequence[Graph], origin: str) -> None:
        # Inductor compiles a backward graph only when it is about to run.
        has_schedule = any(graph.is_schedule for graph in graphs)
        self.graphs = [GraphOp(own, runs=not own.is_nested and own.is_schedule == has_schedule) for own in graphs]
        super().__init__(self.graphs, origin)

    @cached_property
    def steps(self) -> Mapping[Op, Sequence[Step]]:
        """A kernel is one step. Its members are found all the same, in `placed`."""
        return {function: function.members for function in self.graphs}

    @cached_property
    def placed(self) -> Mapping[Op, Sequence[tuple[Op, Nest]]]:
        return {function: placed(function.walk()) for function in self.graphs}

    def named(self, name: str) -> Sequence[Op]:
        """A value that is saved is also an input of the backward pass, and one kernel may compute a node twice."""
        found = [op for op in super().named(name) if isinstance(op, NodeOp)]
        computing = [op for op in found if op.opcode != PLACEHOLDER] or found[:1]
        return list({op.kernel or op: op for op in reversed(computing)}.values())[::-1]

    def opcodes(self) -> set[str]:
        return {*super().opcodes(), UNROUNDED, "kernel"}


def _op(node: Node, graph: Graph, kernel: KernelOp | None) -> NodeOp:
    return KernelOp(node, graph, kernel) if isinstance(node, Kernel) else NodeOp(node, graph, kernel)


@lru_cache(maxsize=1 << 16)
def _without_names(expression: str, names: tuple[str, ...]) -> str:
    return _WORD.sub(lambda word: "%" if word[0] in names else word[0], expression)
