"""The execution skeleton of an HLO module."""

from __future__ import annotations

import re

from irlens_instrument.ir.hlo import collectives
from irlens_instrument.ir.hlo.calls import Call, CallGraph, Run
from irlens_instrument.ir.hlo.instruction import Instruction, unquote
from irlens_instrument.ir.hlo.module import Computation
from irlens_instrument.ir.hlo.shapes import payload
from irlens_instrument.ir.structure import Kind, Node

_HIDDEN = frozenset({"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "partition-id"})
_NUMBER = re.compile(r"(?<!\d)(?<!\.\d)(?:\.\d++)++$")
_EMITTER = re.compile(r'"kind\\?":\s*+\\?"(\w++)')
# Every collective's opcode holds one of these.
_COMMUNICATING = ("all-", "collective-", "reduce-scatter", "send", "recv")


def skeleton(graph: CallGraph) -> tuple[Node, ...]:
    builder = _Builder(graph.module.holding(*_COMMUNICATING))
    entry = graph.module.entry
    return tuple(builder.function(run, op="ENTRY" if run.computation is entry else "") for run in graph.roots)


def printed_op(instruction: Instruction) -> str:
    opcode = instruction.opcode
    if opcode in ("fusion", "fusion-start"):
        return f"fusion:{subtype}" if (subtype := _fusion_subtype(instruction)) else "fusion"
    if opcode in ("custom-call", "custom-call-start") and "custom_call_target" in instruction.attributes:
        return "custom-call:" + unquote(instruction.attributes["custom_call_target"])
    return opcode


def _fusion_subtype(fusion: Instruction) -> str:
    if name := fusion.metadata.get("scheduling_name"):
        return _NUMBER.sub("", name)
    attributes = fusion.attributes
    emitter = "backend_config" in attributes and _EMITTER.search(attributes["backend_config"])
    kind = emitter[1] if emitter else attributes.get("kind", "")
    return kind[1:].lower() if kind.startswith("k") else kind


class _Builder:
    def __init__(self, communicating: set[Computation]) -> None:
        self._communicating = communicating
        self._built: dict[tuple[Run, bool, bool], tuple[Node, ...]] = {}

    def function(self, run: Run, *, op: str = "", asynchronous: bool = False, quiet: bool = False) -> Node:
        children = self._body(run, asynchronous, quiet)
        return Node("function", op, run.computation.name, line=run.computation.line, children=children)

    def _body(self, run: Run, asynchronous: bool, quiet: bool) -> tuple[Node, ...]:
        """With `quiet`, as in a fusion or a loop's condition, only communication is shown."""
        if quiet and self._is_silent(run):
            return ()
        key = run, asynchronous, quiet
        if key not in self._built:
            computation = run.computation
            nodes: list[Node] = []
            for position, instruction in enumerate(computation.instructions):
                if call := run.calls.get(position):
                    nodes += self._call(computation, position, call, asynchronous, quiet)
                elif collectives.is_collective(instruction):
                    nodes.append(_collective(computation, position, instruction, asynchronous))
                elif not (quiet or instruction.opcode in _HIDDEN or instruction.opcode.endswith("-done")):
                    nodes.append(_leaf("computation", computation, position, instruction))
            self._built[key] = tuple(nodes)
        return self._built[key]

    def _is_silent(self, run: Run) -> bool:
        return not (run.calls or run.computation in self._communicating or run.computation.is_in_place)

    def _call(self, caller: Computation, position: int, call: Call, asynchronous: bool, quiet: bool) -> list[Node]:
        instruction, callees = call.instruction, call.callees
        opcode = instruction.opcode
        own = _leaf("computation", caller, position, instruction)
        if opcode == "fusion" and self._is_silent(callees[0]):
            return [] if quiet else [own]
        asynchronous |= opcode.endswith("-start")
        if opcode == "while":
            condition = [self.function(run, asynchronous=asynchronous, quiet=True) for run in callees[:-1]]
            body = self.function(callees[-1], asynchronous=asynchronous, quiet=quiet)
            children = (*(node for node in condition if node.children), body)
            nodes = [own._replace(kind="loop", payload=None, trips=call.trips, children=children)]
        elif opcode == "conditional":
            nodes = []
            for number, run in enumerate(callees):
                keyword = "if" if number == 0 else "elif" if number < len(callees) - 1 else "else"
                inner = self.function(run, asynchronous=asynchronous, quiet=quiet)
                nodes.append(Node("branch", keyword, inner.name, line=own.line, children=(inner,)))
        elif opcode in ("call", "call-start"):
            nodes = [self.function(callees[0], asynchronous=asynchronous, quiet=quiet)]
        else:
            is_wrapper = opcode == "async-start"
            inside = self._body(callees[0], asynchronous, quiet or not is_wrapper)
            if len(inside) == 1 and inside[0].kind in ("communication", "computation"):
                return [_unwrapped(inside[0], own, takes_place=opcode.endswith("-start"))]
            if inside:
                return [self.function(callees[0], asynchronous=asynchronous, quiet=quiet or not is_wrapper)]
            return [] if quiet or is_wrapper else [own]
        return [node for node in nodes if not quiet or _holds_something(node)]


def _holds_something(node: Node) -> bool:
    return any(inner.children for inner in node.children) if node.kind != "function" else bool(node.children)


def _unwrapped(inner: Node, wrapper: Node, *, takes_place: bool) -> Node:
    """The one op in a fusion or an `async-start`. It takes the latter's name and shape, as XLA prints it."""
    first, second = (wrapper, inner) if takes_place else (inner, wrapper)
    return inner._replace(
        name=first.name,
        line=first.line,
        payload=first.payload,
        op_name=first.op_name or second.op_name,
        source=first.source or second.source,
    )


def _leaf(kind: Kind, computation: Computation, position: int, instruction: Instruction) -> Node:
    return Node(
        kind,
        printed_op(instruction),
        instruction.name,
        None,
        computation.lines_of(position).start,
        payload(instruction.shape),
        instruction.metadata.get("op_name"),
        computation.module.frames.source(instruction),
    )


def _collective(computation: Computation, position: int, instruction: Instruction, asynchronous: bool) -> Node:
    opcode = instruction.opcode
    return _leaf("communication", computation, position, instruction)._replace(
        op=opcode + "-start" if asynchronous and not opcode.endswith("-start") else opcode,
        topology=collectives.topology(instruction),
        bytes=collectives.byte_count(computation, instruction),
    )
