"""Recording an autotuner that has its answer in a cache.

To tune again could choose another config, and so change the program. So the cache answers, and the kernel that it
gives is compiled once more, only to be recorded.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from irlens_instrument.record.patching import Call
from irlens_instrument.record.problems import guarded
from irlens_tilelang import cached, compiles, internals

_RECOMPILED = (
    "The program ran the autotuner's cached kernel. This is a new compile of it alone, made only for recording."
)


def tune(call: Call) -> Any:
    count = compiles.Count()
    result = call.proceed()
    with guarded("record an autotuned kernel"):
        _record(result.kernel, result.config, is_warm=not count.on_any_thread)
    return result


def call_autotuned(original: Callable[..., Any], tuned: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A `@tilelang.autotune` function keeps its winners itself, and asks the autotuner only for new ones."""
    count = compiles.Count()
    result = original(tuned, *args, **kwargs)
    with guarded("record an autotuned kernel"):
        kernel = result if internals.is_kernel(result) else internals.tuned_kernel(original, tuned, args, kwargs)
        _record(kernel, getattr(kernel, "config", None), is_warm=not count.on_any_thread)
    return result


def _record(kernel: Any, config: Any, *, is_warm: bool) -> None:
    block = compiles.block_of(kernel.prim_func)
    if block is None or not cached.is_new(block, kernel) or not is_warm:
        return
    with compiles.known(config=config, note=_RECOMPILED if block.settings.bypasses_caches() else None):
        # A kernel from the disk has lost the pass configs that only its config had.
        cached.record(block, kernel, (config or {}).get("pass_configs"))
