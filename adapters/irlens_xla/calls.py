"""The call that is being compiled, as the program made it, also through the `jit` of Equinox or NNX.

It is read from the variables of JAX's frames. Checked on jax 0.6.2 to 0.12.2.
"""

from __future__ import annotations

import itertools
import types
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from irlens_xla import equinox_layout, flax_layout
from irlens_xla.cache_key import positional_names, unwrapped
from irlens_xla.description import Argument
from irlens_xla.internals import caller_of_jax
from irlens_xla.parts import LAYOUT_ERRORS, Array, Part, Static
from irlens_xla.pytrees import read_tree


@dataclass(frozen=True)
class UsersCall:
    function: object = None
    identity: object = None
    """The object that JAX's caches know the function by."""
    arguments: Mapping[str, Argument] | None = None
    """After `lower()` JAX no longer has them."""
    is_complete: bool = False
    """Whether the arguments that are not static are among them."""
    wrapper: str | None = None
    wrappers: Sequence[str] = ()
    """All that a library has put around the function."""
    source: str | None = None
    """The function's name and `file:line`, where JAX has only those of a wrapper."""


def users_call(variables: Mapping[str, Mapping[str, Any]]) -> UsersCall:
    """`variables` has those of each of JAX's frames, by the name of its function."""
    call, caller = variables.get("cache_miss", {}), caller_of_jax()
    inferred = call.get("p") or variables.get("_python_pjit_helper", {}).get("p")
    with suppress(*LAYOUT_ERRORS):
        if caller and (filtered := equinox_layout.filtered_call(caller, call, read_tree)):
            return _through_equinox(filtered)
    if caller and flax_layout.is_jit(caller):
        ir_names = (name if flax_layout.is_split(name) else None for name in getattr(inferred, "arg_names", None) or ())
        direct = _direct(call, inferred, ir_names)
        function = direct.function and flax_layout.jitted_function(direct.function)
        return replace(direct, function=function, wrapper="nnx", wrappers=["nnx"])
    return _direct(call, inferred, iter(()))


def _through_equinox(filtered: equinox_layout.FilteredCall) -> UsersCall:
    inner = unwrapped(filtered.function)
    source = None
    if type(inner) is types.FunctionType:
        source = f"{inner.__name__} at {inner.__code__.co_filename}:{inner.__code__.co_firstlineno}"
    if filtered.arguments is None:
        return UsersCall(wrapper="equinox", source=source)
    return UsersCall(
        function=filtered.function,
        identity=filtered.function,
        arguments={name: Argument(part, isinstance(part, Static)) for name, part in filtered.arguments.items()},
        is_complete=True,
        wrapper="equinox",
        wrappers=["equinox", *filtered.wrappers],
        source=source,
    )


def _direct(call: Mapping[str, Any], inferred: Any, ir_names: Iterator[str | None]) -> UsersCall:
    """As JAX got it. `ir_names` has JAX's name for each array that needs a better one."""
    function, info = call.get("fun"), call.get("jit_info")
    args, kwargs = call.get("args"), call.get("kwargs")
    numbers, keywords = getattr(info, "static_argnums", None), getattr(info, "static_argnames", None)
    if args is None or kwargs is None or numbers is None or keywords is None:
        return UsersCall(function, function)
    names = positional_names(getattr(info, "fun_signature", None), len(args))
    static: dict[str, Part] = {names[n]: Static(args[n]) for n in numbers if -len(args) <= n < len(args)}
    static |= {name: Static(kwargs[name]) for name in keywords if name in kwargs}
    leaves = map(Array, itertools.chain(ir_names, itertools.repeat(None)))
    traced = _traced([name for name in names if name not in static], getattr(inferred, "in_tree", None), leaves)
    parts = static | (traced or {})
    arguments = {
        name: Argument(parts[name], name in static, is_keyword=name in kwargs)
        for name in (*names, *kwargs)
        if name in parts
    }
    return UsersCall(function, function, arguments, is_complete=traced is not None)


def _traced(positional: Sequence[str], tree: Any, leaves: Iterator[Part]) -> dict[str, Part] | None:
    """The arguments that are not static, from the `PyTreeDef` of them all."""
    if tree is None or len(tree.children()) != 2:
        return None
    args, kwargs = tree.children()
    if len(positional) != len(args.children()):
        return None
    trees = zip([*positional, *kwargs.node_data()[1]], [*args.children(), *kwargs.children()], strict=True)
    return {name: read_tree(subtree, leaves) for name, subtree in trees}
