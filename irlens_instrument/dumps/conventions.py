"""What the names of a compiler's passes mean, and filling in from that what a dump does not say of them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from irlens_instrument.dumps.passes import ALL_PASSES, UNNAMED_BRANCH, Pass, PassKind

NOTHING = "(?!)"
"""A regex that never matches."""


class Conventions(NamedTuple):
    """Every string here is a regex. By default a name means nothing."""

    namespace: str = NOTHING
    """The start of a pass's name that is not shown."""
    run_suffix: str = NOTHING
    """The end of a pass's name that differs from run to run."""
    pipeline_prefix: str = NOTHING
    """The start of a pipeline's name that a table leaves out."""
    kinds: Mapping[str, PassKind] = {}
    """By a pass's name."""
    forks: Mapping[tuple[str, ...], tuple[str, ...]] = {}
    """The names of a fork's branches, by the exact names of their first passes."""
    stages: Callable[[Sequence[Pass]], Sequence[str]] | None = None
    """The stage of each top-level pass. Without this, it is the pass's branch or pipeline."""
    nested_passes_edit_module: bool = False
    """False if a pass may run others on a module of its own, such as a macro that it is about to inline."""
    lumped: str = NOTHING
    """The name of a step that stands for any number of passes which were not dumped."""
    renumbering: str = NOTHING
    """The name of a pass that may give one instruction's name to another."""
    partitioner: str = NOTHING
    """The name of the pass that turns shardings into collectives."""
    decisive: str = NOTHING
    """The name of a pass that decides how fast a kernel is. A summary prefers these to passes that edit more."""
    eager: str = NOTHING
    """The name of a compile that is for one of the framework's own operations."""
    folding: str = NOTHING
    """The name of a pass that computes constants."""
    logged_fusion: str = NOTHING
    """The name of the pass that writes the `fusion-log`."""
    autotuner: str = NOTHING
    """The name of a pass that times several ways to run an op, and so may choose another in each compile."""

    def short_name(self, qualified_name: str) -> str:
        return re.sub(self.namespace, "", qualified_name)

    def completed(self, steps: Sequence[Pass]) -> tuple[Pass, ...]:
        """A compile's top-level passes, numbered, and each with its branch and its stage."""
        passes = [self.numbered(step, str(number)) for number, step in enumerate(steps, 1)]
        branches = self.branch_names(passes)
        stages = self.stages(passes) if self.stages else [branches[step.id] or step.pipeline for step in passes]
        return tuple(
            replace(step, stage=step.stage or stage, branch=branches[step.id])
            for step, stage in zip(passes, stages, strict=True)
        )

    def numbered(self, step: Pass, pass_id: str) -> Pass:
        """`step` with an id, a short name and a kind, for itself and for all that is nested in it."""
        name = step.short_name or self.short_name(step.qualified_name)
        return replace(
            step,
            id=pass_id,
            short_name=name,
            kind=self._kind(name) if step.kind == "real" else step.kind,
            nested=tuple(self.numbered(inner, f"{pass_id}.{n}") for n, inner in enumerate(step.nested, 1)),
            follows=None if "." in pass_id else step.follows or str(int(pass_id) - 1),
        )

    def branch_names(self, passes: Sequence[Pass]) -> dict[str, str]:
        """The branch of each numbered top-level pass, by id. It is empty before the first fork."""
        followers: dict[str | None, list[Pass]] = {}
        for step in passes:
            followers.setdefault(step.follows, []).append(step)
        names: dict[str, str] = {}
        for step in passes:
            siblings = followers[step.follows]
            if len(siblings) == 1:
                name = names.get(step.follows or "", "")
            elif known := self.forks.get(tuple(sibling.name for sibling in siblings)):
                name = known[siblings.index(step)]
            else:
                name = f"{UNNAMED_BRANCH}{siblings.index(step) + 1}"
            names[step.id] = step.branch or name
        return names

    def _kind(self, name: str) -> PassKind:
        if name == ALL_PASSES:
            return "synthetic"
        return next((kind for pattern, kind in self.kinds.items() if re.fullmatch(pattern, name)), "real")
