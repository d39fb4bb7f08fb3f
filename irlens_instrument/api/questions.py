"""The questions that a recording and a compile both answer. The commands call these same methods.

Each imports its analysis when it is called, so that recording and the other commands do not pay for it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from irlens_instrument.analysis.work import Work, serially
from irlens_instrument.dumps import locations
from irlens_instrument.errors import InputError, MissingPass

if TYPE_CHECKING:
    from irlens_instrument.api.compiles import Pass
    from irlens_instrument.api.request import Request
    from irlens_instrument.api.results.blame import BlameResult
    from irlens_instrument.api.results.check import CheckResult
    from irlens_instrument.api.results.compare import CompareResult
    from irlens_instrument.api.results.diff import DiffResult
    from irlens_instrument.api.results.listing import CompileTable
    from irlens_instrument.api.results.memory import MemoryResult
    from irlens_instrument.api.results.passes import PassTable
    from irlens_instrument.api.results.result import Result
    from irlens_instrument.api.results.show import ShowResult
    from irlens_instrument.api.results.skeleton import SkeletonResult
    from irlens_instrument.api.results.why import WhyResult
    from irlens_instrument.dumps import model

    PassName = str | int | Pass
    """`57`, `"57.3"`, `"fusion"`, `"Simplify#2"`, `"frontend"`, `"final"`, `"code"`, or a `Pass`."""

R = TypeVar("R", bound="Result")


class Questions:
    """The keywords are the commands' flags. `module` and `rank` pick among several compiles."""

    path: Path
    _work: Work = staticmethod(serially)
    """It stays in this process, where a compiler's threads would make a fork unsafe."""
    _wants_json = True

    def compile_table(
        self, *, registers: bool = False, module: str | int | None = None, rank: int | None = None
    ) -> CompileTable:
        """Which compiles are here, and why was a function compiled again? As `irlens list`."""
        from irlens_instrument.api.results.listing import compile_table
        from irlens_instrument.dumps.choice import matching

        def answer(ask: Request) -> CompileTable:
            recording = ask.recording(self)
            shown = list(matching(recording, ask.module, rank))
            ask.cover(recording, shown)
            return compile_table(recording, shown, registers, self._work)

        return self._ask(module, rank, answer)

    def pass_table(
        self,
        *,
        changed: bool = False,
        no_op: bool = False,
        nested: bool = False,
        sort: Literal["order", "time"] = "order",
        function: str | None = None,
        module: str | int | None = None,
        rank: int | None = None,
    ) -> PassTable:
        """Which passes did anything? As `irlens passes`."""
        from irlens_instrument.analysis.passes.effects import Detail
        from irlens_instrument.api.results.passes import pass_table

        detail = Detail(function, text_counts=self._wants_json, nested_statuses=self._wants_json, nested_counts=nested)
        return self._ask(
            module,
            rank,
            lambda ask: pass_table(ask.compile(self), changed, no_op, sort, detail, self._work),
            needs_passes=True,
        )

    def show(
        self,
        at: PassName = "final",
        *,
        before: bool = False,
        function: str | None = None,
        module: str | int | None = None,
        rank: int | None = None,
    ) -> ShowResult:
        """What was the IR after a pass, or before it? As `irlens show`."""
        from irlens_instrument.api.results.show import show

        return self._ask(module, rank, lambda ask: show(*ask.place(self, at), before, function))

    def diff(
        self,
        first: PassName | Questions | os.PathLike[str] = "final",
        second: PassName | None = None,
        *,
        mode: Literal["clean", "text", "structure"] = "clean",
        function: str | None = None,
        context: int = 3,
        module: str | int | None = None,
        rank: int | None = None,
    ) -> DiffResult:
        """What changed? As `irlens diff`.

        With one pass, from its input to its output. With two, from the output of one to that of the other.
        With a path, a recording or a compile, from the final IR here to the final IR there.
        """
        from irlens_instrument.api.results import diff

        def answer(ask: Request) -> DiffResult:
            compile = ask.compile(self, first)
            if second is not None:
                sides = diff.between_passes(compile, ask.word(first, compile), ask.word(second, compile))
            elif isinstance(first, Questions):
                sides = diff.between_compiles(compile, ask.compile(first))
            elif isinstance(first, os.PathLike) or (isinstance(first, str) and diff.names_other_input(compile, first)):
                sides = diff.between_compiles(compile, ask.compile(Input(Path(first))))
            else:
                sides = diff.around_pass(compile, ask.word(first, compile))
            return diff.diff(sides, mode, function, context, covers_input=ask.is_narrowed)

        return self._ask(module, rank, answer)

    def skeleton(
        self,
        *,
        at: PassName = "final",
        op: Literal["all", "communication", "computation"] = "all",
        name: bool = False,
        topology: bool = False,
        bytes: bool = False,
        fusion_stats: bool = False,
        compact: bool = False,
        overlap: bool = False,
        profile: str | os.PathLike[str] | None = None,
        module: str | int | None = None,
        rank: int | None = None,
    ) -> SkeletonResult:
        """What runs, in which loops, and how often? As `irlens skeleton`."""
        from irlens_instrument.api.results.skeleton import skeleton, with_runtime
        from irlens_instrument.report.skeleton import Columns

        columns = Columns(op, name, topology, bytes, fusion_stats, compact)

        def answer(ask: Request) -> SkeletonResult:
            files = None if profile is None else ask.profile(Path(profile))
            place = ask.place(self, at)
            result = skeleton(*place, columns, ask.is_narrowed)
            return with_runtime(result, *place, overlap, files) if overlap or files else result

        return self._ask(module, rank, answer)

    def blame(
        self,
        *,
        op: str | None = None,
        text: str | re.Pattern[str] | None = None,
        source: str | None = None,
        all: bool = False,
        module: str | int | None = None,
        rank: int | None = None,
    ) -> BlameResult:
        """Which passes introduced, moved or removed an opcode, a regex or a `FILE:LINE`? As `irlens blame`."""
        from irlens_instrument.api.results.blame import blame, query_for

        query = query_for(op, text, source)
        return self._ask(
            module, rank, lambda ask: blame(ask.compile(self), ask.others, query, all, self._work), needs_passes=True
        )

    def why(
        self, subject: str, *, at: PassName = "final", module: str | int | None = None, rank: int | None = None
    ) -> WhyResult:
        """Where did this instruction come from, or what did this `FILE:LINE` become? As `irlens why`."""
        from irlens_instrument.api.results.why import why

        return self._ask(
            module, rank, lambda ask: why(*ask.place(self, at), ask.others, subject, self._work), needs_passes=True
        )

    def memory(
        self,
        other: Questions | str | os.PathLike[str] | None = None,
        *,
        function: str | None = None,
        top: int = 10,
        by: Literal["buffer", "source"] = "buffer",
        at: PassName = "final",
        limit: Mapping[str, int | str] | Sequence[str] | int | str | None = None,
        registers: bool = True,
        module: str | int | None = None,
        rank: int | None = None,
    ) -> MemoryResult:
        """What fills the memory, what reuses what, and what differs in `other`? As `irlens memory`."""
        from irlens_instrument.analysis.memory.plans import needs_of, parse_limits
        from irlens_instrument.api.results.memory import Options, memory

        options = Options(function, top, by, parse_limits(limit), registers)
        if not isinstance(other, Questions | str | os.PathLike | None):
            raise InputError(f"{other!r} is no path, recording or compile.")
        sources = [self] if other is None else [self, other if isinstance(other, Questions) else Input(Path(other))]

        def answer(ask: Request) -> MemoryResult:
            needs = cache(needs_of)
            # What a dump says of its passes has no bearing on a buffer assignment.
            compiles = [ask.compile(each, at, needs=needs, with_notes=False) for each in sources]
            places = [(compile, ask.word(at, compile)) for compile in compiles]
            return memory(places, options, {} if ask.is_narrowed else ask.others, needs)

        return self._ask(module, rank, answer)

    def check(
        self,
        *,
        rule: str | Iterable[str] | None = None,
        max_bytes: int | str | None = None,
        max_count: Mapping[str, int] | str | Iterable[str] | None = None,
        max_memory: int | str | None = None,
        max_compiles: int | None = None,
        verbose: bool = False,
        module: str | int | None = None,
        rank: int | None = None,
    ) -> CheckResult:
        """What is wasteful, and does each compile keep to the budget? As `irlens check`."""
        from irlens_instrument.analysis.check.budget import Budget
        from irlens_instrument.api.results.check import check, rules_named

        limits = Budget.parse(max_bytes, () if max_count is None else max_count, max_memory, max_compiles)
        rules = rules_named([rule] if isinstance(rule, str) else rule or (), limits)
        return self._ask(
            module, rank, lambda ask: check(ask.recording(self), ask.module, rank, rules, limits, verbose, self._work)
        )

    def _recording(self) -> model.Recording:
        raise NotImplementedError

    def _ask(
        self, module: str | int | None, rank: int | None, answer: Callable[[Request], R], *, needs_passes: bool = False
    ) -> R:
        from irlens_instrument.api.request import Request

        request = Request(None if module is None else str(module), rank)
        try:
            result = answer(request)
        except InputError as error:
            if isinstance(error, MissingPass) and request.replays:
                error.args = (" ".join([str(error), *request.replays]),)
            # Which compile was chosen may be why it has no such pass.
            for note in [*request.notes, *request.losses]:
                if note not in str(error):
                    error.add_note(note)
            raise
        notes = tuple(dict.fromkeys([*request.notes, *result.notes, *(request.replays if needs_passes else ())]))
        result = replace(result, scope=request.scope | result.scope, notes=notes)
        self._announce(result.notes)
        return result

    def _announce(self, notes: Sequence[str]) -> None:
        from irlens_instrument.record.problems import warn

        for note in notes:
            warn("note", note, about=note)


class Input(Questions):
    """A path, which is opened when a question is asked. By default, the newest dump here."""

    def __init__(self, path: Path | None) -> None:
        self.path = path or locations.newest(Path())

    def _recording(self) -> model.Recording:
        from irlens_instrument.dumps.inputs import open_recording

        return open_recording(self.path)


def compare(inputs: Sequence[Questions], at: PassName, module: str | int | None, rank: int | None) -> CompareResult:
    """Two or more inputs, or the ranks of one."""
    from irlens_instrument.api.results import compare

    def answer(ask: Request) -> CompareResult:
        recordings = [ask.recording(each) for each in inputs]
        word = str(getattr(at, "id", at))
        if len(inputs) == 1:
            return compare.compare_job(recordings[0], ask.module, rank, word)
        return compare.compare_inputs(recordings, ask.module, rank, word)

    return inputs[0]._ask(module, rank, answer)
