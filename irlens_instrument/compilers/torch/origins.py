"""Which nodes of the FX graph each call of the generated code computes, where Inductor did not say.

A library's call is the first node of its op that fits its arguments. The buffers that it reads, and those that the
graph returns, then have known values. A generated kernel computes those that it writes, back to those that it reads.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from irlens_instrument.compilers.torch.wrapper import Call, Wrapper
from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.fx.graphs import ALIAS, ATTRIBUTE, PLACEHOLDER, Graph, Node
from irlens_instrument.ir.fx.opcodes import VIEWS, opcode_of_target
from irlens_instrument.ir.fx.ops import EXTERN
from irlens_instrument.ir.fx.rules import work_of_node
from irlens_instrument.ir.fx.tensors import tensor_of
from irlens_instrument.ir.structure import reach

_LOWERED_FROM = {
    "bias_addmm": ("addmm",),
    "mm": ("mm", "addmm", "convolution"),
    "addmm": ("addmm", "convolution"),
    "randint": ("inductor_seeds",),
    "copy": ("device_put",),
    "scatter_reduce": ("scatter_reduce", "scatter_add", "scatter"),
}
"""The ops of the graph that a library's op may stand for, the likeliest first."""


def opcodes_of(call: Call) -> Sequence[str]:
    opcode = opcode_of_target(call.target).removesuffix("_")
    return _LOWERED_FROM.get(opcode, (opcode,))


def base_of(name: str, graph: Graph, library: Container[str] = ()) -> str:
    """What a view is a view of. `library` has the nodes that libraries compute, each with all its results."""
    while (node := graph.values.get(name)) and node.opcode in VIEWS and node.operands:
        whole = graph.values[node.operands[0]]
        is_computed = whole.opcode not in (*VIEWS, PLACEHOLDER, ATTRIBUTE) and whole.name not in library
        if (node.opcode == "getitem" and is_computed) or name in library or whole is node:
            break
        name = whole.name
    return name


@dataclass(eq=False)
class _Content:
    """What one write left in a buffer."""

    type: ArrayType | None
    writers: list[Call] = field(default_factory=list)
    values: set[str] = field(default_factory=set)


