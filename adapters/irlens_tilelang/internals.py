"""Every use of TileLang's private interfaces. Checked on tilelang 0.1.16."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from importlib import import_module
from typing import Any

from irlens_instrument.record.patching import patched


def around_cache_lookup(around: Callable[..., Any]) -> AbstractContextManager[None]:
    """The kernel cache, in memory and on disk. It returns a key, and the kernel or None."""
    cache_class = import_module("tilelang.cache.kernel_cache").KernelCache
    return patched(cache_class, "lookup", around, parameters=("self", "func"))


def around_jit_call(around: Callable[..., Any]) -> AbstractContextManager[None]:
    return patched(import_module("tilelang.jit").JITImpl, "__call__", around)


@contextmanager
def emptied(jitted: Any) -> Iterator[None]:
    """Set aside the kernels that a `@tilelang.jit` function holds. It keeps those that it gains meanwhile."""
    kernels, call_forms = jitted._kernel_cache, jitted._call_form_cache
    jitted._kernel_cache, jitted._call_form_cache = {}, type(call_forms)()
    try:
        yield
    finally:
        jitted._kernel_cache, jitted._call_form_cache = jitted._kernel_cache | kernels, call_forms


@cache
def nvcc_version() -> str | None:
    try:
        return ".".join(map(str, import_module("tilelang.contrib.nvcc").get_nvcc_version()))
    except Exception:  # Lowering needs no nvcc, and each way of lacking one raises something else.
        return None


def device_flags(options: dict[str, Any]) -> list[str]:
    """The flags that pass configs add to the device compiler's command."""
    given = options.get("tl.device_compile_flags") or []
    level = options.get("tl.ptxas_register_usage_level")
    return [
        *([given] if isinstance(given, str) else given),
        *["--use_fast_math"] * bool(options.get("tl.enable_fast_math")),
        *[f"--ptxas-options=--register-usage-level={level}"] * (level is not None),
    ]
