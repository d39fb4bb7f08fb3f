"""The hooks in TVM.

An instrument on the user's `PassContext` would miss the contexts that TVM opens inside, and other threads.
So each call of a pass attaches one to whatever context is current.
"""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial
from typing import Any

from irlens.plugin import Call, PerThread, attach_optional
from irlens_tvm import internals, messages, names
from irlens_tvm.internals import tvm
from irlens_tvm.recorder import recorder
from irlens_tvm.session import Compiler

_phase = PerThread("")


class TvmAdapter:
    def attach(self, hooks: ExitStack) -> None:
        internals.check_instruments_field()
        hooks.enter_context(internals.PASS_CALL.hooked(recorder().call_pass))
        optional = partial(attach_optional, hooks, "tvm")
        optional(names.naming_python_passes, "Passes made from Python functions keep names such as pass_fn")
        optional(partial(internals.CODEGEN.hooked, self._codegen), "The generated code is not recorded")
        phases = {"tirx": "tir", "relax": "relax"} if hasattr(tvm, "relax") else {"tirx": "tir"}
        for dialect, phase in phases.items():
            hook = partial(internals.BUILDS[dialect].hooked, partial(self._build, phase))
            optional(hook, f"A {dialect}.build may be recorded as several compiles, without its generated code")
        messages.attach(hooks)
        hooks.callback(recorder().reset_thread)

    def _build(self, phase: str, call: Call) -> Any:
        with _phase.set_to(phase), recorder().building(Compiler(phase=lambda: _phase.value)):
            return call.proceed()

    def _codegen(self, call: Call) -> Any:
        return recorder().generate_code(call.proceed, call["target"])
