"""The execution skeleton of an HLO module."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from irlens_instrument.ir.hlo.execution.calls import Call, CallGraph, Run
from irlens_instrument.ir.hlo.execution.kernels import Kernel
from irlens_instrument.ir.hlo.spmd import collectives
from irlens_instrument.ir.hlo.syntax.frames import Frames
from irlens_instrument.ir.hlo.syntax.index import PLAIN_OPCODES
from irlens_instrument.ir.hlo.syntax.instruction import Instruction, parse_metadata
from irlens_instrument.ir.hlo.syntax.module import Computation
from irlens_instrument.ir.hlo.syntax.shapes import payload
from irlens_instrument.ir.structure import Kind, Node

_HIDDEN = frozenset({"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "partition-id"})
_PLAIN = frozenset(PLAIN_OPCODES.split("|"))
_NUMBER = re.compile(r"(?<!\d)(?<!\.\d)(?>(?:\.\d++)+)$")
_EMITTER = re.compile(r'"kind\\?":\s*+\\?"(\w++)')
# Every collective's opcode holds one of these.
_COMMUNICATING = ("all-", "collective-", "reduce-scatter", "send", "recv", "all_to_all")


def skeleton(graph: CallGraph) -> tuple[Node, ...]:
    builder, entry = _Builder(graph.module.frames), graph.module.entry
    return tuple(builder.function(run, op="ENTRY" if run.computation is entry else "") for run in graph.roots)


def printed_op(instruction: Instruction) -> str:
    opcode, attributes = instruction.opcode, instruction.attributes
    if opcode in ("fusion", "fusion-start"):
        name = instruction.metadata.get("scheduling_name")
        return _fusion_op(name, attributes.get("kind", ""), attributes.get("backend_config", ""))
    if opcode in ("custom-call", "custom-call-start") and "custom_call_target" in attributes:
        return "custom-call:" + instruction.target
    return opcode


@lru_cache(maxsize=256)
def _fusion_op(scheduling_name: str | None, kind: str, backend_config: str) -> str:
    if scheduling_name:
        return "fusion:" + _NUMBER.sub("", scheduling_name)
    kind = emitter[1] if (emitter := _EMITTER.search(backend_config)) else kind
    return f"fusion:{kind[1:].lower() if kind.startswith('k') else kind}".removesuffix(":")


class _Builder:
    def __init__(self, frames: Frames) -> None:
        self._frames = frames
        self._kernels: dict[tuple[str, str, str], tuple[str, str | None, str | None]] = {}
        self._built: dict[tuple[Run, bool, bool], tuple[Node, ...]] = {}

    def function(self, run: Run, *, op: str = "", asynchronous: bool = False, quiet: bool = False) -> Node:
        children = self._body(run, asynchronous, quiet)
        return Node("function", op, run.computation.name, line=run.computation.line, children=children)

    def _body(self, run: Run, asynchronous: bool, quiet: bool) -> tuple[Node, ...]:
        """With `quiet`, as in a fusion or a loop's condition, only communication is shown."""
        if quiet and _is_silent(run):
            return ()
        key = run, asynchronous, quiet
        if key not in self._built:
            computation, place = run.computation, self._frames.place
            nodes: list[Node] = []
            for position, (line, one) in enumerate(zip(computation.first_lines, contents(run), strict=True)):
                if isinstance(one, Kernel):
                    if not quiet:
                        nodes.append(self._kernel(one, line))
                elif (opcode := one.opcode) in _PLAIN and position not in run.calls:
                    if not (quiet or opcode in _HIDDEN):
                        name, (op_name, source) = one.name, place(one.tail)
                        nodes.append(Node("computation", opcode, name, None, line, payload(one.shape), op_name, source))
                elif call := run.calls.get(position):
                    nodes += self._call(computation, position, call, asynchronous, quiet)
                elif collectives.is_collective(one):
                    nodes.append(_collective(computation, position, one, asynchronous))
                elif not (quiet or collectives.opcode_of(one).endswith("-done")):
                    nodes.append(_leaf("computation", computation, position, one))
            self._built[key] = tuple(nodes)
        return self._built[key]

    def _kernel(self, kernel: Kernel, line: int) -> Node:
        name, shape, kind, _, text, backend_config = kernel
        if (key := (kind, text, backend_config)) not in self._kernels:
            metadata = parse_metadata(text)
            op = _fusion_op(metadata.get("scheduling_name"), kind, backend_config)
            self._kernels[key] = op, metadata.get("op_name"), self._frames.source_in(metadata)
        op, op_name, source = self._kernels[key]
        return Node("computation", op, name, None, line, payload(shape), op_name, source)

    def _call(self, caller: Computation, position: int, call: Call, asynchronous: bool, quiet: bool) -> list[Node]:
        instruction, callees = call.instruction, call.callees
        opcode = instruction.opcode
        own = _leaf("computation", caller, position, instruction)
        if opcode == "fusion" and _is_silent(callees[0]):
            return [] if quiet else [own]
        asynchronous |= opcode.endswith("-start")
        if opcode == "while":
            condition = [self.function(run, asynchronous=asynchronous, quiet=True) for run in callees[:-1]]
            body = self.function(callees[-1], asynchronous=asynchronous, quiet=quiet)
            children = (*(node._replace(is_condition=True) for node in condition if node.children), body)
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
                node = _unwrapped(inside[0], own, takes_place=opcode.endswith("-start"))
                return [node._replace(blocking=True) if collectives.is_marked_synchronous(instruction) else node]
            if inside:
                return [self.function(callees[0], asynchronous=asynchronous, quiet=quiet or not is_wrapper)]
            return [] if quiet or is_wrapper else [own]
        return [node for node in nodes if not quiet or _holds_something(node)]


def contents(run: Run) -> Sequence[Instruction | Kernel]:
    """Its instructions, of which the kernels are not parsed."""
    computation, kernels = run.computation, run.kernels
    if not kernels:
        return computation.instructions
    return [kernels.get(position) or computation.at(position) for position in range(len(computation.texts))]


def _is_silent(run: Run) -> bool:
    computation = run.computation
    return computation.extent.is_plain or not (run.calls or any(map(computation.holds, _COMMUNICATING)))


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
        computation.first_lines[position],
        payload(instruction.shape),
        instruction.metadata.get("op_name"),
        computation.module.frames.source(instruction),
    )


def _collective(computation: Computation, position: int, instruction: Instruction, asynchronous: bool) -> Node:
    opcode = collectives.opcode_of(instruction)
    is_started = asynchronous or opcode.endswith("-start") or opcode in ("send", "recv")
    return _leaf("communication", computation, position, instruction)._replace(
        op=opcode + "-start" if asynchronous and not opcode.endswith("-start") else opcode,
        topology=collectives.topology(instruction),
        bytes=collectives.byte_count(computation, instruction),
        axes=collectives.axes(instruction),
        blocking=not is_started or collectives.is_marked_synchronous(instruction),
    )
