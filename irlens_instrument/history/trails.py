"""Following instructions back through the passes. `why`, `check` and the viewer all go by these links."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from irlens_instrument.analysis.blame.history import Culprit
from irlens_instrument.analysis.scope import are_comparable
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.passes import ALL_PASSES, Pass
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.ir.protocol import Query
from irlens_instrument.ir.structure import COLLECTIVES
from irlens_instrument.ir.traits.lineage import Descent, Link

FRONTEND = Culprit(0, "frontend", "frontend")
_UNREAD = Link((), "lost", "its input or output could not be read")


class Hop(NamedTuple):
    """One change of the IR, with the innermost pass that was running."""

    culprit: Culprit
    step: Pass
    before: Snapshot
    after: Snapshot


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
        return next((module_of(hop.after).source_at(line) for hop, line, _ in self.touches), None)


def hops(compile: Compile) -> list[Hop]:
    found = []
    for top in compile.passes:
        if not (earlier := branches.followed(compile, top)).same_as(top.before):
            between = Culprit(top.index, top.id, f"between passes, before {top.name}", None, top.branch)
            found.append(Hop(between, top, earlier, top.before))
        for step, before, after in branches.innermost_changes(compile, top):
            if before is not after:
                culprit = Culprit(top.index, step.id, top.name, None if step is top else step.name, top.branch)
                found.append(Hop(culprit, step, before, after))
    return found


@lru_cache(maxsize=2)
def descent(compile: Compile, step: Pass, before: Snapshot, after: Snapshot) -> Descent | None:
    """None if either text is damaged, or in a language whose instructions cannot be followed."""
    keeps_names = not (is_lumped(compile, step) or re.search(compile.conventions.renumbering, step.name))
    return module_of(after).descent(module_of(before), keeps_names=keeps_names)


def is_lumped(compile: Compile, step: Pass) -> bool:
    return step.name == ALL_PASSES or re.fullmatch(compile.conventions.lumped, step.name) is not None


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


def surest(compile: Compile, hop: Hop, links: Sequence[tuple[int, Link]]) -> Sequence[tuple[int, Link]]:
    """After any number of passes that were not dumped, only the first collectives of their kind are surely new."""
    if any(link.event == "introduced" for _, link in links) and not are_comparable(hop.before, hop.after):
        return [(line, link if link.earlier else _UNREAD) for line, link in links]
    if not is_lumped(compile, hop.step):
        return links
    queries = [Query(op=op) for op in COLLECTIVES if not module_of(hop.before).find(Query(op=op))]
    new = {site.line for query in queries for site in module_of(hop.after).find(query)}
    lost = Link((), "lost", "the dump lacks the passes here")
    return [(line, link if link.earlier else Link((), "introduced") if line in new else lost) for line, link in links]


def links_across(compile: Compile, hop: Hop, lines: Sequence[int]) -> list[Link]:
    with suppress(InputError):
        if found := descent(compile, hop.step, hop.before, hop.after):
            return [link for _, link in surest(compile, hop, [(line, found.of(line)) for line in lines])]
    return [_UNREAD] * len(lines)
