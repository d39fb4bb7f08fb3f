"""What one line of the program became."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from irlens_instrument.analysis.blame.history import History
from irlens_instrument.analysis.blame.search import Blame, blame_from
from irlens_instrument.analysis.kernel.table import Table
from irlens_instrument.analysis.kernel.wording import misses
from irlens_instrument.analysis.why import autotuning, kernel, reasons
from irlens_instrument.analysis.wording import pass_path
from irlens_instrument.analysis.work import Work
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of, refuse_unread
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.history.hops import Hop, hops
from irlens_instrument.history.links import descent, links_across
from irlens_instrument.history.subjects import subject_at
from irlens_instrument.history.trails import Trail, recovered, trails
from irlens_instrument.ir.kernels.activity import Activity, Miss
from irlens_instrument.ir.protocol import Query, Site
from irlens_instrument.ir.structure import COLLECTIVES, MOVING
from irlens_instrument.ir.traits.assembly import Instruction
from irlens_instrument.ir.traits.lineage import Lineage

_MOST_HOPS = 8
"""A pass of XLA may leave what it has replaced for a later one to clear away."""
_CONSTRAINT = (
    "It only asks for a sharding, which XLA hands on to the ops around it. "
    "Any collective that it causes has the line of one of those."
)
_DEAD_OR_MERGED = "The dump lacks the passes, so whether it was dropped or merged into another line's op is unknown."


class _Part(NamedTuple):
    """A collective of the final IR, or one of those that it was combined from."""

    site: Site
    name: str
    trail: Trail
    source: str | None


@dataclass(frozen=True)
class Outcome:
    blame: Blame
    source: str | None
    """The line's whole path."""
    became: Mapping[str, int] | None
    """The executions of each op, as the final IR spells it. None if they are unknown, or the line opens a loop."""
    instructions: Sequence[str]
    """The names of those that hold it and that are not inside a fusion, the collectives first."""
    reasons: Sequence[str]
    opens_loop: bool
    is_absorbed: bool
    """Whether it has no op of its own left, and another gives its result."""
    activities: Sequence[Activity] = ()
    """For a line of a kernel, what the hardware does for it."""
    loads: Sequence[Activity] = ()
    """Those in the loop that it opens."""
    spills: Sequence[Instruction] = ()

    @property
    def missed(self) -> Sequence[Miss]:
        return tuple(misses([*self.activities, *self.loads]))


def outcome(compile: Compile, query: Query, work: Work, tables: Sequence[Table] = ()) -> Outcome:
    refuse_unread(compile.frontend)
    history = History(compile, query, work)
    found = blame_from(compile, query, history)
    module = module_of(branches.final(compile))
    parts = list(_collective_parts(compile))
    own = {each: None for each in parts if each.source and query.names_source(each.source)}
    stripped = _stripped(compile, query, history, found)
    sites = list(dict.fromkeys([*(part.site for part in own), *(history.final or ()), *stripped]))
    lineage = module.get(Lineage)
    subjects = {line: lineage.subject(line) if lineage else None for line in dict.fromkeys(site.line for site in sites)}
    became: Counter[str] = Counter()
    for site in sites:
        subject = subjects[site.line]
        became[subject.opcode if subject and not site.form else site.op] += site.executions
    names = dict.fromkeys(each.kernel or each.name for each in subjects.values() if each)
    said = [*reasons.of_partitioning(compile, reasons.reshardings(compile, dict.fromkeys(each.trail for each in own)))]
    said += _nearby(compile, query, [each for each in parts if each not in own])
    said += lineage.reasons_together(list(subjects)) if lineage else ()
    said += autotuning.of_lines(compile, list(dict.fromkeys(site.line for site in sites if site.form)))
    computes = any(site.op not in MOVING for site in sites)
    is_constraint = not computes and _only_constrains(compile, query)
    is_gone = not computes and not is_constraint and (lineage is not None or found.final_count == 0)
    absorbed = list(_absorptions(compile, history)) if is_gone else []
    said += [_CONSTRAINT] if is_constraint and not said and not became else absorbed
    if found.events and found.final_count == 0 and not (became or said or found.has_every_pass):
        said.append(_DEAD_OR_MERGED)
    inside = kernel.lines_in_loop(compile, query)
    everything = [activity for table in tables for activity in table.survey.activities]
    activities = [activity for activity in everything if activity.is_from(query) and inside is None]
    in_loop = (activity for activity in everything if activity.loop and query.names_source(activity.loop))
    loads = [own for own in in_loop if own.kind == "load" and not own.is_on_chip and own not in activities]
    spills = [own for table in tables for own in table.spills or () if any(map(query.names_source, own.sources))]
    said += kernel.decisions(compile, query, history, inside, activities) if found.events else ()
    sources = (source for event in found.events for source in event.sources if query.names_source(source))
    opens_loop = inside is not None
    counts = dict(became.most_common()) if (became or found.final_count is not None) and not opens_loop else None
    source = next(sources, None)
    return Outcome(
        found,
        source,
        counts,
        list(names),
        list(dict.fromkeys(said)),
        opens_loop,
        bool(absorbed),
        activities,
        loads,
        spills,
    )


