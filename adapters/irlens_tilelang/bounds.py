"""Where a TileLang compile begins and ends, which pipeline it is in, and the code that it generates."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

from irlens.plugin import Call, PerThread, attach_optional, find
from irlens_tilelang import compiles, internals
from irlens_tvm.recorder import recorder

_TOOL = "irlens"
_LOOSE = "Its passes are recorded as TVM's, a compile may come in parts, and there is no generated code"
_pipeline = PerThread("")


def attach(hooks: ExitStack) -> None:
    optional = partial(attach_optional, hooks, "tilelang")
    if find_spec("tilelang.instrumentation"):
        optional(_as_instrumentation_tool, _LOOSE)
        return
    optional(partial(internals.around_lowerings, _lower), _LOOSE)
    optional(partial(internals.PIPELINE.hooked, _run_pipeline), "Its passes have no pipeline")
    optional(partial(internals.DEVICE_CODEGEN.hooked, _generate_for_device), "The device's code is not recorded")
    optional(partial(internals.HOST_CODEGEN.hooked, _generate_for_host), "The host's code is not recorded")


@contextmanager
def _as_instrumentation_tool() -> Iterator[None]:
    """Follow compiles through TileLang's instrumentation interface, which it has from 0.1.14 on."""
    instrumentation = find("tilelang.instrumentation")
    compiler = compiles.compiler(lambda: instrumentation.current_pass_phase() or "")

    class Tool(find("tilelang.instrumentation:PassInstrumentationTool")):  # type: ignore[misc]
        def __init__(self) -> None:
            compiles.Count.add_one()
            recorder().begin_build(compiler)

        def run_codegen(self, event: Any, next_call: Callable[[], Any]) -> Any:
            role = getattr(event, "role", None) or ("host" if internals.is_generating_host_code() else "device")
            return recorder().generate_code(next_call, getattr(event, "target", None), role)

        def finish(self, error: BaseException | None) -> None:
            recorder().end_build(error)

    instrumentation.register_pass_instrumentation_tool(_TOOL, Tool)
    try:
        yield
    finally:
        instrumentation.unregister_pass_instrumentation_tool(_TOOL)


def _lower(call: Call) -> Any:
    compiles.Count.add_one()
    with recorder().building(compiles.compiler(lambda: _pipeline.value)):
        return call.proceed()


def _run_pipeline(call: Call) -> Any:
    with _pipeline.set_to(f"pipeline_{getattr(call['self'], 'name', '')}"):
        return call.proceed()


def _generate_for_device(call: Call) -> Any:
    return recorder().generate_code(call.proceed, call["target"], "device")


def _generate_for_host(call: Call) -> Any:
    return recorder().generate_code(call.proceed, call["target_host"], "host")
