"""`irlens check`, as text, as a table and as JSON."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from irlens_instrument.analysis.check.review import Review
from irlens_instrument.analysis.finding import Finding
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.scope import Scope
from irlens_instrument.analysis.wording import not_partitioned, pass_path
from irlens_instrument.history.hops import Culprit
from irlens_instrument.phrases import counted, listed
from irlens_instrument.report import scope as scope_report
from irlens_instrument.report.records import fields_of
from irlens_instrument.report.terminal import Cell, Pen

Reviews = Mapping[int, Review]
"""By the compile's number in `irlens list`."""

FULL_CONSTANTS = (
    "To print constants in full, record with irlens.trace(constants=True), "
    "or dump with --xla_dump_large_constants=true in XLA_FLAGS."
)
NO_RULE = "the rules are for other languages, and none applies to this IR."


def as_text(reviews: Reviews, scope: Scope, pen: Pen, *, verbose: bool) -> Iterator[str]:
    for number, review in reviews.items():
        for label, finding in _labelled(review):
            subject = f" %{finding.instruction}" if finding.instruction else ""
            yield pen(*label) + pen(subject, "bold") + pen(f": {finding.message}")
            yield from pen.facts(_details(reviews, number, finding))
            yield ""
    yield from _closing_lines(reviews, scope, pen, verbose)


def as_table(reviews: Reviews, scope: Scope, pen: Pen, *, verbose: bool) -> Iterator[str]:
    headings = ["compile", "source", "cost"]
    rows: list[list[Cell]] = []
    for number, review in reviews.items():
        for label, finding in _labelled(review):
            details = _details(reviews, number, finding)
            subject = f"%{finding.instruction}: " if finding.instruction else ""
            origin = f" Introduced {details['introduced']}." if details["introduced"] else ""
            text = f"{subject}{finding.message}.{origin} {finding.advice} {details['note']}".rstrip()
            details["source"] = os.path.basename(details["source"])
            rows.append([label, text, *(details[key] for key in headings)])
    yield from pen.table(["rule", "finding", *headings], rows)
    yield from _closing_lines(reviews, scope, pen, verbose)


def _labelled(review: Review) -> Iterator[tuple[tuple[str, str], Finding]]:
    yield from (((finding.rule, "bold yellow"), finding) for finding in review.findings)
    yield from (((f"hint {hint.rule}", "bold cyan"), hint) for hint in review.hints)


def dismissals_as_json(reviews: Reviews) -> list[dict[str, object]]:
    return [
        {"rule": rule, "compile": review.compile.name, "instruction": dismissal.instruction}
        | {"line": dismissal.line + 1, "reason": dismissal.reason}
        for review in reviews.values()
        for rule, dismissal in review.dismissals
    ]


def finding_as_json(finding: Finding) -> dict[str, object]:
    origin = finding.introduced_by
    return {
        **fields_of(finding, "rule", "compile", "instruction", "message", "source", "advice"),
        **fields_of(finding, "line", "executions", "exact", "bytes", "size", "share", "seconds", "caveat"),
        "introduced_by": origin and fields_of(origin, "pass_id", "pass_name", "nested"),
        **({} if finding.pairs is None else {"pairs": finding.pairs}),
    }


def verdict(reviews: Sequence[Review], scope: Scope) -> str:
    """`2 findings in 5 collectives`."""
    found = sum(len(review.findings) for review in reviews)
    if scope.verdict(found > 0) is None:
        if is_read_whole(reviews, scope):
            return "Unknown: no limit is known to be exceeded, but the IR does not show that the budget holds"
        return "Unknown: nothing was found in what could be seen, but that is not the whole program"
    if not any(review.is_checked for review in reviews):
        return "Nothing was checked, since no rule applies to this IR"
    count = counted(found, "finding") if found else "No findings"
    collectives = sum(review.collectives for review in reviews)
    if not collectives or not any(review.language.takes_budgets for review in reviews):
        return count
    return f"{count} in {counted(collectives, 'collective')}"


def is_read_whole(reviews: Iterable[Review], scope: Scope) -> bool:
    """Whether `scope` lacks nothing but what leaves some limit open."""
    doubts = {doubt for review in reviews for doubt in review.doubts}
    return doubts.issuperset([*scope.missing, *scope.unread])


def blind_spots(review: Review) -> Iterator[str]:
    """Why a compile may have waste that is not reported."""
    if blocked := next((each for _, each in review.dismissals if each.elided), None):
        yield f"%{blocked.instruction} could not be checked: {blocked.reason}. {FULL_CONSTANTS}"
    if review.is_unpartitioned and not review.spending:
        yield f"warning: {not_partitioned(review.compile.name)}."


def arrows(pairs: Sequence[tuple[int, int]]) -> str:
    return listed([f"{source}->{target}" for source, target in pairs], 16)


def _closing_lines(reviews: Reviews, scope: Scope, pen: Pen, verbose: bool) -> Iterator[str]:
    for number, review in reviews.items():
        if verbose and review.dismissals:
            yield pen(f"Not reported in {_label(reviews, number)}" if len(reviews) > 1 else "Not reported", "bold")
            for rule, each in review.dismissals:
                yield pen(f"  %{each.instruction} (line {each.line + 1}), {rule}: {each.reason}")
            yield ""
    spending = [(spent, number) for number, review in reviews.items() for spent in review.spending]
    is_whole = is_read_whole(reviews.values(), scope)
    for of_limit in grouped(spending, lambda pair: pair[0].what).values():
        spent, number = max(of_limit, key=lambda pair: (pair[0].used, not pair[0].exact))
        if not spent.is_over:
            where = f", in {_label(reviews, number)}; no compile is known to have more" if len(reviews) > 1 else ""
            is_open = not is_whole or not all(other.exact or other.is_within for other, _ in of_limit)
            yield pen(f"budget: {replace(spent, exact=False) if is_open else spent}{where}")
    yield from scope_report.as_text(scope, pen)
    several = f", over {counted(len(scope.compiles), 'compile')}" if len(scope.compiles) > 1 and scope.complete else ""
    if any(review.may_spill for review in reviews.values()):
        yield pen("Spills were not looked for, since that takes nvcc: add --rule spills.", "dim")
    hints = sum(len(review.hints) for review in reviews.values())
    yield f"{verdict(list(reviews.values()), scope)}{several}." + (f" {counted(hints, 'hint')}." if hints else "")


def _label(reviews: Reviews, number: int) -> str:
    return f"{number} ({reviews[number].compile.name})"


def _details(reviews: Reviews, number: int, finding: Finding) -> dict[str, str]:
    return {
        "compile": _label(reviews, number) if len(reviews) > 1 else "",
        "source": finding.source or "",
        f"{reviews[number].language.title} line": str(finding.line or ""),
        "cost": finding.size,
        "pairs": arrows(finding.pairs or ()),
        "introduced": introduced(finding.introduced_by) if finding.introduced_by else "",
        "fix": finding.advice,
        "note": finding.caveat or "",
    }


def introduced(origin: Culprit) -> str:
    if origin.pass_id == "frontend":
        return "by the program itself (frontend), before any pass"
    return f"by pass {origin.pass_id}, {pass_path(origin.pass_name, origin.nested)}"
