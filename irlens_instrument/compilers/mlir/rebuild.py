"""Rebuilding the whole module at each pass, where a log has dumps of single functions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise

from irlens_instrument.compilers.mlir.batches import Versions, by_function, columns, printed, tell_apart, version_in
from irlens_instrument.compilers.mlir.diagnostics import Output
from irlens_instrument.compilers.mlir.runs import Run
from irlens_instrument.compilers.steps import Step
from irlens_instrument.dumps.passes import Side
from irlens_instrument.dumps.scratch import Spool
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.mlir.language import MLIR
from irlens_instrument.ir.mlir.parts import Anchor, Printed, functions_in, module_of, normal_form

_Frame = Callable[[Mapping[Anchor, str]], str]
"""Gives the text of the module around those of its functions."""


class Rebuilder:
    def __init__(self, spool: Spool, *, lists_no_ops: bool) -> None:
        self._spool, self._lists_no_ops = spool, lists_no_ops
        self.missing: list[str] = []
        """What could not be rebuilt, in sentences."""
        self.has_unlisted = False
        """Whether some nested runs count only as part of the pass that ran them."""
        self._is_partial = False
        """Whether the module that was last rebuilt may lack something."""
        self._is_lost = False
        """Whether the module could not be rebuilt, so that it is unknown until the log has all of it again."""

    def steps(self, runs: Sequence[Run]) -> list[Step]:
        batches = [list(batch) for _, batch in groupby(runs, key=lambda run: run.anchor.op if run.anchor else id(run))]
        steps: list[Step] = []
        for batch, following in zip(batches, [*(each[0] for each in batches[1:]), None], strict=True):
            was_partial, self._is_partial = self._is_partial, False
            was_lost, self._is_lost = self._is_lost, self._is_lost and not batch[0].is_whole
            previous = steps[-1] if steps else Step("")
            found = self._batch(batch, previous, following if following and following.is_whole else Step(""))
            if (was_partial or was_lost) and batch[0].is_whole and not batch[0].before:
                found[0].unseen = "input"
                found[0].before = found[0].after if was_lost else found[0].before
            if following is None and self._lists_no_ops and _lacks_functions(batch, previous):
                for step in found:
                    step.unseen = step.unseen or (None if step.is_failed else "output")
            for number, step in enumerate(found, 1):
                steps.append(step)
                if step.is_failed:
                    if number < len(found):
                        self.missing.append(f"some functions went on past {step.short_name}, which is not shown")
                    return steps
        return steps

    def _batch(self, runs: Sequence[Run], previous: Step, following: Step) -> list[Step]:
        """`runs` are on one kind of operation. `following` is the next pass, if it shows the whole module."""
        start, end = previous.after, following.before
        is_whole = all(run.is_whole for run in runs)
        base = runs[0].seen if is_whole else start or end
        if is_whole and (len(by_function(runs)) == 1 or not tell_apart(runs, runs[0].seen, self._spool)):
            return [self._step([run], run.before, run.after) for run in runs]
        if self._is_lost or (base and not tell_apart(runs, base, self._spool)):
            return self._unplaced(runs, previous, base)
        found = list(columns(runs, start, end, self._spool))
        frame = _frame_of(base, found[0].before) if base else self._likely_frame(found[0].before, previous, following)
        if frame is None:
            return self._unplaced(runs, previous, None)
        modules = _Modules(frame, self._spool, runs[0].seen.origin)
        if base:
            in_base = {anchor: version_in(base, anchor, self._spool) for anchor in found[0].before}
            modules.know(base, {anchor: version for anchor, version in in_base.items() if version})
        modules.prefer(found[-1].after, end or following.after)
        modules.prefer(found[0].before, None if start else previous.before)
        steps = [self._step(each.runs, modules.of(each.before), modules.of(each.after)) for each in found]
        for step, column in zip(steps, found, strict=True):
            # A log that was cut has a pass on only some of the functions.
            is_partial = self._lists_no_ops and len(column.runs) < len(column.before)
            lacking: Side = "output" if len(column.runs) <= len(found[0].runs) and column is not found[0] else "input"
            step.unseen = None if step.is_failed else column.unseen or (lacking if is_partial else None)
        return steps

    def _unplaced(self, runs: Sequence[Run], previous: Step, base: Snapshot | None) -> list[Step]:
        """The passes are listed, and what they did counts as done between passes."""
        if not self._is_lost:
            self.missing.append(
                f"from {runs[0].short_name} on, the dumps of single functions could not be placed in the module. "
                "Print it with --mlir-print-ir-module-scope"
            )
        self._is_lost = True
        if previous.before and not previous.after and not previous.is_failed:
            previous.after, previous.unseen = previous.before, "output"
        state = previous.after or base or runs[0].seen
        names = dict.fromkeys(run.name for run in runs)
        steps = [self._step([run for run in runs if run.name == name], state, state) for name in names]
        for step in steps:
            step.unseen = None if step.is_failed else "output"
        return steps

    def _likely_frame(self, versions: Versions, previous: Step, following: Step) -> _Frame | None:
        """The log shows the module only on the far side of a pass that may have changed it, or not at all."""
        nearest = following.after or previous.before
        if nearest is None:
            return lambda texts: module_of([texts[anchor] for anchor in sorted(texts, key=str)])
        module = printed(nearest)
        # A log of changes has no dump of a function that these passes left alone.
        kept = () if self._lists_no_ops else {anchor.op for anchor in versions}
        text, is_all = module.as_it_was(_texts(versions), kept)
        is_nested = any(depth > 2 for anchor, depth in functions_in(nearest.text()).items() if anchor in versions)
        if is_nested or (nearest is previous.before and not Printed(text, nearest.origin).has_all_that_it_names()):
            return None
        self._is_partial = not is_all
        if nearest is previous.before and not is_all:
            previous.unseen = "output"
        return lambda texts: module.as_it_was({anchor: texts[anchor] for anchor in sorted(texts, key=str)}, kept)[0]

    def _step(self, runs: Sequence[Run], before: Snapshot | None, after: Snapshot | None) -> Step:
        first, is_failed = runs[0], any(run.is_failed for run in runs)
        log = "".join(output.log(is_failure=run.is_failed) for run in runs for output in _outputs(run))
        step = Step(first.name, before, after, is_failed, log, short_name=first.short_name)
        if first.anchor is None:
            step.nested = list(self._nested(first))
        else:
            self.has_unlisted |= any(run.inner for run in runs)
        return step

    def _nested(self, outer: Run) -> Iterator[Step]:
        """These are not regrouped, since the outer pass works between them."""
        state = outer.before
        for run, following in pairwise(outer.inner):
            # Passes on the whole module are a pipeline, with nothing between them.
            if run.anchor is None and following.anchor is None and not run.is_failed:
                run.after = run.after or following.before
        for run in outer.inner:
            if run.is_whole or (state and run.before and run.after):
                for step in self._batch([run], Step("", after=state), Step("")):
                    yield step
                    state = step.after or state
            else:
                self.has_unlisted = True


def _frame_of(base: Snapshot, versions: Versions) -> _Frame:
    """A function that is as it is in `base` keeps its text, which may use the module's aliases."""
    module = printed(base)
    places = {anchor: lines for anchor in versions if (lines := module.lines_of(anchor))}
    own = {anchor: normal_form(module.spelled_out(lines)) for anchor, lines in places.items()}

    def frame(texts: Mapping[Anchor, str]) -> str:
        return module.with_parts({places[a]: text for a, text in texts.items() if normal_form(text) != own[a]})

    return frame


