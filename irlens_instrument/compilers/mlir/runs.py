"""From the dumps of a log to the runs of its passes: which belong together, which are nested, and in which compile."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from irlens_instrument.compilers.mlir.diagnostics import Output
from irlens_instrument.compilers.steps import Step, starts_over
from irlens_instrument.ir.mlir.parts import Anchor


@dataclass(eq=False)
class Run(Step):
    """One pass on one operation. Its snapshots are the whole module if `is_whole`, and else that operation."""

    anchor: Anchor | None = None
    """None for a pass on the whole module."""
    is_whole: bool = True
    functions: Mapping[Anchor, int] = field(default_factory=dict)
    """In the last of its snapshots."""
    outputs: list[Output] = field(default_factory=list)
    """What was printed while it ran."""
    later: Output = field(default_factory=Output)
    """What was printed after it, while no known pass ran."""
    is_cut_after: bool = False
    """Whether the next dump does not end, and so is left out."""
    inner: list[Run] = field(default_factory=list)


def runs_of(dumps: Sequence[Run]) -> list[Run]:
    """Join the dump of each pass's input with that of its output."""
    runs: list[Run] = []
    started: dict[tuple[str, Anchor | None], Run] = {}
    for dump in dumps:
        key = dump.short_name, dump.anchor
        if dump.before:
            dump.is_failed = dump.outputs[0].is_abort
            started[key] = dump
            runs.append(dump)
        elif not dump.after:
            for last in runs[-1:]:
                last.is_cut_after = True
        elif (run := started.pop(key, None)) and not _are_unrelated(run.functions, dump.functions):
            _take_inner(runs, run)
            run.after, run.later, run.is_failed, run.functions = dump.after, dump.later, dump.is_failed, dump.functions
        else:
            # What lies before a pass's output is its own, unless threads ran: their messages follow all their dumps.
            if runs and (dump.is_failed or (runs[-1].is_whole and dump.is_whole)):
                dump.outputs, runs[-1].later = [runs[-1].later], Output()
            runs.append(dump)
    return runs


def _take_inner(runs: list[Run], outer: Run) -> None:
    """Other threads may have run passes on other operations meanwhile."""
    start = next((number + 1 for number in reversed(range(len(runs))) if runs[number] is outer), len(runs))
    own = {each.symbol for each in outer.functions}
    later, runs[start:] = runs[start:], []
    for run in later:
        is_inside = outer.anchor is None or run.anchor == outer.anchor or (run.anchor and run.anchor.symbol in own)
        (outer.inner if is_inside else runs).append(run)


def by_compile(runs: Sequence[Run]) -> Iterator[list[Run]]:
    """Nothing is printed between two compiles."""
    group: list[Run] = []
    module: Run | None = None
    for number, run in enumerate(runs):
        if group and (_is_other_module(module, group[-1], run) or _is_again(group, runs, number)):
            yield group
            group, module = [], None
        group.append(run)
        module = run if run.is_whole else module
    if group:
        yield group


def _is_other_module(module: Run | None, last: Run, run: Run) -> bool:
    # When one function fails, the other threads go on.
    if last.is_failed and (run.anchor is None or last.anchor is None or last.is_whole):
        return True
    if module is None or not module.functions or not run.functions:
        return False
    if not run.is_whole:
        return (
            module is last
            and module.after is not None
            and run.anchor in run.functions
            and run.anchor not in module.functions
        )
    is_continued = run.before is not None and run.before is last.after
    return not is_continued and _are_unrelated(module.functions, run.functions)


def _is_again(group: Sequence[Run], runs: Sequence[Run], at: int) -> bool:
    run = runs[at]
    if (run.name, run.anchor) != (group[0].name, group[0].anchor):
        return False
    # What other threads did to other functions says nothing about this one.
    earlier, later = (
        [each for each in side if each.is_whole or each.anchor == run.anchor] for side in (group, runs[at:])
    )
    if run.before and (run.is_whole == earlier[-1].is_whole) and earlier[-1].after:
        # In a log of every pass, each input is the output before it.
        is_of_every_pass = len(earlier) > 1 and all(a.after is b.before for a, b in pairwise(earlier))
        if is_of_every_pass or run.before is earlier[-1].after:
            return run.before is not earlier[-1].after
    return starts_over(earlier, later, 0)


def _are_unrelated(one: Mapping[Anchor, int], other: Mapping[Anchor, int]) -> bool:
    return bool(one and other) and {each.symbol for each in one}.isdisjoint(each.symbol for each in other)
