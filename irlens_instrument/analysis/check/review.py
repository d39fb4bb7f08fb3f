"""Applying the rules and a budget to the final IR of one compile."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from irlens_instrument.analysis.check.budget import NAME, Budget, Spending, account
from irlens_instrument.analysis.check.flops import review_flops
from irlens_instrument.analysis.check.memory import RULE_NAMES, review_memory
from irlens_instrument.analysis.check.origin import Origin, origins
from irlens_instrument.analysis.check.rule import Dismissal, Problem, Rule
from irlens_instrument.analysis.check.rules import RULES
from irlens_instrument.analysis.finding import LINK_RATE, MEMORY_RATE, Finding, executions
from irlens_instrument.analysis.kernel.table import tables
from irlens_instrument.analysis.scope import Scope, of_ending, of_text
from irlens_instrument.analysis.wording import not_partitioned
from irlens_instrument.analysis.work import Work, serially
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of, refuse_unread
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.ir.language import Language
from irlens_instrument.ir.languages import TEXT
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.structure import COLLECTIVES
from irlens_instrument.ir.traits.sharding import sharding_of
from irlens_instrument.phrases import size

_Trace = Callable[[Sequence[Problem]], list[Origin]]
_OVER_BUDGET = "`irlens skeleton --op communication --bytes` shows where it goes, and `irlens compare` what is new."
_OVER_FLOPS = "`irlens cost --by source` shows where they go, and `irlens compare` which lines have more."
_OVER_MEMORY = "`irlens memory` shows what fills it, and `irlens memory OLD NEW` what has grown."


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
    doubts: Sequence[str] = ()
    """The part of `scope` that only leaves a limit open, and has no bearing on the others."""
    hints: Sequence[Finding] = ()
    """Likely gains, which are no faults."""
    may_spill: bool = False
    """Whether it has a kernel whose registers only nvcc could count."""
    has_arrays: bool = False
    """Whether the hints on a program of whole arrays apply to it."""
    unseen_hints: Mapping[str, str] = field(default_factory=dict)
    """Why, for each hint that could not be looked for."""


def review(
    compile: Compile,
    rules: Sequence[Rule],
    limits: Budget,
    work: Work = serially,
    memory_rules: Collection[str] = RULE_NAMES,
    *,
    with_origins: bool = True,
) -> Review:
    """Raises `InputError` for IR that may hold waste, and in which irlens cannot look for it."""
    final = branches.final(compile)
    refuse_unread(final)
    trace: _Trace = (
        partial(origins, compile, work=work) if with_origins else lambda problems: [Origin()] * len(problems)
    )
    found = _with_memory(compile, final, rules, limits, trace, memory_rules)
    if limits.max_flops is None:
        return found
    flops = review_flops(compile, limits.max_flops)
    return replace(
        found,
        is_checked=True,
        findings=[*_overruns([flops.spending], _OVER_FLOPS), *found.findings],
        spending=[*found.spending, flops.spending],
        scope=found.scope | flops.scope | Scope(missing=tuple(flops.doubts)),
        doubts=[*found.doubts, *flops.doubts],
    )


def _with_memory(
    compile: Compile,
    final: Snapshot,
    rules: Sequence[Rule],
    limits: Budget,
    trace: _Trace,
    memory_rules: Collection[str],
) -> Review:
    is_about_memory = not rules and not limits.is_on_communication
    rest = Review(compile, final.language, False) if is_about_memory else _review(compile, final, rules, limits, trace)
    is_asked = is_about_memory and bool(memory_rules)
    try:
        memory = review_memory(compile, memory_rules, limits.max_memory, is_asked=is_asked)
    except InputError as error:
        if not rest.findings:
            raise
        return replace(rest, scope=rest.scope | Scope(missing=(str(error),)))
    faults = [
        Finding(
            fault.rule,
            compile.name,
            fault.message,
            fault.advice,
            source=fault.source,
            line=fault.line,
            introduced_by=fault.culprit,
            more=("memory",),
            gain=math.inf,
        )
        for fault in memory.faults
    ]
    return replace(
        rest,
        is_checked=rest.is_checked or memory.is_checked,
        findings=[*_overruns(memory.spending, _OVER_MEMORY), *faults, *rest.findings],
        spending=[*rest.spending, *memory.spending],
        scope=rest.scope | memory.scope | Scope(missing=tuple(memory.doubts)),
        doubts=[*rest.doubts, *memory.doubts],
    )


def _overruns(spending: Sequence[Spending], advice: str) -> list[Finding]:
    exceeded = (spent for spent in spending if spent.is_over)
    return [Finding(NAME, spent.compile, str(spent), advice, exact=spent.exact) for spent in exceeded]


def _review(compile: Compile, final: Snapshot, rules: Sequence[Rule], limits: Budget, trace: _Trace) -> Review:
    has_limits = limits.is_on_communication
    language = final.language
    applicable = [rule for rule in rules if rule.language is language]
    is_asked = has_limits or (not applicable and limits.max_flops is None)
    if not language.takes_budgets and is_asked and _may_communicate(compile, final, has_limits):
        if not (ending := of_ending(compile)).complete:
            return Review(compile, language, is_checked=False, scope=ending)
        raise cannot_check(compile, language)
    is_budgeted = has_limits and language.takes_budgets
    if not applicable and not is_budgeted:
        return Review(compile, language, is_checked=False, scope=of_ending(compile))
    module = module_of(final)
    scope = of_ending(compile) | of_text(final)
    if has_limits and sharding_of(module).may_gain_collectives():
        scope |= Scope(missing=(not_partitioned(compile.name),))
    # What is cut off could use any value, so no rule can prove anything about the rest.
    answers = [(rule.name, answer) for rule in applicable if module.is_whole for answer in _answers(rule, module)]
    answers.sort(key=lambda each: each[1].line or 0)
    problems = [(rule, each) for rule, each in answers if isinstance(each, Problem)]
    traced = zip(problems, trace([problem for _, problem in problems]), strict=True)
    findings = [_finding(rule, compile, each, origin) for (rule, each), origin in traced]
    findings.sort(key=lambda finding: -(finding.bytes or 0) * (finding.executions or 0))
    spending, doubts = account(compile.name, module, limits, is_final=scope.complete) if is_budgeted else ([], [])
    dismissals = [(rule, each) for rule, each in answers if isinstance(each, Dismissal)]
    return Review(
        compile,
        language,
        True,
        [*_overruns(spending, _OVER_BUDGET), *findings],
        dismissals,
        spending,
        module.ops.collectives(),
        scope | Scope(missing=tuple(doubts)),
        sharding_of(module).may_gain_collectives(),
        doubts,
    )


def cannot_check(compile: Compile, language: Language) -> InputError:
    if language is TEXT and compile.notes:
        return InputError(" ".join([*compile.notes, "Plain text cannot be checked."]))
    what = f"{language.title}, not HLO" if language.tree and language.tree.totals else "not HLO"
    return InputError(f"{compile.path}: this is {what}. Pass an XLA dump, or the text of `compiled.as_text()`.")


def _answers(rule: Rule, module: Module) -> list[Problem | Dismissal]:
    with RULES.running(rule):
        answers = list(rule.examine(module))
        if wrong := [each for each in answers if not isinstance(each, Problem | Dismissal)]:
            raise InputError(f"the rule {rule.name!r} gave {wrong[0]!r}, which is no Problem and no Dismissal.")
    return answers


def _may_communicate(compile: Compile, final: Snapshot, has_limits: bool) -> bool:
    """A kernel that went through its passes and has no collective is as free of them as one of TVM's."""
    style, module = final.language.tree, module_of(final)
    if style is None or "communication" not in style.totals:
        return style is None
    if has_limits or not (compile.passes or tables(compile)):
        return True
    return sharding_of(module).may_gain_collectives() or module.ops.collectives() > 0