class Inference:
    def __init__(
        self, wrapper: Wrapper, graph: Graph, known: Mapping[Call, Sequence[str]], holders: Mapping[str, str]
    ) -> None:
        """`holders` has the value of each buffer for which Inductor has said that."""
        self._wrapper, self._graph, self._holders = wrapper, graph, holders
        self.nodes = dict(known)
        """By name, for each call of which any are known."""
        self._library: set[str] = set()
        """The nodes that libraries compute."""
        self._contents = {name: _Content(None, [], {name}) for name in wrapper.inputs}
        self._reads: dict[Call, list[_Content]] = {}
        self._roots: dict[Call, dict[str, None]] = {call: {} for call in wrapper.calls}
        self._by_opcode: dict[str, list[Node]] = {}
        for node in graph.nodes:
            self._by_opcode.setdefault(node.opcode.removesuffix("_"), []).append(node)
        self._library.update(name for call, names in known.items() if call.kind == EXTERN for name in names[-1:])
        for call in wrapper.calls:
            self._follow(call)
        self._settle_outputs()
        for call in reversed(wrapper.calls):
            if call.kind != EXTERN and call not in known:
                self.nodes[call] = self._computed_by(call)

    def _follow(self, call: Call) -> None:
        self._reads[call] = reads = [self._content(name) for name in call.reads]
        node = self._node_of(call, reads) if call.kind == EXTERN else None
        if node:
            self.nodes.setdefault(call, [node.name])
            self._library.add(node.name)
            operands = [self._base(name) for name in node.operands if self._graph.tensor(name)]
            # A library that has no `beta` gets its bias from a later kernel.
            for content, value in zip(reversed(reads), reversed(operands), strict=False):
                if len(reads) == len(operands) or node.opcode == "addmm":
                    self._settle(content, value)
        for name in call.writes:
            declared, whole = self._wrapper.buffers.get(name), self._whole(name)
            tensor = tensor_of(declared.annotation, self._graph.sizes) if declared else None
            if whole != name:
                self._content(whole).writers.append(call)
            else:
                self._contents[name] = _Content(tensor and tensor.type, [call], {node.name} if node else set())
            if call.kind != EXTERN and (value := self._holders.get(name, "")) in self._graph.values:
                self._settle(self._contents[name] if whole == name else _Content(None, [call]), self._base(value))
            if name in self._wrapper.inputs and call.kind != EXTERN:
                updates = (user for user in self._graph.users.get(name, ()) if user.opcode.endswith("_"))
                self._roots[call] |= dict.fromkeys(user.name for user in updates if user.operands[0] == name)
                self._contents[name].values.add(name)

    def _node_of(self, call: Call, reads: Sequence[_Content]) -> Node | None:
        if call in self.nodes:
            return next((self._graph.values.get(name) for name in self.nodes[call][-1:]), None)
        given = {value for content in reads for value in content.values}
        declared = [self._wrapper.buffers[name] for name in call.writes if name in self._wrapper.buffers]
        sizes = {tensor.type.size for own in declared if (tensor := tensor_of(own.annotation, self._graph.sizes))}
        untaken = (own for opcode in opcodes_of(call) for own in self._by_opcode.get(opcode, ()))
        fitting = [
            own
            for own in untaken
            if own.name not in self._library and sizes <= {tensor.type.size for tensor in self._graph.results(own)}
        ]

        def misfit(node: Node) -> int:
            bases = set(map(self._base, node.operands))
            return len(given - bases) + len({name for name in bases - given if self._is_stored(name)})

        return min(fitting, key=misfit, default=None)

    def _settle_outputs(self) -> None:
        if len(self._graph.outputs) == len(self._wrapper.outputs):
            for buffer, value in zip(self._wrapper.outputs, self._graph.outputs, strict=True):
                if self._graph.tensor(value):
                    self._settle(self._content(buffer), self._base(value))

    def _settle(self, content: _Content, value: str) -> None:
        content.values.add(value)
        node = self._graph.values.get(value)
        for writer in content.writers if node and not self._is_stored(value) else ():
            self._roots[writer][value] = None

    def _computed_by(self, call: Call) -> list[str]:
        reads = self._reads[call]
        given = {value for content in reads for value in content.values}
        unknown = [content for content in reads if not content.values and content.writers]

        def operands(name: str) -> list[str]:
            names = (own for own in self._graph.values[name].operands if own not in given)
            return [own for own in names if not self._is_stored(own) and not self._was_read(own, unknown, given)]

        names = list(reach(self._roots[call], operands))
        foreign = self._foreign(names, given) if any(not content.values for content in unknown) else set()
        kept = set(names) - foreign

        def kept_operands(name: str) -> list[str]:
            return [own for own in self._graph.values[name].operands if own in kept and name not in foreign]

        own = list(reach(self._roots[call], kept_operands))
        handed = [name for user in own for name in (user, *self._graph.values[user].operands) if name in foreign]
        for writer in (writer for content in unknown if not content.values for writer in content.writers):
            theirs = {value for content in self._reads[writer] for value in content.values}
            self._roots[writer] |= dict.fromkeys(
                name for name in handed if not theirs or self._leaves(name, theirs) & theirs
            )
        return own

    def _was_read(self, name: str, unknown: Sequence[_Content], given: set[str]) -> bool:
        """Whether it is a reduction that has the type of a buffer whose value is unknown, and so is that value."""
        node, tensor = self._graph.values[name], self._graph.tensor(name)
        whole = self._graph.values[node.operands[0]] if node.opcode == "getitem" and node.operands else node
        work = work_of_node(whole, self._graph) if tensor and unknown else None
        if work and tensor and work.kind == "reduction":
            for content in unknown:
                if not content.values and content.type and content.type.size == tensor.type.size:
                    self._settle(content, name)
                    given.add(name)
                    return True
        return False

    def _foreign(self, names: Iterable[str], given: set[str]) -> set[str]:
        """Those that a kernel cannot compute, since it reads none of the stored values that they come from."""
        leaves = {name: self._leaves(name, given) for name in names}
        return {name for name, own in leaves.items() if own and own.isdisjoint(given)}

    def _leaves(self, name: str, given: Iterable[str] = ()) -> set[str]:
        stops = set(given)

        def operands(own: str) -> Sequence[str]:
            return () if own in stops or self._is_stored(own) else self._graph.values[own].operands

        found = (own for own in reach([name], operands) if own in stops or self._is_stored(own))
        return {own for own in found if own in self._library or self._graph.tensor(own)}

    def _is_stored(self, name: str) -> bool:
        node = self._graph.values.get(name)
        return name in self._library or node is None or node.opcode in (PLACEHOLDER, ATTRIBUTE)

    def _base(self, name: str) -> str:
        return base_of(name, self._graph, self._library)

    def _whole(self, buffer: str) -> str:
        declared = self._wrapper.buffers.get(buffer)
        return declared.operands[0] if declared and declared.opcode == ALIAS else buffer

    def _content(self, buffer: str) -> _Content:
        return self._contents.setdefault(self._whole(buffer), _Content(None))
