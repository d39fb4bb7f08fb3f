"""Following an op, a text or a source line through a compile."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from irlens_instrument.analysis.blame.events import Event, by_form, by_op, event_of, executions
from irlens_instrument.analysis.blame.hints import Hint, hint_for
from irlens_instrument.analysis.blame.history import Change, History
from irlens_instrument.analysis.kernel.statements import generated_calls
from irlens_instrument.analysis.scope import Scope, of_ending, of_passes
from irlens_instrument.analysis.selection import generated_code
from irlens_instrument.analysis.work import Work, serially
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of, refuse_unread
from irlens_instrument.dumps.passes import ALL_PASSES
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.history.hops import Culprit
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.protocol import Query
from irlens_instrument.ir.structure import in_branches


@dataclass(frozen=True)
class Blame:
    events: Sequence[Event]
    found: bool | None
    """None if nothing matched, but not all could be searched."""
    final_count: int | None
    """None if the final IR was not seen, its ops are not known, or the trail was lost."""
    is_exact: bool
    """False if `final_count` is a lower bound."""
    every_branch: bool
    """Whether `final_count` takes in branches of conditionals, which may not run."""
    became: Mapping[str, int]
    """For a source line, the executions of each op that it is in the final IR."""
    forms: Mapping[str, int]
    """How many of the final executions are library calls and the like, by what they are."""
    code_calls: Sequence[str]
    """The functions that the generated code calls for those ops."""
    code_lines: int | None
    """How many lines of the generated code match a text."""
    hint: str
    """What to try instead, when nothing matched."""
    unsearched: Sequence[Culprit]
    """The passes that have no events because their input or output is damaged, or its ops are not known."""
    has_every_pass: bool
    scope: Scope


def blame(compile: Compile, query: Query, work: Work = serially) -> Blame:
    if query.text is None:
        refuse_unread(compile.frontend)
    return blame_from(compile, query, History(compile, query, work))


def blame_from(compile: Compile, query: Query, history: History) -> Blame:
    changes, remaining = list(history.changes), history.final
    code = None
    if query.text is not None and compile.code:
        code = Module(generated_code(compile).text(), "code", {}).find(query)
        # Code spells things its own way, so only an arrival there is an event.
        if not remaining:
            changes.append(Change(Culprit(len(compile.passes) + 1, "code", "code"), [], code))
    found = (event_of(change, query, follows_lowering=history.follows_lowering) for change in changes)
    events = tuple(filter(None, found))
    unsearched = list(dict.fromkeys(each.culprit for each in changes if each.before is None or each.after is None))
    scope = of_ending(compile) | history.scope
    is_all_seen = scope.complete and all(event.kind != "lost" for event in events)
    is_known = remaining is not None and of_ending(compile).complete and (bool(remaining) or is_all_seen)
    # What the passes lack has no bearing on the final count.
    scope = of_passes(compile) | scope
    became = by_op(remaining or ()) if query.source is not None else {}
    hint = Hint("") if events else hint_for(compile, query)
    return Blame(
        events,
        None if hint.is_doubt or (unsearched and not events) else scope.verdict(bool(events)),
        executions(remaining or ()) if is_known and not hint.is_doubt else None,
        is_all_seen and not history.may_lack_statements and all(site.nest.exact for site in remaining or ()),
        _in_a_branch(history),
        became,
        by_form(remaining or ()),
        generated_calls(compile, query) if history.follows_lowering and compile.code else (),
        None if code is None else len(code),
        hint.text,
        unsearched,
        bool(compile.passes) and all(step.name != ALL_PASSES for step in compile.passes),
        scope,
    )


def has_match(compile: Compile, query: Query) -> bool:
    """In the first or the last IR."""
    ends = dict.fromkeys([branches.final(compile), compile.start])
    return any(module_of(snapshot).find(query) for snapshot in ends)


def _in_a_branch(history: History) -> bool:
    lines = {(history.home(site), site.line) for site in history.final or ()}
    with suppress(InputError):
        homes = {home for home, _ in lines}
        return any((home, node.line) in lines for home in homes for node in in_branches(module_of(home).structure()))
    return False
