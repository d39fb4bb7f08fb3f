"""`irlens blame`, as text and as JSON."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from irlens_instrument.analysis.blame.churn import Run, folded
from irlens_instrument.analysis.blame.search import Blame
from irlens_instrument.analysis.scope import Scope
from irlens_instrument.analysis.wording import pass_path
from irlens_instrument.phrases import counted, listed
from irlens_instrument.report import scope as scope_report
from irlens_instrument.report.terminal import Cell, Pen

_STYLES = {"introduced": "green", "removed": "red", "lost": "red"}
_LONGEST_PATH = 30


def as_text(
    blame: Blame, subject: str, others: Mapping[int, str], scope: Scope, pen: Pen, *, shows_all: bool
) -> Iterator[str]:
    """`others` are the numbers and names of the other compiles that have a match."""
    if not blame.events:
        yield pen(f"{_no_match(blame, subject, scope)} {'' if others else blame.hint}".rstrip())
        if others:
            choices = listed([f"{number} ({name})" for number, name in others.items()])
            yield pen(f"It is in another compile, which --module picks: {choices}.", "bold")
        yield from (*_unsearched(blame, pen), *scope_report.as_text(scope, pen))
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
    yield from (*_unsearched(blame, pen), *scope_report.as_text(scope, pen))
    yield pen(f"{subject}: {_outcome(blame)}")


def as_json(blame: Blame, others: Mapping[int, str]) -> dict[str, object]:
    events = [
        {
            "index": event.index,
            "id": event.pass_id,
            "pass": event.pass_name,
            "nested": event.nested,
            "branch": event.branch,
            "event": event.kind,
            "count_before": event.count_before,
            "count_after": event.count_after,
            "exact": event.exact,
            "place": event.place,
            "sources": list(event.sources),
            "by_source": event.by_source,
            "without_source": event.without_source,
        }
        for event in blame.events
    ]
    return {
        "events": events,
        "found": blame.found,
        "final_count": blame.final_count,
        "exact": blame.is_exact,
        "every_branch": blame.every_branch,
        "became": blame.became,
        "forms": blame.forms,
        "code_calls": blame.code_calls,
        "code_lines": blame.code_lines,
        "unsearched": [each.pass_id for each in blame.unsearched],
        "other_compiles": [{"number": number, "name": name} for number, name in others.items()],
    }


def _no_match(blame: Blame, subject: str, scope: Scope) -> str:
    if blame.found is None:
        return f"Unknown: {subject} is not in the IR that could be searched."
    where = "any pass" if blame.has_every_pass else "the IR that was dumped, which lacks the passes"
    return f"No match for {subject} in {where}{f' of {scope.compiles[0]}' if scope.skipped else ''}."


def _outcome(blame: Blame) -> str:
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
    text = f"{final} in the final IR" + (f" ({ops})" if ops and blame.final_count else "")
    if blame.forms:
        text += f", among them {forms(blame)}"
    if blame.code_calls:
        text += f", and {listed(blame.code_calls)} in the generated code"
    return text + (
        "" if blame.code_lines is None else f", and {counted(blame.code_lines, 'line')} of the generated code"
    )


def forms(blame: Blame) -> str:
    """`47 cuBLAS calls and 28 Triton fusions`."""
    return " and ".join(counted(count, form) for form, count in blame.forms.items())


def _unsearched(blame: Blame, pen: Pen) -> Iterator[str]:
    passes = listed([pass_path(each.pass_name, each.nested) for each in blame.unsearched], 5)
    if passes and blame.scope.complete:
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
