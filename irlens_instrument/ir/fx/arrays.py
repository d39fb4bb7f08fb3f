"""A graph's nodes, or a schedule's kernels, as ops on whole arrays."""

from __future__ import annotations

from irlens_instrument.ir.core.op import Op
from irlens_instrument.ir.fx.graphs import ALIAS, BACKWARD, PLACEHOLDER, RETURN, saved_in
from irlens_instrument.ir.fx.ops import GraphOp, GraphOps, KernelOp, NodeOp
from irlens_instrument.ir.traits.arrays import WHOLE, Arrays, Meaning, Parameter, Read, Region

_VERBS = {"exp": "exponential", "sum": "reduce", "convert_element_type": "convert", "log_softmax": "softmax"}
_BY_ROLE = {"matmul": "dot", "move": "reshape"}


class GraphArrays(Arrays):
    """A schedule's two passes are one program, in which the backward pass reads what the forward pass saves."""

    is_as_traced = False

    def __init__(self, ops: GraphOps) -> None:
        self._graphs = [graph for graph in ops.graphs if graph.is_public]
        self._reads: dict[Op, list[Read]] = {}

    def entry(self) -> Region | None:
        parameters: list[Parameter] = []
        ops: list[Op] = []
        returned: list[Read] = []
        handed: dict[str, list[Read]] = {}
        for function in self._graphs if self._graphs[:1] and self._graphs[0].graph.is_schedule else self._graphs[:1]:
            graph, contents = function.graph, handed
            for node in (node for node in graph.inputs if node.name not in handed):
                types = [tensor.type for tensor in graph.results(node)]
                value = (graph.name, node.name) if graph.is_schedule else node.name
                parameters.append(Parameter(value, types, node.origin))
                contents[node.name] = [(value, WHOLE)]
            ops += self._follow(function, contents)
            backward = next((own.graph for own in self._graphs if own.name == BACKWARD != graph.name), None)
            own_outputs, saved = saved_in(graph, backward)
            handed = {name: contents.get(buffer, []) for name, buffer in (saved or {}).items()}
            returned += (read for name in own_outputs for read in contents.get(name, ()))
        return Region(parameters, ops, returned) if self._graphs else None

    def meaning(self, op: Op, *, enters_kernels: bool) -> Meaning:
        main = op.main if isinstance(op, KernelOp) and op.opcode == "extern" else op
        if main is None or isinstance(main, KernelOp):
            return Meaning("fusion", self._reads[op], op.types)
        return Meaning(_BY_ROLE.get(main.role) or _VERBS.get(main.opcode, main.opcode), self._reads[op], op.types)

    def _follow(self, function: GraphOp, contents: dict[str, list[Read]]) -> list[NodeOp]:
        """`contents` has what each name holds. A buffer may be written again, or in parts."""
        graph = function.graph
        ops = [op for op in function.members if op.opcode not in (PLACEHOLDER, RETURN)]
        ops = [op for op in ops if isinstance(op, KernelOp) == graph.is_schedule]
        for op in ops:
            self._reads[op] = [read for name in op.syntax.operands for read in contents.get(name, ())]
            if not isinstance(op, KernelOp):
                contents[op.name] = [(op.name, WHOLE)]
                continue
            for number, name in enumerate(name for name in op.syntax.writes if graph.tensor(name)):
                contents[name] = [(op.name, slice(number, number + 1))]
                if (declared := graph.values[name]).opcode == ALIAS and declared.operands:
                    contents[declared.operands[0]] = [*contents.get(declared.operands[0], ()), *contents[name]]
        return ops
