"""Turning an instrument's before and after callbacks into top-level passes with their nested ones."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any

from irlens.plugin import TVM, Pass, Snapshot, frames
from irlens_tvm import names
from irlens_tvm.internals import address

Listener = Callable[[Pass, Any], None]
"""Takes a top-level pass and a module: its input as it starts, and then its output, or None if it failed."""


@dataclass(eq=False, repr=False)
class _Open:
    """A pass that is running."""

    name: str
    caller: FrameType
    """The Python frame that started it. A pass that throws gets no callback, but its caller goes away."""
    is_container: bool
    state: Snapshot
    """A pass's input. For a container, the output of the last pass in it."""
    began: float = 0.0
    nested: list[Pass] = field(default_factory=list)


class PassTracker:
    """For one thread. A pass is top-level when it is no container and all that enclose it are."""

    def __init__(self, snapshot: Callable[[Any], Snapshot], started: Listener, finished: Listener) -> None:
        self._snapshot = snapshot
        self._started, self._finished = started, finished
        self._open: list[_Open] = []
        self._overhead = 0.0
        self._handed_on: tuple[FrameType, int, Snapshot] | None = None

    @property
    def depth(self) -> int:
        return len(self._open)

    def before(self, mod: Any, info: Any, caller: FrameType) -> None:
        entered = time.perf_counter()
        self._drop_abandoned(caller)
        name = names.name_of(info)
        state = self._state(mod, caller)
        self._credit_container(state, mod)
        entry = _Open(name, caller, names.is_container(name, caller.f_locals.get("self")), state)
        if not entry.is_container and self._enclosing() is None:
            self._started(self._pass(name, state, None), mod)
        self._open.append(entry)
        self._overhead += time.perf_counter() - entered
        entry.began = time.perf_counter() - self._overhead

    def after(self, mod: Any, info: Any) -> None:
        entered = time.perf_counter()
        name = names.name_of(info)
        depth = next((depth for depth in reversed(range(self.depth)) if self._open[depth].name == name), None)
        if depth is not None:
            self.fail_to(depth + 1)
            state = self._state(mod, self._open[-1].caller)
            self._handed_on = (self._open[-1].caller, address(mod), state) if self._in_sequence() else None
            self._credit_container(state, mod)
            self._close(state, mod, entered - self._overhead)
        self._overhead += time.perf_counter() - entered

    def fail_to(self, depth: int) -> None:
        """Close the running passes that are nested deeper than `depth` as failed."""
        while self.depth > depth:
            self._close(None, None, time.perf_counter() - self._overhead)

    def _state(self, mod: Any, caller: FrameType) -> Snapshot:
        """A snapshot of `mod`. Within a sequence nothing runs between two passes, so the last output is reused."""
        last, self._handed_on = self._handed_on, None
        return last[2] if last and last[:2] == (caller, address(mod)) else self._snapshot(mod)

    def _close(self, output: Snapshot | None, mod: Any, now: float) -> None:
        entry = self._open.pop()
        if output is not None and self._open and self._open[-1].is_container:
            self._open[-1].state = output
        if not entry.is_container:
            step = self._pass(entry.name, entry.state, output, tuple(entry.nested), now - entry.began)
            if parent := self._enclosing():
                parent.nested.append(step)
            else:
                self._finished(step, mod)

    def _credit_container(self, state: Snapshot, mod: Any) -> None:
        """Record as a pass what a container that is written in Python changed by itself, between its passes."""
        container = self._open[-1] if self._open and self._enclosing() is None else None
        if container and container.name != "sequential" and not state.same_as(container.state):
            step = self._pass(container.name, container.state, state)
            self._started(replace(step, after=None), mod)
            self._finished(step, mod)
            container.state = state

    def _pass(
        self,
        name: str,
        before: Snapshot,
        after: Snapshot | None,
        nested: tuple[Pass, ...] = (),
        seconds: float | None = None,
    ) -> Pass:
        short_name = TVM.conventions.short_name(name)
        return Pass(name, before, after, self._pipeline(), nested, seconds, short_name=short_name)

    def _in_sequence(self) -> bool:
        return self.depth > 1 and self._open[-2].name == "sequential" and self._open[-2].caller is self._open[-1].caller

    def _enclosing(self) -> _Open | None:
        return next((entry for entry in reversed(self._open) if not entry.is_container), None)

    def _pipeline(self) -> str:
        named = (entry.name for entry in reversed(self._open) if entry.is_container)
        return next((name for name in named if name not in ("sequential", "_pipeline")), "")

    def _drop_abandoned(self, caller: FrameType) -> None:
        if self._open and self._open[-1].caller is not caller:
            live = set(frames(caller))
            gone = (depth for depth, entry in enumerate(self._open) if entry.caller not in live)
            self.fail_to(next(gone, self.depth))
