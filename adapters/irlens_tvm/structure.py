"""Structure trees before and after each pass, kept in memory."""

from __future__ import annotations

import sys
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from irlens.plugin import PYTHON, Pass, guarded, labelled_lines
from irlens_tvm import names
from irlens_tvm.internals import tvm
from irlens_tvm.printer import Printer
from irlens_tvm.tracker import PassTracker


def capture_structure(mod: Any) -> list[str]:
    """The lines of the structure tree of an `IRModule` or a single function."""
    return _tree(Printer(with_sources=False).text(mod))


@dataclass(frozen=True)
class PassStructureRecord:
    """One top-level pass that finished."""

    name: str
    sequence: int
    """Its position in `records`."""
    before_ir: str
    after_ir: str
    before_lines: list[str]
    after_lines: list[str]

    @property
    def changed(self) -> bool:
        """Whether the IR changed, even where its tree did not."""
        return self.before_ir != self.after_ir


@tvm.ir.instrument.pass_instrument
class StructureTreePassInstrument:
    """Pass it in `PassContext(instruments=[...])`. `records` grows with each use."""

    def __init__(self) -> None:
        self.records: list[PassStructureRecord] = []
        self._trackers: dict[int, PassTracker] = {}
        self._contexts: list[ExitStack] = []

    def enter_pass_ctx(self) -> None:
        self._contexts.append(hooks := ExitStack())
        with guarded("name the passes that are written in Python"):
            hooks.enter_context(names.naming_python_passes())

    def exit_pass_ctx(self) -> None:
        if self._contexts:
            self._contexts.pop().close()
        if not self._contexts:
            self._trackers.clear()

    def run_before_pass(self, mod: Any, info: Any) -> None:
        with guarded("capture the IR before a pass"):
            self._tracker().before(mod, info, sys._getframe(1))

    def run_after_pass(self, mod: Any, info: Any) -> None:
        with guarded("capture the IR after a pass"):
            self._tracker().after(mod, info)

    def _tracker(self) -> PassTracker:
        thread = threading.get_ident()
        if thread not in self._trackers:
            snapshot = Printer(with_sources=False).snapshot
            self._trackers[thread] = PassTracker(snapshot, lambda step, mod: None, partial(_collect, self.records))
        return self._trackers[thread]


def _collect(records: list[PassStructureRecord], step: Pass, mod: Any) -> None:
    """A pass is recorded only once it has an output."""
    if step.after is not None:
        before, after = step.before.text(), step.after.text()
        last = records[-1] if records else None
        before_lines = list(last.after_lines) if last and last.after_ir == before else _tree(before)
        after_lines = list(before_lines) if after == before else _tree(after)
        records.append(PassStructureRecord(step.name, len(records), before, after, before_lines, after_lines))


def _tree(text: str) -> list[str]:
    return labelled_lines(PYTHON.parse(text, "the module", {}).structure())
