"""The hooks in TileLang. Its passes are TVM's; this adds the bounds of a compile, its source, and its caches."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import tilelang
from tilelang import instrumentation

from irlens_instrument.record.blocks import Block, block_for
from irlens_instrument.record.problems import guarded
from irlens_tilelang import internals
from irlens_tvm.internals import tvm
from irlens_tvm.recorder import recorder
from irlens_tvm.session import Compiler, Session

_TOOL = "irlens"


class _Lookup(threading.local):
    was_bypassed = False


class TileLangAdapter:
    def __init__(self) -> None:
        self._lookup = _Lookup()

    def attach(self, hooks: ExitStack) -> None:
        hooks.enter_context(internals.around_cache_lookup(self._cache_lookup))
        instrumentation.register_pass_instrumentation_tool(_TOOL, self._begin_compile)
        hooks.callback(instrumentation.unregister_pass_instrumentation_tool, _TOOL)

    def forget(self, block: Block) -> None:
        if not block.settings.bypasses_caches():
            return
        seen: set[int] = set()

        def call(original: Callable[..., Any], jitted: Any, /, *args: Any, **kwargs: Any) -> Any:
            if id(jitted) not in seen:
                seen.add(id(jitted))
                with guarded("set a jitted function's kernels aside"):
                    block.cleanup.enter_context(internals.emptied(jitted))
            return original(jitted, *args, **kwargs)

        block.cleanup.enter_context(internals.around_jit_call(call))

    def _begin_compile(self) -> _Tool:
        bypassed, self._lookup.was_bypassed = self._lookup.was_bypassed, False
        recorder().begin_build(_COMPILER, cache_bypassed=bypassed)
        return _Tool()

    def _cache_lookup(self, original: Callable[..., Any], cache: Any, *, func: Any, **kwargs: Any) -> Any:
        """Only the kernel's lookup misses. Disabling the cache would also make the autotuner tune again."""
        key, kernel = original(cache, func=func, **kwargs)
        with guarded("bypass TileLang's kernel cache"):
            name = str(func.attrs["global_symbol"])
            block = block_for(name)
            if block and block.settings.bypasses_caches():
                self._lookup.was_bypassed = True
                return key, None
            if block and kernel is not None:
                _record_hit(block, name, func, kernel)
        return key, kernel


class _Tool(instrumentation.PassInstrumentationTool):  # type: ignore[misc]
    def run_codegen(self, event: Any, next_call: Callable[[], Any]) -> Any:
        built = next_call()
        if recorder().session:
            recorder().on_session(lambda session: session.generated(built, event.target, event.role or "device"))
        return built

    def finish(self, error: BaseException | None) -> None:
        recorder().end_build(error)


def _record_hit(block: Block, name: str, func: Any, kernel: Any) -> None:
    """The cache keeps a kernel's source, but no IR."""
    session = Session(block, name, _COMPILER, recorder().messages)
    if session.open(tvm.IRModule({name: func})):
        session.code(kernel.get_kernel_source(), "device", kernel.target)
        session.writer.fields |= {"target": str(kernel.target), "level": "final", "lists_no_ops": False}
        _describe(session.writer.fields)
        session.writer.finish("cached")


def _describe(fields: dict[str, Any]) -> None:
    fields["versions"]["tilelang"] = tilelang.__version__
    fields["device_flags"] = internals.device_flags(fields["options"] or {})
    if "cuda" in (fields["target"] or "") and (nvcc := internals.nvcc_version()):
        fields["versions"]["nvcc"] = nvcc


_COMPILER = Compiler("tilelang", lambda: instrumentation.current_pass_phase() or "", _describe)
