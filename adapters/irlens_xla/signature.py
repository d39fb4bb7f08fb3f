"""The arguments that a function is compiled for. Checked on jax 0.6.2 to 0.12.2.

The module has no weak types and no static arguments, so they are read from JAX's own frames, further up the stack.
Whatever a release no longer has there is None.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from irlens.plugin import spelled, this_run
from irlens_xla.cache_key import (
    definition,
    field_objects,
    object_number,
    secret_name_in_trees,
    structure,
    unique_objects,
)
from irlens_xla.eager import is_eager_operation
from irlens_xla.internals import jax_frames

_TRANSFORMATION = re.compile(r"_pjit_(?:batcher|jvp|lineariz|transpose)")


def signature() -> dict[str, Any] | None:
    variables: dict[str, Mapping[str, Any]] = {}
    for frame in jax_frames():
        variables.setdefault(frame.f_code.co_name, frame.f_locals)
        if frame.f_code.co_name == "cache_miss":
            break
    arguments = _arguments(variables)
    call = variables.get("cache_miss", {})
    static = _static(call)
    if arguments is None and static is None:
        return None
    lowered = variables.get("from_hlo", {})
    described = getattr(lowered.get("all_args_info"), "debug_info", None)
    # jax 0.6 calls them `da`.
    devices = lowered.get("device_list") or lowered.get("da")
    transformations = sorted(filter(_TRANSFORMATION.match, variables))
    trees = _trees(call, call.get("p") or variables.get("_python_pjit_helper", {}).get("p"))
    objects = {name: unique_objects(value) for name, value in (static or {}).items()}
    objects |= {name: field_objects(tree) for name, tree in (trees or {}).items()}
    function = getattr(described, "func_src_info", None)
    return {
        "arguments": arguments,
        "static": static and {name: _spelled_static(value, name) for name, value in static.items()},
        "function": function,
        "eager": is_eager_operation(f"jit_{str(function).partition(' ')[0]}"),
        "devices": devices and [getattr(each, "id", None) for each in devices],
        "layouts": _layouts(lowered, arguments),
        "structure": None if trees is None else _structure(call, trees),
        "definition": definition(call.get("fun"), transformations) if "fun" in call or transformations else None,
        "object": object_number(call["fun"]) if "fun" in call else None,
        "static_objects": {name: numbers for name, numbers in objects.items() if numbers},
        **this_run(),
    }


def _spelled_static(value: object, name: str) -> str:
    return spelled(value, secret_name_in_trees(value) or name)


def _arguments(variables: Mapping[str, Mapping[str, Any]]) -> list[dict[str, Any]] | None:
    lowered = variables.get("from_hlo", {})
    everything = lowered.get("all_args_info")
    avals = getattr(everything, "in_avals", None)
    if avals is None:
        return None

    # Constants that JAX has turned into arguments come first.
    first = lowered.get("num_const_args") or 0

    def by_position(values: Any, positions: Sequence[int]) -> dict[int, Any]:
        return dict(zip(positions, values, strict=True)) if values and len(values) == len(positions) else {}

    def of_every_argument(values: Any) -> dict[int, Any]:
        return by_position(values, range(len(avals))) or by_position(values, range(first, len(avals)))

    # JAX drops the arguments that the function does not use, and keeps no sharding of theirs.
    kept = sorted(lowered.get("kept_var_idx") or ())
    shardings = by_position(lowered.get("in_shardings"), kept)
    names = of_every_argument(getattr(getattr(everything, "debug_info", None), "arg_names", None))
    donations = of_every_argument(variables.get("_pjit_call_impl_python", {}).get("donated_invars"))
    donations = donations or by_position(getattr(variables.get("compile", {}).get("self"), "_donated_invars", ()), kept)
    return [
        {
            "name": names.get(position) or None,
            "shape": [size if isinstance(size, int) else str(size) for size in aval.shape]
            if hasattr(aval, "shape")
            else None,
            "dtype": str(aval.dtype) if hasattr(aval, "dtype") else None,
            "weak_type": getattr(aval, "weak_type", None),
            "sharding": _sharding(shardings.get(position)),
            "donated": bool(donations[position]) if position in donations else None,
        }
        for position, aval in enumerate(avals[first:], first)
    ]


def _layouts(lowered: Mapping[str, Any], arguments: Sequence[Mapping[str, Any]] | None) -> dict[str, str] | None:
    """Of the arguments that do not have their device's default."""
    kept, layouts = sorted(lowered.get("kept_var_idx") or ()), lowered.get("in_layouts")
    if arguments is None or layouts is None or len(layouts) != len(kept):
        return None
    names = dict(enumerate((each["name"] for each in arguments), lowered.get("num_const_args") or 0))
    given = ((names.get(position), layout) for position, layout in zip(kept, layouts, strict=True))
    return {name: repr(layout) for name, layout in given if name and layout is not None}


def _sharding(sharding: Any) -> str | None:
    if sharding is None:
        return None
    return "unspecified" if type(sharding).__name__ == "UnspecifiedValue" else repr(sharding)


def _static(call: Mapping[str, Any]) -> dict[str, object] | None:
    """The static arguments by name. After `lower()` JAX no longer has them."""
    if (positional := _positional(call)) is None:
        return None
    args, kwargs = call["args"], call["kwargs"]
    return {
        **{name: value for (name, is_static), value in zip(positional, args, strict=True) if is_static},
        **{name: kwargs[name] for name in call["jit_info"].static_argnames if name in kwargs},
    }


def _trees(call: Mapping[str, Any], inferred: Any) -> dict[str, Any] | None:
    """The `PyTreeDef` of each argument that is not static."""
    positional, tree = _positional(call), getattr(inferred, "in_tree", None)
    if positional is None or tree is None or len(tree.children()) != 2:
        return None
    args, kwargs = tree.children()
    traced = [name for name, is_static in positional if not is_static]
    if len(traced) != len(args.children()):
        return None
    return dict(zip([*traced, *kwargs.node_data()[1]], [*args.children(), *kwargs.children()], strict=True))


def _structure(call: Mapping[str, Any], trees: Mapping[str, Any]) -> dict[str, str]:
    """Of each argument. One that was passed by keyword has a `=` before its structure, and a static one is `static`."""
    marks = {name: "" for name, _ in _positional(call) or ()} | dict.fromkeys(call["kwargs"], "=")
    return {name: mark + (structure(trees[name]) if name in trees else "static") for name, mark in marks.items()}


def _positional(call: Mapping[str, Any]) -> list[tuple[str, bool]] | None:
    """The name of each, and whether it is static."""
    info: Any = call.get("jit_info")
    args, kwargs = call.get("args"), call.get("kwargs")
    if args is None or kwargs is None or not hasattr(info, "static_argnums") or not hasattr(info, "static_argnames"):
        return None
    parameters = getattr(getattr(info, "fun_signature", None), "parameters", {})
    names = [name for name, parameter in parameters.items() if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD]
    static = {number % len(args) for number in info.static_argnums if -len(args) <= number < len(args)}
    return [(names[n] if n < len(names) else f"args[{n}]", n in static) for n in range(len(args))]
