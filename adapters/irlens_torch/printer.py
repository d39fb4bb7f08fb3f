"""An FX graph as irlens's nodes. Most passes change few nodes, so each is printed again only once it has changed."""

from __future__ import annotations

import operator
import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import torch

from irlens.plugin import concealed, digest, torch_dump

graphs = torch_dump.graphs
_FRAME = re.compile(r'(?m)^ *+File "(.*)", line (\d++)')
_TORCH = os.path.dirname(torch.__file__) + os.sep
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_PLAIN = (bool, int, float, complex, type(None), type(...), torch.dtype, torch.layout, torch.memory_format)
_MOST_KEPT = 64
_MOST_DIGESTED = 1 << 16


class _Printed(NamedTuple):
    state: tuple[object, ...]
    node: graphs.Node
    line: str


class Printer:
    def __init__(self, *, keeps_constants: bool) -> None:
        self._keeps_constants = keeps_constants
        self.facts: dict[str, str] = {}
        self._arguments: list[str] = []
        """The program's name for each input of Dynamo's graph."""
        self._has_list = False
        """Whether one of those is a list, which autograd takes apart."""
        self._known: dict[Any, _Printed] = {}

    def forget(self) -> None:
        """So that the compiler can free its graphs."""
        self._known = {}

    def text(self, module: Any, name: str) -> str:
        return "\n".join(self._text(own, graph) for own, graph in _with_bodies(module, name))

    def parsed(self, module: Any, name: str) -> list[graphs.Graph]:
        return [
            graphs.Graph(own, [found.node for found in self._nodes(own, graph)], facts=dict(self.facts))
            for own, graph in _with_bodies(module, name)
        ]

    def _text(self, name: str, module: Any) -> str:
        lines = [found.line for found in self._nodes(name, module)]
        return f"{graphs.header(name, self.facts.items())}\n{''.join(lines)}"

    def _nodes(self, name: str, module: Any) -> list[_Printed]:
        found = []
        for node in module.graph.nodes:
            meta, known = node.meta, self._known.get(node)
            # Arguments are replaced, and never edited.
            state = node.target, node._args, node._kwargs, meta.get("val"), meta.get("stack_trace")
            if known and known.node.name not in (node.name, ""):
                self.forget()
                return self._nodes(name, module)
            if known is None or not all(map(operator.is_, state, known.state)):
                own = self._node(node, name, module)
                known = self._known[node] = _Printed(state, own, f"    {own.printed()}\n")
            found.append(known)
        return found

    def _node(self, node: Any, graph: str, module: Any) -> graphs.Node:
        value = node.meta.get("val", node.meta.get("example_value"))
        if node.op == "output":
            return graphs.Node("", "", graphs.RETURN, f"{graphs.RETURN} {_spelled(_flat(node.args[0]))}")
        if node.op == "placeholder":
            if isinstance(value, torch.SymInt) and str(value).isidentifier() and value.node.hint is not None:
                self.facts[str(value)] = str(value.node.hint)
            return graphs.Node(
                node.name, annotation(value), node.op, "placeholder()", origin=self._argument(node, graph)
            )
        operands: list[str] = []
        torch.fx.node.map_arg((node.args, node.kwargs), lambda operand: operands.append(operand.name))
        expression = _expression(node, module, self._keeps_constants)
        sources = _stack(node.meta.get("stack_trace") or "")
        opcode, origin = torch_dump.opcode_of(expression), "" if graph.startswith(graphs.CAPTURED) else _origin(node)
        return graphs.Node(node.name, annotation(value), opcode, expression, operands, sources, origin)

    def _argument(self, node: Any, graph: str) -> str:
        if graph == graphs.CAPTURED:
            source = getattr(node.meta.get("grapharg"), "source", None) or getattr(node, "_dynamo_source", None)
            name = getattr(source, "name", node.name)
            self._has_list |= isinstance(node.meta.get("example_value"), list | tuple)
            self._arguments.append(_as_written(str(name() if callable(name) else name)))
            return self._arguments[-1]
        described = node.meta.get("desc")
        is_plain = type(described).__name__ == "PlainAOTInput" and described.idx < len(self._arguments)
        return self._arguments[described.idx] if is_plain and "." not in graph and not self._has_list else ""


def annotation(value: object) -> str:
    if isinstance(value, _SYMBOLIC):
        return f"Sym({value})"
    if not isinstance(value, torch.Tensor) or (value.is_nested and value.layout == torch.strided):
        return ""
    strides = value.stride() if value.layout == torch.strided else ()
    return str(torch_dump.annotation(str(value.dtype), str(list(value.shape)), str(list(strides)), value.device.type))


