"""Every pass of a compile with its duration, from XLA's profiler."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from irlens_instrument.dumps.xla_timing import TimedPass, TimedPipeline
from irlens_xla import internals

# A pipeline runs these at its start, and after each pass that reports a change.
_CHECKS = "RunInvariantCheckers"


@dataclass
class _Event:
    name: str
    start: float
    stop: float
    children: list[_Event] = field(default_factory=list)


class Profile:
    def __init__(self, session: Any) -> None:
        self._session = session

    @classmethod
    def start(cls) -> Profile | None:
        """None while the user, or a compile on another thread, has the profiler. A process has only one."""
        try:
            internals.start_profiler().stop()
        except RuntimeError:
            return None
        return cls(internals.start_profiler())

    def stop(self, module: str) -> list[TimedPipeline]:
        """The module's root pipelines. There are none if the profiler was taken at the last moment."""
        try:
            data = self._session.stop_and_get_profile_data()
        except RuntimeError:
            return []
        suffix = f" ({module})"
        # jaxlib warns about its own types when they are first used.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            threads = [list(line.events) for plane in data.planes for line in plane.lines]
            roots = [_nested(each) for each in threads if any(event.name.endswith(suffix) for event in each)]
        found = sorted((each for root in roots for each in _pipelines(root, suffix)), key=lambda each: each.start)
        return [_timed(pipeline, suffix) for pipeline in found]


def _nested(events: list[Any]) -> _Event:
    """One thread's events as a tree."""
    around = [_Event("", 0, float("inf"))]
    for each in sorted(events, key=lambda each: (each.start_ns, -each.duration_ns)):
        while around[-1].stop <= each.start_ns:
            around.pop()
        around[-1].children.append(event := _Event(each.name, each.start_ns, each.start_ns + each.duration_ns))
        around.append(event)
    return around[0]


def _pipelines(event: _Event, suffix: str) -> Iterator[_Event]:
    for inner in event.children:
        yield from [inner] if inner.name.endswith(suffix) else _pipelines(inner, suffix)


def _timed(pipeline: _Event, suffix: str) -> TimedPipeline:
    passes = [
        TimedPass(
            each.name,
            (each.stop - each.start) / 1e9,
            any(inner.name == _CHECKS for inner in each.children),
            [_timed(inner, suffix) for inner in _pipelines(each, suffix)],
        )
        for each in pipeline.children
        if each.name != _CHECKS and each.stop > each.start
    ]
    return TimedPipeline(pipeline.name.removesuffix(suffix), passes)