def _finding(rule: str, compile: Compile, problem: Problem, origin: Origin) -> Finding:
    return Finding(
        rule=rule,
        compile=compile.name,
        message=problem.message,
        advice=(origin.is_partitioner and problem.sharding_advice) or problem.advice,
        instruction=problem.instruction and problem.instruction.removeprefix("%"),
        source=problem.source,
        line=None if problem.line is None else problem.line + 1,
        executions=problem.executions,
        exact=problem.exact,
        bytes=problem.bytes,
        introduced_by=origin.culprit,
        pairs=None if problem.pairs is None else tuple(problem.pairs),
        size=_cost(problem),
        caveat=compiler_of(compile).advice.caveat(compile, rule),
        more=("why", problem.instruction.removeprefix("%")) if problem.instruction else ("check",),
        gain=(problem.bytes or 0)
        * (problem.executions or 1)
        / (LINK_RATE if problem.op in COLLECTIVES else MEMORY_RATE),
    )


def _cost(problem: Problem) -> str:
    if problem.executions is None:
        return ""
    cost = executions(problem.executions, problem.exact)
    if problem.bytes is not None:
        cost += f" of {size(problem.bytes)} per device"
    if problem.bytes and problem.executions > 1:
        cost += f", {size(problem.bytes * problem.executions)} in all"
    return cost
