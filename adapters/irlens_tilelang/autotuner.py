"""Recording what TileLang's autotuner measured, and what it chose.

It compiles on a pool of threads, and measures on others, which report here between two measurements.

If it has its answer in a cache, to tune again could choose another config, and so change the program. So the cache
answers, and the kernel that it gives is compiled once more, only to be recorded.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any

from irlens.plugin import Call, CompileWriter, Snapshot, Tuning, block_for, call_site, concealed, guarded, this_run
from irlens_tilelang import cached, compiles, internals
from irlens_tvm.entry import plain

_RECOMPILED = (
    "The program ran the autotuner's cached kernel. This is a new compile of it alone, made only for recording."
)
_NOT_LOWERED = "This config failed before its first pass, so the dump has no IR."


class _Search:
    """A run of the autotuner that no cache answered."""

    def __init__(self, tuner: Any, parameters: list[dict[str, Any]]) -> None:
        self._function = internals.tuned_function(tuner)
        self._configs = [concealed(plain(config)) for config in tuner.configs]
        self._parameters = parameters
        self._site = call_site()
        self._tuning = Tuning(internals.tuning_key(tuner), {"configs": tuner.configs})
        self._timed: list[tuple[internals.Measured, int]] = []
        self._unlowered: dict[int, BaseException] = {}
        self._name = str(getattr(self._function, "__name__", "kernel"))
        self._lock = threading.Lock()
        compiles.BY_CONFIG.update(dict.fromkeys(map(id, parameters)))
        _searches.update(dict.fromkeys(map(id, parameters), self))

    def compiled(self, indices: list[int], job: Future[Any]) -> None:
        with guarded("record a config that failed to compile"), self._lock:
            for index, error in internals.compile_errors(job, indices).items():
                if writer := compiles.BY_CONFIG.get(id(self._parameters[index])):
                    self._name = writer.header.name.removesuffix(f"_{writer.header.label}")
                    self._tuning.add(writer, self._configs[index], error=error, chosen=False)
                else:
                    self._unlowered[index] = error

    def measured(self, result: internals.Measured) -> None:
        with self._lock:
            self._name = compiles.name_of(result.kernel.prim_func)
            writer = compiles.BY_CONFIG.get(id(result.parameters))
            if block := compiles.block_of(result.kernel.prim_func):
                if writer:
                    block.dumps[result.kernel] = writer
                writer = block.dumps.get(result.kernel)
            config, chosen = self._configs[result.config], False if result.error else None
            number = self._tuning.add(writer, config, seconds=result.seconds, error=result.error, chosen=chosen)
            if writer and not result.error:
                self._timed.append((result, number))

    def end(self, result: Any) -> None:
        """`result` is None if the autotuner raised. If that is because all configs failed, each says so already."""
        for parameters in self._parameters:
            compiles.BY_CONFIG.pop(id(parameters), None)
            _searches.pop(id(parameters), None)
        with self._lock:
            for index, error in sorted(self._unlowered.items()):
                self._record_unlowered(self._configs[index], error)
            if result is None:
                return
            best = result.kernel, internals.seconds_in(result.latency)
            winners = [number for timed, number in self._timed if (timed.kernel, timed.seconds) == best]
            # A warm winner has no dump yet, unless the block records warm functions.
            if not winners and (writer := _dump_of_winner(result.kernel, result.config)):
                winners = [self._tuning.add(writer, plain(result.config), seconds=best[1])]
            self._tuning.choose(winners[0] if winners else None)

    def _record_unlowered(self, config: dict[str, Any], error: BaseException) -> None:
        """The kernel's own Python raised, so no compile began. Only the other configs show the kernel's name."""
        # It imports every language, which a tuning with no such config should not pay for.
        from irlens.plugin import TEXT

        name = internals.without_group_suffix(self._name)
        if (block := block_for(name)) is None:
            return
        writer = CompileWriter(block.settings, name, "tilelang")
        place = internals.place_of(self._function)
        writer.header.site, writer.header.config = self._site, config
        writer.header.signature = {"function": place, **this_run()}
        writer.note(_NOT_LOWERED)
        if block.open(writer, Snapshot(name, f"{place or name}\n", language=TEXT)):
            self._tuning.add(writer, config, error=error, chosen=False)
            writer.finish("failed", writer.header.tuning[-1]["error"])


class _Results:
    """Stands for the queue of results. Each is recorded first, since the last one lets the tuning end."""

    def __init__(self, queue: Any, timeout: float) -> None:
        self._queue, self._timeout = queue, timeout

    def put(self, item: Any, /, *args: Any, **kwargs: Any) -> None:
        with guarded("record a config's time"):
            result = internals.measured(item, self._timeout)
            if search := _searches.get(id(result.parameters)):
                search.measured(result)
        self._queue.put(item, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._queue, name)


class _Thread(threading.local):
    begun: list[_Search] | None = None
    """By the innermost run of an autotuner: one search, or none."""


_thread = _Thread()
_searches: dict[int, _Search] = {}
"""By the identity of the autotuner's dictionary for each of their configs."""


