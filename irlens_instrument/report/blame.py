"""`irlens blame`, as text and as JSON."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from irlens_instrument.analysis.blame.churn import Run, folded
from irlens_instrument.analysis.blame.events import Event
from irlens_instrument.analysis.blame.search import Blame
from irlens_instrument.analysis.wording import pass_path
from irlens_instrument.phrases import counted, listed
from irlens_instrument.report import scope as scope_report
from irlens_instrument.report.records import fields_of
from irlens_instrument.report.terminal import Cell, Pen

_STYLES = {"introduced": "green", "removed": "red", "lost": "red"}
_LONGEST_PATH = 30


def as_text(
    blame: Blame, subject: str, others: Mapping[int, str], pen: Pen, *, shows_all: bool, is_read_whole: bool, end: str
) -> Iterator[str]:
    """`others` are the numbers and names of the other compiles that have a match."""
    limits = [*_unsearched(blame, is_read_whole, pen), *scope_report.as_text(blame.scope, pen)]
    if not blame.events:
        yield pen(f"{_no_match(blame, subject)} {'' if others else blame.hint}".rstrip())
        if others:
            choices = listed([f"{number} ({name})" for number, name in others.items()])
            yield pen(f"It is in another compile, which --module picks: {choices}.", "bold")
        yield from limits
        return
    runs = [[event] for event in blame.events] if shows_all else folded(blame.events)
    yield from pen.table([">#", "pass", "event", "executions", "source"], map(event_row, runs))
    yield ""
    if len(runs) < len(blame.events):
        cancelled = len(blame.events) - sum(map(len, runs))
        hidden = f", and {cancelled} that cancel out are left out" if cancelled else ""
        yield f"The events of one pass are summed{hidden}. --all shows all {len(blame.events)}."
    if inexact := {event.pass_id for event in blame.events if not event.exact}:
        what = (
            "a line of the generated code"
            if inexact == {"code"}
            else "a loop or a region that runs an unknown number of times"
        )
        yield f"+ marks a lower bound: {what} is counted once."
    if not blame.has_every_pass:
        yield "The input lacks the passes, so this does not show which of them, if any, is to blame."
    if blame.every_branch:
        yield "Every branch of a conditional is counted as if it always ran."
    yield from limits
    yield pen(f"{subject}: {_outcome(blame, end)}")


def as_json(blame: Blame, others: Mapping[int, str]) -> dict[str, object]:
    return {
        "events": list(map(_event, blame.events)),
        **fields_of(blame, "found", "final_count", "is_exact", "every_branch"),
        **fields_of(blame, "became", "forms", "code_calls", "code_lines"),
        "unsearched": [culprit.pass_id for culprit in blame.unsearched],
        "other_compiles": [{"number": number, "name": name} for number, name in others.items()],
    }


def _event(event: Event) -> dict[str, object]:
    where = fields_of(event, "index", "pass_id", "pass_name", "nested", "branch")
    what = fields_of(event, "count_before", "count_after", "exact", "place", "sources", "by_source", "without_source")
    return where | {"event": event.kind} | what


def _no_match(blame: Blame, subject: str) -> str:
    if blame.found is None:
        return f"Unknown: {subject} is not in the IR that could be searched."
    where = "any pass" if blame.has_every_pass else "the IR that was dumped, which lacks the passes"
    return f"No match for {subject} in {where}{f' of {blame.scope.compiles[0]}' if blame.scope.skipped else ''}."


def _outcome(blame: Blame, end: str) -> str:
    final = "unknown"
    if blame.final_count is not None:
        bounds = {
            (True, False): "",
            (False, False): "at least ",
            (True, True): "at most ",
            (False, True): "counted as ",
        }
        final = bounds[blame.is_exact, blame.every_branch] + counted(blame.final_count, "execution")
    ops = listed([f"{count} {op}" for op, count in blame.became.items()], 8)
    text = f"{final} in {end}" + (f" ({ops})" if ops and blame.final_count else "")
    if blame.forms:
        text += f", among them {forms(blame)}"
    if blame.code_calls:
        text += f", and {listed(blame.code_calls)} in the generated code"
    if blame.code_lines is not None:
        text += f", and {counted(blame.code_lines, 'line')} of the generated code"
    return text


def forms(blame: Blame) -> str:
    """`47 cuBLAS calls and 28 Triton fusions`."""
    return " and ".join(counted(count, form) for form, count in blame.forms.items())


def _unsearched(blame: Blame, is_read_whole: bool, pen: Pen) -> Iterator[str]:
    passes = listed([pass_path(culprit.pass_name, culprit.nested) for culprit in blame.unsearched], 5)
    if passes and is_read_whole:
        yield pen(f"Not searched, since irlens does not know the ops of that IR: {passes}. --text searches any IR.")
    elif passes:
        yield pen(f"Not searched, since that IR was not read whole: {passes}.")


def event_row(run: Run) -> list[Cell]:
    first, last = run[0], run[-1]
    is_exact = all(event.exact for event in run)
    counts = " -> ".join(f"{n}+" if n and not is_exact else str(n) for n in (first.count_before, last.count_after))
    branch = f" [{first.branch}]" if first.branch else ""
    if len(run) > 1:
        change = last.count_after - first.count_before
        kind = "introduced" if change > 0 else "removed" if change < 0 else "rearranged"
        event = f"{kind} over {len(run)} steps", _STYLES.get(kind, "yellow")
        sources = list(dict.fromkeys(_short(source) for each in run for source in each.sources))
        unplaced = ["some with no source"] if any(each.without_source for each in run) else []
        return [str(first.index), first.pass_name + branch, event, counts, listed([*unplaced, *sources], 3)]
    return [
        first.pass_id if first.pass_id[0].isdigit() else "",
        pass_path(first.pass_name, first.nested) + branch,
        (f"{first.kind} {first.place}".rstrip(), _STYLES.get(first.kind, "yellow")),
        counts,
        listed(_sources(first.by_source, first.without_source), 3),
    ]


def _sources(by_source: Mapping[str, int], without_source: int) -> Sequence[str]:
    """The largest share first."""
    shares = Counter(by_source) + Counter({"": without_source})
    if len(shares) == 1:
        return [_short(source) for source in by_source]
    return [f"{count} from {_short(at)}" if at else f"{count} with no source" for at, count in shares.most_common()]


def _short(source: str) -> str:
    return source if len(source) <= _LONGEST_PATH else os.path.basename(source)
