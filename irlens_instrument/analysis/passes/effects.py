"""What each pass of a compile did."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from irlens_instrument.analysis.cache import entry_for, remembered
from irlens_instrument.analysis.cost.savings import Saving, saving_of
from irlens_instrument.analysis.diff import structure
from irlens_instrument.analysis.diff.lines import MODULE, Diff, Status, diff, status_of
from irlens_instrument.analysis.memory import on_chip
from irlens_instrument.analysis.scope import Scope, of_text
from irlens_instrument.analysis.selection import names_function, no_such_function
from irlens_instrument.analysis.work import Work, serially
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import are_comparable, function_names, module_of
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.phrases import counted

_SUMMARY_WIDTH = 60


@dataclass(frozen=True)
class Effect:
    """`added` and `removed` follow the clean diff. A count is None where it was not asked for."""

    status: Status
    added: int | None = None
    removed: int | None = None
    text_added: int | None = None
    text_removed: int | None = None
    summary: str = ""
    nested: Sequence[Effect] = ()
    scope: Scope = field(default_factory=Scope)
    """Of its input and output, if they differ."""
    saving: Saving | None = None

    @property
    def is_portable(self) -> bool:
        """Only what is said of a damaged text names its file."""
        return self.scope.complete and all(inner.is_portable for inner in self.nested)


@dataclass(frozen=True)
class Detail:
    """Which optional figures to compute. Each needs another diff of every snapshot that changed."""

    function: str | None = None
    text_counts: bool = False
    nested_statuses: bool = False
    nested_counts: bool = False


@dataclass(frozen=True)
class PassRow:
    step: Pass
    effect: Effect

    @property
    def nested(self) -> list[PassRow]:
        pairs = zip(self.step.nested, self.effect.nested, strict=False)
        return [PassRow(step, effect) for step, effect in pairs]


def pass_rows(compile: Compile, detail: Detail, work: Work = serially) -> list[PassRow]:
    if detail.function is not None:
        _check_function(compile, detail.function)
    steps = list(compile.walk()) if detail.nested_statuses or detail.nested_counts else compile.passes

    def analysed() -> list[Effect]:
        weights = [_weight(step, detail) for step in compile.passes]
        return work(partial(effect_of, compile, detail), compile.passes, weights)

    entry = entry_for(compile, steps, detail)
    effects = remembered(entry, list[Effect], analysed, lambda found: all(effect.is_portable for effect in found))
    return [PassRow(step, effect) for step, effect in zip(compile.passes, effects, strict=True)]


def _weight(step: Pass, detail: Detail) -> int:
    """A full diff costs about five times what a nested pass's status does."""
    nested = 5 if detail.nested_counts else int(detail.nested_statuses)
    return sum(5 if each is step else nested for each in step.walk() if each.after is not each.before)


def effect_of(compile: Compile, detail: Detail, step: Pass) -> Effect:
    effect = _own_effect(compile, detail, step)
    if step.unseen and effect.status in ("no-op", "renamed"):
        effect = replace(effect, status="unknown", summary=f"its {step.unseen} is not in the dump")
    if detail.nested_counts or (detail.nested_statuses and detail.function is not None):
        return replace(effect, nested=[effect_of(compile, detail, inner) for inner in step.nested])
    return replace(effect, nested=[_status_alone(inner) for inner in step.nested if detail.nested_statuses])


def _own_effect(compile: Compile, detail: Detail, step: Pass) -> Effect:
    if step.after is None:
        return Effect("failed", 0, 0, 0, 0, (step.error or "").partition("\n")[0])
    if step.before.same_as(step.after):
        return Effect("no-op", 0, 0, 0, 0)
    in_other_branches = branches.in_other_branches(compile, step)
    compute = partial(diff, step.before, step.after, function=detail.function, in_other_branches=in_other_branches)
    clean = compute("clean")
    scope = of_text(step.before) | of_text(step.after)
    summary, saving = "", None
    if not are_comparable(step.before, step.after):
        summary = "unknown, since part of the IR is missing or unread"
    elif clean.status == "changed":
        summary = _summary(step.before, step.after, clean, detail.function, in_other_branches)
        reserved = ", ".join(on_chip.changes(step.before, step.after, detail.function, in_other_branches))
        saving = saving_of(step.before, step.after) if detail.function is None else None
        summary = "; ".join(filter(None, [summary, reserved, saving and saving.sentence]))
    effect = Effect(clean.status, clean.added, clean.removed, summary=summary, scope=scope, saving=saving)
    if detail.text_counts:
        text = compute("text")
        return replace(effect, text_added=text.added, text_removed=text.removed)
    return effect


def _summary(before: Snapshot, after: Snapshot, clean: Diff, function: str | None, others: Collection[str]) -> str:
    """`others` are the functions that go on in another branch."""
    sentences = [f"{counted(len(others), 'function')} to another branch"] if others else []
    with suppress(InputError):
        sentences += structure.changes(before, after, function=function, in_other_branches=others)
        if not sentences:
            is_same = of_text(after).complete and structure.is_same(before, after, function=function)
            return _where(clean, is_same_structure=is_same)
    return _one_line(sentences) or _where(clean, is_same_structure=False)


def _status_alone(step: Pass) -> Effect:
    nested = [_status_alone(inner) for inner in step.nested]
    if step.after and not step.before.same_as(step.after):
        # One printer wrote both, so a renaming leaves every function as long as it was.
        sizes = [sorted(f.stop - f.start for f in module_of(each).functions) for each in (step.before, step.after)]
        if sizes[0] != sizes[1]:
            return Effect("changed", nested=nested)
    return Effect(pass_status(step), nested=nested)


def pass_status(step: Pass) -> Status:
    status = status_of(step.before, step.after)
    return "unknown" if step.unseen and status in ("no-op", "renamed") else status


def _one_line(changes: list[str]) -> str:
    shown = changes[:1]
    while len(shown) < len(changes) and len(", ".join(changes[: len(shown) + 1])) <= _SUMMARY_WIDTH:
        shown.append(changes[len(shown)])
    return ", ".join([*shown, "..."] if len(shown) < len(changes) else shown)


def _where(clean: Diff, *, is_same_structure: bool) -> str:
    """The summary of a change that the structure does not show: which functions it touched."""
    names = {kind: [each.name for each in clean.functions if each.status == kind] for kind in ("added", "removed")}
    parts = [f"{counted(len(found), 'function')} {kind}" for kind, found in names.items() if found]
    edited = [each.name for each in clean.functions if each.status == "changed"]
    functions = [name for name in edited if name != MODULE]
    if len(functions) > 1:
        parts.append(f"edits in {len(functions)} functions")
    elif functions or (edited and len(clean.functions) > 1):
        parts.append(f"edits in {functions[0]}" if functions else "edits outside the functions")
    if is_same_structure and not any(names.values()):
        return "; ".join(filter(None, ["same structure", ", ".join(parts)]))
    return ", ".join(parts)


def _check_function(compile: Compile, pattern: str) -> None:
    known: set[str] = set()
    for snapshot in dict.fromkeys([compile.frontend, *(step.after or step.before for step in compile.passes)]):
        known |= function_names(snapshot)
        if any(names_function(pattern, name) for name in function_names(snapshot)):
            return
    raise no_such_function(compile.path, pattern, sorted(known))
