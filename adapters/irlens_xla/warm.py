"""Recording the functions that were compiled before a block began, and that it calls.

The program keeps the executable that it has. The module that JAX still holds is compiled once more, only for the
recording, so none of the program's Python runs again.
"""

from __future__ import annotations

import threading
from collections.abc import Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from irlens_instrument.record.blocks import Block, block_for
from irlens_instrument.record.patching import Call
from irlens_instrument.record.problems import guarded
from irlens_xla import caches, dispatch, eager, internals
from irlens_xla.executables import Tag, tag_of
from irlens_xla.session import Session
from irlens_xla.shared_hooks import SharedHooks

_ADVICE = "To see its passes, record its first call, or use IRLENS_DUMP."


class WarmFunctions:
    def __init__(self) -> None:
        self._hooks, self._lock = SharedHooks(), threading.RLock()
        self._known: dict[Block, WeakSet[Tag]] = {}
        """For each block, the executables that it has had."""
        self._followed: WeakKeyDictionary[object, set[Hashable]] = WeakKeyDictionary()
        """The calls since a block last began or ended."""

    @contextmanager
    def recorded_in(self, block: Block) -> Iterator[None]:
        with self._hooks.hold("warm", self._hooked):
            self._known[block], self._followed = WeakSet(), WeakKeyDictionary()
            try:
                yield
            finally:
                del self._known[block]
                self._followed = WeakKeyDictionary()

    def note_compiled(self, name: str, executable: Any, devices: int) -> None:
        """Say that a compile has just made it, before any other thread can take it for a warm function's."""
        self._newly_seen_by(name, executable, is_trivial=eager.is_trivial_operation(name, devices))

    @contextmanager
    def _hooked(self) -> Iterator[None]:
        with ExitStack() as hooks:
            hooks.enter_context(dispatch.around_executables(self._of_lowering, self._of_pmap))
            hooks.enter_context(dispatch.after_warm_calls(self._called))
            yield

    def _called(self, function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
        with guarded("record a function that is already compiled"):
            try:
                if self._is_new_call(function, args, kwargs):
                    dispatch.follow(function, args, kwargs)
            except dispatch.TraceDropped:
                name = f"jit_{getattr(function, '__name__', '')}"
                if block := block_for(name):
                    block.omit(name, "trace-dropped", internals.process()[0])

    def _is_new_call(self, function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> bool:
        if (key := dispatch.call_key(function, args, kwargs)) is None:
            return False
        owner, signature = key
        calls = self._followed.setdefault(owner, set())
        count = len(calls)
        # Another thread may have another block.
        calls.add((threading.get_ident(), signature))
        return len(calls) > count

    def _of_lowering(self, call: Call) -> Any:
        compiled = call.proceed()
        with guarded("record a function that is already compiled"):
            module, executable = call["self"].stablehlo(), compiled.xla_executable
            name = internals.module_name(module)
            is_trivial = eager.is_trivial_operation(name, dispatch.device_count(compiled))
            block = self._claim(name, executable, is_trivial=is_trivial)
            if block and (obstacle := _obstacle(block, name, module)):
                Session(block, name).record_executable(executable, module, obstacle)
            elif block:
                # A failure is in the recording, and is not the program's.
                with suppress(Exception):
                    call.proceed(self=dispatch.uncompiled(call["self"]))
        return compiled

    def _of_pmap(self, call: Call) -> Any:
        run = call.proceed()
        with guarded("record a function that is already compiled"):
            if executable := dispatch.executable_of_pmap(run):
                name = executable.hlo_modules()[0].name
                if block := self._claim(name, executable):
                    reason = f"{name} was already compiled, and this JAX keeps no trace of a pmap."
                    Session(block, name).record_executable(executable, None, f"{reason} {_ADVICE}")
        return run

    def _claim(self, name: str, executable: Any, *, is_trivial: bool = False) -> Block | None:
        """The block that has yet to record this executable."""
        block = self._newly_seen_by(name, executable, is_trivial=is_trivial)
        if block and not block.settings.wants(name, eager=is_trivial):
            block.omit(name, "eager", internals.process()[0])
            return None
        return block

    def _newly_seen_by(self, name: str, executable: Any, *, is_trivial: bool) -> Block | None:
        """The block that records or counts this executable, the first time that it comes across it."""
        block = block_for(name, eager=is_trivial) or block_for(name)
        known = self._known.get(block) if block else None
        with self._lock:
            if known is None or tag_of(executable) in known:
                return None
            known.add(tag_of(executable))
        return block


def _obstacle(block: Block, name: str, module: Any) -> str | None:
    """Why the module must not be compiled again."""
    if caches.follows_profiles():
        return caches.PROFILES_NOTE
    if not caches.is_bypassed(block):
        return f"{name} was already compiled, and in a job only recompile=True, on every rank, compiles it again."
    if feature := internals.call_into_python(module):
        return f"{name} was already compiled, and another compile would run its {feature} again. {_ADVICE}"
    return None
