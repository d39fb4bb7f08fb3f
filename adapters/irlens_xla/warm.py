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

from irlens.plugin import Block, Call, block_for, guarded
from irlens_xla import caches, dispatch, eager, internals
from irlens_xla.executables import Tag, tag_of
from irlens_xla.session import Session
from irlens_xla.shared_hooks import SharedHooks

_ADVICE = "To see its passes, record its first call, or use IRLENS_DUMP."


class WarmFunctions:
    def __init__(self) -> None:
        self._hooks, self._lock = SharedHooks(), threading.Condition()
        self._known: dict[Block, WeakSet[Tag]] = {}
        """For each block, the executables that it has had."""
        self._followed: WeakKeyDictionary[object, set[Hashable]] = WeakKeyDictionary()
        """The calls since a block last began or ended."""
        self._recorders: list[tuple[Block | None, threading.Thread]] = []

    @contextmanager
    def recorded_in(self, block: Block) -> Iterator[None]:
        """It ends only when no thread is recording a warm function for the block, which may have called that too."""
        with self._hooks.hold("warm", self._hooked):
            self._known[block], self._followed = WeakSet(), WeakKeyDictionary()
            try:
                yield
            finally:
                with self._lock:
                    del self._known[block]
                    self._followed = WeakKeyDictionary()
                    # After a fork the other threads are gone.
                    self._lock.wait_for(lambda: not any(own is block and by.is_alive() for own, by in self._recorders))

    def note_compiled(self, name: str, executable: Any, devices: int) -> None:
        """Say that a compile has just made it, before any other thread can take it for a warm function's."""
        self._newly_seen_by(name, executable, is_trivial=eager.is_trivial_operation(name, devices))

    @contextmanager
    def _hooked(self) -> Iterator[None]:
        with ExitStack() as hooks:
            hooks.enter_context(dispatch.around_executables(self._of_lowering, self._of_pmap))
            hooks.enter_context(dispatch.before_compiled_runs(self._of_compiled))
            hooks.enter_context(dispatch.after_warm_calls(self._called))
            yield

    def _called(self, function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
        with guarded("record a function that is already compiled"):
            try:
                if (key := dispatch.call_key(function, args, kwargs)) and self._is_new(*key):
                    dispatch.follow(function, args, kwargs)
            except dispatch.TraceDropped:
                name = f"jit_{getattr(function, '__name__', '')}"
                if block := block_for(name):
                    block.omit(name, "trace-dropped", internals.process()[0])

    def _is_new(self, owner: object, signature: Hashable = None) -> bool:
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
            with self._claimed(name, executable, is_trivial=is_trivial) as block:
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
            executable = dispatch.executable_of_pmap(run)
            if name := self._name_if_new(executable):
                with self._claimed(name, executable) as block:
                    if block:
                        reason = f"{name} was already compiled, and this JAX keeps no trace of a pmap. {_ADVICE}"
                        Session(block, name).record_executable(executable, None, reason)
        return run

    def _of_compiled(self, executable: Any | None) -> None:
        with guarded("note an executable that is only run"):
            name = self._name_if_new(executable)
            if name and (block := self._newly_seen_by(name, executable, is_trivial=False)):
                block.omit(name, "only-run", internals.process()[0])

    def _name_if_new(self, executable: Any | None) -> str | None:
        """To ask for the name can take as long as to load the module."""
        return executable.hlo_modules()[0].name if executable and self._is_new(tag_of(executable)) else None

    @contextmanager
    def _claimed(self, name: str, executable: Any, *, is_trivial: bool = False) -> Iterator[Block | None]:
        """The block that has yet to record this executable, which this thread must then do."""
        with self._lock:
            block = self._newly_seen_by(name, executable, is_trivial=is_trivial)
            if block and not block.settings.wants(name, eager=is_trivial):
                block.omit(name, "eager", internals.process()[0])
                block = None
            recorder = block, threading.current_thread()
            self._recorders.append(recorder)
        try:
            yield block
        finally:
            with self._lock:
                self._recorders.remove(recorder)
                self._lock.notify_all()

    def _newly_seen_by(self, name: str, executable: Any, *, is_trivial: bool) -> Block | None:
        """The block that records or counts this executable, the first time that it comes across it."""
        block = block_for(name, eager=is_trivial) or block_for(name)
        with self._lock:
            known = self._known.get(block) if block else None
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
