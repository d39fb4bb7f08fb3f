"""`Compile` and `Pass`, as users see them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from irlens_instrument.analysis.diff.lines import Status
from irlens_instrument.analysis.passes.effects import Detail, Effect, effect_of, pass_status
from irlens_instrument.analysis.selection import find_pass
from irlens_instrument.api.questions import Questions
from irlens_instrument.api.request import OwnedPass
from irlens_instrument.dumps import model, passes
from irlens_instrument.history import branches
from irlens_instrument.phrases import printable

if TYPE_CHECKING:
    from irlens_instrument.api.results.diff import DiffResult
    from irlens_instrument.api.results.skeleton import SkeletonResult


class Pass(OwnedPass):
    """One run of one pass. Its texts are read, and its status worked out, on demand."""

    def __init__(self, compile: model.Compile, step: passes.Pass, branch: str) -> None:
        self._compile, self._step = compile, step
        self.id = step.id
        """`"57"`, or `"57.3"` for a nested pass."""
        self.index = step.index
        """The number of the top-level pass, from 1."""
        self.name = step.name
        self.qualified_name = step.qualified_name
        """With the compiler's namespace, as in `tirx.VectorizeLoop`."""
        self.pipeline = step.pipeline
        self.stage = compile.passes[step.index - 1].stage
        self.branch = branch
        self.kind = step.kind
        """`real`, `translation`, or `synthetic` for a change that no one pass is known to have made."""
        self.seconds = step.seconds
        self.warnings = step.warnings
        self.error = step.error
        self.nested = [Pass(compile, inner, branch) for inner in step.nested]

    @property
    def before(self) -> str:
        return self._step.before.text()

    @property
    def after(self) -> str | None:
        """None if the pass failed."""
        return self._step.after.text() if self._step.after else None

    @property
    def status(self) -> Status:
        return pass_status(self._step)

    @property
    def added(self) -> int:
        """Lines, in the clean diff."""
        return self._effect.added or 0

    @property
    def removed(self) -> int:
        return self._effect.removed or 0

    @property
    def summary(self) -> str:
        return self._effect.summary

    def diff(
        self, *, mode: Literal["clean", "text", "structure"] = "clean", function: str | None = None, context: int = 3
    ) -> DiffResult:
        """What this pass changed."""
        return self._owner().diff(self, mode=mode, function=function, context=context)

    def skeleton(self, **keywords: Any) -> SkeletonResult:
        """The skeleton of its output. It takes the keywords of `Compile.skeleton`."""
        return self._owner().skeleton(at=self, **keywords)

    def _owner(self) -> Compile:
        return Compile(model.Listing.of(self._compile))

    @cached_property
    def _effect(self) -> Effect:
        return effect_of(self._compile, Detail(), self._step)

    def __repr__(self) -> str:
        return printable(f"<Pass {self.id} {self.name}>")

    def _repr_html_(self) -> str:
        from irlens_instrument.api.results.diff import around_pass, diff_of

        return diff_of(around_pass(self._compile, self.id))._repr_html_()


class Compile(Questions):
    """One program's way through a compiler."""

    def __init__(self, listing: model.Listing) -> None:
        self._listing = replace(listing, open=cache(listing.open))
        self.name = listing.name
        self.path = listing.path
        self.compiler = listing.compiler
        self.status = listing.status
        self.process = listing.process
        self.seconds = listing.invocation.seconds
        """The wall time of the compile, while it was recorded."""
        self.site = listing.invocation.site
        """The `file:line` that started it."""
        self.signature = listing.invocation.signature
        self.config = listing.invocation.config
        """The parameters that an autotuner compiled it with."""
        self.tuning = listing.invocation.tuning
        """How it fared there: its `seconds`, whether it was `chosen`, and its `error`."""
        self.parent: Compile | None = None
        """The compile of the same recording that has this one as the code of its op `parent_op`."""
        self.parent_op = listing.parent.op if listing.parent else None

    @property
    def _compile(self) -> model.Compile:
        return self._listing.open()

    def _recording(self) -> model.Recording:
        return model.Recording(self.path, (self._listing,))

    @cached_property
    def passes(self) -> Sequence[Pass]:
        """The top-level passes."""
        return [Pass(self._compile, step, step.branch) for step in self._compile.passes]

    def find(self, wanted: str | int) -> Pass:
        """A pass as the command line names it: `57`, `"57.3"`, `"fusion"`, `"Simplify#2"`."""
        top, *inner = (int(number) - 1 for number in find_pass(self._compile, str(wanted)).id.split("."))
        found = self.passes[top]
        for number in inner:
            found = found.nested[number]
        return found

    @property
    def warnings(self) -> Sequence[str]:
        """The compiler's warnings that no pass is known to have written."""
        return list(self._compile.warnings)

    @property
    def frontend(self) -> str:
        return self._compile.frontend.text()

    @property
    def final(self) -> str:
        """The end of every branch."""
        return branches.final(self._compile).text()

    @property
    def artifacts(self) -> Mapping[str, Path]:
        return self._compile.artifacts

    @property
    def code(self) -> Mapping[str, Path]:
        """The artifacts that are the generated code."""
        return {name: self.artifacts[name] for name in self._compile.code}

    def __repr__(self) -> str:
        return printable(f"<Compile {self.name} ({self.compiler}, {self.status})>")

    def _repr_html_(self) -> str:
        return self.view()._repr_html_()
