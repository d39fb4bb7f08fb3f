"""Which pass brought the subject of a finding into the program, or into its loop."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from irlens_instrument.analysis.blame.history import Change, History
from irlens_instrument.analysis.check.rule import Problem
from irlens_instrument.analysis.work import Work
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.history.hops import Culprit
from irlens_instrument.history.trails import Trail, is_partitioning, trails_in
from irlens_instrument.ir.protocol import Query, Site
from irlens_instrument.ir.traits.lineage import Lineage


class Origin(NamedTuple):
    culprit: Culprit | None = None
    """None if the dump cannot tell."""
    is_partitioner: bool = False


def origins(compile: Compile, problems: Sequence[Problem], work: Work) -> list[Origin]:
    """By the lineage, as `why` has it. For a problem that names no op's line, by the op and its source line."""
    final = branches.final(compile)
    lines = [each.line for each in problems if each.op and each.line is not None and module_of(final).ops.at(each.line)]
    followed = trails_in(compile, final, lines)
    changes = cache(lambda op: _changes(compile, op, work))
    has_lineage = bool(lines) and module_of(final).get(Lineage) is not None
    found = []
    for problem in problems:
        trail = followed.get(problem.line) if problem.op and problem.line is not None else None
        origin = _from_trail(compile, trail, problem.in_loop, has_lineage=has_lineage) if trail else Origin()
        if problem.op and origin.culprit is None and not (trail and has_lineage):
            origin = Origin(_from_history(changes(problem.op), problem))
        found.append(origin)
    return found


def _from_trail(compile: Compile, trail: Trail, in_loop: bool, *, has_lineage: bool) -> Origin:
    """A language's own lineage rewrites an op only into another form of itself, such as a library call."""
    is_partitioner = all(is_partitioning(compile, part) for part in trail.walk())
    if any(part.origin != trail.origin for part in trail.walk()):
        # The finding may be about any of the collectives that were combined.
        return Origin(None, is_partitioner)
    for hop, _, link in trail.touches:
        is_respelled = not has_lineage and link.event in ("rewritten", "lowered")
        if link.event == "introduced" or is_respelled or (in_loop and link.event == "sunk"):
            return Origin(hop.culprit, is_partitioner)
    return Origin(trail.origin, is_partitioner)


def _from_history(changes: Sequence[Change], problem: Problem) -> Culprit | None:
    """The last pass whose output has the problem's op and whose input does not. None if that is not seen."""

    def is_subject(site: Site) -> bool:
        is_placed = site.nest.depth > 0 or not problem.in_loop
        return is_placed and (not problem.source or site.source in (problem.source, None))

    for culprit, before, after, *_ in reversed(changes):
        if before is None or after is None:
            return None
        if before is not after and any(map(is_subject, after)) and not any(map(is_subject, before)):
            return culprit
    return None


def _changes(compile: Compile, op: str, work: Work) -> Sequence[Change]:
    if compile.passes and compile.start.language is branches.final(compile).language:
        # A damaged snapshot on the way does not make the finding less true.
        with suppress(InputError):
            return History(compile, Query(op=op), work).changes
    return ()
