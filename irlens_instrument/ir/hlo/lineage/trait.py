"""HLO's own lineage, which sees through fusions, calls and asynchronous wrappers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from irlens_instrument.ir.hlo.lineage import copies
from irlens_instrument.ir.hlo.lineage.descent import HloDescent
from irlens_instrument.ir.hlo.lineage.graph import At, Graph, instruction, line_of, members
from irlens_instrument.ir.hlo.lineage.subject import subject
from irlens_instrument.ir.hlo.ops import HloOps
from irlens_instrument.ir.hlo.spmd.collectives import opcode_of
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.structure import base_opcode, placements
from irlens_instrument.ir.traits.lineage import Descent, Lineage, Link, Subject

_RESPELLED = {"dot-general": "dot", "broadcast-in-dim": "broadcast", "top-k": "topk", "log1p": "log-plus-one"}

_Mark = tuple[str, str | None]


class HloLineage(Lineage):
    def __init__(self, ops: HloOps) -> None:
        self._graph, self._calls = ops.graph, ops.call_graph

    def descent(self, earlier: Module, *, keeps_names: bool) -> Descent | None:
        if not isinstance(earlier.ops, HloOps):
            return Translation(earlier, self._graph) if earlier.ops.are_known else None
        # What a damaged text lacks was not introduced.
        is_read = earlier.is_whole and not self._graph.module.is_cut
        return HloDescent(earlier.ops.graph, self._graph, keeps_names=keeps_names) if is_read else None

    def subject(self, line: int) -> Subject | None:
        at = self._graph.at_line(line)
        return subject(at, self._graph, self._calls) if at else None

    def reasons(self, line: int) -> Sequence[str]:
        at = self._graph.at_line(line)
        return list(copies.reasons(at, self._graph)) if at else []


class Translation(Descent):
    """All of the output is the program's own. It has a line there if one op of its kind comes from its source line."""

    def __init__(self, frontend: Module, after: Graph) -> None:
        self._frontend, self._after = frontend, after

    def of(self, line: int) -> Link:
        at = self._after.at_line(line)
        found = self._lines.get(self._mark(at), ()) if at else ()
        return Link(tuple(found) if len(found) == 1 else (), "translated")

    def links(self) -> Iterator[tuple[int, Link]]:
        lines = (line_of(at) for home in self._after.module.computations.values() for at in members(home))
        return ((line, self.of(line)) for line in lines)

    def doubtful(self) -> Iterator[int]:
        return (op.line for op in self._frontend.ops)

    def _mark(self, at: At) -> _Mark:
        return base_opcode(opcode_of(instruction(at))), self._after.module.frames.source(instruction(at))

    @cached_property
    def _lines(self) -> dict[_Mark, set[int]]:
        lines: dict[_Mark, set[int]] = {}
        for node, _, _ in placements(self._frontend.structure()):
            if node.source and node.line is not None:
                op = base_opcode(node.op)
                lines.setdefault((_RESPELLED.get(op, op), node.source), set()).add(node.line)
        return lines
