"""How Flax flattens its objects, and how `nnx.jit` passes them to JAX. Checked on Flax 0.12.8 and 0.12.12."""

from __future__ import annotations

import itertools
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

from irlens_xla.parts import Array, Node, Part, Reader, Static, Step, container, derives_from, is_graphdef, items

_BOOKKEEPING = "_pytree__"
"""How the attributes begin that NNX adds to each object. They follow from the others."""
_JIT_MODULE = "flax.nnx.transforms.compilation"

_Keys = tuple[Any, ...]


class Shared:
    """Stands for a module or a variable that the call also has under another name."""


def is_jit(caller: types.FrameType) -> bool:
    """Whether the frame that called JAX is that of `nnx.jit`."""
    return caller.f_globals.get("__name__") == _JIT_MODULE


def jitted_function(wrapper: object) -> object:
    """The program's function, from the one that `nnx.jit` has given to JAX."""
    return vars(wrapper).get("f", wrapper)


def is_split(ir_name: str) -> bool:
    """Whether this is JAX's name for an array of an object that `nnx.jit` has taken apart."""
    return ".states[" in ir_name or ".__state__" in ir_name


def node(kind: type, static: Any, children: Sequence[Part], read: Reader) -> Part | None:
    if not any(base.__module__.startswith("flax.") for base in kind.__mro__):
        return None
    if derives_from(kind, "flax", "Variable"):
        (value,) = children
        return _variable(kind, static, value)
    if derives_from(kind, "flax", "Pytree"):
        traced_keys, static_keys, values = static
        return _object(kind, [*traced_keys, *static_keys], [*children, *map(Static, values)])
    if derives_from(kind, "flax", "State") or derives_from(kind, "flax", "FrozenDict"):
        return Node(kind, items(static, children), static)
    if derives_from(kind, "flax", "FlatState"):
        return Node(kind, items(static, children))
    if derives_from(kind, "flax", "NodeStates"):
        definition, states = children
        return _merged(cast(Static, definition).value, _values_in(states), read)
    if derives_from(kind, "flax", "TreeState"):
        return _merged(static[0], children, read)
    return Static(static) if is_graphdef(static) and type(static) is kind else None


def graph(definition: object, read: Reader) -> Part:
    """The object that a `GraphDef` describes. Its arrays are passed apart from it, and have no names here."""
    return _Graph(definition, lambda _: Array(), read).read()


def _merged(definition: Any, states: Sequence[Part], read: Reader) -> Part:
    """The object that was split into these."""
    first = states[0]
    if isinstance(first, Static) or (isinstance(first, Node) and first.kind is list):
        in_order = iter(_values_in(first))
        merged = _Graph(definition, lambda _: next(in_order), read).read()
        is_complete = next(in_order, None) is None
    else:
        by_keys = {keys: value for state in states for keys, value in _by_keys(state, ())}
        merged = _Graph(definition, by_keys.pop, read).read()
        is_complete = not by_keys
    if not is_complete:
        raise ValueError("the state has values that the graph lacks")
    return merged


def _values_in(sequence: Part) -> list[Part]:
    if isinstance(sequence, Static):
        return [Static(value) for value in sequence.value]
    return [part for _, part in cast(Node, sequence).parts]


def _by_keys(state: Part, keys: _Keys) -> Iterator[tuple[_Keys, Part]]:
    if not isinstance(state, Node):
        yield keys, state
    elif derives_from(state.kind, "flax", "Variable"):
        yield keys, state.parts[0][1]
    elif derives_from(state.kind, "flax", "FlatState"):
        for step, part in state.parts:
            yield from _by_keys(part, step.key)
    elif state.kind is dict or derives_from(state.kind, "flax", "State"):
        for step, part in state.parts:
            yield from _by_keys(part, (*keys, step.key))
    else:
        yield keys, state


def _variable(kind: type, metadata: Any, value: Part) -> Node:
    settings = [(Step("attribute", name), Static(setting)) for name, setting in metadata]
    return Node(kind, [(Step("inside"), value), *settings])


def _object(kind: Any, keys: Sequence[Any], children: Sequence[Part]) -> Node:
    is_dictionary = derives_from(kind, "flax", "Dict") or derives_from(kind, "flax", "State")
    hidden = {name for name, field in getattr(kind, "__dataclass_fields__", {}).items() if not field.repr}
    parts = []
    for key, child in zip(keys, children, strict=True):
        is_name = type(key) is str and key.isidentifier()
        if not (is_name and key.startswith(_BOOKKEEPING)):
            parts.append((Step("attribute" if is_name and not is_dictionary else "item", key, key in hidden), child))
    return Node(kind, parts)


class _Graph:
    """A `GraphDef` has its nodes in one list and their attributes in another, both depth first."""

    def __init__(self, definition: Any, value_at: Callable[[_Keys], Part], read: Reader) -> None:
        self._nodes, self._attributes = iter(definition.nodes), iter(definition.attributes)
        self._value_at, self._read_tree = value_at, read

    def read(self) -> Part:
        root = self._node(())
        if next(self._attributes, None) is not None:
            raise ValueError("the graph has attributes that belong to no node")
        return root

    def _node(self, keys: _Keys) -> Part:
        definition = next(self._nodes)
        match type(definition).__name__:
            case "NodeDef":
                return self._with_attributes(definition, keys)
            case "VariableDef":
                is_shared = type(definition.array_refdef).__name__ == "NodeRef"
                value = Node(Shared, (), definition.array_refdef.index) if is_shared else self._value_at(keys)
                return _variable(definition.type, vars(definition.metadata)["_mapping"].items(), value)
            case "ArrayRefDef":
                return self._value_at(keys)
            case "NodeRef":
                return Node(Shared, (), definition.index)
            case "TreeNodeDef":
                return self._read_tree(definition.treedef, itertools.repeat(Array()))
        raise TypeError("an unknown kind of node")

    def _with_attributes(self, definition: Any, keys: _Keys) -> Part:
        children: dict[Any, Part] = {}
        for _ in range(definition.num_attributes):
            key, attribute = next(self._attributes)
            children[key] = self._attribute(attribute, (*keys, key))
        kind, metadata = definition.type, definition.metadata
        if kind is types.NoneType:
            return Static(None)
        if kind in (tuple, list, dict):
            return container(kind, list(children), list(children.values()))
        if type(metadata).__name__ == "IndexesPytreeDef":
            # One level of any other pytree, with its keys in JAX's order.
            return self._read_tree(metadata.treedef, (children[key] for key in vars(metadata.key_index)["_mapping"]))
        unread = None if metadata is kind else metadata
        return _object(kind, list(children), list(children.values()))._replace(unread=unread)

    def _attribute(self, attribute: Any, keys: _Keys) -> Part:
        match type(attribute).__name__:
            case "Static":
                return Static(attribute.value)
            case "NodeAttr":
                return self._node(keys)
            case "LeafAttr":
                return self._value_at(keys)
        raise TypeError("an unknown kind of attribute")
