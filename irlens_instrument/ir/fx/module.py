"""FX graphs as ops."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property

from irlens_instrument.errors import InputError
from irlens_instrument.ir.core.ops import Ops
from irlens_instrument.ir.fx.arrays import GraphArrays
from irlens_instrument.ir.fx.cost import GraphCosts
from irlens_instrument.ir.fx.graphs import Graph
from irlens_instrument.ir.fx.lineage import NodeLineage
from irlens_instrument.ir.fx.ops import GraphOp, GraphOps
from irlens_instrument.ir.fx.syntax import Parsed, parse
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.protocol import Body, Canonical, Function, Gap


class Fx(Module):
    @cached_property
    def graphs(self) -> Sequence[Graph]:
        return self._parsed.graphs

    @cached_property
    def ops(self) -> Ops:
        return self._graph_ops

    @property
    def gaps(self) -> Sequence[Gap]:
        return self._parsed.gaps

    @property
    def is_whole(self) -> bool:
        return all(gap.lines for gap in self.gaps)

    @property
    def traits(self) -> Sequence[object]:
        return self._traits

    def bodies(self) -> Sequence[Body]:
        return [_body(function) for function in self._graph_ops.graphs]

    def specialization(self) -> Mapping[str, str]:
        inputs = (node for graph in self.graphs[:1] for node in graph.inputs)
        return {node.origin or node.name: re.sub(r"(?<=\])\[.*", "", node.annotation) for node in inputs}

    @cached_property
    def _traits(self) -> Sequence[object]:
        return GraphCosts(self._graph_ops), GraphArrays(self._graph_ops), NodeLineage(self._graph_ops, self.is_whole)

    @cached_property
    def _graph_ops(self) -> GraphOps:
        if not self.graphs:
            raise InputError(f"{self.origin}: no graph begins in it. Save all that `print_readable()` prints.")
        return GraphOps(self.graphs, self.origin)

    @cached_property
    def _parsed(self) -> Parsed:
        return parse(self.text)


def _body(function: GraphOp) -> Body:
    """A statement takes in the comments above it, since they come and go with the lines of the program."""
    numbers: dict[Hashable, int] = {}
    statements: list[Canonical] = []
    positions: dict[int, int] = {}
    start = function.line
    for op in function.walk():
        defines = tuple(numbers.setdefault(value, len(numbers)) for value in (op.arguments or op.results))
        reads = tuple(numbers.setdefault(value, len(numbers)) for value in op.operands)
        lines, parent = range(start, op.own_lines[-1] + 1), positions.get(op.line, -1)
        positions |= {inner.line: len(statements) for region in op.regions for inner in region}
        statements.append(Canonical(lines, parent, op.template, defines + reads, defines, tuple(op.mentions), op.text))
        start = lines.stop
    return Body(Function(function.name, function.line, function.lines.stop), statements, function.is_public)
