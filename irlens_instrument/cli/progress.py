"""Getting through long work: with a progress bar on a terminal, and on several cores where that pays."""

from __future__ import annotations

import os
import signal
import sys
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import accumulate, pairwise
from typing import Any

from irlens_instrument.analysis.work import Item, Result
from irlens_instrument.cli import ticker

_FORK_AFTER = 0.05
_SHOW_AFTER = 1.0
_MAX_WORKERS = 4

# A forked worker finds its job here, since functions and snapshots need not pickle.
_job: tuple[Callable[[Any], Any], Sequence[Any]]


def with_progress(function: Callable[[Item], Result], items: Sequence[Item], weights: Sequence[int]) -> list[Result]:
    """A `Work`. It starts alone, and shares out the rest once the work has proved slow."""
    start = time.monotonic()
    done = [0, *accumulate(weights)]
    results: list[Result] = []
    while len(results) < len(items) and time.monotonic() - start < _FORK_AFTER:
        results.append(function(items[len(results)]))
    # Neighbouring passes share a snapshot, so each process takes one stretch.
    first, workers = len(results), _workers()
    shares = (done[first] + (done[-1] - done[first]) * n / workers for n in range(1, workers))
    own, *others = pairwise([first, *(bisect_left(done, share, first, len(items)) for share in shares), len(items)])
    with (
        _forked(function, items, [range(*each) for each in others if each[0] < each[1]]) as collect,
        _bar(start) as show,
    ):
        for position in range(*own):
            show(done[position] / (done[own[1]] or 1))
            results.append(function(items[position]))
        return results + collect()


def _workers() -> int:
    """Forking is safe only in the plain command, on Linux: a compiler in this process has threads."""
    if sys.platform != "linux" or {"jax", "tvm"} & sys.modules.keys():
        return 1
    return min(len(os.sched_getaffinity(0)), _MAX_WORKERS)


def _work_on(stretch: range) -> list[Any]:
    function, items = _job
    return [function(items[position]) for position in stretch]


@contextmanager
def _forked(
    function: Callable[[Item], Result], items: Sequence[Item], stretches: list[range]
) -> Iterator[Callable[[], list[Result]]]:
    global _job
    if not stretches:
        yield list
        return
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
    from multiprocessing import active_children, get_context

    _job = function, items
    ignore_interrupt = (signal.SIGINT, signal.SIG_IGN)
    with ProcessPoolExecutor(len(stretches), get_context("fork"), signal.signal, ignore_interrupt) as pool:
        try:
            futures = [pool.submit(_work_on, stretch) for stretch in stretches]
            yield lambda: [result for future in futures for result in future.result()]
        except BaseException as error:
            for worker in active_children():
                worker.kill()
            if isinstance(error, BrokenExecutor):
                raise MemoryError from error
            raise


@contextmanager
def _bar(start: float) -> Iterator[Callable[[float], None]]:
    with ExitStack() as stack:
        bars: list[Any] = []

        def show(fraction: float) -> None:
            if not bars and time.monotonic() - start > _SHOW_AFTER and sys.stderr.isatty():
                from rich.console import Console
                from rich.progress import Progress

                ticker.stop()
                bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
                bars.extend((bar, bar.add_task("Reading passes", total=1)))
            if bars:
                bars[0].update(bars[1], completed=fraction)

        yield show
