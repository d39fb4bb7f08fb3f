"""Finding instructions by opcode, text or source line, with how often each runs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cache

from irlens_instrument.ir.hlo.disguises import LIBRARY_OPS, PRODUCTS, emitter, library_call, true_opcode
from irlens_instrument.ir.hlo.execution.calls import CallGraph, Run, callee_names
from irlens_instrument.ir.hlo.execution.skeleton import printed_op
from irlens_instrument.ir.hlo.spmd.collectives import opcode_of
from irlens_instrument.ir.hlo.syntax.index import PLAIN_OPCODES
from irlens_instrument.ir.hlo.syntax.instruction import Instruction
from irlens_instrument.ir.hlo.syntax.module import Computation
from irlens_instrument.ir.protocol import Query, Site
from irlens_instrument.ir.structure import Paths, base_opcode

# These only pass values on or wrap other work, so their coming and going is not the source line's.
_PLUMBING = frozenset(
    {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "fusion", "call", "async-start"}
)


def find(graph: CallGraph, query: Query) -> list[Site]:
    sites: list[Site] = []
    emitters = cache(lambda: _emitters(graph))
    for computation, nests in _reached(graph, with_reducers=query.text is not None):
        for position, instruction in _matching(computation, query):
            line = computation.first_lines[position]
            source = graph.module.frames.source(instruction)
            op = base_opcode(opcode_of(instruction))
            form = ""
            if call := library_call(instruction):
                op, form = call.op, f"{call.library} call"
            elif op in PRODUCTS and computation in emitters():
                form = f"{emitters()[computation]} fusion"
            sites += (Site(computation.name, line, nest, paths, source, op, "", form) for nest, paths in nests.items())
    return sites


def _emitters(graph: CallGraph) -> dict[Computation, str]:
    """For each fused computation that XLA does not emit itself."""
    calls = (call for run, _ in graph.nests() for call in run.calls.values() if call.instruction.opcode == "fusion")
    return {call.callees[0].computation: name for call in calls if (name := emitter(call.instruction))}


def may_match_in_kernel(query: Query) -> bool:
    """Most of an optimized module is plain fused computations, which hold no collective, loop or call."""
    return query.op is None or re.fullmatch(PLAIN_OPCODES, base_opcode(query.op.partition(":")[0])) is not None


def _reached(graph: CallGraph, *, with_reducers: bool) -> Iterator[tuple[Computation, Paths]]:
    for run, nests in graph.nests():
        yield run.computation, nests
        if with_reducers:
            yield from ((reducer, nests) for reducer in _reducers(run))


def _reducers(run: Run) -> Iterator[Computation]:
    for _, instruction in run.computation.holding("to_apply", "select=", "called_computations"):
        if not callee_names(instruction):
            yield from run.computation.module.callees(instruction)


def _matching(computation: Computation, query: Query) -> Iterable[tuple[int, Instruction]]:
    if query.op is not None:
        opcode, colon, _ = query.op.partition(":")
        wanted = base_opcode(opcode)
        words = {wanted, wanted.replace("-", "_"), *(["custom-call"] if wanted in LIBRARY_OPS else [])}
        return (
            (position, instruction)
            for position, instruction in computation.holding(*words)
            if wanted
            in (base_opcode(instruction.opcode), base_opcode(opcode_of(instruction)), true_opcode(instruction))
            and (not colon or printed_op(instruction) == query.op)
        )
    if query.text is not None:
        return ((at, computation.at(at)) for at, text in enumerate(computation.texts) if query.text.search(text))
    frames = computation.module.frames
    return (
        (position, instruction)
        for position, instruction in enumerate(computation.instructions)
        if instruction.opcode not in _PLUMBING
        and not instruction.opcode.endswith("-done")
        and any(map(query.names_source, frames.stack(instruction.metadata)))
    )
