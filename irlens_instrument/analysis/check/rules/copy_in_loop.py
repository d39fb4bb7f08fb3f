"""A loop updates a small part of a buffer, and copies all of it on every trip to do so."""

from __future__ import annotations

from collections.abc import Iterator

from irlens_instrument.analysis.check.rule import Problem, Rule
from irlens_instrument.ir.hlo.language import HLO
from irlens_instrument.ir.hlo.lineage import copies
from irlens_instrument.ir.hlo.lineage.graph import At, instruction, line_of
from irlens_instrument.ir.hlo.lineage.subject import own_source
from irlens_instrument.ir.hlo.module import Hlo
from irlens_instrument.ir.hlo.syntax.shapes import byte_size
from irlens_instrument.ir.structure import Paths

SMALLEST = 16 * 1024
"""Copying fewer bytes costs about as much as starting any op."""

_ADVICE = (
    "Read from the updated buffer, and never from the old one. If a trip needs the old value, "
    "read it at the end of the trip before, and carry it."
)


def examine(module: Hlo) -> Iterator[Problem]:
    # Until the module is scheduled, XLA may still remove a copy.
    for computation, nests in module.runs() if module.module.is_scheduled else ():
        repeated = {nest: paths for nest, paths in nests.items() if nest.depth and (nest.trips > 1 or not nest.exact)}
        for position, _ in computation.holding("copy") if repeated else ():
            if problem := _problem((computation, position), module, repeated):
                yield problem


def _problem(at: At, module: Hlo, nests: Paths) -> Problem | None:
    graph, one = module.ops.graph, instruction(at)
    size = byte_size(at[0].shape_of(one.operands[0])) or 0 if one.operands else 0
    if size < SMALLEST or copies.copied(at, graph) is None or not copies.keeps_layout(at):
        return None
    clash = copies.conflict(at, graph)
    if not clash or not clash.is_carried or not 0 < (clash.written_bytes or 0) * 4 <= size:
        return None
    # A loop that hands on both the old and the new buffer cannot do with one.
    if not clash.readers or clash.keepers:
        return None
    return Problem(
        f"every trip copies a whole buffer of {size} bytes, to change {clash.written_bytes} of them. "
        + clash.described(graph),
        _ADVICE,
        line_of(at),
        one.name,
        own_source(clash.readers[0], graph) or own_source(clash.update, graph),
        op="copy",
        executions=sum(nest.trips * paths for nest, paths in nests.items()),
        exact=all(nest.exact for nest in nests),
        bytes=size,
    )


RULE = Rule("copy-in-loop", HLO, examine)
