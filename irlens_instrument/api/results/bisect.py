"""`bisect`: the pass without which a command stops failing."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from irlens_instrument.analysis.diff import lines
from irlens_instrument.analysis.scope import Scope
from irlens_instrument.analysis.wording import pass_path
from irlens_instrument.api.results.diff import DiffResult, around_pass, diff_of
from irlens_instrument.api.results.result import Result
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.ir.protocol import Query
from irlens_instrument.phrases import command, counted, listed
from irlens_instrument.record.trials import Setting
from irlens_instrument.report import scope as scope_report
from irlens_instrument.report.records import fields_of
from irlens_instrument.report.terminal import Pen
from irlens_instrument.rerun.bisect.bisection import Bisection, Blamed, Cure, Outcome
from irlens_instrument.rerun.bisect.runs import Run

_DIFF_LINES = 60
_WIDTH = 120
_UNPROVEN = (
    "A pass whose absence cures the failure is not proven guilty. It may only prepare the IR for the one that is, "
    "or round in a way that it is allowed to."
)


@dataclass(frozen=True, kw_only=True)
class Culprit:
    """A pass without which the command succeeds, or a setting with which it does."""

    index: int | None = None
    """Like `id` and `diff`, it is None for a setting."""
    id: str | None = None
    pass_name: str
    """Of the top-level pass, or a setting's title."""
    nested: str | None = None
    compile: str
    path: Path
    """The compile's directory, in the recording of the failing run."""
    option: str | None
    """The option that was set, if the pass was not skipped."""
    other_runs: tuple[str, ...] = ()
    """The ids of other runs of the pass that changed the IR, and may be to blame as well."""
    together_with: tuple[str, ...] = ()
    """What else must be off for the cure."""
    sources: tuple[str, ...]
    """The user's lines behind what it changed."""
    workaround: str
    diff: DiffResult | None = None
    cured: Path
    """The recording of the run that succeeded."""
    only_rounds: bool = False
    """Whether the command also succeeds with the pass, once that cannot round differently."""
    explanation: str = ""

    @property
    def name(self) -> str:
        return self.nested or self.pass_name


@dataclass(frozen=True, repr=False)
class BisectResult(Result):
    outcome: Outcome
    culprits: tuple[Culprit, ...]
    history: tuple[Run, ...]
    path: Path
    """The recording of the first run."""
    tried: tuple[str, ...]
    """What was switched off alone, and cured nothing. Like the next, it is empty if the search stopped at a cure."""
    untestable: tuple[str, ...]
    never_skipped: tuple[str, ...]
    settings_tried: tuple[str, ...]
    _is_exhaustive: bool
    _contradiction: Run | None

    @property
    def runs(self) -> int:
        return len(self.history)

    def text_lines(self, pen: Pen) -> Iterator[str]:
        yield pen(f"{self.outcome}, after {counted(self.runs, 'run')}: {self._verdict()}", "bold")
        yield from scope_report.as_text(self.scope, pen)
        first = self.history[0]
        if first.last_line or first.verdict == "bad":
            last_line = f"Its last line: {first.last_line}" if first.last_line else "It printed nothing."
            yield pen(f"The first run {first.reason.removeprefix('it ')}. {last_line}")
        for culprit in self.culprits:
            yield ""
            yield from self._culprit_lines(culprit, pen)
        yield ""
        if any(culprit.diff and not culprit.only_rounds for culprit in self.culprits):
            yield _UNPROVEN + ("" if self._is_exhaustive else " --all looks for the others that cure it too.")
        if self.outcome == "no-pass" or self._is_exhaustive:
            yield from map(pen, self._searched())
        yield pen(f"The output of each run is in {self.history[0].log.parent}.")

    def _verdict(self) -> str:
        first = self.history[0]
        if self.outcome == "not-reproduced":
            what = "succeeded" if first.verdict == "good" else f"could not be tested, since {first.reason}"
            return f"the first run {what}, so there is no failure to bisect."
        if run := self._contradiction:
            what = (
                f"{run.preposition.capitalize()} {listed(run.off, 3)} it succeeded"
                if run.off
                else "With nothing off it failed"
            )
            if run.off and run.verdict == "good":
                return "it failed, and later succeeded although the compiler skipped nothing."
            return f"the runs do not repeat. {what} before, but in run {run.number} {run.reason}."
        if self.outcome == "no-pass":
            return "nothing that can be switched off cures the failure."
        if self.culprits[0].diff is None:
            settings = ", and also with ".join(culprit.name for culprit in self.culprits)
            return f"no pass cures the failure, but it goes away with {settings}."
        cures = {each.cured: " and ".join(sorted({_title(each), *each.together_with})) for each in self.culprits}
        rounding = ", which only rounds differently" if all(culprit.only_rounds for culprit in self.culprits) else ""
        return f"the failure goes away without {', and also without '.join(cures.values())}{rounding}."

    def _culprit_lines(self, culprit: Culprit, pen: Pen) -> Iterator[str]:
        title = f"{culprit.id} {pass_path(culprit.pass_name, culprit.nested)}, in {culprit.compile}"
        yield pen(title if culprit.diff else f"With {culprit.name}", "bold yellow")
        yield from map(pen, textwrap.wrap(culprit.explanation, _WIDTH, initial_indent="  ", subsequent_indent="  "))
        rows = {
            "or": culprit.other_runs and f"its run at {listed(culprit.other_runs)}, which cannot be told from this one",
            "compile": str(culprit.path),
            "source": listed(culprit.sources, 6) or ("unknown" if culprit.diff else ""),
            "workaround": culprit.workaround,
            "both runs": command("irlens", "compare", self.path, culprit.cured),
        }
        yield from (pen(f"  {label:<10}  {text}") for label, text in rows.items() if text)
        if culprit.diff is None or culprit.id is None:
            return
        yield ""
        shown = [line for piece in culprit.diff.text_lines(pen) for line in piece.split("\n")]
        yield from shown[:_DIFF_LINES]
        if len(shown) > _DIFF_LINES:
            show_all = command("irlens", "diff", culprit.path, culprit.id)
            yield pen(f"... {len(shown) - _DIFF_LINES} more lines: {show_all}", "dim")

    def _searched(self) -> Iterator[str]:
        groups = {
            "No cure without": self.tried,
            "No cure with": self.settings_tried,
            "Could not be tested without": self.untestable,
            "Never skipped, since the code would be wrong in silence": self.never_skipped,
        }
        yield from (f"{label}: {listed(names, 40)}." for label, names in groups.items() if names)
        if self.outcome == "no-pass":
            yield "The cause may be in the program, in code generation, or in a pass that the build cannot do without."

    def _json(self) -> dict[str, object]:
        return {
            **fields_of(self, "outcome", "culprits", "runs"),
            "history": [fields_of(run, "off", "verdict", "reason", "seconds", "log") for run in self.history],
            **fields_of(self, "path", "tried", "untestable", "never_skipped", "settings_tried"),
        }


