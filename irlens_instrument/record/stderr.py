"""Listening to file descriptor 2, where a compiler's C++ writes its warnings, without taking them from the user.

While anyone listens, descriptor 2 is a pipe to `relay.py`, which passes everything on at once and keeps a copy.
"""

from __future__ import annotations

import marshal
import os
import shlex
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from irlens_instrument.record import signals
from irlens_instrument.record.detached import adopts_orphans, run_detached

_TIMEOUT = 10
"""Seconds. A relay that takes longer is given up."""

Request = tuple[bytes, ...]
"""As `relay.py` describes it."""


class Heard(NamedTuple):
    time: float
    text: str
    is_shared: bool
    """Whether another compile was listening too. All threads have one descriptor 2."""


class DumpGuard(NamedTuple):
    """For a directory into which the compiler dumps only because irlens asked."""

    directory: str
    """A line that names it is heard, and not passed on. On a full disk there is one for every file."""
    harmless: str
    """A regex. Should the process die, only the files with such a name stay."""
    heir: str
    """Where the others go. If this is empty, they are deleted."""


class Listener:
    """Collects what is written to stderr, from its creation until `close`."""

    def __init__(self, crash_log: Path, guard: DumpGuard | None = None) -> None:
        """`crash_log` gets what was not yet drained, should the process die."""
        self.request = tuple(map(os.fsencode, [str(crash_log.absolute()), *(guard or DumpGuard("", "", ""))]))
        self.heard: list[Heard] = []
        self._tap = _tap
        self._tap.add(self)

    @property
    def note(self) -> str | None:
        """A note for the manifest, if stderr could not be read."""
        fault = self._tap.fault
        return fault and f"The warnings of the compiler's C++ are not in this recording: {fault}."

    def drain(self) -> list[Heard]:
        with self._tap.lock:
            self._tap.sync()
            heard, self.heard = self.heard, []
        return heard

    def close(self) -> list[Heard]:
        self._tap.remove(self)
        return self.heard


def prepare() -> None:
    """Start the relay now, so that it is ready by the time that the first listener needs it."""
    _tap.prepare()


@contextmanager
def unheard() -> Iterator[None]:
    """What is written meanwhile reaches only the user."""
    _tap.sync()
    try:
        yield
    finally:
        _tap.sync(discard=True)


def release() -> None:
    """Let the relay end. The next listener starts another."""
    _tap.release()


class _Relay:
    def __init__(self) -> None:
        python = sys.executable or ""
        if os.name != "posix" or getattr(sys, "frozen", False) or not Path(python).name.lower().startswith("py"):
            raise OSError("irlens needs POSIX and a Python executable to read stderr")
        if adopts_orphans():
            raise OSError("the process that reads stderr would be a child of this one, which adopts orphans")
        self._control, theirs = socket.socketpair()
        self._control.settimeout(_TIMEOUT)
        self._replies = self._control.makefile("rb")
        with theirs:
            theirs.set_inheritable(True)
            command = [python, "-I", "-S", str(Path(__file__).with_name("relay.py")), str(theirs.fileno())]
            run_detached(f"{shlex.join(command)} </dev/null >/dev/null 2>&1 &")

    def ask(self, request: list[Request], descriptors: Sequence[int]) -> list[tuple[float, bytes]]:
        socket.send_fds(self._control, [marshal.dumps(request)], descriptors, getattr(socket, "MSG_NOSIGNAL", 0))
        heard: list[tuple[float, bytes]] = marshal.load(self._replies)
        return heard

    def close(self) -> None:
        self._replies.close()
        self._control.close()


class _Tap:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.fault: str | None = None
        self._listeners: list[Listener] = []
        self._relay: _Relay | None = None
        self._redirection: tuple[int, int] | None = None
        """The real stderr, and the pipe that stands in for it."""
        self._is_asking = False

    def add(self, listener: Listener) -> None:
        with signals.deferred(), self.lock:
            earlier, self._listeners = self._listeners, [*self._listeners, listener]
            if self._redirection:
                self._ask(earlier)
            elif not self.fault:
                try:
                    self._redirect()
                except OSError as error:
                    self._give_up(error.strerror or str(error))

    def remove(self, listener: Listener) -> None:
        with signals.deferred(), self.lock, ExitStack() as afterwards:
            earlier, self._listeners = self._listeners, [each for each in self._listeners if each is not listener]
            if self._redirection:
                _flush()
                if not self._listeners:
                    # The relay takes the pipe's end for the program's death, unless it has been told first.
                    afterwards.callback(os.close, self._restore())
                self._ask(earlier)

    def sync(self, *, discard: bool = False) -> None:
        with signals.deferred(), self.lock:
            if self._redirection:
                _flush()
                self._ask([] if discard else self._listeners)

    def prepare(self) -> None:
        # A listener will try again, and report what is wrong.
        with signals.deferred(), self.lock, suppress(OSError):
            if not (self._relay or self.fault):
                self._relay = _Relay()

    def release(self) -> None:
        with self.lock:
            if not self._listeners:
                self.disconnect()
                self.fault = None

    def disconnect(self) -> None:
        if self._redirection:
            os.close(self._restore())
        if self._relay:
            self._relay.close()
        self._relay = None

    def _redirect(self) -> None:
        _flush()
        with ExitStack() as unless_redirected:
            unless_redirected.callback(os.close, real := os.dup(2))
            self._relay = self._relay or _Relay()
            reading, writing = os.pipe()
            unless_redirected.callback(os.close, writing)
            try:
                self._ask([], [reading, real])
            finally:
                os.close(reading)
            if self._relay:
                self._redirection = real, writing
                unless_redirected.pop_all()
                os.dup2(writing, 2)

    def _restore(self) -> int:
        """Returns the pipe, still open. If the program has redirected descriptor 2 meanwhile, that stays."""
        assert self._redirection
        (real, pipe), self._redirection = self._redirection, None
        with suppress(OSError):
            if os.path.sameopenfile(2, pipe):
                os.dup2(real, 2)
        os.close(real)
        return pipe

    def _ask(self, audience: Sequence[Listener], descriptors: Sequence[int] = ()) -> None:
        # A finalizer that warns can get here while its thread waits for a reply.
        if self._relay is None or self._is_asking:
            return
        self._is_asking = True
        try:
            chunks = self._relay.ask([listener.request for listener in self._listeners], descriptors)
        except (OSError, EOFError):
            self._give_up("the process that reads stderr did not answer")
            return
        except BaseException:
            # The reply would be taken for that to the next request.
            self._give_up("reading stderr was interrupted")
            raise
        finally:
            self._is_asking = False
        for listener in audience:
            listener.heard += (Heard(time, data.decode(errors="replace"), len(audience) > 1) for time, data in chunks)

    def _give_up(self, reason: str) -> None:
        self.fault = reason
        self.disconnect()


def _flush() -> None:
    with suppress(AttributeError, OSError, RuntimeError, ValueError):
        sys.stderr.flush()


def _reset_after_fork() -> None:
    """A forked child gets its stderr back, and leaves its parent's relay alone."""
    global _tap
    _tap.lock = threading.RLock()
    _tap.disconnect()
    _tap.fault = "the process forked"
    _tap = _Tap()


_tap = _Tap()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
