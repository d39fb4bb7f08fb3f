"""Flattening keeps values apart from their names. If one of the names is a secret's, any string may be that secret."""

from __future__ import annotations

import itertools
import types
from collections.abc import Iterator
from typing import Any

from jax import tree_util

from irlens.plugin import is_secret_name
from irlens_xla.cache_key import unwrapped
from irlens_xla.parts import Node, Static

_MOST_PARTS = 1000


def value_may_hide_secret(value: object) -> bool:
    """As the leaves and the `PyTreeDef` that `jax.tree.flatten` returns may."""
    parts = _parts(value)
    return any(type(part) is tree_util.PyTreeDef for part in parts) and _has_secret_name(parts)


def node_may_hide_secret(node: Node) -> bool:
    """Its names may be in static data of an unknown layout, or be the parameters of a function that it binds."""
    values = [part.value for _, part in node.parts if isinstance(part, Static)]
    if node.is_opaque:
        return any(map(is_secret_name, _attribute_names(node.kind))) or _has_secret_name(_parts(node.unread))
    if node.kind.__name__ == "Partial":
        return _has_secret_name([value for value in values if type(value) is types.FunctionType])
    return any(type(value) is tree_util.PyTreeDef for value in values) and value_may_hide_secret(values)


def _parts(value: object) -> list[Any]:
    parts: list[Any] = [value]
    for part in itertools.islice(parts, _MOST_PARTS):
        if type(part) in (tuple, list):
            parts += part
        elif type(part) is tree_util.PyTreeDef and (node := part.node_data()):
            parts += (*_attribute_names(node[0]), node[1], *part.children())
    return parts


def _has_secret_name(parts: list[Any]) -> bool:
    names = [part for part in parts if type(part) is str]
    for function in (unwrapped(part) for part in parts if type(part) is types.FunctionType):
        if type(function) is types.FunctionType:
            names += _parameters(function.__code__)
    return any(map(is_secret_name, names))


def _attribute_names(kind: type) -> Iterator[str]:
    """Those that a class declares, or that its constructor takes or sets."""
    for base in kind.__mro__:
        yield from vars(base).get("__dataclass_fields__", ())
        if code := getattr(vars(base).get("__init__"), "__code__", None):
            yield from (*_parameters(code), *code.co_names)


def _parameters(code: types.CodeType) -> tuple[str, ...]:
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
