"""Each array that a program computes, with those that it is computed from. Calls are inlined, and tuples undone."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from irlens_instrument.errors import InputError
from irlens_instrument.ir.core.op import Op, Value
from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.protocol import MAX_NESTING, users_own
from irlens_instrument.ir.structure import ONCE, Nest, loop_of
from irlens_instrument.ir.traits.arrays import PASSES_ON, Arrays, Meaning, Parameter, Read, Region

ARGUMENT = "parameter"
CARRY = "carry"
"""A loop's state at the start of a trip. Its inputs are the first value and, if a trip changes it, the next."""
JOIN = "join"
"""What a loop or a branch gives."""
NO_ARRAY = ArrayType("", None)
PRODUCTS = ("dot", "convolution", "ragged-dot")
_MOVES = frozenset({"bitcast", "broadcast", "copy", "reshape", "transpose"})
_MOST_OPS = 1_000_000


@dataclass(eq=False, slots=True)
class Place:
    """Where a region runs. A function that is called twice has two."""

    owner: Op | None = None
    loop: Place | None = None
    """The body of the innermost loop that it is in, which may be itself."""
    nest: Nest = ONCE
    is_conditional: bool = False
    depth: int = 0
    sources: tuple[str, ...] = ()
    """Those of the ops that lead to it, the innermost first."""
    scope: str = ""
    first_call: tuple[str, ...] = ()
    """The frames that the stacks of its ops may end with, and that are not of this call."""

    def sources_of(self, op: Op) -> tuple[str, ...]:
        """Only those inside the function."""
        own = tuple(op.sources)
        if not self.first_call or self.first_call[0] not in own:
            return own
        # A stack is cut off after a few frames, and so may have only the start of that call's.
        start = own.index(self.first_call[0])
        return own[:start] if own[start:] == self.first_call[: len(own) - start] else own


@dataclass(eq=False, slots=True)
class Node:
    number: int
    """Its inputs have lower ones, but for the next value of a `CARRY`."""
    verb: str
    type: ArrayType
    inputs: list[Node]
    op: Op | None
    """None for an argument. An op with several results has a node for each."""
    place: Place
    users: list[Node] = field(default_factory=list)

    @property
    def bytes(self) -> int:
        """0 if that is not known."""
        return self.type.bytes or 0

    @property
    def elements(self) -> int:
        return self.type.size or 0

    @property
    def own_sources(self) -> tuple[str, ...]:
        """Empty for an op in one of the framework's own functions."""
        return self.place.sources_of(self.op) if self.op else ()

    @property
    def sources(self) -> tuple[str, ...]:
        return (*self.own_sources, *self.place.sources) if self.op else ()

    @property
    def source(self) -> str | None:
        return users_own(self.sources)

    @property
    def is_invariant(self) -> bool:
        return self.verb == CARRY and len(self.inputs) == 1

    @property
    def is_moved(self) -> bool:
        """Whether it has the elements of its one input, in another shape or order."""
        return self.verb in _MOVES and len(self.inputs) == 1

    @property
    def original(self) -> Node:
        """What it is, before any such moves, and before a loop that does not change it."""
        node = self
        while node.is_moved or node.is_invariant:
            node = node.inputs[0]
        return node


def by_op(nodes: Iterable[Node]) -> list[Node]:
    """One for each time that an op stands in the program, however many results it has."""
    return list({(node.op, node.place): node for node in nodes}.values())