class _Modules:
    """One snapshot for each combination of versions, so that a pass which changed no function is a no-op."""

    def __init__(self, frame: _Frame, spool: Spool, origin: str) -> None:
        self._frame, self._spool, self._origin = frame, spool, origin
        self._known: dict[frozenset[tuple[Anchor, bytes]], Snapshot] = {}

    def know(self, module: Snapshot, versions: Versions) -> None:
        self._known[_key(versions)] = module

    def prefer(self, versions: Versions, dumped: Snapshot | None) -> None:
        """Take the compiler's own text, if it is the same module."""
        if dumped and _key(versions) not in self._known:
            rebuilt = self._frame(_texts(versions))
            if normal_form(rebuilt) == normal_form(dumped.text()):
                self.know(dumped, versions)

    def of(self, versions: Versions) -> Snapshot:
        if _key(versions) not in self._known:
            text = self._frame(_texts(versions))
            self.know(self._spool.snapshot(text, f"{self._origin}, rebuilt", MLIR), versions)
        return self._known[_key(versions)]


def _key(versions: Versions) -> frozenset[tuple[Anchor, bytes]]:
    return frozenset((anchor, version.digest) for anchor, version in versions.items())


def _texts(versions: Versions) -> dict[Anchor, str]:
    return {anchor: version.snapshot.text() for anchor, version in versions.items()}


def _lacks_functions(runs: Sequence[Run], previous: Step) -> bool:
    """Whether the module has a function beside those of `runs` that they never came to."""
    if runs[0].anchor is None or previous.after is None:
        return False
    functions, dumped = functions_in(previous.after.text()), {run.anchor for run in runs}
    places = {(anchor.op, depth) for anchor, depth in functions.items() if anchor in dumped}
    return any((anchor.op, depth) in places and anchor not in dumped for anchor, depth in functions.items())


def _outputs(run: Run) -> Iterator[Output]:
    yield from run.outputs
    for inner in run.inner:
        yield from (*_outputs(inner), inner.later)
