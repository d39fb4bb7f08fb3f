"""The stage of XLA that each top-level pass belongs to."""

from __future__ import annotations

import re
from collections.abc import Sequence

from irlens_instrument.compilers.xla.steps import SCHEDULING, TRANSLATION
from irlens_instrument.dumps.passes import Pass

FRONTEND = "frontend"
INDEPENDENT = "target-independent"
SPMD = "SPMD partitioning"
LAYOUT = "target-specific (layout)"
SPECIFIC = "target-specific"
FUSION = "target-specific (fusion)"
SCHEDULE = "scheduling"

# The names of XLA's root pipelines on CPU and GPU, and of the pipelines in the GPU's `root`.
_PIPELINES = {
    INDEPENDENT: "async-collective|pre-spmd-partitioner|annotate-host-compute|host-compute|SubbytePacker_pipeline"
    "|HLO_passes_through_layout_assignment|optimization|collective-optimizations",
    SPMD: "spmd-partitioner|sharding-removal",
    LAYOUT: "layout_assignment|layout_normalization|hlo_normalization|post-layout_assignment"
    r"|\w+_post-layout_assignment\w*",
    SPECIFIC: "conv_canonicalization|dot-library-passes|async-collective-conversion|config-assigner|autotuner"
    "|collective-schedule-linearizer|async-wrapper|propagate-call-metadata|invariant-checkers",
    FUSION: r"HLO_passes_after_layout_assignment|dynamic-slice|(pre-|post-|horizontal_)?fusion[\w-]*",
    SCHEDULE: r"HLO_passes_after_scheduling|(pre|post)-schedul[\w-]+|latency-hiding-scheduler|scheduled-gpu-module"
    "|GPU-ir-emit-prepare",
}


def stages(passes: Sequence[Pass]) -> list[str]:
    """One for each top-level pass. A pipeline that is not known is a stage of its own."""
    found: list[str] = []
    for step in passes:
        stage = _stage(step)
        # On CPU, one pipeline holds both the generic passes and the assignment of layouts.
        in_layout = step.name == "layout-assignment" or found[-1:] == [LAYOUT]
        found.append(LAYOUT if in_layout and stage == INDEPENDENT else stage or "".join(found[-1:]))
    return found


def _stage(step: Pass) -> str:
    if step.name in (TRANSLATION, SCHEDULING):
        return FRONTEND if step.name == TRANSLATION else SCHEDULE
    pipeline = step.name if step.pipeline == "root" else step.pipeline
    return next((stage for stage, names in _PIPELINES.items() if re.fullmatch(names, pipeline)), pipeline)
