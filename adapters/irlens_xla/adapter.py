"""The hooks in JAX.

The dump options go in just before XLA runs, so they never reach the persistent cache's key. A warm cache
is bypassed by making its read miss, which leaves profile-guided and shared compiles to JAX.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any

import jax

from irlens_instrument.record.blocks import Block, block_for
from irlens_instrument.record.problems import guarded
from irlens_xla import internals
from irlens_xla.session import Session


class _Running(threading.local):
    session: Session | None = None
    bypass = False


class XlaAdapter:
    def __init__(self) -> None:
        self._running = _Running()
        self._tokens: list[object] = []

    def attach(self, hooks: ExitStack) -> None:
        hooks.enter_context(internals.around_compile(self._compile))
        hooks.enter_context(internals.around_cache_read(self._cache_read))
        hooks.enter_context(internals.around_backend_compile(self._backend_compile))

    def forget(self, block: Block) -> None:
        """A fresh value of a user context makes JAX trace, lower and compile again."""
        if not block.settings.bypasses_caches(internals.process()[1]):
            return
        context, token = _context(), object()
        # The global value is for threads that have no block of their own.
        self._tokens.append(token)
        context.set_global(token)
        block.cleanup.callback(self._withdraw, token)
        block.cleanup.enter_context(context(token))

    def _withdraw(self, token: object) -> None:
        self._tokens.remove(token)
        _context().set_global(self._tokens[-1] if self._tokens else None)

    def _compile(
        self, original: Callable[..., Any], backend: Any, computation: Any, devices: Any, *args: Any, **kwargs: Any
    ) -> Any:
        running = self._running
        outer = running.session, running.bypass
        running.session, running.bypass = None, False
        with guarded("start recording a compile"):
            name = internals.module_name(computation)
            if block := block_for(name, eager=internals.is_eager_operation()):
                # This holds even if the dump cannot be written, so that all ranks treat the cache alike.
                running.bypass = block.settings.bypasses_caches(internals.process()[1])
                session = Session(block, name, cache_bypassed=running.bypass)
                running.session = session if session.open(backend, computation, devices) else None
        executable, error = None, None
        try:
            executable = original(backend, computation, devices, *args, **kwargs)
        except BaseException as raised:
            error = raised
            raise
        finally:
            finished, (running.session, running.bypass) = running.session, outer
            if finished:
                with guarded("finish recording a compile"):
                    finished.close(executable, error)
        return executable

    def _cache_read(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return (None, None) if self._running.bypass else original(*args, **kwargs)

    def _backend_compile(
        self,
        original: Callable[..., Any],
        backend: Any,
        module: Any,
        executable_devices: Any,
        options: Any,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        session, dumping = self._running.session, options
        if session:
            with guarded("set XLA's dump options"):
                dumping = session.dumping(options)
        try:
            return original(backend, module, executable_devices, dumping, *args, **kwargs)
        except Exception as error:
            if not (session and session.rejects_dumping(error)):
                raise
        return original(backend, module, executable_devices, options, *args, **kwargs)


@cache
def _context() -> Any:
    """Made once and only when needed, since making one empties JAX's caches in memory."""
    return jax.make_user_context(None)
