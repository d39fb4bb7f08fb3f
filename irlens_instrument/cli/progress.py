"""The `Work` of the commands."""

from __future__ import annotations

import sys
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import accumulate, pairwise

from irlens_instrument.analysis.work import Item, Result
from irlens_instrument.cli import ticker
from irlens_instrument.cli.workers import forked, worker_count

_FORK_AFTER = 0.05
_SHOW_AFTER = 1.0


def with_progress(function: Callable[[Item], Result], items: Sequence[Item], weights: Sequence[int]) -> list[Result]:
    """A `Work` that starts in this process, and shares the rest between forked ones if that takes long."""
    start = time.monotonic()
    done = [0, *accumulate(weights)]
    results: list[Result] = []
    while len(results) < len(items) and time.monotonic() - start < _FORK_AFTER:
        results.append(function(items[len(results)]))
    # Neighbouring passes share a snapshot, so each process takes one stretch.
    first, workers = len(results), worker_count()
    shares = (done[first] + (done[-1] - done[first]) * n / workers for n in range(1, workers))
    own, *others = pairwise([first, *(bisect_left(done, share, first, len(items)) for share in shares), len(items)])
    with (
        forked(function, items, [range(low, high) for low, high in others if low < high]) as collect,
        _progress_bar(start) as show,
    ):
        for position in range(*own):
            show(done[position] / (done[own[1]] or 1))
            results.append(function(items[position]))
        return results + collect()


@contextmanager
def _progress_bar(start: float) -> Iterator[Callable[[float], None]]:
    """It appears on a terminal once the work has proved slow."""
    bar = None

    def show(fraction: float) -> None:
        nonlocal bar
        if bar is None and time.monotonic() - start > _SHOW_AFTER and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            ticker.stop()
            bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
            bar.add_task("Reading passes", total=1)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=fraction)

    with ExitStack() as stack:
        yield show
