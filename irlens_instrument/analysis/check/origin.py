"""Which pass brought the subject of a finding into the program, or into its loop."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from irlens_instrument.history import branches
from irlens_instrument.analysis.blame.history import Culprit, History
from irlens_instrument.analysis.check.rule import Problem
from irlens_instrument.history.trails import Trail, hops, is_partitioning, trails
from irlens_instrument.analysis.work import Work
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.errors import InputError
from irlens_instrument.ir.protocol import Query, Site


class Origin(NamedTuple):
    culprit: Culprit | None = None
    """None if the dump cannot tell."""
    is_partitioner: bool = False
    line: int | None = None
    """Where the instruction is in the culprit's output."""


def origins(compile: Compile, problems: Sequence[Problem], work: Work) -> list[Origin]:
    """By the lineage, as `why` has it. In a language that has none, by the op and its source line."""
    final = module_of(branches.final(compile))
    lines = [each.line for each in problems if each.op and each.line is not None and final.instruction_name(each.line)]
    followed = dict(zip(lines, trails(compile, hops(compile), lines), strict=True)) if lines else {}
    histories: dict[str, History | None] = {}
    found = []
    for problem in problems:
        if problem.op and problem.line is not None and problem.line in followed:
            found.append(_from_trail(compile, followed[problem.line], problem.in_loop))
        elif problem.op:
            if problem.op not in histories:
                histories[problem.op] = _history(compile, problem.op, work)
            found.append(Origin(_from_history(histories[problem.op], problem)))
        else:
            found.append(Origin())
    return found


def _from_trail(compile: Compile, trail: Trail, in_loop: bool) -> Origin:
    is_partitioner = all(is_partitioning(compile, each) for each in trail.walk())
    if any(each.origin != trail.origin for each in trail.walk()):
        # The finding may be about any of the collectives that were combined.
        return Origin(None, is_partitioner)
    for hop, line, link in trail.touches:
        if link.event == "introduced" or (in_loop and link.event == "sunk"):
            # What changed between two passes is in the output of neither.
            return Origin(hop.culprit, is_partitioner, line if hop.after is hop.step.after else None)
    return Origin(trail.origin, is_partitioner, trail.start_line)


def _from_history(history: History | None, problem: Problem) -> Culprit | None:
    def is_subject(site: Site) -> bool:
        is_placed = site.nest.depth > 0 or not problem.in_loop
        return is_placed and (not problem.source or site.source in (problem.source, None))

    return history.origin(is_subject) if history else None


def _history(compile: Compile, op: str, work: Work) -> History | None:
    if compile.passes and compile.start.language is branches.final(compile).language:
        # A damaged snapshot on the way does not make the finding less true.
        with suppress(InputError):
            return History(compile, Query(op=op), work)
    return None
