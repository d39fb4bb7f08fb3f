"""`why`: where one instruction came from, or what one source line became."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from irlens_instrument.analysis.blame.search import has_match
from irlens_instrument.analysis.instructions import instruction_meant
from irlens_instrument.analysis.kernel.table import Table, tables
from irlens_instrument.analysis.scope import of_ending, of_passes, of_place, of_text
from irlens_instrument.analysis.selection import snapshot_at, up_to
from irlens_instrument.analysis.why.instruction import Step, Story, story
from irlens_instrument.analysis.why.line import Outcome, outcome
from irlens_instrument.analysis.work import Work
from irlens_instrument.api.request import PassName, Request
from irlens_instrument.api.results.result import Result
from irlens_instrument.compilers.registry import without_glue
from irlens_instrument.dumps.model import Compile, Listing
from irlens_instrument.dumps.parsed import module_of, refuse_unread
from irlens_instrument.errors import InputError
from irlens_instrument.history.hops import Culprit
from irlens_instrument.ir.kernels.activity import Miss
from irlens_instrument.ir.protocol import Query
from irlens_instrument.phrases import listed
from irlens_instrument.report import scope as scope_report, why as report
from irlens_instrument.report.terminal import Pen


@dataclass(frozen=True, kw_only=True, repr=False)
class WhyResult(Result):
    """What the story of an instruction and the outcome of a line have in common."""

    subject: str
    """The instruction's name, without a `%`, or the `FILE:LINE`."""
    opcode: str | None = None
    source: str | None
    introduced: Culprit | None
    """Its `pass_name` is `frontend` for the program's own. None if the trail is lost."""
    history: Sequence[Step]
    became: Mapping[str, int] | None = None
    """For a source line, the executions of each op that it ends as."""
    reasons: Sequence[str]
    missed: Sequence[Miss] = ()
    """For a line of a kernel. Each has `what`, `seen`, `cause` and `fix`."""
    _answer: Story | Outcome
    _with_passes: bool = False

    def text_lines(self, pen: Pen) -> Iterable[str]:
        if isinstance(self._answer, Story):
            yield from report.story_as_text(self._answer, pen)
        else:
            yield from report.outcome_as_text(self._answer, self.subject, pen, with_passes=self._with_passes)
        if lines := scope_report.as_text(self.scope, pen):
            yield from ("", *lines)

    def _json(self) -> dict[str, object]:
        if isinstance(self._answer, Story):
            return report.story_as_json(self._answer)
        return report.outcome_as_json(self._answer, self.subject)


def why(ask: Request, subject: str, place: PassName | None, with_passes: bool) -> WhyResult:
    query = ask.about(subject)
    whole, at = ask.place("final" if place is None else place)
    compile = without_glue(whole) if place is None else whole
    if not isinstance(subject, str) or not subject.strip("% "):
        raise InputError(f"why takes an instruction's name or FILE:LINE, not {subject!r}.")
    snapshot = snapshot_at(compile, at)
    refuse_unread(snapshot)
    try:
        if query is None:
            return _of_instruction(compile, at, subject)
        return _of_line(compile, at, query, ask.work, with_passes, tables(whole) if at == "final" else ())
    except InputError as error:
        kept = {number: other for number, other in ask.others.items() if not _has_lost(other)}
        if holders := [f"{number} ({other.name})" for number, other in kept.items() if _has(other, subject, query)]:
            raise InputError(f"{error} Another compile has it, which --module picks: {listed(holders)}.") from None
        raise


def _of_instruction(compile: Compile, at: str, name: str) -> WhyResult:
    name, notes = instruction_meant(compile, name) if at == "final" else (name, [])
    found = story(compile, name, at)
    subject = found.subject
    scope = of_ending(compile) | of_place(compile, at) | of_text(snapshot_at(compile, at)) | of_passes(compile)
    about = {"subject": subject.name, "opcode": subject.opcode, "source": subject.source}
    return WhyResult.of(found, **about, scope=scope, notes=notes, _answer=found)


def _of_line(
    compile: Compile, at: str, query: Query, work: Work, with_passes: bool, kernels: Sequence[Table]
) -> WhyResult:
    compile = up_to(compile, at)
    found = outcome(compile, query, work, kernels)
    events = found.blame.events
    if not events:
        seen = "any pass" if found.blame.found is False else "the IR that could be searched"
        raise InputError(f"{compile.path}: nothing from {query.source} is in {seen}. {found.blame.hint}".rstrip())
    history = [Step(event, event.kind, event.place) for event in events]
    return WhyResult.of(
        found,
        subject=query.source,
        introduced=events[0],
        history=history,
        missed=found.missed,
        scope=found.blame.scope,
        _answer=found,
        _with_passes=with_passes,
    )


def _has_lost(config: Listing) -> bool:
    tuning = config.invocation.tuning
    return tuning is not None and tuning.chosen is False


def _has(listing: Listing, name: str, query: Query | None) -> bool:
    with suppress(InputError):
        if query:
            return has_match(listing.open(), query)
        final = module_of(snapshot_at(listing.open(), "final"))
        return bool(final.ops.named(name.strip().removeprefix("%")))
    return False
