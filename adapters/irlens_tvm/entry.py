"""What describes a compile: its entry function's name and signature, its target and its options."""

from __future__ import annotations

import enum
import re
from typing import Any

from irlens.plugin import MOST_ELEMENTS, concealed, spelled, this_run
from irlens_tvm.internals import elements, ffi, tvm


def function_names(mod: Any) -> frozenset[str]:
    return frozenset([] if mod is None else [name.name_hint for name in elements(mod.get_global_vars())])


def compile_name(mod: Any) -> str:
    """The entry function's name. If there are several, `main` or else the first."""
    functions = {str(name.name_hint): function for name, function in mod.functions.items()}
    relax = [each for each in functions.values() if hasattr(tvm, "relax") and isinstance(each, tvm.relax.Function)]
    callers = relax if len(relax) > 1 else []
    called = {str(name.name_hint) for each in callers for name in tvm.relax.analysis.all_global_vars(each)}

    def rank(name: str) -> tuple[object, ...]:
        function = functions[name]
        attributes = function.attrs or ()
        return (
            not any(function is each for each in relax),
            "global_symbol" not in attributes,
            # Relax's `nn.Module` adds a public `_initialize_effect`.
            name.startswith("_"),
            name != "main",
            name in called,
            "num_input" not in attributes and "tirx.is_entry_func" not in attributes,
            name,
        )

    return min(functions, key=rank, default="module")


def signature(mod: Any, name: str) -> dict[str, Any] | None:
    if not len(mod.functions) or not hasattr(function := mod[name], "params"):
        return None
    buffers = getattr(function, "buffer_map", None) or {}
    arguments = [_argument(buffers.get(parameter, parameter)) for parameter in function.params]
    return {"arguments": arguments, "static": None, **this_run()}


def target_of(mod: Any) -> str | None:
    targets = (function.attrs["target"] for function in mod.functions.values() if "target" in (function.attrs or ()))
    return min(map(str, targets), default=None)


def options_of(context: Any) -> dict[str, Any]:
    """Of a `PassContext`."""
    options = {"opt_level": int(context.opt_level), **concealed(plain(context.config))}
    lists = {key: sorted(map(str, getattr(context, key))) for key in ("disabled_pass", "required_pass")}
    return options | {key: names for key, names in lists.items() if names}


def _argument(parameter: Any) -> dict[str, Any]:
    """A buffer has its shape itself. A Relax variable's is in its type, which was `struct_info` before TVM 0.26."""
    descriptions: list[Any] = [parameter, getattr(parameter, "ty", None)]
    if hasattr(parameter, "struct_info_"):
        descriptions = [parameter.struct_info_]
    shape = next((each.shape for each in descriptions if getattr(each, "shape", None) is not None), None)
    dtype = next((each.dtype for each in descriptions if hasattr(each, "dtype")), None)
    sizes = shape if isinstance(shape, ffi.Array | list | tuple) else getattr(shape, "values", None)
    return {
        "name": str(getattr(parameter, "name", None) or parameter.name_hint),
        "shape": None if sizes is None else [plain(size) for size in sizes],
        "dtype": None if dtype is None else str(dtype) or None,
        "weak_type": None,
        "sharding": None,
        "donated": None,
    }


def plain(value: Any) -> Any:
    """A size, or the value of a config, as JSON."""
    if isinstance(value, tvm.tirx.IntImm):
        return bool(value.value) if str(getattr(value, "dtype", "")) == "bool" else int(value.value)
    if isinstance(value, ffi.Array | list | tuple):
        items = [plain(item) for item in value]
        return spelled(items) if len(items) > MOST_ELEMENTS else items
    if isinstance(value, ffi.Map | dict):
        return {str(getattr(key, "value", key)): plain(each) for key, each in value.items()}
    if isinstance(value, bool | int | float | None):
        return value
    if type(value).__name__ == "StringImm" or (isinstance(value, str) and isinstance(value, enum.Enum)):
        return str(value.value)
    if isinstance(value, str):
        return str.__str__(value)
    text = str(value) if isinstance(value, ffi.Object) else spelled(value)
    return re.sub(r"\(?0x[0-9a-f]{6,}\)?", "", text)
