"""HLO's own lineage, which sees through fusions, calls and asynchronous wrappers."""

from __future__ import annotations

from collections.abc import Sequence

from irlens_instrument.ir.hlo.lineage import copies
from irlens_instrument.ir.hlo.lineage.descent import HloDescent
from irlens_instrument.ir.hlo.lineage.subject import subject
from irlens_instrument.ir.hlo.lineage.translation import Translation
from irlens_instrument.ir.hlo.ops import HloOps
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.traits.lineage import Descent, Lineage, Subject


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
