"""What the passes decided for one line of a kernel: its instructions and its barriers."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

from irlens_instrument.analysis.blame.history import Change, History
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.why.pipelines import pipelining
from irlens_instrument.analysis.why.reasons import decided
from irlens_instrument.analysis.work import serially
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.history.hops import Culprit
from irlens_instrument.ir.kernels.activity import Activity
from irlens_instrument.ir.protocol import Query, Site
from irlens_instrument.ir.traits.mechanisms import Mechanisms, actions_of
from irlens_instrument.phrases import listed


def decisions(
    compile: Compile, query: Query, history: History, inside: Sequence[str] | None, activities: Sequence[Activity]
) -> Iterator[str]:
    """Nothing for a language that has no such decisions. `inside` is what `lines_in_loop` gives."""
    if module_of(compile.start).get(Mechanisms) is None:
        return
    if inside is not None:
        yield pipelining(compile, query) or "This line opens a loop, which asks for no pipeline."
        if inside:
            yield f"For what its statements became, ask about {listed(inside)}."
    if compile.status == "failed":
        yield from _failure(compile)
    elif history.final and inside is None:
        end = history.home(history.final[0])
        sites = [each for each in history.final if history.home(each) is end]
        yield from _mechanisms(compile, end, sites, history.changes, activities)
        yield from _barriers(compile, end, sites)


def lines_in_loop(compile: Compile, query: Query) -> list[str] | None:
    """None unless the line only opens a loop. Passes hand such a line on to whatever they put in the loop's place."""
    module = module_of(compile.start)
    own = [line for line, source in module.sources.items() if query.names_source(source)]
    bodies = [op.lines[1:] for op in map(module.ops.at, own) if op and op.role == "loop" and module.get(Mechanisms)]
    actions = [action.sites[0] for action in actions_of(module) if action.sites] if bodies else []
    if not bodies or any(each.line in own for each in actions):
        return None
    inside = (each.source for each in actions if any(each.line in body for body in bodies))
    return list(dict.fromkeys(map(os.path.basename, filter(None, inside))))


def _mechanisms(
    compile: Compile, end: Snapshot, sites: Sequence[Site], changes: Sequence[Change], activities: Sequence[Activity]
) -> Iterator[str]:
    """A statement that is scalar at first may be vectorized, and made scalar again."""
    at_end = _mechanisms_in(end)
    since: dict[str, Culprit] = {}
    for culprit, before, after, snapshots, _ in changes:
        if after and before is not after:
            output = _mechanisms_in(snapshots[1] if snapshots else compile.start)
            hottest = sorted(after, key=lambda site: -site.executions)
            seen = [*filter(output.cannot_show, since), *(used for site in hottest for used in output.of(site.line))]
            # A statement that shows nothing for a while may come back as it was, but only the end could confirm that.
            kept = seen or [used for used in since if not at_end.cannot_show(used)]
            since = {used: since.get(used, culprit) for used in kept}
    final = {used for site in sites for used in at_end.of(site.line)}
    lasting = [used for used in since if used in final or at_end.cannot_show(used)]
    for culprit, own in grouped(lasting, since.__getitem__).items():
        if confirmed := [said for used in own if (said := at_end.at_the_end(used, activities))]:
            yield f"It ends as {'; '.join(confirmed)}. {decided(compile, culprit)}"


def _mechanisms_in(snapshot: Snapshot) -> Mechanisms:
    return module_of(snapshot).get(Mechanisms) or Mechanisms()


def _barriers(compile: Compile, end: Snapshot, final: Sequence[Site]) -> Iterator[str]:
    """Of the statement that runs most often."""
    mechanisms = _mechanisms_in(end)
    sites = sorted(final, key=lambda site: -site.executions)
    lines = [site.line for site in sites if mechanisms.of(site.line)]

    @cache
    def inserted_by(op: str) -> str:
        changes = History(compile, Query(op=op), serially).changes
        culprits = [change.culprit for change in changes if len(change.after or ()) > len(change.before or ())]
        names = dict.fromkeys(culprit.nested or culprit.pass_name for culprit in culprits)
        return f" (from {' or '.join(names)})" if names else ""

    def described(barriers: Sequence[str]) -> str:
        return " and ".join(f"{op}{inserted_by(op)}" for op in dict.fromkeys(barriers))

    if signalled := next(filter(None, map(mechanisms.mbarrier, lines)), None):
        name, waits = signalled
        waiting = f"{described(waits)} waits for that" if waits else "no wait for that was found"
        yield f"It signals the mbarrier {name} when its data has arrived, and {waiting}."
    elif found := next(filter(None, map(mechanisms.barriers, lines)), None):
        before, after = (described(barriers) or "none" for barriers in found)
        yield f"The nearest barriers around its use of shared memory: before it {before}, and after it {after}."


def _failure(compile: Compile) -> Iterator[str]:
    """The ops that use the buffers which the error names."""
    failed = next((step for step in reversed(list(compile.walk())) if step.after is None and step.error), None)
    if failed is None or failed.error is None:
        yield from (f"The compile failed outside its passes: {each}" for each in (compile.error or "").splitlines()[:1])
        return
    message = failed.error.partition("\n")[0].rstrip(": ")
    yield f"The compile failed in pass {failed.id}, {failed.name}: {message}"
    with suppress(InputError):
        actions = actions_of(module_of(failed.before))
        for name in dict.fromkeys(re.findall(compiler_of(compile).lowering.buffer_in_error, message)):
            sites = (action.sites[0] for action in actions if name in action.buffers and action.sites)
            uses = dict.fromkeys(f"{site.op} ({os.path.basename(site.source or 'no line')})" for site in sites)
            if uses:
                yield f"The buffer {name} is used by {listed(list(uses))}."
