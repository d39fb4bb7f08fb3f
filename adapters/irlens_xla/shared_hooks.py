"""Hooks that are global, and so stay for as long as any thread needs them."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext


class SharedHooks:
    def __init__(self, guard_removal: Callable[[], AbstractContextManager[None]] = nullcontext) -> None:
        self._guard_removal = guard_removal
        self._lock = threading.Lock()
        self._holders: Counter[str] = Counter()
        self._hooks: dict[str, ExitStack] = {}

    @contextmanager
    def hold(self, name: str, hook: Callable[[], AbstractContextManager[None]]) -> Iterator[None]:
        with self._lock:
            if not self._holders[name]:
                self._hooks[name] = ExitStack()
                self._hooks[name].enter_context(hook())
            self._holders[name] += 1
        try:
            yield
        finally:
            with self._lock, self._guard_removal():
                self._holders[name] -= 1
                if not self._holders[name]:
                    self._hooks.pop(name).close()
