"""Completing a compile with its compiler's conventions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from irlens_instrument.compilers.tvm.conventions import TVM
from irlens_instrument.compilers.xla.conventions import XLA
from irlens_instrument.compilers.xla.steps import TRANSLATION
from irlens_instrument.dumps.conventions import Conventions
from irlens_instrument.dumps.passes import ALL_PASSES, UNNAMED_BRANCH, Pass, PassKind

if TYPE_CHECKING:
    from irlens_instrument.dumps.model import Compile

_KNOWN = {"xla": XLA, "tvm": TVM, "tilelang": TVM}
# A directory with no manifest may come from either, and a compiler that is built on TVM may have any name.
_UNKNOWN = TVM._replace(
    kinds={TRANSLATION: "translation"},
    run_suffix=XLA.run_suffix,
    memory=XLA.memory,
    how_to_get_memory=XLA.how_to_get_memory,
)


def conventions_of(compiler: str) -> Conventions:
    return _KNOWN.get(compiler, _UNKNOWN)


def completed(compile: Compile) -> Compile:
    """Give the passes their ids. What else the reader left empty comes from the conventions."""
    conventions = conventions_of(compile.compiler)
    passes = [numbered(step, str(number), conventions) for number, step in enumerate(compile.passes, 1)]
    branches = branch_names(passes, conventions)
    stages = conventions.stages(passes) if conventions.stages else [branches[p.id] or p.pipeline for p in passes]
    roles = {
        name: role
        for pattern, role in conventions.roles.items()
        for name in filter(re.compile(pattern).fullmatch, compile.artifacts)
    }
    return replace(
        compile,
        passes=tuple(
            replace(step, stage=step.stage or stage, branch=branches[step.id])
            for step, stage in zip(passes, stages, strict=True)
        ),
        roles={**roles, **compile.roles},
        conventions=conventions,
    )


def numbered(step: Pass, pass_id: str, conventions: Conventions) -> Pass:
    """`step` with an id, a short name and a kind, for itself and for all that is nested in it."""
    name = step.short_name or short_name(step.qualified_name, conventions.namespace)
    return replace(
        step,
        id=pass_id,
        short_name=name,
        kind=_kind(name, conventions) if step.kind == "real" else step.kind,
        nested=tuple(numbered(inner, f"{pass_id}.{n}", conventions) for n, inner in enumerate(step.nested, 1)),
        follows=None if "." in pass_id else step.follows or str(int(pass_id) - 1),
    )


@cache
def short_name(qualified_name: str, namespace: str) -> str:
    return re.sub(namespace, "", qualified_name)


def branch_names(passes: Sequence[Pass], conventions: Conventions) -> dict[str, str]:
    """The branch of each numbered top-level pass, by id. It is empty before the first fork."""
    followers: dict[str | None, list[Pass]] = {}
    for step in passes:
        followers.setdefault(step.follows, []).append(step)
    names: dict[str, str] = {}
    for step in passes:
        siblings = followers[step.follows]
        if len(siblings) == 1:
            name = names.get(step.follows or "", "")
        elif known := conventions.forks.get(tuple(each.name for each in siblings)):
            name = known[siblings.index(step)]
        else:
            name = f"{UNNAMED_BRANCH}{siblings.index(step) + 1}"
        names[step.id] = step.branch or name
    return names


def _kind(name: str, conventions: Conventions) -> PassKind:
    if name == ALL_PASSES:
        return "synthetic"
    return next((kind for pattern, kind in conventions.kinds.items() if re.fullmatch(pattern, name)), "real")
