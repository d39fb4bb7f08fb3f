"""Telling JAX's compiles for operations outside any `jit` from the user's, by JAX's frames."""

from __future__ import annotations

import inspect
from typing import Any

from irlens_xla.dispatch import primitives
from irlens_xla.internals import JAX_DIRECTORY, jax_frames, variables_of

_LOOPS = ("scan", "while")


def is_trivial_operation(name: str, devices: int) -> bool:
    """Whether the running compile is that of an eager operation on one device, with no loop."""
    if devices > 1 or not is_eager_operation(name):
        return False
    # The jaxpr tells, and not the module, where on a CPU even a random number takes a loop.
    return not any(primitive.name in _LOOPS for primitive in primitives(_called_jaxpr()))


def is_eager_operation(name: str) -> bool:
    """Such operations are jitted functions too, but JAX's own. When in doubt, a compile counts as the user's."""
    jaxpr = _called_jaxpr()
    origin = getattr(getattr(getattr(jaxpr, "jaxpr", jaxpr), "debug_info", None), "func_src_info", None) or ""
    # `pmap` jits a wrapper of its own around the user's function.
    is_jaxs = JAX_DIRECTORY in origin and "pmap.py" not in origin and "linear_util.py" not in origin
    if name == "jit_call_exported" or not is_jaxs:
        return False
    frames = list(jax_frames())
    # It is JAX's code, but the user may have jitted it, as in `jax.jit(jnp.sin)`.
    outermost = next((frame for frame in reversed(frames) if "traceback_util" not in frame.f_code.co_filename), None)
    if outermost is None or outermost.f_code.co_name != "cache_miss":
        return True
    function = outermost.f_locals.get("fun")
    plain = inspect.unwrap(function) if callable(function) else None
    exported = getattr(plain, "__globals__", {}).get(getattr(plain, "__name__", None))
    return getattr(exported, "_fun", None) is function


def _called_jaxpr() -> Any:
    return variables_of("_pjit_call_impl_python").get("jaxpr")
