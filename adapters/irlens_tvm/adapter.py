"""The hooks in TVM.

An instrument on the user's `PassContext` would miss the contexts that TVM opens inside, and other threads.
So each call of a pass attaches one to whatever context is current.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from irlens_instrument.record.blocks import Block
from irlens_instrument.record.patching import patched
from irlens_tvm import internals, names
from irlens_tvm.internals import tvm
from irlens_tvm.recorder import recorder
from irlens_tvm.session import Compiler

_HOST_KINDS = ("llvm", "c")


class _Phase(threading.local):
    name = ""


class TvmAdapter:
    def __init__(self) -> None:
        self._phase = _Phase()

    def attach(self, hooks: ExitStack) -> None:
        internals.check_instruments_field()
        hooks.enter_context(internals.around_pass_call(lambda run, self, mod: recorder().call_pass(run, self, mod)))
        hooks.enter_context(names.naming_python_passes())
        hooks.enter_context(internals.around_codegen(self._codegen))
        # `tvm.compile` looks these up on each call.
        hooks.enter_context(patched(tvm.tirx, "build", partial(self._build, "tir")))
        if hasattr(tvm, "relax"):
            hooks.enter_context(patched(tvm.relax, "build", partial(self._build, "relax")))
        recorder().messages.attach(hooks)
        hooks.callback(recorder().forget_thread)

    def forget(self, block: Block) -> None:
        """TVM caches nothing."""

    def _build(self, phase: str, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        outer, self._phase.name = self._phase.name, phase
        recorder().begin_build(Compiler(phase=lambda: self._phase.name))
        error = None
        try:
            return original(*args, **kwargs)
        except BaseException as raised:
            error = raised
            raise
        finally:
            recorder().end_build(error)
            self._phase.name = outer

    def _codegen(self, original: Callable[..., Any], mod: Any, target: Any) -> Any:
        built = original(mod, target)
        if recorder().session:
            role = "host" if target.kind.name in _HOST_KINDS else "device"
            recorder().on_session(lambda session: session.generated(built, target, role))
        return built
