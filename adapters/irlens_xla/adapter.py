"""The hooks in JAX.

One hook records: the dump options go in just before XLA runs, so they never reach the persistent cache's key.
A second makes that cache's read miss, which leaves shared compiles to JAX. A third lists the compiles that never
reach XLA. Each works without the others. `warm.py` has those for functions that are already compiled.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

from irlens.plugin import Block, Call, Stderr, attach_optional, block_for, guarded, is_bisecting, process_wide_block
from irlens_xla import caches, eager, internals
from irlens_xla.messages import compiling
from irlens_xla.session import Session

if TYPE_CHECKING:
    from irlens.plugin import Compile
    from irlens_xla.warm import WarmFunctions


class _Request(threading.local):
    """What became of the compile that this thread last asked for."""

    reached_xla = False
    hit_cache = False


class XlaAdapter:
    def __init__(self) -> None:
        self._request = _Request()
        self._warm: WarmFunctions | None = None
        self._sees_xla = self._sees_cache = self._uses_flags = self._is_on_trial = False

    def attach(self, hooks: ExitStack) -> None:
        try:
            hooks.enter_context(internals.around_backend_compile(self._backend_compile))
            self._sees_xla = True
        except Exception as error:
            from irlens_xla import fallback

            self._uses_flags = fallback.start(hooks, error, process_wide_block())
        optional = partial(attach_optional, hooks, "jax")
        loss = "A compile that the persistent cache answers has no passes, unless JAX_ENABLE_COMPILATION_CACHE=false"
        self._sees_cache = optional(partial(internals.CACHE_READ.hooked, self._cache_read), loss)
        if not self._uses_flags:
            loss = "Not even a compile's first and last IR are recorded"
            if self._sees_xla:
                loss = "A compile that the persistent cache answers is not listed"
            optional(partial(internals.COMPILE.hooked, self._compile), loss)
        if is_bisecting():
            loss = "No pass is switched off, since the result could reach the persistent cache"
            self._is_on_trial = optional(partial(internals.CACHE_WRITE.hooked, lambda call: None), loss)

    def bypass_caches(self, block: Block) -> None:
        # Under `irlens bisect` every compile has been recorded as it came.
        if block.settings.recompile is not False and not is_bisecting():
            from irlens_xla.warm import WarmFunctions

            warm = self._warm = self._warm or WarmFunctions()
            loss = "A function that is already compiled is not recorded"
            attach_optional(block.cleanup, "jax", lambda: warm.recorded_in(block), loss)

    def prepare_replay(
        self, compile: Compile, flags: Mapping[str, Any], note: Callable[[str], None]
    ) -> Callable[[], object]:
        from irlens_xla.replay import prepare

        return prepare(compile, flags, note)

    def check_as_command(self, *arguments: Any) -> list[str]:
        from irlens_xla.function_check import as_command

        return as_command(*arguments)

    def _compile(self, call: Call) -> Any:
        request = self._request
        request.reached_xla = request.hit_cache = False
        executable = call.proceed()
        if not request.reached_xla:
            with guarded("record a compile"):
                module, is_cached = call["computation"], request.hit_cache or self._sees_xla
                session = self._session_for(module, call)
                if session and session.open(module, call["compile_options"], call):
                    session.record_result(executable, is_cached=is_cached)
            self._note_compiled(call["computation"], executable, call)
        return executable

    def _cache_read(self, call: Call) -> Any:
        with guarded("bypass the persistent cache"):
            # This holds even if the dump cannot be written, so that all ranks treat the cache alike.
            block = process_wide_block() if self._uses_flags else _block_for(call["module_name"], call)
            if block and caches.is_bypassed(block):
                return internals.CACHE_MISS
        found = call.proceed()
        self._request.hit_cache = found != internals.CACHE_MISS
        return found

    def _backend_compile(self, call: Call) -> Any:
        session = None
        with guarded("start recording a compile"):
            if wanted := self._session_for(call["module"], call):
                Stderr.prepare()
                if self._is_on_trial:
                    from irlens_xla.switches import switched

                    call = call.replacing(options=switched(call["options"], wanted.writer))
                session = wanted if wanted.open(call["module"], call["options"], call) else None
        try:
            with compiling():
                executable = session.record(call) if session else call.proceed()
        finally:
            self._request.reached_xla = True
        self._note_compiled(call["module"], executable, call)
        return executable

    def _note_compiled(self, module: Any, executable: Any, call: Call) -> None:
        if self._warm:
            with guarded("note a compile"):
                self._warm.note_compiled(internals.module_name(module), executable, _devices(call))

    def _session_for(self, module: Any, call: Call) -> Session | None:
        """Ask once for each compile, since this counts those that are left out."""
        name = internals.module_name(module)
        if block := _block_for(name, call):
            return Session(block, name, cache_bypassed=self._sees_cache and caches.is_bypassed(block))
        if block := block_for(name):
            block.omit(name, "eager", internals.process()[0])
        return None


def _block_for(name: str, call: Call) -> Block | None:
    return block_for(name, eager=eager.is_trivial_operation(name, _devices(call)))


def _devices(call: Call) -> int:
    return len(call["executable_devices"] or ())
