"""Every pass of a compile with its duration, from XLA's profiler."""

from __future__ import annotations

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from irlens.plugin import xla_dump
from irlens_xla import internals
from irlens_xla.names import xla_spelling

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
        self._began = time.perf_counter()
        self.seconds_after_passes: float | None = None
        """From the last pipeline to the end of the compile: buffers are assigned, and code is generated and loaded."""

    @classmethod
    def start(cls) -> Profile | None:
        """None while the user, or a compile on another thread, has the profiler. A process has only one."""
        try:
            internals.start_profiler().stop()
        except RuntimeError:
            return None
        return cls(internals.start_profiler())

    def stop(self, module: str) -> list[xla_dump.TimedPipeline]:
        """The module's root pipelines. There are none if the profiler was taken at the last moment."""
        seconds = time.perf_counter() - self._began
        try:
            data = self._session.stop_and_get_profile_data()
        except RuntimeError:
            return []
        # jaxlib warns about its own types when they are first used.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            threads = [list(line.events) for plane in data.planes for line in plane.lines]
            roots = [_nested(each) for each in threads if any(event.name == _CHECKS for event in each)]
        found = sorted((each for root in roots for each in _pipelines(root)), key=lambda each: each.start)
        # From jaxlib 0.10 on a pipeline's name ends in its module's, which tells it from another thread's.
        suffix = f" ({xla_spelling(module)})"
        found = [each for each in found if each.name.endswith(suffix)] or found
        if found:
            self.seconds_after_passes = round(max(seconds - found[-1].stop / 1e9, 0), 6)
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


def _pipelines(event: _Event) -> Iterator[_Event]:
    for inner in event.children:
        yield from [inner] if inner.children and inner.children[0].name == _CHECKS else _pipelines(inner)


def _timed(pipeline: _Event, suffix: str) -> xla_dump.TimedPipeline:
    passes = [
        xla_dump.TimedPass(
            each.name,
            (each.stop - each.start) / 1e9,
            any(inner.name == _CHECKS for inner in each.children),
            [_timed(inner, suffix) for inner in _pipelines(each) if not _is_of_other_module(inner, pipeline, suffix)],
        )
        for each in pipeline.children
        if each.name != _CHECKS and each.stop > each.start
    ]
    return xla_dump.TimedPipeline(pipeline.name.removesuffix(suffix), passes)


def _is_of_other_module(inner: _Event, outer: _Event, suffix: str) -> bool:
    """On GPU, a pass can compile small modules of its own."""
    return outer.name.endswith(suffix) and not inner.name.endswith(suffix)
