"""Recording `par_compile(executor="process")`. Its workers are told of the block, and compile despite the cache."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from irlens.plugin import Block, Call, Settings, call_site, guarded, recording_into
from irlens_tilelang import compiles, internals
from irlens_tvm.entry import plain


class _Destination(NamedTuple):
    """Where a worker is to record a kernel."""

    path: Path
    settings: Settings
    known: compiles.Known
    """What only the parent's stack shows."""


class _Task:
    """Replaces the function that the pool sends to its workers, and tells them where to record."""

    def __init__(self) -> None:
        self._original = internals.workers_task()
        self.destinations: dict[str, _Destination] = {}

    def __call__(self, *args: Any) -> Any:
        return self._original(*args)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (_in_worker, dict(self.destinations))


@contextmanager
def attached() -> Iterator[None]:
    if not internals.has_process_pool():
        yield
        return
    task = _Task()
    with (
        internals.as_workers_task(task),
        internals.CACHE_LOOKUP.hooked(partial(_look_up, task.destinations)),
        internals.WORKERS_COMPILE.hooked(_compile),
    ):
        yield


def _look_up(destinations: dict[str, _Destination], call: Call) -> Any:
    found = call.proceed()
    with guarded("record a pool of processes"):
        if internals.is_filling_process_pool():
            key, kernel = found
            destinations.pop(key, None)
            block = compiles.block_of(call["func"])
            known = compiles.Known(site=call_site(), config=plain(internals.config_in_batch(call["func"])))
            if block and (kernel is None or block.settings.bypasses_caches()):
                known["cache_bypassed"] = block.settings.bypasses_caches()
                destinations[key] = _Destination(block.path, block.settings, known)
                block.attempted += 1
                return key, None
            if block:
                with compiles.known(**known):
                    compiles.record_hit(block, call["func"], kernel)
    return found


def _in_worker(destinations: dict[str, _Destination], *args: Any) -> Any:
    with ExitStack() as stack:
        with guarded("start recording in a worker"):
            if destination := destinations.get(args[-1].key):
                stack.enter_context(recording_into(Block(destination.path, destination.settings, is_process_wide=True)))
                stack.enter_context(compiles.known(**destination.known))
        return internals.workers_task()(*args)


def _compile(call: Call) -> Any:
    count = compiles.Count()
    path = call.proceed()
    with guarded("record a kernel that is in the cache"):
        block = compiles.block_of(call["func"])
        if block and block.settings.bypasses_caches() and not count.on_this_thread:
            internals.lower_again(*(call[name] for name in internals.LOWERING_ARGUMENTS))
    return path
