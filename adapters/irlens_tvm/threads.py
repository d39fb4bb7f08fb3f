"""Running TVM's printer and hash on several cores. Both release the GIL, and only read the IR."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Result = TypeVar("Result")

_MAX_THREADS = 8
# The printer recurses, and under `ulimit -s unlimited` a thread would get only 2 MB.
_STACK = 256 << 20

_stack_size_lock = threading.Lock()


def cores() -> int:
    return min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, _MAX_THREADS)


@contextmanager
def started(jobs: Sequence[Callable[[], Result]]) -> Iterator[Sequence[Callable[[], Result]]]:
    """For each job, a function that gives its result. The first job runs on this thread, when it is asked for.

    No thread outlives the block, since the next pass may mutate what they read.
    """
    if min(len(jobs), cores()) < 2:
        yield jobs
        return
    with ThreadPoolExecutor(cores(), "irlens") as pool:
        results = jobs
        with _stack_size_lock:
            usual = threading.stack_size(_STACK)
            try:
                results = [jobs[0], *(pool.submit(job).result for job in jobs[1:])]
            except RuntimeError:  # No more threads can be had, or Python is shutting down.
                pool.shutdown(cancel_futures=True)
            finally:
                threading.stack_size(usual)
        yield results
