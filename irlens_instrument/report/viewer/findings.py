"""What `irlens check` finds in a compile, for the page."""

from __future__ import annotations

from irlens_instrument.analysis.check.budget import Budget
from irlens_instrument.analysis.check.review import review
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


def findings_entry(compile: Compile) -> Json:
    """`checked` says what was looked at, so that no findings is not taken for more than it means."""
    final = branches.final(compile)
    entry: Json = {"findings": []}
    if all(rule.language is not final.language for rule in RULES) and not memory_of(module_of(final)).spaces(()):
        return entry | {"checked": [f"Nothing was checked: {NO_RULE}"]}
    try:
        result = review(compile, list(RULES), Budget())
    except InputError as error:
        return entry | {"checked": [f"Nothing was checked: {error}"]}
    if not result.is_checked and result.scope.complete:
        return entry | {"checked": [f"Nothing was checked: {NO_RULE}"]}
    ending = " in the final IR." if result.scope.complete else "."
    places = Places(compile)
    return {
        "findings": [
            finding_as_json(finding) | {"place": places.of_line(finding.line - 1) if finding.line else None}
            for finding in result.findings
        ],
        "checked": [verdict([result], result.scope) + ending, *sentences(result.scope), *blind_spots(result)],
    }
