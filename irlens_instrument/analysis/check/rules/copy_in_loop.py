"""A loop updates a small part of a buffer, and copies all of it, or a whole slice of it, on every trip to do so."""

from __future__ import annotations

import os
from collections.abc import Iterator

from irlens_instrument.analysis.check.rule import Problem, Rule
from irlens_instrument.ir.arrays.graph import CARRY, JOIN, Node, graph_of
from irlens_instrument.ir.hlo.language import HLO
from irlens_instrument.ir.hlo.lineage import copies
from irlens_instrument.ir.hlo.lineage.graph import At, instruction, line_of
from irlens_instrument.ir.hlo.lineage.subject import own_source
from irlens_instrument.ir.hlo.module import Hlo
from irlens_instrument.ir.hlo.syntax.shapes import byte_size
from irlens_instrument.ir.protocol import Query, users_own
from irlens_instrument.ir.structure import Paths
from irlens_instrument.phrases import size

SMALLEST = 16 * 1024
"""Copying fewer bytes costs about as much as starting any op."""

_ADVICE = (
    "Read from the updated buffer, and never from the old one. If a trip needs the old value, "
    "read it at the end of the trip before, and carry it."
)
_CARRY_IT = (
    "Carry the whole array through the loop, and update it in place, as in `cache.at[layer, :, position].set(new)`."
)
_UPDATES = ("dynamic-update-slice", "scatter")
_KEEPING = (*_UPDATES, "convert", CARRY, JOIN)
"""A CPU computes narrow floats as wide ones, and makes a scatter a loop."""


def examine(module: Hlo) -> Iterator[Problem]:
    # Until the module is scheduled, XLA may still remove a copy.
    for computation, nests in module.runs() if module.module.is_scheduled else ():
        repeated = {nest: paths for nest, paths in nests.items() if nest.depth and (nest.trips > 1 or not nest.exact)}
        for position, _ in computation.holding("copy") if repeated else ():
            if problem := _problem((computation, position), module, repeated):
                yield problem
    if _has_nested_updates(module) and (graph := graph_of(module)):
        yield from filter(None, map(_of_slice, graph.with_verb(_UPDATES[0])))


def _problem(at: At, module: Hlo, nests: Paths) -> Problem | None:
    graph, one = module.ops.graph, instruction(at)
    whole = byte_size(at[0].shape_of(one.operands[0])) or 0 if one.operands else 0
    if whole < SMALLEST or copies.copied(at, graph) is None or not copies.keeps_layout(at):
        return None
    clash = copies.conflict(at, graph)
    if not clash or not clash.is_carried or not 0 < (clash.written_bytes or 0) * 4 <= whole:
        return None
    # A loop that hands on both the old and the new buffer cannot do with one.
    if not clash.readers or clash.keepers:
        return None
    return Problem(
        f"every trip copies a whole buffer of {whole} bytes, to change {clash.written_bytes} of them. "
        + clash.described(graph),
        _ADVICE,
        line_of(at),
        one.name,
        own_source(clash.readers[0], graph) or own_source(clash.update, graph),
        op="copy",
        executions=sum(nest.trips * paths for nest, paths in nests.items()),
        exact=all(nest.exact for nest in nests),
        bytes=whole,
    )


def _has_nested_updates(module: Hlo) -> bool:
    """Whether loops update both an array and one slice of such an array. Few do, and the rest are not read further."""
    if " while(" not in module.text:
        return False
    reached = (found for opcode in _UPDATES for found in module.ops.reached(Query(op=opcode)))
    in_loops = (found for found in reached if any(entry.nest.depth for entry in found.entries))
    arrays = {
        array for found in in_loops for op, _ in found.ops for array in op.types if array.size and array.dimensions
    }
    slices = {
        (array.size or 0) // array.dimensions[0] for array in arrays if array.dimensions and array.dimensions[0] > 1
    }
    return any(array.size in slices and (array.bytes or 0) >= SMALLEST for array in arrays)


def _of_slice(store: Node) -> Problem | None:
    """For a store of a slice that the trip has read from such an array, and has hardly changed."""
    if store.op is None or store.place.loop is None or len(store.inputs) < 2:
        return None
    stored = node = store.inputs[1]
    updates = []
    while node.inputs and node.elements == stored.elements and (node.is_moved or node.verb in _KEEPING):
        if node.verb == CARRY and node.place is store.place.loop:
            return None
        updates += [node] if node.verb in _UPDATES and len(node.inputs) > 1 else []
        node = node.inputs[0]
    is_slice = node.verb == "dynamic-slice" and node.inputs and node.inputs[0].elements == store.elements
    if not is_slice or not updates or node.place.loop is not store.place.loop or stored.bytes < SMALLEST:
        return None
    nest = store.place.nest
    written = sum(_written(update) * update.place.nest.trips for update in updates) // max(nest.trips, 1)
    is_counted = all(update.place.nest.exact or update.place.loop is store.place.loop for update in updates)
    if not is_counted or not 0 < written * 4 <= stored.bytes or stored.elements == store.elements:
        return None
    owner = store.place.owner if store.place.owner and store.place.owner.opcode == "fusion" else store.op
    where = f", at {os.path.basename(updates[-1].source)}" if updates[-1].source else ""
    return Problem(
        f"every trip copies {size(stored.bytes)} out of {store.type} and back, to change {size(written)}{where}",
        _CARRY_IT,
        owner.line,
        owner.name,
        users_own(store.place.loop.sources) or node.source,
        executions=nest.trips,
        exact=nest.exact,
        bytes=stored.bytes,
    )


def _written(update: Node) -> int:
    return update.inputs[-1 if update.verb == "scatter" else 1].bytes


RULE = Rule("copy-in-loop", HLO, examine)
