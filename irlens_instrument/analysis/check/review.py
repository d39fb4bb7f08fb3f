"""Applying the rules and a budget to the final IR of one compile."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from irlens_instrument.analysis import branches
from irlens_instrument.analysis.blame.history import Culprit
from irlens_instrument.analysis.check import budget
from irlens_instrument.analysis.check.budget import Budget, Spending
from irlens_instrument.analysis.check.origin import Origins
from irlens_instrument.analysis.check.rule import Dismissal, Problem, Rule
from irlens_instrument.analysis.check.rules import RULES
from irlens_instrument.analysis.scope import Scope, of_ending, of_text
from irlens_instrument.analysis.wording import not_partitioned
from irlens_instrument.analysis.work import Work, serially
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of, refuse_unread
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.ir.language import Language
from irlens_instrument.ir.module import Module

_OVER_BUDGET = "`irlens skeleton --op communication --bytes` shows where it goes, and `irlens compare` what is new."


@dataclass(frozen=True)
class Finding:
    """The fields are those of `Problem`, but `line` counts from 1."""

    rule: str
    compile: str
    message: str
    advice: str
    instruction: str | None = None
    source: str | None = None
    line: int | None = None
    executions: int | None = None
    exact: bool = True
    bytes: int | None = None
    introduced_by: Culprit | None = None
    pairs: tuple[tuple[int, int], ...] | None = None
    op: str | None = None


@dataclass(frozen=True)
class Review:
    compile: Compile
    language: Language
    """Of its final IR."""
    is_checked: bool
    """False if no rule and no budget applies to that language."""
    findings: Sequence[Finding] = ()
    """The exceeded limits, and then the costliest first."""
    dismissals: Sequence[tuple[str, Dismissal]] = ()
    """Each with the name of its rule."""
    spending: Sequence[Spending] = ()
    collectives: int = 0
    """How many instructions communicate."""
    scope: Scope = field(default_factory=Scope)
    is_unpartitioned: bool = False


def review(compile: Compile, rules: Sequence[Rule], limits: Budget, work: Work = serially) -> Review:
    """Raises `InputError` for IR that may hold waste, and in which irlens cannot look for it."""
    final = branches.final(compile)
    refuse_unread(final)
    language = final.language
    applicable = [rule for rule in rules if rule.language is language]
    if not language.takes_budgets and (limits or not applicable) and _may_communicate(compile, final, limits):
        if not (ending := of_ending(compile)).complete:
            return Review(compile, language, is_checked=False, scope=ending)
        raise cannot_check(compile, language)
    if not applicable and not (limits and language.takes_budgets):
        return Review(compile, language, is_checked=False)
    module = module_of(final)
    scope = of_ending(compile) | of_text(final)
    if limits and module.may_gain_collectives():
        scope |= Scope(missing=(not_partitioned(compile.name),))
    # What is cut off could use any value, so no rule can prove anything about the rest.
    answers = [(rule.name, answer) for rule in applicable if module.is_whole for answer in _answers(rule, module)]
    answers.sort(key=lambda each: each[1].line or 0)
    origins = Origins(compile, work)
    findings = [_finding(rule, compile, each, origins) for rule, each in answers if isinstance(each, Problem)]
    findings.sort(key=lambda finding: -(finding.bytes or 0) * (finding.executions or 0))
    spending = budget.spending(compile.name, module, limits, is_final=scope.complete) if language.takes_budgets else []
    overruns = [
        Finding(budget.NAME, compile.name, str(each), _OVER_BUDGET, exact=each.exact)
        for each in spending
        if each.is_over
    ]
    dismissals = [(rule, each) for rule, each in answers if isinstance(each, Dismissal)]
    return Review(
        compile,
        language,
        True,
        [*overruns, *findings],
        dismissals,
        spending,
        module.collective_count(),
        scope,
        module.may_gain_collectives(),
    )


def cannot_check(compile: Compile, language: Language) -> InputError:
    what = f"{language.title}, not HLO" if language.tree and language.tree.totals else "not HLO"
    return InputError(f"{compile.path}: this is {what}. Pass an XLA dump, or the text of `compiled.as_text()`.")


def _answers(rule: Rule, module: Module) -> list[Problem | Dismissal]:
    with RULES.running(rule):
        answers = list(rule.examine(module))
        if wrong := [each for each in answers if not isinstance(each, Problem | Dismissal)]:
            raise InputError(f"the rule {rule.name!r} gave {wrong[0]!r}, which is no Problem and no Dismissal.")
    return answers


def _may_communicate(compile: Compile, final: Snapshot, limits: Budget) -> bool:
    """A kernel that went through its passes and has no collective is as free of them as one of TVM's."""
    style, module = final.language.tree, module_of(final)
    if style is None or "communication" not in style.totals:
        return style is None
    return bool(limits) or not compile.passes or module.may_gain_collectives() or module.collective_count() > 0


def _finding(rule: str, compile: Compile, problem: Problem, origins: Origins) -> Finding:
    return Finding(
        rule,
        compile.name,
        problem.message,
        problem.advice,
        problem.instruction and problem.instruction.removeprefix("%"),
        problem.source,
        None if problem.line is None else problem.line + 1,
        problem.executions,
        problem.exact,
        problem.bytes,
        origins.of(problem.op, problem.source, in_loop=problem.in_loop) if problem.op else None,
        None if problem.pairs is None else tuple(problem.pairs),
        problem.op,
    )
