"""Every use of JAX's private interfaces. Checked on jax 0.10.2 and 0.12.1."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from types import FrameType
from typing import Any

import jax
from jax._src import compiler, distributed

from irlens_instrument.record.patching import patched

_JAX = os.path.join(os.path.dirname(jax.__file__), "")


def around_compile(around: Callable[..., Any]) -> AbstractContextManager[None]:
    """Every compile passes here, before the persistent cache: `(backend, computation, devices, options, ...)`."""
    parameters = ("backend", "computation", "devices", "compile_options")
    return patched(compiler, "compile_or_get_cached", around, parameters=parameters)


def around_cache_read(around: Callable[..., Any]) -> AbstractContextManager[None]:
    """It returns the executable and its compile time, or two Nones for a miss."""
    return patched(compiler, "_cache_read", around, parameters=("module_name", "cache_key"))


def around_backend_compile(around: Callable[..., Any]) -> AbstractContextManager[None]:
    """XLA itself, after the cache's key is made: `(backend, module, devices, options, ...)`."""
    parameters = ("backend", "module", "executable_devices", "options")
    return patched(compiler, "backend_compile_and_load", around, parameters=parameters)


# The imports below are local, so that recording still works on a JAX that has moved one of them.


def start_profiler() -> Any:
    """A session for XLA's own events alone. Whether another had the profiler shows only when it is stopped."""
    from jax._src.lib import _profiler

    options = _profiler.ProfileOptions()
    options.python_tracer_level, options.host_tracer_level, options.enable_hlo_proto = 0, 1, False
    return _profiler.ProfilerSession(options)


def around_lowered(around: Callable[..., Any]) -> AbstractContextManager[None]:
    """The constructor of what every lowering ends in. That object's `compile` keeps the executable."""
    from jax._src.interpreters import pxla

    return patched(pxla.MeshComputation, "__init__", around, parameters=("self", "name", "hlo"))


def with_frontend_attribute(module: Any, key: str, value: str) -> Any:
    """A copy of a StableHLO module. XLA carries the attribute along, and JAX's persistent cache hashes it."""
    from jaxlib.mlir import ir

    with module.context, ir.Location.unknown():
        copy = ir.Module.create()
        for operation in module.body.operations:
            operation.operation.clone(ir.InsertionPoint(copy.body))
        attributes = module.operation.attributes
        for name in attributes:
            copy.operation.attributes[name] = attributes[name]
        known = attributes["mhlo.frontend_attributes"] if "mhlo.frontend_attributes" in attributes else ()  # noqa: SIM401
        entries = {each.name: each.attr for each in known} | {key: ir.StringAttr.get(value)}
        copy.operation.attributes["mhlo.frontend_attributes"] = ir.DictAttr.get(entries)
    return copy


def hlo_text(proto: bytes, *, constants: bool) -> str:
    from jaxlib import _hlo

    options = _hlo.HloPrintOptions()
    options.print_large_constants = constants
    return str(_hlo.HloModule.from_serialized_hlo_module_proto(proto).to_string(options))


def hlo_proto(text: str) -> bytes:
    from jaxlib import _hlo

    return bytes(_hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto())


def module_name(computation: Any) -> str:
    return str(computation.operation.attributes["sym_name"].value)


def process() -> tuple[int, int]:
    """This process's rank and the size of its job. Unlike `jax.process_index`, this starts no backend."""
    state = distributed.global_state
    return state.process_id or 0, state.num_processes or 1


def first_proposal(key: str, value: str) -> str:
    """The value of the first rank that proposed one. It never waits for another rank."""
    client = distributed.global_state.client
    if client is None:
        return value
    with suppress(RuntimeError):
        client.key_value_set(key, value)
    return str(client.key_value_try_get(key))


def is_eager_operation() -> bool:
    """Whether the running compile is one that JAX started for an operation outside any `jit`.

    Such operations are jitted functions too, but JAX's own. When in doubt, a compile counts as the user's.
    """
    frames: list[FrameType] = []
    frame: FrameType | None = sys._getframe()
    while frame is not None and (not frames or frame.f_code.co_filename.startswith(_JAX) or _is_hook(frame)):
        frames += [frame] * frame.f_code.co_filename.startswith(_JAX)
        frame = frame.f_back
    called = (each.f_locals.get("jaxpr") for each in frames if each.f_code.co_name == "_pjit_call_impl_python")
    jaxpr = next(called, None)
    origin = getattr(getattr(getattr(jaxpr, "jaxpr", jaxpr), "debug_info", None), "func_src_info", None) or ""
    if _JAX not in origin or "pmap.py" in origin:
        return False
    # It is JAX's code, but the user may have jitted it, as in `jax.jit(jnp.sin)`.
    outermost = next((each for each in reversed(frames) if "traceback_util" not in each.f_code.co_filename), None)
    if outermost is None or outermost.f_code.co_name != "cache_miss":
        return True
    function = outermost.f_locals.get("fun")
    plain = inspect.unwrap(function) if callable(function) else None
    exported = getattr(plain, "__globals__", {}).get(getattr(plain, "__name__", None))
    return getattr(exported, "_fun", None) is function


def _is_hook(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("irlens_")
