"""Graphs and their nodes, and the text in which irlens writes them. `docs/torch.md` shows it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from irlens_instrument.ir.fx.tensors import Sizes, Tensor, tensor_of

CAPTURED, JOINT, FORWARD, BACKWARD = "captured", "joint", "forward", "backward"
"""The names of Dynamo's graph, of the one that autograd makes of it, and of the two halves of that."""
AUTOGRAD = "<autograd>"
"""The origin of a node that computes a gradient."""
PLACEHOLDER, RETURN, ATTRIBUTE = "placeholder", "return", "get_attr"
BUFFER, REUSE, ALIAS = "buffer", "reuse", "alias"
"""The opcodes that declare a buffer: with new memory, in that of a dead buffer, and as a part of a live one."""
DECLARATIONS = (BUFFER, REUSE, ALIAS)
ACCESSES = ("load", "store")
ON_ELEMENTS = "on-elements"
"""The opcode of a statement in the body of a kernel's loop, which only Inductor's own text has."""
GLUE = "glue"
"""The opcode of what a generated kernel does for a library's call, such as copying an operand to another layout."""
_NOT_SAVED = re.compile(r"tangents_|bwd_(?:rng_state|seed|base_offset)|\w*_token$|backward_state")


@dataclass(eq=False, slots=True)
class Node:
    name: str
    annotation: str
    opcode: str
    expression: str
    operands: Sequence[str] = ()
    sources: Sequence[str] = ()
    origin: str = ""
    """What it was made from: a node of Dynamo's graph, an argument's name, or the scheduler's nodes."""
    line: int = 0
    stop: int = 0
    """The line after its own text."""

    def printed(self) -> str:
        annotation = f': "{self.annotation}"' if self.annotation else ""
        text = f"{self.name}{annotation} = {self.expression}" if self.name else self.expression
        return text + remark(self.origin, self.sources)


@dataclass(eq=False, slots=True)
class Kernel(Node):
    """A node of Inductor's scheduler, or a call in the code that it generated. `operands` are the buffers it reads."""

    target: str = ""
    """The ranges of its loops, or the function that it calls."""
    writes: Sequence[str] = ()
    children: list[Node] = field(default_factory=list)

    def printed(self) -> str:
        target = f"[{self.target}]" if self.target else ""
        writes = f" -> {', '.join(self.writes)}" if self.writes else ""
        call = f"kernel {self.name} = {self.opcode}{target}({', '.join(self.operands)}){writes}"
        return call + remark(self.origin, ())


@dataclass(eq=False)
class Graph:
    name: str
    nodes: list[Node] = field(default_factory=list)
    is_schedule: bool = False
    facts: dict[str, str] = field(default_factory=dict)
    """The value of each symbol, the `precision` of f32 matmuls, and the `key` of Inductor's cache."""
    parameters: list[Node] = field(default_factory=list)
    """The placeholders that stand on the line of a `def`."""
    refusals: list[tuple[str, str, str]] = field(default_factory=list)
    """A node, one that uses its result, and Inductor's words for why it did not fuse them."""
    line: int = 0
    stop: int = 0

    @property
    def is_nested(self) -> bool:
        """Whether it is the body of an op, such as a branch of `torch.cond`."""
        return "." in self.name

    @property
    def inputs(self) -> list[Node]:
        return [*self.parameters, *(node for node in self.nodes if node.opcode == PLACEHOLDER)]

    @property
    def outputs(self) -> list[str]:
        """By position. Each is a value's name, or a constant such as `None`."""
        returned = (node.expression.removeprefix(RETURN) for node in self.nodes[-1:] if node.opcode == RETURN)
        return [word for text in returned for word in re.findall(r"[^\s,()\[\]]++", text)]

    @cached_property
    def values(self) -> dict[str, Node]:
        """By name. Kernels that compute the same node each have a copy of it, and this has the first."""
        return {node.name: node for node in reversed([*self.parameters, *walk(self.nodes)]) if node.name}

    @cached_property
    def users(self) -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {}
        for node in walk(self.nodes):
            for operand in dict.fromkeys(node.operands):
                found.setdefault(operand, []).append(node)
        return found

    @cached_property
    def sizes(self) -> Sizes:
        return tuple((name, int(value)) for name, value in self.facts.items() if re.fullmatch(r"\d{1,18}", value))

    def tensor(self, name: str) -> Tensor | None:
        node = self.values.get(name)
        return tensor_of(node.annotation, self.sizes) if node else None

    def results(self, node: Node) -> list[Tensor]:
        """Of one that gives several, those that are used."""
        items = () if node.annotation else (user for user in self.users.get(node.name, ()) if user.opcode == "getitem")
        distinct = {own.name: own.annotation for own in (node, *items)}
        return [tensor for annotation in distinct.values() if (tensor := tensor_of(annotation, self.sizes))]

    def printed(self) -> str:
        lines = [header(self.name, self.facts.items(), is_schedule=self.is_schedule)]
        lines += _indented([*self.parameters, *self.nodes], "    ")
        last = len(lines) - 1
        lines[last:last] = (f"    # {one} is not fused with {other}: {why}" for one, other, why in self.refusals)
        return "\n".join(lines) + "\n"


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        if isinstance(node, Kernel):
            yield from walk(node.children)


def computed(kernel: Kernel) -> list[Node]:
    """The nodes of the FX graph that are in it."""
    inner = (node for node in walk(kernel.children) if not isinstance(node, Kernel))
    return [node for node in inner if node.name and node.opcode not in DECLARATIONS]


def saved_in(forward: Graph, backward: Graph | None) -> tuple[list[str], dict[str, str] | None]:
    """The forward pass's own outputs, and which of its values each input of the backward pass is, if that is known.

    The last outputs of the one are the first inputs of the other. Tensors keep their order, and sizes do not.
    """
    outputs = forward.outputs
    inputs = [node.name for node in backward.inputs if not _NOT_SAVED.match(node.name)] if backward else []
    start = len(outputs) - len(inputs)
    given = [name for name in outputs[start:] if forward.tensor(name)]
    taken = [name for name in inputs if backward and backward.tensor(name)]
    if backward is None or start < 0 or len(given) != len(taken):
        return outputs, None
    return outputs[:start], dict(zip(taken, given, strict=True))


def header(name: str, facts: Iterable[tuple[str, object]], *, is_schedule: bool = False) -> str:
    listed = " ".join(f"{key}={value}" for key, value in facts)
    return f"{'schedule' if is_schedule else 'graph'} {name}:" + (f"  # {listed}" if listed else "")


def remark(origin: str, sources: Sequence[str]) -> str:
    frames, last_file = [], None
    for source in sources:
        file, _, line = source.rpartition(":")
        frames.append(f":{line}" if file == last_file else source)
        last_file = file
    parts = ([f"from {origin}"] if origin else []) + ([f"at {' < '.join(frames)}"] if frames else [])
    return f"  # {' '.join(parts)}" if parts else ""


def text_of(graphs: Iterable[Graph]) -> str:
    return "\n".join(graph.printed() for graph in graphs)


def _indented(nodes: Iterable[Node], indent: str) -> Iterator[str]:
    for node in nodes:
        yield indent + node.printed()
        if isinstance(node, Kernel):
            yield from _indented(node.children, indent + "    ")
