"""Ending a call that has children as cleanly on `kill`, a hang-up or Ctrl-\\ as on Ctrl-C."""

from __future__ import annotations

import ctypes
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_FATAL = ("SIGTERM", "SIGHUP", "SIGQUIT")


@contextmanager
def as_interrupt(*, then_die: bool = False) -> Iterator[None]:
    """A signal that would kill the process unwinds the block, as `KeyboardInterrupt`.

    With `then_die` it kills the process afterwards, as a user's program expects of it.
    """
    received: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        # A terminal that closes sends two, and the second must not cut the unwinding short.
        if len(received) == 1:
            raise KeyboardInterrupt

    names = _FATAL if threading.current_thread() is threading.main_thread() else ()
    try:
        with ExitStack() as handlers:
            for number in (getattr(signal, name) for name in names if hasattr(signal, name)):
                # `nohup` ignores one on purpose, and a program may have a handler of its own.
                if _is_default(number):
                    handlers.callback(signal.signal, number, signal.signal(number, interrupt))
            yield
    finally:
        if then_die and received:
            signal.raise_signal(received[0])


def _is_default(number: int) -> bool:
    """`signal.getsignal` does not know of a handler that a library has set in C."""
    get_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
    return get_handler(number) is None
