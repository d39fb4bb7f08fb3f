"""An argument as the program wrote it: its arrays, its static values, and the nodes that hold them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

LAYOUT_ERRORS = (AttributeError, LookupError, StopIteration, TypeError, ValueError)
"""What it raises to read a library's private layout after that has changed."""


class Step(NamedTuple):
    """From a node to one of its parts."""

    form: Literal["attribute", "item", "inside"]
    """What is `inside` a node has the node's own name, as the value of an NNX variable does."""
    key: Any = None
    is_hidden: bool = False
    """Whether the class keeps the field out of its `repr`."""


class Array(NamedTuple):
    ir_name: str | None = None
    """JAX's name for it."""


class Static(NamedTuple):
    """A value that JAX compares, and does not trace."""

    value: Any


class Node(NamedTuple):
    kind: type
    parts: Sequence[tuple[Step, Part]]
    unread: Any = None
    """What else JAX compares: a dictionary's keys, or static data whose layout is not known."""
    is_opaque: bool = False
    """Whether its parts are only numbered, since their names are not known."""


Part: TypeAlias = Array | Static | Node
Reader: TypeAlias = Callable[[Any, Iterator[Part]], Part]
"""Takes a `PyTreeDef`, and what stands for each of its leaves."""


def items(keys: Sequence[Any], children: Sequence[Part]) -> list[tuple[Step, Part]]:
    return [(Step("item", key), child) for key, child in zip(keys, children, strict=True)]


def container(kind: type, keys: Sequence[Any], children: Sequence[Part]) -> Part:
    """A tuple, a list or a dictionary. One that has only static values is a static value itself."""
    values = [child.value for child in children if isinstance(child, Static) and not is_graphdef(child.value)]
    if len(values) == len(children) and all(type(key) in (str, int) for key in keys):
        return Static(dict(zip(keys, values, strict=True)) if kind is dict else kind(values))
    return Node(kind, items(keys, children), list(keys) if kind is dict else None)


def is_graphdef(value: object) -> bool:
    """NNX's static description of an object, which has parts of its own."""
    return type(value).__name__ == "GraphDef" and derives_from(type(value), "flax", "GraphDef")


def derives_from(kind: type, package: str, name: str) -> bool:
    """By name, since the library must not be imported."""
    return any(base.__name__ == name and base.__module__.startswith(f"{package}.") for base in kind.__mro__)