def _stripped(compile: Compile, query: Query, history: History, found: Blame) -> list[Site]:
    """The ops of the final IR that have lost their metadata, and whose lineage reaches the line."""
    module = module_of(branches.final(compile))
    if module.get(Lineage) is None:
        return []
    # Passes make hundreds of copies and conversions with no line, and following them all takes seconds.
    ignored = COLLECTIVES if any(event.kind == "lost" for event in found.events) else MOVING
    ops = {site.op for change in history.changes for site in change.after or ()} - ignored
    unplaced = [site for op in sorted(ops) for site in module.find(Query(op=op)) if site.source is None]
    sources = recovered(compile, hops(compile), (site.line for site in unplaced))
    return [site for site in unplaced if site.line in sources and query.names_source(sources[site.line])]


def _collective_parts(compile: Compile) -> Iterator[_Part]:
    """A combined collective has only the line of its first part."""
    module = module_of(branches.final(compile))
    sites = [site for op in sorted(COLLECTIVES) for site in module.find(Query(op=op))] if module.get(Lineage) else []
    names = {site.line: op.name for site in sites if (op := module.ops.at(site.line))}
    followed = dict(zip(names, trails(compile, hops(compile), list(names)), strict=True)) if names else {}
    for site in sites:
        if site.line in names:
            whole, *parts = followed[site.line].walk()
            yield _Part(site, names[site.line], whole, site.source)
            yield from (_Part(site, names[site.line], part, part.own_source()) for part in parts)


def _nearby(compile: Compile, query: Query, others: Sequence[_Part]) -> Iterator[str]:
    """The partitioner gives a collective the line of one of its two ends, and the other end is as much its cause."""
    names = {each.trail.touches[-1]: each.name for each in others if each.trail.touches}
    for touch, found in reasons.reshardings(compile, dict.fromkeys(each.trail for each in others)):
        if any(end.source and query.names_source(end.source) for end in (found.producer, found.consumer)):
            yield f"%{names[touch]} has another line, and one end here. {reasons.sentence(found)}"


def _only_constrains(compile: Compile, query: Query) -> bool:
    module = module_of(compile.start)
    lineage = module.get(Lineage)
    subjects = [lineage.subject(site.line) for site in module.find(query)] if lineage else []
    return bool(subjects) and all(each and each.is_constraint for each in subjects)


def _absorptions(compile: Compile, history: History) -> Iterator[str]:
    """What does a line's work, once a pass has taken out its last op and still needs its result."""
    for change in reversed(history.changes):
        if change.snapshots and change.before:
            module = module_of(change.snapshots[0])
            ops = (module.ops.at(site.line) for site in change.before if site.op not in MOVING)
            if lines := [op.line for op in ops if op and op.name and op.role != "move"]:
                way = hops(compile)
                last = next((number for number, hop in enumerate(way) if hop.culprit == change.culprit), None)
                with suppress(InputError):
                    back = [] if last is None else way[last::-1]
                    yield from _replaced_in(compile, back[: _MOST_HOPS if module.get(Lineage) else 1], lines)
                return


def _replaced_in(compile: Compile, back: Sequence[Hop], lines: Sequence[int]) -> Iterator[str]:
    """`back` starts with the hop that took out the ops on `lines`."""
    for number, hop in enumerate(back):
        own = lines if number else ()
        if number:
            lines = [line for link in links_across(compile, hop, own) for line in link.earlier]
        links, after = descent(compile, hop), module_of(hop.after)
        others = (line for line in map(links.stand_in, lines) if line is not None and line not in own) if links else ()
        ops = list(filter(None, map(after.ops.at, dict.fromkeys(others))))
        read = {value for op in ops for value in op.operands}
        for subject in filter(None, (subject_at(after, op.line) for op in ops if read.isdisjoint(op.results))):
            place = f", {os.path.basename(subject.source)}" if subject.source else ""
            op = subject.stands_for[0] if subject.stands_for else subject.op
            holder = f"%{subject.kernel or subject.name} ({op}{place})"
            step = f"pass {hop.culprit.pass_id}, {pass_path(hop.culprit.pass_name, hop.culprit.nested)}"
            yield f"Its result is still needed. After {step}, that comes from {holder}."
        if ops:
            return
