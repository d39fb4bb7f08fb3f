"""How Equinox flattens a module, and how `filter_jit` passes a call to JAX. Checked on Equinox 0.13.8."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from irlens_xla.cache_key import parameter_names, positional_names, unwrapped
from irlens_xla.parts import Array, Node, Part, Reader, Static, Step, derives_from

_INNER_FUNCTIONS = ("__func__", "func", "_fun", "_fun_value_and_grad")
"""The fields in which a bound method, a `Partial` and the `filter_` transformations keep what they call."""


class FilteredCall(NamedTuple):
    function: object
    """The program's own, inside any of Equinox's wrappers."""
    wrappers: list[str]
    arguments: dict[str, Part] | None
    """With those that are bound to the function, such as `self`. None after `lower()`."""


def module(kind: type, static: Any, children: Sequence[Part]) -> Node | None:
    if not derives_from(kind, "equinox", "Module"):
        return None
    fields = dataclasses.fields(kind)
    traced_fields = [field for field in fields if not field.metadata.get("static")]
    static_fields = [field for field in fields if field.metadata.get("static")]
    # The first is what a wrapper copies from its function, such as `__name__`.
    _, *values = tuple.__iter__(static)
    parts = [*zip(traced_fields, children, strict=True), *zip(static_fields, map(Static, values), strict=True)]
    return Node(kind, [(Step("attribute", field.name, is_hidden=not field.repr), part) for field, part in parts])


def filtered_call(caller: types.FrameType, call: Mapping[str, Any], read: Reader) -> FilteredCall | None:
    """`caller` is the frame that called JAX, and `call` has the variables of JAX's `cache_miss`."""
    place = caller.f_globals.get("__name__"), caller.f_code.co_name
    if place == ("equinox._compile_utils", "compile"):
        _, _, (leaves, tree), *_ = vars(caller.f_locals["self"])["info"]
        return _unbound(read(tree, map(Static, leaves)))._replace(arguments=None)
    if place != ("equinox._jit", "_call"):
        return None
    signature, *_ = caller.f_locals["info"]
    donated, _, static = call["args"]
    function_tree, first_tree, rest_tree = (tree for _, tree in static)
    function_leaves, first_leaves, rest_leaves = (
        _leaves(leaves, f"dynamic_{'donate' if group in donated else 'nodonate'}[{group!r}]")
        for group, (leaves, _) in zip(("fun", "first", "rest"), static, strict=True)
    )
    rest, keywords = rest_tree.children()
    positional = [read(first_tree, first_leaves), *(read(tree, rest_leaves) for tree in rest.children())]
    # Equinox appends a None, so that there always is a first argument.
    positional.pop()
    called = _unbound(read(function_tree, function_leaves))
    bound = called.arguments or {}
    names = positional_names(signature, len(positional))
    # A `Partial` has the signature `(*args, **kwargs)`.
    if "Partial" in called.wrappers:
        free = [name for name in parameter_names(unwrapped(called.function)) if name not in bound]
        names = [*free, *names][: len(positional)]
    arguments = dict(zip(names, positional, strict=True))
    for name, tree in zip(keywords.node_data()[1], keywords.children(), strict=True):
        arguments[name] = read(tree, rest_leaves)
    return called._replace(arguments=bound | arguments)


def _leaves(static_leaves: Sequence[object], ir_name: str) -> Iterator[Part]:
    """A None stands where an array is."""
    return (Array(f"{ir_name}[{n}]") if leaf is None else Static(leaf) for n, leaf in enumerate(static_leaves))


def _unbound(called: Part) -> FilteredCall:
    wrappers: list[str] = []
    positional: list[Part] = []
    named: dict[str, Part] = {}
    while isinstance(called, Node):
        fields = {step.key: part for step, part in called.parts}
        inner = next((name for name in _INNER_FUNCTIONS if name in fields), None)
        if inner is None or not called.kind.__module__.startswith("equinox."):
            positional.insert(0, called)
            called = Static(inspect.getattr_static(called.kind, "__call__"))
            break
        wrappers.append(called.kind.__name__)
        called = fields.pop(inner)
        if "__self__" in fields:
            positional.insert(0, fields.pop("__self__"))
        elif inner == "func":
            positional[:0] = _contents(fields.pop("args")).values()
            named |= _contents(fields.pop("keywords"))
        named |= {f"fun.{name.lstrip('_')}": part for name, part in fields.items()}
    function = called.value if isinstance(called, Static) else None
    if type(function) is not types.FunctionType:
        # A `functools.partial` or a callable object is a static value like any other.
        named["fun"] = called
    while type(function) in (functools.partial, types.MethodType):
        function = function.func if isinstance(function, functools.partial) else getattr(function, "__func__", None)
    names = parameter_names(unwrapped(function))
    bound = {names[n] if n < len(names) else f"fun.args[{n}]": part for n, part in enumerate(positional)}
    return FilteredCall(function, wrappers, bound | named)


def _contents(collection: Part) -> dict[Any, Part]:
    if isinstance(collection, Node):
        return {step.key: part for step, part in collection.parts}
    values: Any = collection.value if isinstance(collection, Static) else None
    return {key: Static(value) for key, value in (values.items() if type(values) is dict else enumerate(values))}