class Graph:
    """Raises `InputError` for a program that is too large once its calls are inlined."""

    def __init__(self, arrays: Arrays, entry: Region, origin: str, *, enters_kernels: bool = True) -> None:
        self._arrays, self._origin, self._enters_kernels = arrays, origin, enters_kernels
        self._meanings: dict[Op, Meaning] = {}
        self._steps = 0
        self.is_as_traced = arrays.is_as_traced
        self.nodes: list[Node] = []
        top = Place()
        self.arguments: dict[Node, Parameter] = {
            self._add(ARGUMENT, array, [], None, top): parameter
            for parameter in entry.parameters
            for array in parameter.types
        }
        self.outputs = self._run(entry, iter(self.arguments), {}, top)

    def scope(self, node: Node) -> str:
        """With those of the calls that lead to it."""
        return self._scope_in(node.place, node.op) if node.op else ""

    def _scope_in(self, place: Place, op: Op) -> str:
        return f"{place.scope}/{self._arrays.scope(op)}"

    def is_backward(self, node: Node) -> bool:
        """Whether automatic differentiation made it."""
        return "transpose(" in self.scope(node) or node in self._unmarked_backward

    @cached_property
    def _unmarked_backward(self) -> set[Node]:
        """JAX 0.6 marks it only inside a named scope. It begins where an expression comes back as other ops."""
        if not any("/jit(main)/" in self.scope(node) for node in self.outputs):
            return set()
        forms: dict[Hashable, set[tuple[str, ArrayType]]] = {}
        previous: Hashable = None
        for node in self.nodes:
            expression = (
                self.expression(node) if node.own_sources and node.verb not in ("constant", "broadcast") else None
            )
            if expression is None:
                continue
            form = node.verb, node.type
            if expression != previous and form not in forms.get(expression, [form]):
                return {later for later in self.nodes[node.number :] if self.expression(later) in forms}
            forms.setdefault(previous := expression, set()).add(form)
        return set()

    def expression(self, node: Node) -> Hashable:
        return node.op and self._arrays.expression(node.op)

    def content(self, node: Node) -> Hashable:
        return node.op and self._arrays.content(node.op)

    def exchange(self, node: Node) -> Hashable:
        return node.op and self._arrays.exchange(node.op)

    def with_verb(self, *verbs: str) -> list[Node]:
        return sorted((node for verb in verbs for node in self._by_verb.get(verb, ())), key=lambda node: node.number)

    @cached_property
    def _by_verb(self) -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {}
        for node in self.nodes:
            found.setdefault(node.verb, []).append(node)
        return found

    def _add(self, verb: str, array: ArrayType, inputs: list[Node], op: Op | None, place: Place) -> Node:
        self.nodes.append(node := Node(len(self.nodes), verb, array, inputs, op, place))
        for given in inputs:
            given.users.append(node)
        return node

    def _run(self, region: Region, given: Iterator[Node], known: dict[Value, list[Node]], place: Place) -> list[Node]:
        for parameter in region.parameters:
            known[parameter.value] = list(islice(given, len(parameter.types)))
        for op in region.ops:
            self._steps += 1
            if (meaning := self._meanings.get(op)) is None:
                meaning = self._meanings[op] = self._arrays.meaning(op, enters_kernels=self._enters_kernels)
            made = self._results(op, meaning, _read(meaning.reads, known), known, place)
            if len(op.results) == 1:
                known[op.results[0]] = made
            else:
                known.update(zip(op.results, ([node] for node in made), strict=False))
        return _read(region.returned, known)

    def _results(
        self, op: Op, meaning: Meaning, inputs: list[Node], known: dict[Value, list[Node]], place: Place
    ) -> list[Node]:
        if meaning.verb == PASSES_ON:
            return inputs
        if not meaning.regions:
            return [self._add(meaning.verb, array, list(inputs), op, place) for array in meaning.types or [NO_ARRAY]]
        if meaning.verb == "while":
            return self._loop(op, meaning, inputs, known, place)
        if meaning.verb == "conditional":
            given = iter(inputs[1:])
            branches = [
                self._run(region, given, known, self._enter(op, region, place, is_conditional=True))
                for region in meaning.regions
            ]
            return [self._add(JOIN, own[0].type, list(own), op, place) for own in zip(*branches, strict=False)]
        made = self._run(meaning.regions[0], iter(inputs), known, self._enter(op, meaning.regions[0], place))
        # What a `shard_map` gives is larger outside it.
        for position, (node, array) in enumerate(zip(made, meaning.types, strict=False)):
            if array.dimensions != node.type.dimensions and len(made) == len(meaning.types):
                made[position] = self._add(JOIN, array, [node], op, place)
        return made

    def _loop(
        self, op: Op, meaning: Meaning, inputs: list[Node], known: dict[Value, list[Node]], place: Place
    ) -> list[Node]:
        body = self._enter(op, meaning.regions[0], place)
        body.loop, body.nest = body, place.nest.around(loop_of(meaning.trips))
        state = [self._add(CARRY, first.type, [first], op, body) for first in inputs]
        for carry, following in zip(state, self._run(meaning.regions[0], iter(state), known, body), strict=False):
            if following is not carry:
                carry.inputs.append(following)
                following.users.append(carry)
        return [self._add(JOIN, carry.type, [carry.inputs[-1]], op, place) for carry in state]

    def _enter(self, op: Op, region: Region, outer: Place, *, is_conditional: bool = False) -> Place:
        if self._steps > _MOST_OPS or outer.depth > MAX_NESTING:
            raise InputError(f"{self._origin}: with its calls inlined, the program is too large to look for hints in.")
        is_conditional |= outer.is_conditional
        sources, first_call = (*outer.sources_of(op), *outer.sources), tuple(region.sources) or outer.first_call
        scope = self._scope_in(outer, op)
        return Place(op, outer.loop, outer.nest, is_conditional, outer.depth + 1, sources, scope, first_call)


def graph_of(module: Module, *, enters_kernels: bool = True) -> Graph | None:
    """None for a language of another kind, and for a text that is cut short."""
    arrays = module.get(Arrays)
    entry = arrays.entry() if arrays and module.is_whole else None
    return Graph(arrays, entry, module.origin, enters_kernels=enters_kernels) if arrays and entry else None


def _read(reads: Sequence[Read], known: dict[Value, list[Node]]) -> list[Node]:
    return [node for value, part in reads for node in known.get(value, ())[part]]