@contextmanager
def watching() -> Iterator[None]:
    with internals.COMPILING_CONFIGS.hooked(_compile_configs), internals.MEASURING.hooked(_measure):
        yield


def tune(call: Call) -> Any:
    count = compiles.Count()
    begun: list[_Search] = []
    outer, _thread.begun = _thread.begun, begun
    result = None
    try:
        result = call.proceed()
    finally:
        _thread.begun = outer
        with guarded("record an autotuned kernel"):
            if begun:
                begun[0].end(result)
            elif result and not count.on_this_thread:
                _record_cached(result.kernel, result.config, result.latency, internals.tuning_key(call["self"]))
    return result


def call_autotuned(original: Callable[..., Any], tuned: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A `@tilelang.autotune` function keeps its winners itself, and asks the autotuner only for new ones."""
    result = original(tuned, *args, **kwargs)
    with guarded("record an autotuned kernel"):
        kernel = result if internals.is_kernel(result) else internals.tuned_kernel(original, tuned, args, kwargs)
        _record_cached(kernel, getattr(kernel, "config", None), getattr(kernel, "latency", None), {})
    return result


def _compile_configs(call: Call) -> Any:
    search = None
    with guarded("record an autotuner's configs"):
        if _thread.begun is not None:
            search = _Search(call["self"], call["config_args"])
            _thread.begun.append(search)
    started = call.proceed()
    with guarded("record an autotuner's configs"):
        if search:
            for job, indices in internals.compile_jobs(started).items():
                job.add_done_callback(partial(search.compiled, indices))
    return started


def _measure(call: Call) -> Any:
    return call.proceed(result_queue=_Results(call["result_queue"], call["timeout"]))


def _record_cached(kernel: Any, config: Any, milliseconds: Any, key: dict[str, Any]) -> None:
    """A kernel has no config if the caller gave the tunable parameters, so that nothing was tuned."""
    writer = _dump_of_winner(kernel, config)
    if writer and config is not None and not any(measurement["chosen"] for measurement in writer.header.tuning):
        Tuning(key).add(writer, plain(config), seconds=internals.seconds_in(milliseconds), chosen=True)


def _dump_of_winner(kernel: Any, config: Any) -> CompileWriter | None:
    """It is recorded now, unless the block has it."""
    block = compiles.block_of(kernel.prim_func)
    if block is None:
        return None
    if cached.is_new(block, kernel):
        with compiles.known(config=config, note=_RECOMPILED if block.settings.bypasses_caches() else None):
            # A kernel from the disk has lost the pass configs that only its config had.
            cached.record(block, kernel, (config or {}).get("pass_configs"))
    return block.dumps.get(kernel)
