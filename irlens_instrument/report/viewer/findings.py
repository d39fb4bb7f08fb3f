"""What `irlens check` finds in a compile, for the page."""

from __future__ import annotations

from irlens_instrument.analysis.check.budget import Budget
from irlens_instrument.analysis.check.review import Review, review
from irlens_instrument.analysis.check.rules import RULES
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.ir.traits.memory import memory_of
from irlens_instrument.report.check import NO_RULE, blind_spots, finding_as_json, verdict
from irlens_instrument.report.scope import sentences
from irlens_instrument.report.viewer.places import Places
from irlens_instrument.report.viewer.store import Json


def findings_and_review(compile: Compile) -> tuple[Json, Review | None]:
    """`checked` says what was looked at, so that no findings is not taken for more than it means."""
    final = branches.final(compile)
    if all(rule.language is not final.language for rule in RULES) and not memory_of(module_of(final)).spaces(()):
        return _unchecked(NO_RULE), None
    try:
        result = review(compile, list(RULES), Budget())
    except InputError as error:
        return _unchecked(str(error)), None
    return _entry(compile, result), result


def _unchecked(reason: str) -> Json:
    return {"findings": [], "checked": [f"Nothing was checked: {reason}"]}


def _entry(compile: Compile, result: Review) -> Json:
    if not result.is_checked and result.scope.complete:
        return _unchecked(NO_RULE)
    ending = " in the final IR." if result.scope.complete else "."
    places = Places(compile)
    return {
        "findings": [
            finding_as_json(finding) | {"place": places.of_line(finding.line - 1) if finding.line else None}
            for finding in result.findings
        ],
        "checked": [verdict([result], result.scope) + ending, *sentences(result.scope), *blind_spots(result)],
    }
