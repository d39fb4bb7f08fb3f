"""What the manifest says of a Triton compile: who asked for it, with what, and for which target."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, NamedTuple

import triton

from irlens.plugin import Header, call_site, concealed, frames, spelled, this_run
from irlens_triton import internals

_TUNERS = ("triton.runtime.autotuner", "torch._inductor.")
_WORKER = "/torch/_inductor/compile_worker/"
"""Its script runs as `__main__`, and so passes for the user's."""
_CONFIGS = ("config", "autotune_config", "cfg")


class Request(NamedTuple):
    """What only the caller's stack shows."""

    site: str | None
    config: dict[str, Any] | None


def request() -> Request:
    """The config is in a variable of the autotuner, Triton's or Inductor's, further up the stack."""
    tuners = (frame.f_locals for frame in frames() if frame.f_globals.get("__name__", "").startswith(_TUNERS))
    found = (variables.get(name) for variables in tuners for name in _CONFIGS)
    config = next((each for each in found if isinstance(each, triton.Config)), None)
    site = None if _WORKER in (call_site() or "") else call_site()
    return Request(site, config and config_of(config))


def config_of(config: Any) -> dict[str, Any]:
    return {name: _plain(value, name) for name, value in config.all_kwargs().items()}


def key_of(tuner: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """What an autotuner tunes for, with each dtype named once."""
    named, dtypes = internals.key_parts(tuner, arguments)
    distinct = list(dict.fromkeys(dtype.removeprefix("torch.") for dtype in dtypes))
    if distinct:
        named.setdefault("dtype", distinct[0] if len(distinct) == 1 else distinct)
    return named


def place_of(function: Any) -> str:
    return f"{function.__name__} at {function.__code__.co_filename}:{function.__code__.co_firstlineno}"


def is_same_call(one: Header, other: Header) -> bool:
    """Whether two compiles of a function differ in nothing but their configs."""
    tuned = {*(one.config or ()), *(other.config or ())}
    calls = []
    for header in (one, other):
        signature = header.signature or {}
        static = {name: value for name, value in signature.get("static", {}).items() if name not in tuned}
        calls.append((signature.get("arguments"), static))
    return calls[0] == calls[1]


def name_of(source: Any) -> str:
    """`triton.compile` also takes the path of a file of IR."""
    return Path(source).stem if isinstance(source, str) else str(source.name)


def describe_source(header: Header, source: Any, asked: Request) -> None:
    header.versions = {"triton": triton.__version__}
    header.environment = internals.variables()
    header.site, header.config = asked
    if isinstance(source, str):
        return
    function, names = source.fn.fn, source.fn.arg_names
    types = {name: kind for name, kind in source.signature.items() if kind != "constexpr"}
    header.signature = {
        "arguments": [_argument(name, kind, source.attrs.get((names.index(name),))) for name, kind in types.items()],
        "static": {name: _static(value, name) for name, value in constants_of(source).items()},
        "function": place_of(function),
        **this_run(),
    }


def constants_of(source: Any) -> dict[str, Any]:
    """Its `constexpr`s, by name."""
    constants = getattr(source, "constants", {})
    return {_path(source.fn.arg_names, path): _unwrapped(value) for path, value in constants.items()}


def describe_backend(header: Header, backend: Any, parsed_options: Any) -> None:
    target, options = backend.target, vars(parsed_options)
    header.target = f"{target.backend}: {f'sm_{target.arch}' if isinstance(target.arch, int) else target.arch}"
    # Their paths are those of the installation.
    libraries = [name for name, _ in options.get("extern_libs") or ()]
    header.options = {name: _plain(value, name) for name, value in (options | {"extern_libs": libraries}).items()}
    # NVIDIA's backend has already put the version of ptxas into the cache's key.
    if version := re.search(r"\bV(\d+\.\d+\.\d+)\b", str(backend.hash())):
        header.versions["ptxas"] = version[1]


def _argument(name: str, kind: Any, attributes: Any) -> dict[str, Any]:
    """Triton compiles a kernel again for an argument that is not divisible as before, so that is part of its type."""
    known = ", ".join(f"{key.removeprefix('tt.')} {value}" for key, value in attributes or ())
    unknown = dict.fromkeys(("shape", "weak_type", "sharding", "donated"))
    return {"name": name, "dtype": f"{kind} ({known})" if known else str(kind), **unknown}


def _path(names: list[str], path: tuple[int, ...]) -> str:
    return names[path[0]] + "".join(f"[{index}]" for index in path[1:])


def _unwrapped(value: Any) -> Any:
    value = value.value if isinstance(value, triton.language.constexpr) else value
    return list(map(_unwrapped, value)) if type(value) in (list, tuple) else value


def _static(value: Any, name: str) -> str:
    """A dtype is spelled as Triton does in its messages."""
    return repr(str(value)) if isinstance(value, triton.language.dtype) else spelled(value, name)


def _plain(value: Any, name: str) -> Any:
    """As JSON, without credentials."""
    value = _unwrapped(value)
    if type(value) is list:
        return [_plain(item, name) for item in value]
    if type(value) in (bool, int, float, str, type(None)):
        return concealed(value, name)
    return str(value) if isinstance(value, triton.language.dtype) else spelled(value, name)
