"""The arguments that a function is compiled for. Checked on jax 0.6.2 to 0.12.2.

The module has no weak types and no static arguments, so they are read from JAX's own frames, further up the stack.
Whatever a release no longer has there is None.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from irlens.plugin import this_run
from irlens_xla.cache_key import definition, object_number
from irlens_xla.calls import users_call
from irlens_xla.description import Description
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
    call = users_call(variables)
    if arguments is None and call.arguments is None:
        return None
    description = Description(call.arguments or {})
    for argument in arguments or ():
        if name := description.array_names.get(argument["name"]):
            argument |= {"name": name, "ir_name": argument["name"]}
    lowered = variables.get("from_hlo", {})
    debug_info = getattr(lowered.get("all_args_info"), "debug_info", None)
    traced_function = getattr(debug_info, "func_src_info", None)
    # jax 0.6 calls them `da`.
    devices = lowered.get("device_list") or lowered.get("da")
    transformations = sorted(filter(_TRANSFORMATION.match, variables))
    is_defined = call.function is not None or transformations
    return {
        "arguments": arguments,
        "static": None if call.arguments is None else description.static,
        "fields": description.fields if call.is_complete else None,
        "function": call.source or traced_function,
        "wrapper": call.wrapper,
        "eager": is_eager_operation(f"jit_{str(traced_function).partition(' ')[0]}"),
        "devices": devices and [getattr(device, "id", None) for device in devices],
        "layouts": _layouts(lowered, arguments),
        "structure": description.structure if call.is_complete else None,
        "definition": definition(call.function, [*call.wrappers, *transformations]) if is_defined else None,
        "object": None if call.identity is None else object_number(call.identity),
        "static_objects": description.objects,
        **this_run(),
    }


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
    names = dict(enumerate((argument["name"] for argument in arguments), lowered.get("num_const_args") or 0))
    given = ((names.get(position), layout) for position, layout in zip(kept, layouts, strict=True))
    return {name: repr(layout) for name, layout in given if name and layout is not None}


def _sharding(sharding: Any) -> str | None:
    if sharding is None:
        return None
    return "unspecified" if type(sharding).__name__ == "UnspecifiedValue" else repr(sharding)
