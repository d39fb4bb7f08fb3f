"""Making Triton's compiles the children of the graph that they are for, also in Inductor's worker processes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from irlens.plugin import (
    Adoption,
    Block,
    Call,
    PerThread,
    Settings,
    adopting,
    find,
    guarded,
    hooked,
    patched,
    recording_into,
    torch_dump,
)
from irlens_torch import dynamo


class Destination(NamedTuple):
    path: Path
    settings: Settings
    adoption: Adoption


class Kernels:
    def __init__(self) -> None:
        self._current: PerThread[Destination | None] = PerThread(None)
        self._by_file: dict[str, Destination] = {}
        """Inductor compiles further configs of a kernel when it first runs."""

    @contextmanager
    def attached(self) -> Iterator[None]:
        compiler = find("torch._inductor.async_compile:AsyncCompile")
        pools = "torch._inductor.compile_worker.subproc_pool:SubprocPool", "concurrent.futures:ProcessPoolExecutor"
        with ExitStack() as hooks:
            hooks.enter_context(hooked(compiler, "triton", self._compile, "kernel_name", "source_code"))
            for pool in pools:
                hooks.enter_context(patched(find(pool), "submit", self._submit))
            yield

    def configs(self) -> Any:
        autotuner = find("torch._inductor.runtime.triton_heuristics:CachingAutotuner")
        return hooked(autotuner, "_precompile_config", self._compile_config)

    def _compile(self, call: Call) -> Any:
        destination = None
        if session := dynamo.SESSION.value:
            with guarded("record a kernel as a child"):
                op = torch_dump.op_name(call["kernel_name"], session.taken) if session.is_generating else None
                adoption = session.writer.adoption(op)
                # An autotuner compiles hundreds of candidates, of which one runs.
                adoption = adoption if op else adoption._replace(level="final")
                destination = Destination(session.block.path, session.block.settings, adoption)
                self._by_file[_digest(call["source_code"])] = destination
        with self._current.set_to(destination):
            return call.proceed()

    def _compile_config(self, call: Call) -> Any:
        file = str(getattr(call["self"], "filename", ""))
        destination = self._current.value or self._by_file.get(Path(file).stem)
        with adopting(destination.adoption) if destination else ExitStack():
            return call.proceed()

    def _submit(self, submit: Callable[..., Any], pool: Any, task: Any, /, *args: Any, **kwargs: Any) -> Any:
        destination = self._current.value
        return submit(pool, partial(in_worker, destination, task) if destination else task, *args, **kwargs)


def _digest(source: str) -> str:
    """The name of the file from which Inductor loads a kernel."""
    return str(find("torch._inductor.codecache:get_hash")(source.strip()))


def in_worker(destination: Destination, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with ExitStack() as stack:
        with guarded("start recording in a worker"):
            stack.enter_context(recording_into(Block(destination.path, destination.settings, is_process_wide=True)))
            stack.enter_context(adopting(destination.adoption))
        return task(*args, **kwargs)
