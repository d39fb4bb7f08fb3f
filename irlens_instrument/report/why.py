"""`irlens why`, as text and as JSON."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby

from irlens_instrument.analysis.blame.churn import folded
from irlens_instrument.analysis.finding import executions
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.kernel.wording import by_loop, described, misses, spills_in_words, where
from irlens_instrument.analysis.why.instruction import Step, Story
from irlens_instrument.analysis.why.line import Outcome
from irlens_instrument.analysis.wording import pass_path
from irlens_instrument.history.hops import Culprit
from irlens_instrument.ir.choices import Contest
from irlens_instrument.ir.memory.model import Buffer, known_sum
from irlens_instrument.ir.traits.lineage import Resharding, Subject
from irlens_instrument.ir.unfused import Unfused
from irlens_instrument.phrases import command, counted, listed, size
from irlens_instrument.report import cost, kernel, launch
from irlens_instrument.report.blame import event_row, forms
from irlens_instrument.report.check import introduced
from irlens_instrument.report.records import fields_of
from irlens_instrument.report.terminal import Cell, Pen

_STYLES = {"introduced": "green", "lost": "red", "renamed": "dim"}
_MOST_REASONS = 4
_MOST_ROWS = 14


def story_as_text(story: Story, pen: Pen) -> Iterator[str]:
    subject = story.subject
    yield pen(f"%{subject.name}", "bold") + pen(f": {subject.op} {textwrap.shorten(subject.shape, 90)}".rstrip())
    consumer = f" (it has none, and this is its consumer's, %{subject.consumer})" if subject.consumer else ""
    among = "between the pairs" if subject.op.startswith(("collective-permute", "send", "recv")) else "in groups"
    facts = {
        "its fusion" if subject.kernel else "mainly": story.cost and cost.in_one_line(story.cost),
        "holds": listed([f"{count} {op}" for op, count in subject.contents.items()], 8),
        "runs": _where(subject),
        "moves": f"{size(subject.bytes)} per device, {among} {subject.topology}" if subject.topology else "",
        "source": listed(story.sources, 6) or (f"{subject.source}{consumer}" if subject.source else "unknown"),
        "op_name": subject.op_name or "",
        "introduced": _origin(story),
        "buffer": _buffers(story.buffers),
        **(launch.as_facts(story.execution) if story.execution else {}),
    }
    yield from pen.facts(facts)
    yield from _reasons([*story.reasons, *_round_trip(story.unfused)], pen)
    if rows := list(_rows(story.history)):
        yield ""
        yield from pen.table([">#", "pass", "event", "how"], rows)


def outcome_as_text(outcome: Outcome, subject: str, pen: Pen, *, with_passes: bool) -> Iterator[str]:
    blame = outcome.blame
    yield pen(outcome.source or subject, "bold")
    loads = grouped(outcome.loads, lambda activity: os.path.basename(activity.source or "no line"))
    facts = {
        **_does(outcome),
        **{place: "; ".join(described(own)) for place, own in loads.items()},
        "spills": spills_in_words(outcome.spills) if outcome.spills else "",
        "became": "" if outcome.opens_loop else _became(outcome),
        "among them": forms(blame) if blame.forms else "",
        "in": listed([f"%{name}" for name in outcome.instructions], 5),
        "code calls": listed(blame.code_calls),
    }
    yield from pen.facts(facts)
    missed = [("", misses(outcome.activities)), *((place, misses(own)) for place, own in loads.items())]
    yield from kernel.missed_as_text(missed, pen)
    yield from _reasons(outcome.reasons, pen)
    if outcome.opens_loop:
        return
    yield ""
    if not with_passes:
        yield pen("Add --passes for what each pass did to it.", "dim")
        return
    runs = folded(blame.events)
    yield from pen.table([">#", "pass", "event", "executions"], (event_row(run)[:4] for run in runs[:_MOST_ROWS]))
    if hidden := len(blame.events) - sum(map(len, runs[:_MOST_ROWS])):
        what = counted(hidden, "more event") + (" that cancel out" if len(runs) <= _MOST_ROWS else "")
        # Joined to its flag, a file's name may start with a dash.
        source = [f"--source={subject}"] if subject.startswith("-") else ["--source", subject]
        yield pen(f"... and {what}: see `{command('irlens', 'blame', *source, '--all')}`.")


def _does(outcome: Outcome) -> dict[str, str]:
    """A row for each loop. The blank labels of the later ones differ in their length."""
    parts = by_loop(outcome.activities)
    places = [f"{where(own)}: " if parts[1:] or own[0].loop else "" for own in parts]
    texts = (place + "; ".join(described(own)) for place, own in zip(places, parts, strict=True))
    return {" " * number or "does": text for number, text in enumerate(texts)}


def _became(outcome: Outcome) -> str:
    if not outcome.became and outcome.is_absorbed:
        return "no op of its own"
    if not outcome.became:
        return "unknown" if outcome.became is None else "nothing"
    counts = listed([f"{count} {op}" for op, count in outcome.became.items()], 10)
    if not outcome.blame.every_branch:
        return counts if outcome.blame.is_exact else f"at least {counts}"
    has_unknown_loop = not all(event.exact for event in outcome.blame.events)
    doubt = ", and a loop of unknown length as one trip" if has_unknown_loop else ", but not those that lost their line"
    loops = "" if outcome.blame.is_exact else doubt
    return f"{counts}, counting every branch as taken{loops}"


def story_as_json(story: Story) -> dict[str, object]:
    subject = story.subject
    return {
        "subject": subject.name,
        **fields_of(subject, "opcode", "source"),
        "sources": story.sources,
        "introduced": story.introduced and _culprit(story.introduced),
        "stands_for": story.made_from and story.made_from[0],
        "history": [_culprit(step.culprit) | fields_of(step, "event", "detail", "name") for step in story.history],
        "became": None,
        "missed": [],
        "reasons": story.reasons,
        **fields_of(subject, "shape", "op_name", "function"),
        "line": subject.lines.start + 1,
        "fused_into": subject.kernel,
        "executions": _executions(subject),
        "exact": all(nest.exact for nest in subject.nests),
        "shardings": list(map(_resharding, story.reshardings)),
        "autotuning": story.contest and _contest(story.contest),
        "cost": story.cost and cost.op_as_json(story.cost),
        "code": story.execution and launch.as_json(story.execution),
        "unfused": story.unfused and _unfused(story.unfused),
        "buffers": [fields_of(buffer, "name", "bytes", "kind") for buffer in story.buffers],
    }


def outcome_as_json(outcome: Outcome, subject: str) -> dict[str, object]:
    events = outcome.blame.events
    return {
        "subject": subject,
        "opcode": None,
        "source": outcome.source,
        "introduced": _culprit(events[0]) if events else None,
        "history": [_culprit(event) | {"event": event.kind, "detail": event.place} for event in events],
        **fields_of(outcome, "became", "reasons", "instructions", "is_absorbed"),
        **fields_of(outcome.blame, "code_calls", "is_exact", "every_branch"),
        **kernel.activities_as_json(outcome.activities),
        "missed": list(map(kernel.miss_as_json, outcome.missed)),
    }


def _culprit(culprit: Culprit) -> dict[str, object]:
    return fields_of(culprit, "index", "pass_id", "pass_name", "nested")


def _contest(contest: Contest) -> dict[str, object]:
    candidates = [{**candidate._asdict(), "config": str(candidate.config)} for candidate in contest.candidates]
    seconds = contest.winner.seconds if contest.winner else None
    return {"chosen": str(contest.chosen), "seconds": seconds, "margin": contest.margin, "candidates": candidates}


def _unfused(unfused: Unfused) -> dict[str, object]:
    consumers = [consumer._asdict() for consumer in unfused.consumers]
    return fields_of(unfused, "op", "logged", "written_bytes", "bytes", "is_upper_bound") | {"consumers": consumers}


def _round_trip(unfused: Unfused | None) -> list[str]:
    if unfused is None or not unfused.written_bytes:
        return []
    written, consumers = unfused.written_bytes, unfused.consumers
    most = "up to " if unfused.is_upper_bound else ""
    if unfused.bytes is None:
        return [f"Each execution writes {most}{size(written)} to memory. How much of that is read back is unknown."]
    if any(consumer.bytes != written for consumer in consumers):
        read = f"and its consumers read {size(unfused.bytes - written)} in all"
    else:
        read = f"and read by each of {len(consumers)} consumers" if consumers[1:] else "and read back"
    total = f"The round trip through memory moves {most}{size(unfused.bytes)} in each execution"
    return [f"{total}: {size(written)} is written once, {read}."]


def _resharding(found: Resharding) -> dict[str, object]:
    return {"producer": found.producer._asdict(), "consumer": found.consumer._asdict()}


def _executions(subject: Subject) -> int:
    return sum(nest.trips * paths for nest, paths in subject.nests.items())


def _where(subject: Subject) -> str:
    if not subject.nests:
        return f"never: nothing calls %{subject.function}"
    count = executions(_executions(subject), all(nest.exact for nest in subject.nests))
    count += " if its branch is always taken" if subject.is_conditional else ""
    kernel = f", fused into %{subject.kernel}" if subject.kernel else ""
    loops = "".join(f", in the loop %{name}" for name in subject.loops)
    return f"{count}{kernel}, in %{subject.function}{loops}"


def _origin(story: Story) -> str:
    if story.introduced is None:
        lost = next((each for each in story.history if each.event == "lost"), None)
        if lost is None:
            return "unknown: the input has no passes"
        return f"unknown: the trail is lost at pass {lost.culprit.pass_id}, {_pass(lost.culprit)}"
    if story.made_from and story.made_from[1] != story.introduced:
        op, origin = story.made_from
        if origin and origin.index == 0:
            return f"{introduced(story.introduced)}, from the program's {op}"
        return f"{introduced(story.introduced)}, from a {op}" + (f" made {introduced(origin)}" if origin else "")
    others = [introduced(each) if each else "by an unknown pass" for each in story.other_origins]
    return introduced(story.introduced) + (f"; parts of it {listed(others, 3)}" if others else "")


def _buffers(buffers: Sequence[Buffer]) -> str:
    if not buffers:
        return ""
    total = known_sum([buffer.bytes for buffer in buffers])
    first = buffers[0]
    if len(buffers) > 1:
        return f"{size(total)} in {counted(len(buffers), 'buffer')}"
    live = f", live in steps {first.live[0]} to {first.live[1]}" if first.live else ""
    return f"{size(total)}, {first.kind}, at offset {first.offset} of allocation {first.allocation}{live}"


def _reasons(reasons: Sequence[str], pen: Pen) -> Iterator[str]:
    if reasons:
        yield from ("", pen("Why", "bold"))
    for reason in reasons[:_MOST_REASONS]:
        yield from pen.item(reason)
    if len(reasons) > _MOST_REASONS:
        yield f"  ... and {len(reasons) - _MOST_REASONS} more, which --json has."


def _rows(history: Sequence[Step]) -> Iterator[list[Cell]]:
    """A new name alone is no change. What one nested pass does again and again takes one row."""
    real = [each for each in history if each.event != "renamed"]
    for _, group in groupby(real, key=lambda each: (each.culprit.index, each.culprit.nested, each.event)):
        first, *rest = group
        how = listed(list(dict.fromkeys(each.detail for each in (first, *rest) if each.detail)), 2)
        if first.event == "introduced" and first.name:
            how = f"as %{first.name} {how}".rstrip()
        number = first.culprit.pass_id if first.culprit.index else ""
        number += f" to {rest[-1].culprit.pass_id}" if rest and rest[-1].culprit.pass_id != number else ""
        yield [number, _pass(first.culprit), (first.event, _STYLES.get(first.event, "yellow")), how]


def _pass(culprit: Culprit) -> str:
    return pass_path(culprit.pass_name, culprit.nested)
