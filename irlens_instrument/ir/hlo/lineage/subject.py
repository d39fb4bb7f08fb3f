"""What one instruction is, where it runs, and which line of the program it is for."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence

from irlens_instrument.ir.hlo.disguises import emitter, library_call, product_in
from irlens_instrument.ir.hlo.execution.calls import CallGraph
from irlens_instrument.ir.hlo.execution.skeleton import printed_op
from irlens_instrument.ir.hlo.lineage.graph import (
    PLUMBING,
    At,
    Graph,
    family,
    instruction,
    is_annotation,
    line_of,
    members,
    operands,
    root_of,
)
from irlens_instrument.ir.hlo.provenance import argument_name
from irlens_instrument.ir.hlo.spmd import collectives
from irlens_instrument.ir.hlo.syntax import shapes
from irlens_instrument.ir.structure import Nest
from irlens_instrument.ir.traits.lineage import Subject

_CONSTRAINTS = ("sharding_constraint", "reshard")
"""The primitives by which a JAX program asks for a sharding."""

_MOST_STEPS = 200


def subject(at: At, graph: Graph, calls: CallGraph) -> Subject:
    computation, one = at[0], instruction(at)
    # A reduction's function runs where the reduction does.
    homes = (home for home, _ in (at, *graph.around(at)))
    nests = next((calls.paths[home] for home in homes if home in calls.paths), Counter[Nest]())
    caller = next(iter(graph.callers(computation)), None)
    is_fused = caller is not None and family(instruction(caller)) == "fusion"
    layers = unwrapped(at, graph)
    wrappers = [each for each in layers if family(instruction(each)) in ("fusion", "async")]
    fused = graph.programs(wrappers[-1]) if wrappers else []
    opcodes = (instruction(each).opcode for inner in fused for each in members(inner))
    source = own_source(at, graph)
    consumer = None if source else next(_sourced_users(at, graph), None)
    work = layers[-1]
    is_collective = collectives.is_collective(instruction(work))
    return Subject(
        one.name,
        one.opcode,
        printed_op(one),
        shapes.payload(instruction(work).shape) or one.shape,
        computation.lines_of(at[1]),
        line_of(work),
        caller[0].name if caller and is_fused else computation.name,
        dict(nests),
        source or (consumer and own_source(consumer, graph)),
        consumer and instruction(consumer).name,
        one.metadata.get("op_name"),
        instruction(caller).name if caller and is_fused else None,
        dict(Counter(op for op in opcodes if op not in (*PLUMBING, "constant")).most_common()),
        collectives.topology(instruction(work)) if is_collective else None,
        collectives.byte_count(work[0], instruction(work)) if is_collective else None,
        tuple(instruction(each).name for each in graph.around(at) if instruction(each).opcode == "while"),
        tuple(instruction(each).name for each in layers),
        any(instruction(each).opcode == "conditional" for each in graph.around(at)),
        is_constraint(at),
        _stands_for(layers, graph),
    )


def _stands_for(layers: Sequence[At], graph: Graph) -> tuple[str, int] | None:
    for at in layers:
        if call := library_call(instruction(at)):
            return call.op, line_of(at)
        fused = next(iter(graph.programs(at)), None) if emitter(instruction(at)) else None
        if fused and (product := product_in(fused)):
            return product.opcode, fused.first_lines[fused.positions[product.name]]
    return None


def unwrapped(at: At, graph: Graph) -> list[At]:
    """An instruction, and then the one op in it, while it is an asynchronous wrapper or a fusion of nothing else."""
    layers = [at]
    for _ in range(_MOST_STEPS):
        opcode = instruction(at).opcode
        if opcode.endswith("-done"):
            inner = [each for each in operands(at)[:1] if each]
        else:
            programs = graph.programs(at) if opcode in ("fusion", "fusion-start", "async-start") else []
            held = (member for program in programs for member in members(program))
            inner = [member for member in held if instruction(member).opcode not in PLUMBING]
        if len(inner) != 1:
            break
        layers.append(at := inner[0])
    return layers


def own_source(at: At, graph: Graph) -> str | None:
    """A fusion or a wrapper with no line has that of what it gives."""
    roots = filter(None, map(root_of, graph.programs(at)[-1:]))
    inner = (each for root in roots for each in (root, *reversed(list(members(root[0])))))
    places = (at, *inner) if instruction(at).opcode not in ("while", "conditional") else (at,)
    return next(filter(None, (graph.module.frames.source(instruction(each)) for each in places)), None)


def nearest_source(at: At, graph: Graph) -> str | None:
    """An argument or a result of the program is on no line."""
    if at[0] is graph.module.entry and instruction(at).opcode in ("parameter", "tuple"):
        return None
    loop = next(iter(graph.callers(at[0])), None) if instruction(at).opcode in PLUMBING else None
    nearby = next(_sourced_users(at, graph), None)
    return next(filter(None, (own_source(each, graph) for each in (at, loop, nearby) if each)), None)


def described(at: At, graph: Graph) -> str:
    """`argument w`, `%dot.3`, or `reshape %squeeze.2`."""
    one = instruction(at)
    if at[0] is graph.module.entry and one.opcode == "parameter":
        return f"argument {argument_name(one)}"
    if at[0] is graph.module.entry and one.opcode == "tuple" and at == root_of(at[0]):
        return "the program's result"
    callers = [*graph.callers(at[0]), *graph.users(at)] if one.opcode in PLUMBING else []
    if loop := next((instruction(each) for each in callers if instruction(each).opcode == "while"), None):
        return f"the state of the loop %{loop.name}"
    op = _primitive(at) if is_constraint(at) or is_annotation(one) else printed_op(one).partition("fusion:")[0]
    return f"%{one.name}" if op.replace("-", "_") in one.name.replace("-", "_") else f"{op} %{one.name}"


def located(at: At, graph: Graph) -> str:
    """`%dot.3 (model.py:12)`."""
    source = own_source(at, graph)
    return described(at, graph) + (f" ({os.path.basename(source)})" if source else "")


def is_constraint(at: At) -> bool:
    return _primitive(at) in _CONSTRAINTS


def _primitive(at: At) -> str:
    return instruction(at).metadata.get("op_name", "").rpartition("/")[2]


def _sourced_users(at: At, graph: Graph) -> Iterator[At]:
    """The nearest first. What a fusion or a loop's body gives is used by its caller."""
    pending = [at]
    for each in pending:
        for user in graph.users(each) or graph.callers(each[0])[:1]:
            if own_source(user, graph):
                yield user
            elif user not in pending and len(pending) < _MOST_STEPS:
                pending.append(user)