def bisect_result(found: Bisection, *, is_exhaustive: bool) -> BisectResult:
    compiles, gaps, eager = found.evidence
    culprits = tuple(
        _setting(part.switch.name, part.switch.setting, cure, compiles) if part.switch.setting else _culprit(part, cure)
        for cure in found.cures
        for part in cure.parts
    )
    scope = Scope(tuple(compile.name for compile in compiles), missing=tuple(gaps), eager=tuple(eager))
    return BisectResult.of(
        found,
        culprits=culprits,
        history=found.runs,
        scope=scope,
        _is_exhaustive=is_exhaustive,
        _contradiction=found.contradiction,
    )


def _culprit(part: Blamed, cure: Cure) -> Culprit:
    first, *others = part.sites
    compile, step = first.compile, first.step
    top = compile.passes[step.index - 1]
    change = diff_of(around_pass(compile, step.id))
    return Culprit(
        index=step.index,
        id=step.id,
        pass_name=top.name,
        nested=None if top is step else step.name,
        compile=compile.name,
        path=compile.path,
        option=part.switch.name if part.switch.kind == "options" else None,
        other_runs=tuple(
            each.step.id if each.compile is compile else f"{each.step.id} of {each.compile.path.name}"
            for each in others
        ),
        together_with=tuple(each.switch.title for each in cure.parts if each is not part),
        sources=_sources(step),
        workaround=" And ".join(cure.workarounds),
        diff=replace(change, scope=Scope((compile.name,))) if step.after is None else change,
        cured=cure.recording,
        only_rounds=cure.rounding is not None,
        explanation=_about_rounding(part, cure),
    )


def _about_rounding(part: Blamed, cure: Cure) -> str:
    exact = next((switch.setting for switch in part.switch.exact_rounding), None)
    if exact is None:
        return ""
    if cure.rounding is None:
        return f"Such a pass may round differently, but the failure stays with {exact.title}."
    return (
        f"It only rounds differently, as it is allowed to. {exact.meaning} The failure also goes away with "
        f"the pass on and {exact.title}. So the tolerance is probably too tight."
    )


def _setting(name: str, setting: Setting, cure: Cure, compiles: Sequence[Compile]) -> Culprit:
    sources = {compile: _sources_of(setting.ops, compile) for compile in compiles}
    compile = max(compiles, key=lambda compile: len(sources[compile]))
    return Culprit(
        pass_name=setting.title,
        compile=compile.name,
        path=compile.path,
        option=name,
        sources=tuple(dict.fromkeys(source for own in sources.values() for source in own)),
        workaround=" And ".join(cure.workarounds),
        cured=cure.recording,
        explanation=setting.meaning,
    )


def _sources_of(ops: Sequence[str], compile: Compile) -> list[str]:
    """In the program as it was written, or else as it runs."""
    for snapshot in (compile.start, branches.final(compile)) if ops else ():
        with suppress(InputError):
            if found := [site.source for op in ops for site in module_of(snapshot).find(Query(op=op)) if site.source]:
                return found
    return []


def _sources(step: Pass) -> tuple[str, ...]:
    """Those with the most changed lines first."""
    counts: Counter[str] = Counter()
    with suppress(InputError):
        if step.after is not None:
            before, after = module_of(step.before).ops.source_lines(), module_of(step.after).ops.source_lines()
            functions = lines.diff(step.before, step.after, "clean").functions
            for segment in (each for function in functions for each in function.segments if not each.same):
                counts.update(filter(None, [*map(before.get, segment.before), *map(after.get, segment.after)]))
    return tuple(source for source, _ in counts.most_common())


def _title(culprit: Culprit) -> str:
    return f"what {culprit.option} switches off" if culprit.option else culprit.name
