"""`check`: what is wasteful, and whether each compile keeps to a budget."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from irlens_instrument.analysis.check import budget
from irlens_instrument.analysis.check.budget import Budget, Spending
from irlens_instrument.analysis.check.hints import HINT_NAMES, with_calls, with_hints
from irlens_instrument.analysis.check.memory import RULE_NAMES
from irlens_instrument.analysis.check.recompiles import with_recompiles
from irlens_instrument.analysis.check.review import Review, cannot_check, review
from irlens_instrument.analysis.check.rules import RULES
from irlens_instrument.analysis.finding import Finding
from irlens_instrument.analysis.hints.program import Program
from irlens_instrument.analysis.scope import Scope, joined, of_choice
from irlens_instrument.api.request import Request
from irlens_instrument.api.results.result import Result
from irlens_instrument.dumps.model import Compile, Listing
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.tuning import doubts, without_discarded
from irlens_instrument.errors import InputError
from irlens_instrument.phrases import counted
from irlens_instrument.report import check as report
from irlens_instrument.report.records import fields_of
from irlens_instrument.report.terminal import Pen


@dataclass(frozen=True, repr=False)
class CheckResult(Result):
    """What the reviews of all the compiles come to."""

    _reviews: report.Reviews
    _verbose: bool

    @property
    def findings(self) -> Sequence[Finding]:
        return tuple(finding for review in self._reviews.values() for finding in review.findings)

    @property
    def hints(self) -> Sequence[Finding]:
        """Likely gains, which leave `passed` alone."""
        return tuple(hint for review in self._reviews.values() for hint in review.hints)

    @property
    def budgets(self) -> Sequence[Spending]:
        """What each compile uses of each limit."""
        return tuple(spent for review in self._reviews.values() for spent in review.spending)

    @property
    def collectives(self) -> int:
        """How many instructions communicate."""
        return sum(review.collectives for review in self._reviews.values())

    @property
    def passed(self) -> bool | None:
        """None if there is no finding, but not all of the input was seen or a limit is left open."""
        found = self.scope.verdict(bool(self.findings))
        return None if found is None else not found

    def raise_for_findings(self) -> None:
        """Raise an `AssertionError` with the report, unless all was checked and there is no finding."""
        __tracebackhide__ = True  # pytest then shows the caller's line.
        if not self.passed or not self.scope.compiles:
            raise AssertionError(str(self))

    def text_lines(self, pen: Pen) -> Iterable[str]:
        return report.as_text(self._reviews, self.scope, pen, verbose=self._verbose)

    def _html_lines(self, pen: Pen) -> Iterable[str]:
        return report.as_table(self._reviews, self.scope, pen, verbose=self._verbose)

    def _json(self) -> dict[str, object]:
        findings = list(map(report.finding_as_json, self.findings))
        dismissed = {"dismissed": report.dismissals_as_json(self._reviews)} if self._verbose else {}
        hints = list(map(report.finding_as_json, self.hints))
        return {
            "findings": findings,
            "hints": hints,
            **fields_of(self, "collectives", "budgets"),
            **dismissed,
            "passed": self.passed,
        }


def rule_names() -> list[str]:
    return [*(rule.name for rule in RULES), *RULE_NAMES, *HINT_NAMES, budget.NAME]


def _rules_named(given: Iterable[str], limits: Budget) -> list[str]:
    """A name may be a list with commas."""
    names = [name.strip() for text in given for name in text.split(",")]
    known = rule_names()
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"there is no rule {unknown[0]!r}. The rules are {', '.join(known)}.")
    if budget.NAME in names and limits == Budget():
        others = "--max-memory, --max-flops or --max-compiles"
        raise InputError(f"--rule {budget.NAME} needs --max-bytes or --max-count, or {others}.")
    return names


def check(ask: Request, names: Iterable[str], limits: Budget, verbose: bool) -> CheckResult:
    """It is an `InputError` if no compile can be checked."""
    named = _rules_named(names, limits)
    rules = [rule for rule in RULES if rule.name in named or not named]
    memory_rules = [name for name in RULE_NAMES if name in named or not named]
    recording = ask.recording()
    matches = ask.matching(recording)
    chosen = set(without_discarded(matches))
    reviews: dict[int, Review] = {}
    refusals = []
    for number, listing in enumerate(recording.listings, 1):
        if listing in chosen:
            try:
                found = review(listing.open(), rules, limits, ask.work, memory_rules)
                reviews[number] = with_hints(found, Program(found.compile), named)
            except InputError as error:
                refusals.append(error)
    if not reviews:
        raise refusals[0]
    reviews = with_calls(reviews, recording.listings, named)
    if limits.max_compiles is not None:
        reviews = with_recompiles(reviews, recording.listings, chosen, limits.max_compiles)
    checked = [recording.listings[number - 1] for number, each in reviews.items() if each.is_checked]
    scope = joined(
        [
            # A compile that could not be read may be one more of the function that was picked.
            of_choice(recording, checked, is_narrowed=ask.module is not None and limits.max_compiles is None),
            Scope(unread=tuple(map(str, refusals))),
            *(each.scope for each in reviews.values()),
        ]
    )
    faulty = [recording.listings[number - 1] for number, found in reviews.items() if found.findings]
    first = next(iter(reviews.values()))
    spent = {each.what for one in reviews.values() for each in one.spending}
    is_whole = report.is_read_whole(reviews.values(), scope)
    if limits.is_on_communication and is_whole and spent <= {budget.MEMORY, budget.FLOPS, budget.COMPILES}:
        raise cannot_check(first.compile, first.language)
    if len(chosen) == 1 and not faulty and not first.compile.passes and first.is_checked:
        _require_whole(first.compile)
    notes = [note for each in reviews.values() for note in _notes(each, is_alone=len(reviews) == 1)]
    notes += _tuning_notes(matches, chosen, faulty)
    is_unknown = scope.verdict(bool(faulty)) is None
    if is_unknown and is_whole:
        notes.append("the check did not pass, since the program may still be over its budget.")
    elif is_unknown:
        advice = " --module picks the compiles to check." if len(chosen) + len(recording.notes) > 1 else ""
        notes.append(f"the check did not pass, since part of {recording.path} is missing or unread.{advice}")
    return CheckResult(reviews, verbose, scope=scope, notes=notes)


def _tuning_notes(matches: Sequence[Listing], chosen: Collection[Listing], faulty: Sequence[Listing]) -> Iterator[str]:
    if left_out := len(matches) - len(chosen):
        yield f"left out {counted(left_out, 'config')} that the autotuner discarded. --module NUMBER checks one."
    yield from doubts(matches, faulty)
    if len(matches) == 1 and (tuning := matches[0].invocation.tuning) and tuning.chosen is False:
        yield f"the autotuner did not choose this config of {matches[0].name}."


def _require_whole(compile: Compile) -> None:
    if not module_of(compile.frontend).is_whole:
        raise InputError(f"{compile.frontend.origin}: the module is truncated. Pass the whole of it.")


def _notes(review: Review, *, is_alone: bool) -> Iterator[str]:
    compile = review.compile
    # What a dump lacks limits only the origin of a finding, and would be said of each of many compiles.
    if is_alone or review.findings:
        yield from compile.notes
    if not review.is_checked and review.scope.complete:
        yield f"{compile.path}: {report.NO_RULE}"
    yield from report.blind_spots(review)
