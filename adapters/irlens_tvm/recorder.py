"""Deciding, on each thread, where one compile ends and the next begins.

A build is one compile. Passes that the user runs outside any build are one compile for as long as each
takes the output of an earlier one, and a build of their result is the rest of it.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from types import FrameType
from typing import Any

from irlens.plugin import Call, block_for, guarded, is_bisecting
from irlens_tvm import internals, threads
from irlens_tvm.builds import Build, Unit
from irlens_tvm.entry import compile_name
from irlens_tvm.internals import tvm
from irlens_tvm.session import Compiler, Session

_HOST_KINDS = ("llvm", "c")


class _Thread(threading.local):
    units: tuple[Unit, ...] = ()
    """The compiles that the running pass, or the last, belongs to. Several only where kernels were merged."""
    since = 0.0
    """The moment up to which their durations have been counted."""
    build: Build | None = None
    builds = 0
    calls = 0
    """How many builds, and how many calls of a pass, enclose this point."""


class Recorder:
    def __init__(self) -> None:
        self._thread = _Thread()
        self._instrument = _instrument(self)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset_after_fork)

    @contextmanager
    def building(self, compiler: Compiler) -> Iterator[None]:
        self.begin_build(compiler)
        try:
            yield
        except BaseException as error:
            self.end_build(error)
            raise
        self.end_build(None)

    def begin_build(self, compiler: Compiler) -> None:
        thread = self._thread
        thread.builds += 1
        if thread.builds == 1 and not thread.calls:
            thread.build, thread.since = Build(compiler), time.perf_counter()

    def end_build(self, error: BaseException | None) -> None:
        thread = self._thread
        thread.builds -= 1
        if thread.builds == 0 and thread.build:
            build, thread.build = thread.build, None
            if build.units:
                self._count_time()
                thread.units = ()
            for unit in build.units:
                unit.finish(error)

    def call_pass(self, call: Call) -> Any:
        thread = self._thread
        with ExitStack() as attachment:
            with guarded("start recording a pass"):
                if not thread.calls:
                    self._choose_units(call["mod"])
                    for unit in thread.units:
                        unit.notify(Session.configure)
                if any(unit.session for unit in thread.units):
                    attachment.enter_context(internals.instrumented(self._instrument))
            with self._running():
                result = call.proceed()
        if thread.build and not thread.calls:
            with guarded("record a pass"):
                thread.build.note_output(thread.units, result)
        return result

    def generate_code(self, generate: Callable[[], Any], target: Any, role: str | None = None) -> Any:
        """Run code generation and record its result.

        What a pass such as `FoldConstant` builds for itself is left out.
        """
        thread = self._thread
        if thread.calls or not (thread.build and thread.build.units):
            return generate()
        brief = [unit.session for unit in thread.units if unit.session and unit.session.is_brief]
        # If that fails it is tried again at the end, where a failure is reported.
        with threads.started([generate, *(session.print_ends for session in brief)]), _noting_failure(thread.units):
            began = time.perf_counter()
            built = generate()
            seconds = time.perf_counter() - began
        for unit in thread.units:
            unit.notify(lambda session: session.generated(built, target, role or _role_of(target), seconds))
        return built

    def on_pass(self, mod: Any, action: Callable[[Session, Any], None]) -> None:
        """Show each compile its own part of the module."""
        units = self._thread.units
        for unit in units:
            unit.show(mod, action, is_merged=len(units) > 1)

    def skips(self, info: Any, caller: FrameType) -> bool:
        """Kernels that were merged run a pass together, so it is skipped if it is off for any of them."""
        with guarded("skip a pass"):
            answers = [unit.session.skips(info, caller) for unit in self._thread.units if unit.session]
            return any(answers)
        return False

    def reset_thread(self) -> None:
        self._thread.units = ()

    def _reset_after_fork(self) -> None:
        """Clear the state in a forked child, whose compiles are not part of the pass that forked it."""
        self._thread = _Thread()

    @contextmanager
    def _running(self) -> Iterator[None]:
        thread = self._thread
        depth = next((unit.session.tracker.depth for unit in thread.units if unit.session), 0)
        error = None
        thread.calls += 1
        try:
            with _noting_failure(thread.units if thread.calls == 1 else ()):
                yield
        except BaseException as raised:
            error = raised
            for unit in thread.units:
                unit.notify(lambda session: session.unwind(depth, error))
            raise
        finally:
            thread.calls -= 1
            if not thread.calls and not thread.build:
                self._count_time()
                for unit in thread.units:
                    unit.finish(error)
                thread.units = () if error else thread.units

    def _count_time(self) -> None:
        thread, now = self._thread, time.perf_counter()
        for unit in thread.units:
            if unit.session:
                unit.session.seconds += now - thread.since
        thread.since = now

    def _choose_units(self, mod: Any) -> None:
        thread, build = self._thread, self._thread.build
        if build and build.units:
            self._count_time()
            thread.units = build.units_of(mod, thread.units) or (build.add(mod, self._session_for(mod, None)),)
            return
        earlier, thread.units = next((unit.session for unit in thread.units), None), ()
        if not build:
            thread.since = time.perf_counter()
        if isinstance(mod, tvm.IRModule):
            session = self._session_for(mod, earlier)
            thread.units = (build.add(mod, session) if build else Unit(session),)

    def _session_for(self, mod: Any, earlier: Session | None) -> Session | None:
        build = self._thread.build
        compiler = build.compiler if build else Compiler()
        with guarded("start recording a compile"):
            name = compile_name(mod)
            block = block_for(name) or block_for(compiler.users_name(name))
            is_alike = earlier and earlier.block is block and earlier.compiler.name == compiler.name
            if earlier and is_alike and earlier.continues_with(mod):
                earlier.compiler = compiler
                return earlier
            if block:
                session = Session(block, name, compiler)
                if session.open(mod, earlier):
                    return session
        return None


@cache
def recorder() -> Recorder:
    """The one recorder, which the TileLang adapter shares."""
    return Recorder()


@contextmanager
def _noting_failure(units: tuple[Unit, ...]) -> Iterator[None]:
    """A build of several kernels catches the failure of one, and goes on with the others."""
    for unit in units:
        unit.error = None
    try:
        yield
    except BaseException as error:
        for unit in units:
            unit.error = error
        raise


def _role_of(target: Any) -> str:
    return "host" if target.kind.name in _HOST_KINDS else "device"


def _instrument(recorder: Recorder) -> Any:
    class Irlens:
        def run_before_pass(self, mod: Any, info: Any) -> None:
            caller = sys._getframe(1)
            recorder.on_pass(mod, lambda session, part: session.tracker.before(part, info, caller))

        def run_after_pass(self, mod: Any, info: Any) -> None:
            recorder.on_pass(mod, lambda session, part: session.tracker.after(part, info))

    class OnTrial(Irlens):
        def should_run(self, mod: Any, info: Any) -> bool:
            return not recorder.skips(info, sys._getframe(1))

    return tvm.ir.instrument.pass_instrument(OnTrial if is_bisecting() else Irlens)()
