"""`check`: what is wasteful, and whether each compile keeps to a budget."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from irlens_instrument.analysis.check import budget
from irlens_instrument.analysis.check.budget import Budget, Spending
from irlens_instrument.analysis.check.memory import RULE_NAMES
from irlens_instrument.analysis.check.recompiles import recompiles
from irlens_instrument.analysis.check.review import Finding, Review, cannot_check, review
from irlens_instrument.analysis.check.rule import Rule
from irlens_instrument.analysis.check.rules import RULES
from irlens_instrument.analysis.scope import Scope, joined, of_choice
from irlens_instrument.analysis.work import Work
from irlens_instrument.api.results.result import Result
from irlens_instrument.dumps.choice import matching
from irlens_instrument.dumps.model import Compile, Listing, Recording
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.tuning import doubts, without_discarded
from irlens_instrument.errors import InputError
from irlens_instrument.phrases import counted
from irlens_instrument.report import check as report
from irlens_instrument.report.terminal import Pen


@dataclass(frozen=True, repr=False)
class CheckResult(Result):
    findings: tuple[Finding, ...]
    budgets: tuple[Spending, ...]
    """What each compile uses of each limit."""
    collectives: int
    """How many instructions communicate."""
    _reviews: report.Reviews
    _verbose: bool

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
        return report.as_json(self._reviews, verbose=self._verbose) | {"passed": self.passed}


def rules_named(given: Iterable[str], limits: Budget) -> tuple[list[Rule], list[str]]:
    """The rules for IR, and those for memory. All of them, if none is given. A name may be a list with commas."""
    names = [name.strip() for each in given for name in each.split(",")]
    known = [*(rule.name for rule in RULES), *RULE_NAMES, budget.NAME]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"there is no rule {unknown[0]!r}. The rules are {', '.join(known)}.")
    if budget.NAME in names and limits == Budget():
        raise InputError(f"--rule {budget.NAME} needs --max-bytes or --max-count, or --max-memory or --max-compiles.")
    chosen = set(names or known)
    return [rule for rule in RULES if rule.name in chosen], [name for name in RULE_NAMES if name in chosen]


def check(
    recording: Recording,
    module: str | None,
    rank: int | None,
    rules: tuple[Sequence[Rule], Sequence[str]],
    limits: Budget,
    verbose: bool,
    work: Work,
) -> CheckResult:
    """It is an `InputError` if no compile can be checked."""
    matches = matching(recording, module, rank)
    chosen = set(without_discarded(matches))
    reviews: dict[int, Review] = {}
    refusals = []
    for number, listing in enumerate(recording.listings, 1):
        if listing in chosen:
            try:
                reviews[number] = review(listing.open(), rules[0], limits, work, rules[1])
            except InputError as error:
                refusals.append(error)
    if not reviews:
        raise refusals[0]
    if limits.max_compiles is not None:
        reviews = _with_recompiles(reviews, recording, chosen, limits.max_compiles)
    checked = [recording.listings[number - 1] for number, each in reviews.items() if each.is_checked]
    scope = joined(
        [
            # A compile that could not be read may be one more of the function that was picked.
            of_choice(recording, checked, is_narrowed=module is not None and limits.max_compiles is None),
            Scope(unread=tuple(map(str, refusals))),
            *(each.scope for each in reviews.values()),
        ]
    )
    findings = tuple(finding for each in reviews.values() for finding in each.findings)
    first = next(iter(reviews.values()))
    spent = {each.what for one in reviews.values() for each in one.spending}
    is_whole = report.is_read_whole(reviews.values(), scope)
    if limits.is_on_communication and is_whole and spent <= {budget.MEMORY, budget.COMPILES}:
        raise cannot_check(first.compile, first.language)
    if len(chosen) == 1 and not findings and not first.compile.passes and first.is_checked:
        _require_whole(first.compile)
    notes = [note for each in reviews.values() for note in _notes(each, is_alone=len(reviews) == 1)]
    faulty = [recording.listings[number - 1] for number, found in reviews.items() if found.findings]
    notes += _tuning_notes(matches, chosen, faulty)
    is_unknown = scope.verdict(bool(findings)) is None
    if is_unknown and is_whole:
        notes.append("the check did not pass, since the program may still be over its budget.")
    elif is_unknown:
        advice = " --module picks the compiles to check." if len(chosen) + len(recording.notes) > 1 else ""
        notes.append(f"the check did not pass, since part of {recording.path} is missing or unread.{advice}")
    return CheckResult(
        findings,
        tuple(each for one in reviews.values() for each in one.spending),
        sum(each.collectives for each in reviews.values()),
        reviews,
        verbose,
        scope=scope,
        notes=tuple(dict.fromkeys(notes)),
    )


def _with_recompiles(
    reviews: dict[int, Review], recording: Recording, chosen: Collection[Listing], limit: int
) -> dict[int, Review]:
    """A function's count goes with its last compile."""
    counted = recompiles(recording.listings, chosen, limit)
    result = {}
    for number, each in reviews.items():
        spent, finding = counted.get(recording.listings[number - 1], (None, None))
        findings, spending = [*filter(None, [finding]), *each.findings], [*each.spending, *filter(None, [spent])]
        result[number] = replace(each, is_checked=True, findings=findings, spending=spending)
    return result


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
