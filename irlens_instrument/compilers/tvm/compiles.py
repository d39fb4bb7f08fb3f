"""From the passes that TVM dumped, in their order, to compiles. One dump may hold several."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from irlens_instrument.compilers.steps import Step, starts_over
from irlens_instrument.compilers.tvm import FILTER
from irlens_instrument.compilers.tvm.forks import passes_of
from irlens_instrument.compilers.tvm.functions import first_function, names_in
from irlens_instrument.compilers.tvm.nesting import by_names, own_name, without_containers
from irlens_instrument.dumps.model import Compile

Order = Literal["outer-first", "inner-first", "tree"]
"""Whether a pass is listed before or after those that it ran, or already holds them."""


def compiles_of(steps: Sequence[Step], path: Path, order: Order) -> list[Compile]:
    """`steps` may include containers."""
    if order != "tree":
        steps = by_names(steps, outer_first=order == "outer-first")
    return [_compile(group, path) for group in _groups(list(without_containers(steps)), order)]


def _compile(steps: Sequence[Step], path: Path) -> Compile:
    passes = passes_of(steps)
    frontend = passes[0].before
    is_tilelang = any(each.qualified_name.startswith("tl.") for each in passes)
    compile = Compile(
        first_function(frontend), path, "tilelang" if is_tilelang else "tvm", frontend, passes, marks_end=False
    )
    failed = [step for step in passes if step.after is None]
    return replace(compile, status="failed", error=failed[-1].error) if failed else compile


def _groups(steps: Sequence[Step], order: Order) -> Iterator[list[Step]]:
    group: list[Step] = []
    known: frozenset[str] = frozenset()
    has_forked, number = False, 0
    while number < len(steps):
        step = steps[number]
        is_foreign = bool(known and names_in(step.seen)) and known.isdisjoint(names_in(step.seen))
        if is_foreign and not has_forked and order != "tree" and (back := _return(group, known, steps, number)):
            outer = group[-1] if order == "outer-first" else steps[back]
            outer.nested, number = [*steps[number:back], *outer.nested], back
            continue
        if group and (is_foreign or _is_new(group, steps, number)):
            yield group
            group, known, has_forked = [], frozenset(), False
        group.append(step)
        has_forked |= own_name(step) == FILTER
        names = names_in(step.after or step.seen)
        known = known | names if has_forked or not names else names
        number += 1
    if group:
        yield group


def _is_new(group: Sequence[Step], steps: Sequence[Step], at: int) -> bool:
    before = steps[at].before
    return group[-1].is_failed or (not (before and before is group[-1].after) and starts_over(group, steps, at))


def _return(group: Sequence[Step], known: frozenset[str], steps: Sequence[Step], at: int) -> int | None:
    """Where the compile goes on, if the passes from `at` ran on a module that one of its own passes made."""
    back = next((n for n in range(at, len(steps)) if not known.isdisjoint(names_in(steps[n].seen))), None)
    return None if back is None or starts_over(group, steps, back) else back
