"""Completing a `.*` dump, which has only the passes that reported a change, from a profile that has them all."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from irlens_instrument.compilers.xla.files import PIPELINE_END, PIPELINE_START, Step

_FILTERS = (
    "xla_disable_hlo_passes",
    "xla_enable_hlo_passes_only",
    "xla_disable_all_hlo_passes",
    "xla_run_hlo_passes_starting_from",
)


class TimedPipeline(NamedTuple):
    name: str
    passes: Sequence[TimedPass]


class TimedPass(NamedTuple):
    name: str
    seconds: float
    reported_change: bool
    pipelines: Sequence[TimedPipeline]


def skips_passes(options: Mapping[str, str] | None) -> bool:
    """jaxlib 0.12 profiles a pass that it skips just as one that ran and did nothing."""
    return options is None or any(options.get(name, "") not in ("", "false") for name in _FILTERS)


def completed(dumped: Sequence[Step], pipelines: Sequence[TimedPipeline]) -> list[Step] | None:
    """The steps that `.+` would have dumped. None unless the profile accounts for exactly the steps that were."""
    waiting, steps = deque(dumped), list[Step]()
    for step, was_dumped in _expected(pipelines):
        # A snapshot that a pass wrote itself names that pass as its pipeline.
        while waiting and waiting[0].before is None and (was_dumped or waiting[0].pipeline == step.after):
            steps.append(waiting.popleft())
        if not was_dumped:
            steps.append(step._replace(path=steps[-1].path))
        elif waiting and (waiting[0].pipeline, waiting[0].after) == (step.pipeline, step.after):
            steps.append(step._replace(path=waiting.popleft().path))
        else:
            return None
    return None if any(step.before is not None for step in waiting) else [*steps, *waiting]


def _expected(pipelines: Sequence[TimedPipeline]) -> Iterator[tuple[Step, bool]]:
    for pipeline in pipelines:
        name = _as_in_files(pipeline.name)
        names = [*(_as_in_files(each.name) for each in pipeline.passes), PIPELINE_END]
        yield Step(0, name, PIPELINE_START, names[0], Path()), True
        for position, each in enumerate(pipeline.passes):
            yield from _expected(each.pipelines)
            yield Step(0, name, names[position], names[position + 1], Path(), each.seconds), each.reported_change


def _as_in_files(name: str) -> str:
    return re.sub(r"[/\\\[\] ]", "_", name)
