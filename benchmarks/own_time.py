"""Compile one workload at level `final`, and print the compiler's seconds and irlens's own, its imports included.

Usage: own_time.py WORKLOAD [LEVEL]

A machine's noise is larger than what irlens takes, so this does not compare two runs. A clock runs from each entry
into irlens until the compiler is called again. What XLA spends on writing its dump is on the compiler's side.
"""

from __future__ import annotations

import functools
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from compile_once import prepare


class Clock:
    def __init__(self) -> None:
        self.seconds = {"irlens": 0.0, "compiler": 0.0}
        self._running, self._since = "irlens", time.perf_counter()

    def switch(self, side: str) -> str:
        now, earlier = time.perf_counter(), self._running
        self.seconds[earlier] += now - self._since
        self._running, self._since = side, now
        return earlier

    @contextmanager
    def charging(self, side: str) -> Iterator[None]:
        earlier = self.switch(side)
        try:
            yield
        finally:
            self.switch(earlier)

    def wrap(self, side: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def timed(*args: Any, **kwargs: Any) -> Any:
            if threading.current_thread() is not threading.main_thread():
                return function(*args, **kwargs)
            with self.charging(side):
                return function(*args, **kwargs)

        return timed

    def around(self, hook: Callable[..., Any], position: int) -> Callable[..., Any]:
        """The hook's argument at `position` is the function that goes on into the compiler."""

        def timed(*args: Any, **kwargs: Any) -> Any:
            onward = self.wrap("compiler", args[position])
            return hook(*args[:position], onward, *args[position + 1 :], **kwargs)

        return self.wrap("irlens", timed)


def time_hooks(clock: Clock) -> None:
    """Every hook that replaces a function goes through `patched` or `rerouted`."""
    from irlens_instrument.record import patching

    patched, rerouted = patching.patched, patching.rerouted
    patching.rerouted = lambda owner, name, hook, *rest: rerouted(owner, name, clock.wrap("irlens", hook), *rest)
    patching.Call.proceed = clock.wrap("compiler", patching.Call.proceed)  # type: ignore[method-assign]
    patching.patched = lambda owner, name, around: patched(owner, name, clock.around(around, 0))


def time_callbacks(clock: Clock) -> None:
    """TVM's instrument, TileLang's tool and Triton's stages are called by the compiler."""
    if module := sys.modules.get("irlens_triton.session"):
        module.Session.run_stage = clock.around(module.Session.run_stage, 2)
    if module := sys.modules.get("irlens_tvm.recorder"):
        recorder = module.Recorder
        recorder.generate_code = clock.around(recorder.generate_code, 1)
        for name in ("on_pass", "begin_build", "end_build"):
            setattr(recorder, name, clock.wrap("irlens", getattr(recorder, name)))


def main() -> None:
    workload, _, size = sys.argv[1].partition(":")
    compile = prepare(workload, int(size), "none", "")
    assert not any(name.startswith("irlens") for name in sys.modules)
    clock = Clock()
    import irlens

    time_hooks(clock)
    with irlens.trace("dump", level=sys.argv[2] if sys.argv[2:] else "final"):  # type: ignore[arg-type]
        time_callbacks(clock)
        clock.wrap("compiler", compile)()
    clock.switch("irlens")
    print(f"{clock.seconds['compiler']:.4f} {clock.seconds['irlens']:.4f}")


if __name__ == "__main__":
    main()
