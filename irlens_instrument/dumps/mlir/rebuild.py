"""Rebuilding the whole module at each pass, where a log has dumps of single functions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise

from irlens_instrument.dumps.mlir.batches import Version, Versions, columns, printed, version_in
from irlens_instrument.dumps.mlir.diagnostics import Output
from irlens_instrument.dumps.mlir.runs import Run
from irlens_instrument.dumps.scratch import Spool
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.dumps.steps import Step
from irlens_instrument.ir.mlir.language import MLIR
from irlens_instrument.ir.mlir.parts import Anchor, module_of, normal_form
from irlens_instrument.phrases import counted

Frame = Callable[[Mapping[Anchor, Snapshot]], str]
"""Gives the text of the module around some versions of its functions."""


class Rebuilder:
    def __init__(self, spool: Spool, *, lists_no_ops: bool) -> None:
        self._spool, self._lists_no_ops = spool, lists_no_ops
        self.missing: list[str] = []
        """What could not be rebuilt, in sentences."""
        self.has_unlisted = False
        """Whether some nested runs count only as part of the pass that ran them."""
        self._is_partial = False
        """Whether the module that was last rebuilt may lack something."""

    def steps(self, runs: Sequence[Run]) -> list[Step]:
        batches = [list(batch) for _, batch in groupby(runs, key=lambda run: run.anchor.op if run.anchor else id(run))]
        steps: list[Step] = []
        for batch, following in zip(batches, [*(each[0] for each in batches[1:]), None], strict=True):
            was_partial, self._is_partial = self._is_partial, False
            previous = steps[-1] if steps else Step("")
            found = self._batch(batch, previous, following if following and following.is_whole else Step(""))
            if was_partial and found and not batch[0].before:
                found[0].unseen = "input"
            for number, step in enumerate(found, 1):
                steps.append(step)
                if step.is_failed:
                    if number < len(found):
                        self.missing.append(f"some functions went on past {step.short_name}, which is not shown")
                    return steps
        return steps

    def _batch(self, runs: Sequence[Run], previous: Step, following: Step) -> list[Step]:
        """`runs` are on one kind of operation, and lie between two passes that show the whole module."""
        if all(run.is_whole and run.anchor == runs[0].anchor for run in runs):
            return [self._step([run], run.before, run.after) for run in runs]
        start, end = previous.after, following.before
        base = runs[0].seen if runs[0].is_whole else start or end
        if base:
            placed = [run for run in runs if run.anchor and printed(base).lines_of(run.anchor)]
            if lost := len(runs) - len(placed):
                self.missing.append(
                    f"{counted(lost, 'run')} from {runs[0].short_name} on could not be placed in the module"
                )
                self._is_partial, runs = True, placed
        found = list(columns(runs, start, end, self._spool))
        if not found:
            return []
        frame = self._frame(base, found[0].before) if base else self._likely_frame(found[0].before, previous, following)
        modules = _Modules(frame, self._spool, runs[0].seen.origin)
        if base:
            modules.know(base, {anchor: version_in(base, anchor, self._spool) for anchor in found[0].before})
        modules.prefer(found[-1].after, end or following.after)
        modules.prefer(found[0].before, None if start else previous.before)
        steps = [self._step(each.runs, modules.of(each.before), modules.of(each.after)) for each in found]
        for step, column in zip(steps, found, strict=True):
            step.unseen = None if step.is_failed else column.unseen
        return steps

    def _frame(self, base: Snapshot, versions: Versions) -> Frame:
        """A function that is as it is in `base` keeps its text, which may use the module's aliases."""
        module = printed(base)
        places = {anchor: lines for anchor in versions if (lines := module.lines_of(anchor))}
        own = {anchor: normal_form(module.spelled_out(lines)) for anchor, lines in places.items()}

        def frame(parts: Mapping[Anchor, Snapshot]) -> str:
            texts = {anchor: part.text() for anchor, part in parts.items()}
            return module.with_parts({places[a]: text for a, text in texts.items() if normal_form(text) != own[a]})

        return frame

    def _likely_frame(self, versions: Versions, previous: Step, following: Step) -> Frame:
        """The log shows the module only on the far side of a pass that may have changed it, or not at all."""
        nearest = following.after or previous.before
        if nearest is None:
            return lambda parts: module_of([parts[anchor].text() for anchor in sorted(parts, key=str)])
        module = printed(nearest)
        # A log of changes has no dump of a function that these passes left alone.
        kept = () if self._lists_no_ops else {anchor.op for anchor in versions}
        _, is_all = module.as_it_was({anchor: each.snapshot.text() for anchor, each in versions.items()}, kept)
        self._is_partial = not is_all
        if nearest is previous.before and not is_all:
            previous.unseen = "output"
        return lambda parts: module.as_it_was({a: parts[a].text() for a in sorted(parts, key=str)}, kept)[0]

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


def _outputs(run: Run) -> Iterator[Output]:
    yield from run.outputs
    for inner in run.inner:
        yield from (*_outputs(inner), inner.later)


class _Modules:
    """One snapshot for each combination of versions, so that a pass which changed no function is a no-op."""

    def __init__(self, frame: Frame, spool: Spool, origin: str) -> None:
        self._frame, self._spool, self._origin = frame, spool, origin
        self._known: dict[frozenset[tuple[Anchor, bytes]], Snapshot] = {}

    def know(self, module: Snapshot, versions: Mapping[Anchor, Version | None]) -> None:
        self._known[_key(versions)] = module

    def prefer(self, versions: Versions, dumped: Snapshot | None) -> None:
        """Take the compiler's own text, if it is the same module."""
        if dumped and _key(versions) not in self._known:
            rebuilt = self._frame({anchor: each.snapshot for anchor, each in versions.items()})
            if normal_form(rebuilt) == normal_form(dumped.text()):
                self.know(dumped, versions)

    def of(self, versions: Versions) -> Snapshot:
        if _key(versions) not in self._known:
            text = self._frame({anchor: each.snapshot for anchor, each in versions.items()})
            self.know(self._spool.snapshot(text, f"{self._origin}, rebuilt", MLIR), versions)
        return self._known[_key(versions)]


def _key(versions: Mapping[Anchor, Version | None]) -> frozenset[tuple[Anchor, bytes]]:
    return frozenset((anchor, version.digest) for anchor, version in versions.items() if version)
