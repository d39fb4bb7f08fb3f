"""What `irlens check` finds in a compile, for the page."""

from __future__ import annotations

from irlens_instrument.analysis.check.budget import Budget
from irlens_instrument.analysis.check.review import Finding, review
from irlens_instrument.analysis.check.rules import RULES
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.passes import FRONTEND
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.ir.traits.memory import memory_of
from irlens_instrument.report.check import NO_RULE, blind_spots, finding_as_json, verdict
from irlens_instrument.report.scope import sentences
from irlens_instrument.report.viewer.store import Json


def findings_entry(compile: Compile) -> Json:
    """`checked` says what was looked at, so that no findings is not taken for more than it means."""
    final = branches.final(compile)
    entry: Json = {"findings": [], "finalPass": None}
    if all(rule.language is not final.language for rule in RULES) and not memory_of(module_of(final)).spaces(()):
        return entry | {"checked": [f"Nothing was checked: {NO_RULE}"]}
    try:
        result = review(compile, list(RULES), Budget())
    except InputError as error:
        return entry | {"checked": [f"Nothing was checked: {error}"]}
    if not result.is_checked and result.scope.complete:
        return entry | {"checked": [f"Nothing was checked: {NO_RULE}"]}
    ending = " in the final IR." if result.scope.complete else "."
    holders = [FRONTEND] if compile.frontend is final else []
    holders += [step.id for step in compile.passes if (step.after or step.before) is final]
    return {
        "findings": [finding_as_json(each) | {"origin": _origin(compile, each)} for each in result.findings],
        "finalPass": holders[-1] if holders else None,
        "checked": [verdict([result], result.scope) + ending, *sentences(result.scope), *blind_spots(result)],
    }


def _origin(compile: Compile, finding: Finding) -> tuple[str, int] | None:
    """The pass that introduced a finding's instruction, and its line in that pass's output."""
    if finding.introduced_by is None or finding.introduced_line is None:
        return None
    pass_id = finding.introduced_by.pass_id
    if pass_id == "frontend":
        pass_id = compile.translation.id if compile.translation else FRONTEND
    return pass_id, finding.introduced_line - 1
