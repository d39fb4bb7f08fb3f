"""Keeping the program's signal handlers out of irlens's own work.

Python runs a handler wherever the main thread happens to be. In irlens, what it raises, such as the `TimeoutError`
of an alarm, would be taken for a fault of irlens or of the disk, and never reach the program.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal.getsignal` is fifty times as slow.
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_LARGER_THAN_SIGACTION = 512


@contextmanager
def deferred() -> Iterator[None]:
    """Run the handlers afterwards, as Python does for a signal that comes while a compiler's C++ runs.

    Ctrl-C is not deferred, since nothing catches `KeyboardInterrupt`.
    """
    handlers = _programs_handlers()
    if not handlers:
        yield
        return
    with ExitStack() as pending, ExitStack() as restoration:
        postpone = _Postpone(pending, handlers)
        for number, handler in handlers.items():
            restoration.callback(_replace, number, handler)
            _replace(number, postpone)
        yield


class _Postpone:
    def __init__(self, pending: ExitStack, handlers: dict[int, Any]) -> None:
        self._pending, self._handlers = pending, handlers

    def __call__(self, number: int, frame: object) -> None:
        self._pending.callback(self._handlers[number], number, frame)


def _programs_handlers() -> dict[int, Any]:
    if os.name != "posix" or threading.current_thread() is not threading.main_thread():
        return {}
    return {
        number: handler
        for number in range(1, signal.NSIG)
        if callable(handler := _signal.getsignal(number))
        and handler is not signal.default_int_handler
        and not isinstance(handler, _Postpone)
    }


def _replace(number: int, handler: Any) -> None:
    """In Python's table alone. The system's may have flags, or a handler that a library has put in front."""
    import ctypes

    sigaction, action = ctypes.CDLL(None).sigaction, ctypes.create_string_buffer(_LARGER_THAN_SIGACTION)
    sigaction(number, None, action)
    try:
        signal.signal(number, handler)
    finally:
        sigaction(number, action, None)
