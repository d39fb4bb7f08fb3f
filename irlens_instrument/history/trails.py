"""Following ops back through the passes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.history import branches
from irlens_instrument.history.hops import FRONTEND, Culprit, Hop, Way, way_to
from irlens_instrument.history.links import links_across
from irlens_instrument.ir.traits.lineage import Link


class Touch(NamedTuple):
    hop: Hop
    line: int
    """In the pass's output."""
    link: Link


@dataclass(eq=False)
class Trail:
    touches: list[Touch] = field(default_factory=list)
    """One for each hop, the last first."""
    origin: Culprit | None = None
    """None if the trail is lost."""
    start_line: int | None = None
    """For an op of the program's own, its line before the first pass."""
    parts: list[Trail] = field(default_factory=list)
    """Of the instructions that were combined with it, from the pass that did so."""

    def walk(self) -> Iterator[Trail]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def own_source(self) -> str | None:
        """For a part, the line that it had until it was combined."""
        return next((source_at(hop.after, line) for hop, line, _ in self.touches), None)


def source_at(snapshot: Snapshot, line: int) -> str | None:
    """The user's `file:line` that the op on a line has itself."""
    op = module_of(snapshot).ops.at(line)
    return op.source if op else None


def is_partitioning(compile: Compile, trail: Trail) -> bool:
    """Whether it is known to begin in the pass that partitions the program."""
    first = trail.touches[-1] if trail.touches else None
    is_new = first is not None and first.link.event == "introduced"
    return bool(first and is_new and re.fullmatch(compile.conventions.partitioner, first.hop.step.name))


def trails(compile: Compile, way: Sequence[Hop], lines: Sequence[int]) -> list[Trail]:
    """`way` leads from the frontend to the snapshot that has those lines."""
    found = [Trail() for _ in lines]
    front = list(zip(found, lines, strict=True))
    for hop in reversed(way):
        if hop.step is compile.translation:
            break
        onward: list[tuple[Trail, int]] = []
        for (trail, line), link in zip(front, links_across(compile, hop, [line for _, line in front]), strict=True):
            trail.touches.append(Touch(hop, line, link))
            if link.event == "introduced":
                trail.origin = hop.culprit
            others = [Trail() for _ in link.earlier[1:]]
            trail.parts += others
            onward += zip([trail, *others], link.earlier, strict=False)
        if not (front := onward):
            break
    # A lone text may be the output of any number of passes.
    for trail, line in front if compile.passes else ():
        trail.origin, trail.start_line = FRONTEND, line
    return found


def located(compile: Compile, snapshot: Snapshot, step: Pass | None = None) -> Callable[[int], tuple[Way, int]]:
    """Gives the way to a line, and its number at the end of that. The final IR may join several branches' ends."""
    way = way_to(compile, snapshot, step)
    if way or snapshot.same_as(compile.frontend):
        return lambda line: (way, line)
    ways = cache(lambda end: way_to(compile, end))
    places = dict(enumerate(branches.places_in_final(compile)))
    return lambda line: (ways(place[0]), place[1]) if (place := places.get(line)) else ((), line)


def trails_in(compile: Compile, snapshot: Snapshot, lines: Sequence[int]) -> dict[int, Trail]:
    """By line. Those that share a way are followed together, so that each hop is read once."""
    by_way: dict[Way, dict[int, int]] = {}
    for line, (way, own) in zip(lines, map(located(compile, snapshot), lines) if lines else (), strict=True):
        by_way.setdefault(way, {})[line] = own
    followed = (zip(own, trails(compile, way, list(own.values())), strict=True) for way, own in by_way.items())
    return {line: trail for pairs in followed for line, trail in pairs}


def recovered(compile: Compile, way: Sequence[Hop], lines: Iterable[int]) -> dict[int, str]:
    """For those of the lines whose lineage reaches a source. `way` leads to the snapshot that has them."""
    sources: dict[int, str] = {}
    front = {line: line for line in lines}
    for hop in reversed(way):
        if not front or hop.step is compile.translation:
            break
        links = zip(front, links_across(compile, hop, list(front.values())), strict=True)
        front = {}
        for line, link in links:
            if link.earlier and (source := source_at(hop.before, link.earlier[0])):
                sources[line] = source
            elif link.earlier:
                front[line] = link.earlier[0]
    return sources
