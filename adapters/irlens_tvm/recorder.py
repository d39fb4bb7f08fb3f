"""Deciding, on each thread, where one compile ends and the next begins.

A build is one compile. Passes that the user runs outside any build are one compile for as long as each
takes the output of an earlier one, and a build of their result is the rest of it.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

from irlens_instrument.record.blocks import block_for
from irlens_instrument.record.problems import guarded
from irlens_tvm import internals
from irlens_tvm.internals import tvm
from irlens_tvm.messages import Messages
from irlens_tvm.session import Compiler, Session, compile_name


@dataclass
class _Build:
    compiler: Compiler
    cache_bypassed: bool
    has_begun: bool = False


class _Thread(threading.local):
    session: Session | None = None
    build: _Build | None = None
    builds = 0
    calls = 0
    """How many builds, and how many calls of a pass, enclose this point."""


class Recorder:
    def __init__(self) -> None:
        self.messages = Messages()
        self._thread = _Thread()
        self._instrument = _instrument(self)

    @property
    def session(self) -> Session | None:
        """The compile that this thread is building."""
        return self._thread.session if self._thread.build and self._thread.build.has_begun else None

    def begin_build(self, compiler: Compiler, *, cache_bypassed: bool = False) -> None:
        thread = self._thread
        thread.builds += 1
        if thread.builds == 1 and not thread.calls:
            thread.build = _Build(compiler, cache_bypassed)

    def end_build(self, error: BaseException | None) -> None:
        thread = self._thread
        thread.builds -= 1
        if thread.builds == 0 and thread.build:
            if thread.build.has_begun:
                self.on_session(lambda session: session.settle(error))
                thread.session = None
            thread.build = None

    def call_pass(self, original: Callable[..., Any], called: Any, mod: Any) -> Any:
        thread = self._thread
        with ExitStack() as attachment:
            with guarded("start recording a pass"):
                if not thread.calls:
                    self._choose_session(mod)
                if thread.session:
                    attachment.enter_context(internals.instrumented(self._instrument))
            with self._running():
                return original(called, mod)

    def on_session(self, action: Callable[[Session], None]) -> None:
        """A callback must never throw. After a fault, the rest of the compile goes unrecorded."""
        if session := self._thread.session:
            self._thread.session = None
            with guarded("record a pass"):
                action(session)
                self._thread.session = session
            if self._thread.session is None:
                with guarded("close the dump"):
                    session.abandon("irlens failed while recording")

    def forget_thread(self) -> None:
        self._thread.session = None

    @contextmanager
    def _running(self) -> Iterator[None]:
        thread = self._thread
        depth = thread.session.tracker.depth if thread.session else 0
        error = None
        thread.calls += 1
        try:
            yield
        except BaseException as raised:
            error = raised
            self.on_session(lambda session: session.unwind(depth, error))
            raise
        finally:
            thread.calls -= 1
            if not thread.calls and not thread.build:
                self.on_session(lambda session: session.settle(error))
                thread.session = None if error else thread.session

    def _choose_session(self, mod: Any) -> None:
        thread, build = self._thread, self._thread.build
        if build and build.has_begun:
            return
        earlier, thread.session = thread.session, None
        if not isinstance(mod, tvm.IRModule):
            return
        compiler = build.compiler if build else Compiler()
        if build:
            build.has_begun = True
        name = compile_name(mod)
        block = block_for(name)
        if (
            earlier
            and earlier.block is block
            and earlier.compiler.name == compiler.name
            and earlier.continues_with(mod)
        ):
            thread.session, earlier.compiler = earlier, compiler
        elif block:
            session = Session(block, name, compiler, self.messages)
            thread.session = session if session.open(mod, cache_bypassed=bool(build and build.cache_bypassed)) else None


@cache
def recorder() -> Recorder:
    """The one recorder, which the TileLang adapter shares."""
    return Recorder()


def _instrument(recorder: Recorder) -> Any:
    class Irlens:
        def run_before_pass(self, mod: Any, info: Any) -> None:
            caller = sys._getframe(1)
            recorder.on_session(lambda session: session.tracker.before(mod, info, caller))

        def run_after_pass(self, mod: Any, info: Any) -> None:
            recorder.on_session(lambda session: session.tracker.after(mod, info))

    return tvm.ir.instrument.pass_instrument(Irlens)()
