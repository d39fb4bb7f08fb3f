"""The Python interface: `trace`, `load`, and dumps joined with what the analyses derive from them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from irlens_instrument.analysis import branches
from irlens_instrument.analysis.diff import Status, status_of
from irlens_instrument.analysis.inputs import open_recording
from irlens_instrument.analysis.passes import Detail, Effect, effect_of
from irlens_instrument.analysis.selection import find_pass
from irlens_instrument.dumps import model
from irlens_instrument.record.problems import warn
from irlens_instrument.record.settings import Settings
from irlens_instrument.record.trace import recording


class Pass:
    """One run of one pass. Its texts are read, and its status worked out, on demand."""

    def __init__(self, compile: model.Compile, step: model.Pass, branch: str) -> None:
        self._compile, self._step = compile, step
        self.id = step.id
        """`"57"`, or `"57.3"` for a nested pass."""
        self.index = step.index
        """The number of the top-level pass, from 1."""
        self.name = step.name
        self.qualified_name = step.qualified_name
        """With TVM's namespace, as in `tirx.VectorizeLoop`."""
        self.pipeline = step.pipeline
        self.branch = branch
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
        return status_of(self._step.before, self._step.after)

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

    @cached_property
    def _effect(self) -> Effect:
        return effect_of(self._compile, Detail(), self._step)

    def __repr__(self) -> str:
        return f"<Pass {self.id} {self.name}>"


class Compile:
    """One program's way through a compiler."""

    def __init__(self, listing: model.Listing) -> None:
        self._listing = listing
        self.name = listing.name
        self.path = listing.path
        self.compiler = listing.compiler
        self.status = listing.status
        self.process = listing.process

    @cached_property
    def _compile(self) -> model.Compile:
        return self._listing.open()

    @cached_property
    def passes(self) -> Sequence[Pass]:
        """The top-level passes."""
        names = model.branch_names(self._compile.passes)
        return [Pass(self._compile, step, names[step.id]) for step in self._compile.passes]

    def find(self, wanted: str | int) -> Pass:
        """A pass as the command line names it: `57`, `"57.3"`, `"fusion"`, `"Simplify#2"`."""
        top, *inner = (int(number) - 1 for number in find_pass(self._compile, str(wanted)).id.split("."))
        found = self.passes[top]
        for number in inner:
            found = found.nested[number]
        return found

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
        return f"<Compile {self.name} ({self.compiler}, {self.status})>"

    def _repr_html_(self) -> str | None:
        return _viewer([self])


class Recording:
    """The compiles in a directory, in the order in which they began."""

    def __init__(self, path: Path, read: model.Recording | None = None) -> None:
        self.path = path
        self._compiles = _compiles(read) if read else None
        self._is_open = read is None

    @property
    def compiles(self) -> Sequence[Compile]:
        """While the block is open, those so far."""
        if self._compiles is not None:
            return self._compiles
        found = _compiles(open_recording(self.path)) if any(self.path.glob("passes_dump_*")) else []
        self._compiles = None if self._is_open else found
        return found

    def __repr__(self) -> str:
        return f"<Recording {self.path}>"

    def _repr_html_(self) -> str | None:
        return _viewer(self.compiles)


def load(path: str | os.PathLike[str] | None = None) -> Recording:
    """Read a recording, one compile, a foreign dump or a file. By default, the newest `passes_dump*` here.

    It needs no compiler, and raises `InputError` for what it cannot read.
    """
    read = open_recording(None if path is None else Path(path))
    return Recording(read.path, read)


@contextmanager
def trace(
    path: str | os.PathLike[str] | None = None,
    *,
    only: str | None = None,
    level: model.Level = "all",
    recompile: bool | None = None,
    label: str | None = None,
    constants: bool = False,
) -> Iterator[Recording]:
    """Record every JAX, TVM and TileLang compile in the block, on any thread, pass by pass.

    Args:
        path: The recording's directory. By default a new `passes_dump_<time>` here. If it cannot be
            written, entering the block raises `OSError`.
        only: A glob on the compile's name. What JAX compiles for eager operations is left out unless it matches.
        level: `"all"`; `"changed"`, which is cheaper on XLA, whose no-ops then go unlisted; or `"final"`.
        recompile: Bypass the compilers' caches. A warm function is then traced again, so its side effects
            run again. On by default, except in a job of several processes.
        label: Added to the names of the block's compiles.
        constants: Print XLA's large constants in full.
    """
    settings = Settings(only=only, level=level, recompile=recompile, label=label, constants=constants)
    with recording(None if path is None else Path(path), settings) as block:
        result = Recording(block.path)
        try:
            yield result
        finally:
            result._is_open = False


def _viewer(compiles: Sequence[Compile]) -> str | None:
    """What a notebook shows. It opens on the largest compile."""
    from irlens_instrument.report.viewer.page import compiles_page, framed

    sizes = [compile._listing.size for compile in compiles]
    return framed(compiles_page([each._compile for each in compiles], sizes.index(max(sizes)))) if sizes else None


def _compiles(read: model.Recording) -> list[Compile]:
    for note in read.notes:
        warn("unreadable-compile", note, about=note)
    return [Compile(listing) for listing in read.listings]
