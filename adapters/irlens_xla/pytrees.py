"""Reading a `PyTreeDef`. It is never unflattened, which would run the program's code."""

from __future__ import annotations

import collections
import dataclasses
import types
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, cast

from jax import tree_util

from irlens_xla import equinox_layout, flax_layout
from irlens_xla.parts import LAYOUT_ERRORS, Node, Part, Static, Step, container, is_graphdef, items

_DATACLASS_NODE = 7
"""The kind of a node of `register_dataclass` in a pickled `PyTreeDef`. Checked on jax 0.6.2 to 0.12.2."""


def read_tree(tree: Any, leaves: Iterator[Part]) -> Part:
    node = tree.node_data()
    if node is None:
        return next(leaves)
    kind, static = node
    children = [read_tree(child, leaves) for child in tree.children()]
    with suppress(*LAYOUT_ERRORS):
        known = (
            _builtin(kind, static, children)
            or equinox_layout.module(kind, static, children)
            or flax_layout.node(kind, static, children, read_tree)
            or _dataclass(tree, kind, static, children)
        )
        if known:
            return known
    return Node(kind, items(range(len(children)), children), static, is_opaque=True)


def opened(part: Part) -> Part:
    """A static value that has parts of its own becomes a node."""
    if isinstance(part, Static) and is_graphdef(part.value):
        with suppress(*LAYOUT_ERRORS):
            return flax_layout.graph(part.value, read_tree)
    return part


def _builtin(kind: Any, static: Any, children: Sequence[Part]) -> Part | None:
    if kind is types.NoneType:
        return Static(None)
    if kind in (tuple, list, dict):
        return container(kind, static if kind is dict else range(len(children)), children)
    if kind in (collections.OrderedDict, collections.defaultdict):
        return Node(kind, items(static if kind is collections.OrderedDict else static[1], children), static)
    if issubclass(kind, tuple) and static is None and hasattr(kind, "_fields"):
        return Node(kind, [(Step("attribute", name), part) for name, part in zip(kind._fields, children, strict=True)])
    return None


def _dataclass(tree: Any, kind: Any, static: Any, children: Sequence[Part]) -> Node | None:
    """JAX does not give out the names of the fields, so it is handed an instance in which each holds its own."""
    if not dataclasses.is_dataclass(kind) or hasattr(kind, "__del__"):
        return None
    _, nodes = tree.__getstate__()
    if nodes[-1][0] != _DATACLASS_NODE:
        return None
    instance: Any = object.__new__(cast(type, kind))
    for field in dataclasses.fields(kind):
        object.__setattr__(instance, field.name, Step("attribute", field.name, is_hidden=not field.repr))
    traced_steps, static_steps = tree_util.default_registry.flatten_one_level(instance)
    parts = [*zip(traced_steps, children, strict=True), *zip(static_steps, map(Static, static), strict=True)]
    return Node(cast(type, kind), parts)