def _with_bodies(module: Any, name: str) -> Iterator[tuple[str, Any]]:
    yield name, module
    for own, child in module.named_children():
        if isinstance(child, torch.fx.GraphModule):
            yield from _with_bodies(child, f"{name}.{own}")


def _flat(value: object) -> tuple[object, ...]:
    return tuple(item for own in value for item in _flat(own)) if isinstance(value, list | tuple) else (value,)


def _expression(node: Any, module: Any, keeps_constants: bool) -> str:
    target = node.target
    if node.op == "get_attr":
        return f"self.{target}{_digest_of(operator.attrgetter(target)(module))}"
    # ATen's lists are sizes. A list of the program's, as in `torch.tensor([...])`, may be data.
    spelled = _spelled if keeps_constants or isinstance(target, torch._ops.OpOverload) else _without_data
    arguments = [*map(spelled, node.args), *(f"{name} = {spelled(value)}" for name, value in node.kwargs.items())]
    if target is operator.getitem and isinstance(node.args[0], torch.fx.Node):
        return f"{arguments[0]}[{arguments[1]}]"
    if node.op == "call_method":
        callee = f"{arguments.pop(0) if isinstance(node.args[0], torch.fx.Node) else 'Tensor'}.{target}"
    elif node.op == "call_module":
        callee = f"self.{target}"
    elif isinstance(target, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        callee = f"torch.ops.{target}"
    else:
        home = str(getattr(target, "__module__", None) or "torch").removeprefix("_")
        callee = re.sub(r"[^\w.]", "_", f"{home}.{getattr(target, '__name__', type(target).__name__)}")
    return f"{callee}({', '.join(arguments)})"


def _without_data(value: object) -> str:
    items = _flat(value)
    is_data = len(items) > _MOST_KEPT and all(isinstance(item, int | float | complex) for item in items)
    return f"{_word_for(_spelled(value))}()" if is_data else _spelled(value)


def _spelled(value: object) -> str:
    """It runs no `repr` of the program's, and prints no address and no number of a GPU."""
    if isinstance(value, torch.fx.Node):
        return str(value.name)
    if isinstance(value, _PLAIN + _SYMBOLIC):
        return str(value)
    if isinstance(value, str):
        # A message for an assertion is a sentence.
        return repr(
            value if re.fullmatch(r"\w++ [\w ]++.*", value) and "Runtime assertion" in value else concealed(value)
        )
    if isinstance(value, list):
        return f"[{', '.join(map(_spelled, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(_spelled, value))}{',' * (len(value) == 1)})"
    if isinstance(value, Mapping):
        return (
            "{" + ", ".join(f"{key!r}: {_spelled(item)}" for key, item in value.items() if isinstance(key, str)) + "}"
        )
    if isinstance(value, slice):
        return f"slice{_spelled((value.start, value.stop, value.step))}"
    if isinstance(value, torch.device):
        return f"device(type='{value.type}')"
    return f"torch.ops.{value}" if isinstance(value, torch._ops.OpOverload) else f"{type(value).__name__}()"


def _digest_of(constant: Any) -> str:
    """Reading one from a GPU would make the program wait for that."""
    if type(constant) is not torch.Tensor:
        return ""
    if not constant.is_cpu or constant.layout != torch.strided or constant.numel() > _MOST_DIGESTED:
        return ""
    with torch.utils._python_dispatch._disable_current_modes():
        return f".{_word_for(repr(constant.tolist()))}"


def _word_for(values: str) -> str:
    return "sha256_" + re.sub(r"\W", "", digest(values.encode()))[-16:]


@lru_cache(maxsize=4096)
def _stack(trace: str) -> tuple[str, ...]:
    """The innermost frame outside PyTorch, and the frames of the program that lead there."""
    frames = [f"{file}:{line}" for file, line in reversed(_FRAME.findall(trace))]
    outside = [frame for frame in frames if not frame.startswith(_TORCH)] or frames[:1]
    return tuple(dict.fromkeys([*outside[:1], *(own for own in outside if not torch_dump.is_in_library(own))]))


def _origin(node: Any) -> str:
    if node.meta.get("partitioner_tag") == "is_backward":
        return str(graphs.AUTOGRAD)
    sources = node.meta.get("from_node") or ()
    while sources and sources[0].from_node:
        sources = sources[0].from_node
    return str(sources[0].name) if sources else ""


def _as_written(source: str) -> str:
    """`L['self']._modules['head']._parameters['weight']` is `self.head.weight`."""
    source = re.sub(r"^[LG]\['(\w++)'\]", r"\1", source)
    return re.sub(r"\s", "", re.sub(r"\._(?:modules|parameters|buffers)\['(\w++)'\]", r".\1", source))
