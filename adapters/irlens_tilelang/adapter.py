"""The hooks in TileLang. Its passes are TVM's; this adds the bounds of a compile, its source, and its caches."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from irlens.plugin import Block, Call, attach_optional, cache_directory, guarded, is_bisecting
from irlens_tilelang import autotuner, bounds, cached, compiles, internals, process_pool


class TileLangAdapter:
    def attach(self, hooks: ExitStack) -> None:
        if caches := cache_directory():
            hooks.enter_context(internals.caching_in(caches / "tilelang"))
        bounds.attach(hooks)
        optional = partial(attach_optional, hooks, "tilelang")
        loss = "A kernel that is in the cache is not recorded, unless TILELANG_DISABLE_CACHE=1"
        optional(partial(internals.CACHED_COMPILE.hooked, _cached_compile), loss)
        optional(partial(internals.TUNING.hooked, autotuner.tune), "An autotuner's cached result is not recorded")
        optional(autotuner.watching, "Only the autotuner's winner has its time recorded")
        optional(process_pool.attached, "A pool of processes is recorded only under IRLENS_DUMP, with an empty cache")

    def bypass_caches(self, block: Block) -> None:
        optional = partial(attach_optional, block.cleanup, "tilelang")
        loss = "A @tilelang.autotune function that was called before the block is not recorded"
        optional(partial(internals.AUTOTUNED_CALL.patched, autotuner.call_autotuned), loss)
        # `irlens bisect` has seen each kernel's first compile.
        if block.settings.bypasses_caches() and not is_bisecting():
            loss = "A @tilelang.jit function that was called before the block is not recorded"
            optional(partial(internals.JIT_CALL.patched, partial(_call_jitted, block)), loss)


def _call_jitted(block: Block, original: Callable[..., Any], jitted: Any, /, *args: Any, **kwargs: Any) -> Any:
    """It is recorded before the call, which in the eager style is also a launch, and so may fail."""
    with guarded("record a kernel that was compiled earlier"):
        arguments = internals.with_tuned_parameters(kwargs)
        kernel = internals.warm_kernel(jitted, args, arguments)
        if kernel is not None and compiles.block_of(kernel.prim_func) is block and cached.is_new(block, kernel):
            with compiles.known(call=internals.described_call(jitted, args, arguments)):
                cached.record(block, kernel)
    return original(jitted, *args, **kwargs)


def _cached_compile(call: Call) -> Any:
    block = config = None
    with guarded("look into TileLang's kernel cache"):
        block = compiles.block_of(call["func"])
        config = internals.config_in_batch(call["func"]) if block else None
    if block is None:
        return call.proceed()
    with compiles.known(config=config, cache_bypassed=block.settings.bypasses_caches()):
        count = compiles.Count()
        kernel = call.proceed()
        with guarded("record a hit in TileLang's kernel cache"):
            block.dumps[kernel] = count.writer
            if not count.on_this_thread:
                cached.record(block, kernel, func=call["func"])
        return kernel
