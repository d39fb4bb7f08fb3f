"""One instruction's whole story."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from irlens_instrument.analysis.cost.bill import bill
from irlens_instrument.analysis.cost.figures import OpCost
from irlens_instrument.analysis.cost.rates import Rates, device_of
from irlens_instrument.analysis.instructions import find_instruction
from irlens_instrument.analysis.memory.plans import Plans
from irlens_instrument.analysis.selection import find_pass, snapshot_at
from irlens_instrument.analysis.why import autotuning, reasons
from irlens_instrument.analysis.why.launch import Execution, execution
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.history.hops import FRONTEND, Culprit, Hop
from irlens_instrument.history.links import descent
from irlens_instrument.history.trails import Trail, located, recovered, trails
from irlens_instrument.ir.choices import Contest
from irlens_instrument.ir.memory.model import Buffer
from irlens_instrument.ir.traits.lineage import Lineage, Resharding, Subject
from irlens_instrument.ir.unfused import Unfused


class Step(NamedTuple):
    """What one pass did."""

    culprit: Culprit
    event: str
    detail: str = ""
    name: str | None = None
    """The instruction's, after that pass."""


@dataclass(frozen=True)
class Story:
    subject: Subject
    introduced: Culprit | None
    """None if the trail is lost."""
    history: Sequence[Step]
    reasons: Sequence[str]
    reshardings: Sequence[Resharding]
    other_origins: Sequence[Culprit | None]
    """Of the instructions that were combined with it, where they differ from its own."""
    buffers: Sequence[Buffer]
    sources: Sequence[str]
    """Its own line, or the one that its lineage reaches, and then those of the instructions combined with it."""
    made_from: tuple[str, Culprit | None] | None
    """For an op in disguise: what it does, and where that op came from."""
    contest: Contest | None
    unfused: Unfused | None
    execution: Execution | None
    cost: OpCost | None
    """Its own, or that of the fusion that it is in."""


def story(compile: Compile, name: str, at: str) -> Story:
    snapshot = snapshot_at(compile, at)
    subject = find_instruction(compile, snapshot, name)
    lineage = module_of(snapshot).get(Lineage)
    own = lineage.reasons(subject.lines.start) if lineage else ()
    step = None if at == "final" or snapshot is compile.frontend else find_pass(compile, at)
    way, line = located(compile, snapshot, step)(subject.work_line)
    core_line = subject.stands_for[1] if subject.stands_for else line
    lines = list(dict.fromkeys([line, core_line, subject.lines.start] if subject.stands_for else [line]))
    followed = dict(zip(lines, trails(compile, way, lines), strict=True))
    trail, core = followed[line], followed[core_line]
    if (subject.consumer or not subject.source) and (earlier := recovered(compile, way, [core_line]).get(core_line)):
        subject = subject._replace(source=earlier, consumer=None)
    sources = [None if subject.consumer else subject.source, *(part.own_source() for part in list(trail.walk())[1:])]
    found = reasons.reshardings(compile, trail.walk())
    contest = autotuning.contest_of(compile, snapshot, subject, core)
    said = [*reasons.of_partitioning(compile, found), *own, *([autotuning.sentence(contest)] if contest else [])]
    started = execution(compile, subject.lines.start) if at == "final" else None
    said += autotuning.respelling(contest, started.runner.emitter) if contest and started else []
    unfused = reasons.of_fusion(compile, snapshot, subject, trail) if subject.topology is None else None
    said += [f"{'Its fusion' if subject.kernel else 'It'} {unfused.sentence}"] if unfused else []
    return Story(
        subject,
        _disguised_by(core, followed[subject.lines.start]) if subject.stands_for else trail.origin,
        [*_in_frontend(compile, trail, way), *_steps(trail)],
        list(dict.fromkeys(said)),
        [each for _, each in found],
        list(dict.fromkeys(each.origin for each in trail.walk() if each.origin != trail.origin)),
        _buffers(compile, subject.layers) if at == "final" and not subject.kernel else (),
        list(dict.fromkeys(filter(None, sources))),
        (subject.stands_for[0], core.origin) if subject.stands_for else None,
        contest,
        unfused,
        started,
        _cost(compile, snapshot, subject),
    )


def _cost(compile: Compile, snapshot: Snapshot, subject: Subject) -> OpCost | None:
    """Names are those of the whole module only in a language that has a lineage of its own."""
    names = {subject.kernel, subject.name, *subject.layers} if module_of(snapshot).get(Lineage) else ()
    with suppress(InputError):
        ops = bill(compile, snapshot, device_of(compile, Rates())).ops
        return next((op for op in ops if op.name in names or op.line == subject.lines.start), None)
    return None


def _disguised_by(core: Trail, whole: Trail) -> Culprit | None:
    """The pass that made a library call of an op, or put the fusion around it."""
    rewrites = (hop.culprit for hop, _, link in core.touches if link.event == "rewritten")
    return next(rewrites, whole.origin)


def _steps(trail: Trail) -> Iterator[Step]:
    for hop, line, link in reversed(trail.touches):
        is_still_made = hop.culprit == trail.origin and link.event != "introduced"
        if link.event and not is_still_made:
            yield Step(hop.culprit, link.event, link.detail, _name_on(hop.after, line))


def _in_frontend(compile: Compile, trail: Trail, way: Sequence[Hop]) -> Iterator[Step]:
    if (line := trail.start_line) is not None:
        detail = ""
        with suppress(InputError):
            first = way[0] if way and way[0].step is compile.translation else None
            links = first and descent(compile, first)
            if links and (earlier := links.of(line).earlier):
                detail = f"on line {earlier[0] + 1} of the {compile.frontend.language.title}"
        yield Step(FRONTEND, "introduced", detail, _name_on(compile.start, line))


def _name_on(snapshot: Snapshot, line: int) -> str | None:
    with suppress(InputError):
        return op.name if (op := module_of(snapshot).ops.at(line)) else None
    return None


def _buffers(compile: Compile, names: Sequence[str]) -> list[Buffer]:
    """A tuple's own buffer only points to its elements."""
    with suppress(InputError):
        found = Plans(compile).at("final")
        spaces = found[0].spaces if found else ()
        own = (each for space in spaces for each in space.buffers if each.name.partition("{")[0] in names)
        return [each for each in own if not each.shape.startswith("(")]
    return []
