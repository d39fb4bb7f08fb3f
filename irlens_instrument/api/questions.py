"""The questions that a recording and a compile both answer. The commands call these same methods.

Each imports its analysis when it is called, so that recording and the other commands do not pay for it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from irlens_instrument.analysis.collector import collecting_seldom
from irlens_instrument.analysis.work import Work, serially
from irlens_instrument.dumps import locations
from irlens_instrument.errors import InputError, MissingPass

if TYPE_CHECKING:
    from irlens_instrument.api.request import PassName, Request
    from irlens_instrument.api.results.blame import BlameResult
    from irlens_instrument.api.results.check import CheckResult
    from irlens_instrument.api.results.compare import CompareResult
    from irlens_instrument.api.results.cost import CostResult
    from irlens_instrument.api.results.diff import DiffResult
    from irlens_instrument.api.results.listing import CompileTable
    from irlens_instrument.api.results.memory import MemoryResult
    from irlens_instrument.api.results.passes import PassTable
    from irlens_instrument.api.results.result import Result
    from irlens_instrument.api.results.show import ShowResult
    from irlens_instrument.api.results.skeleton import SkeletonResult
    from irlens_instrument.api.results.summary import SummaryResult
    from irlens_instrument.api.results.view import ViewResult
    from irlens_instrument.api.results.why import WhyResult
    from irlens_instrument.dumps import model

R = TypeVar("R", bound="Result")


class Questions:
    """The keywords are the commands' flags. `module` and `rank` pick among several compiles."""

    path: Path
    _work: Work = staticmethod(serially)
    """It stays in this process, where a compiler's threads would make a fork unsafe."""
    _wants_json = True
    _is_default = False
    """Whether a command that is given no path finds it."""

    def summary(
        self,
        *,
        profile: str | os.PathLike[str] | None = None,
        markdown: bool = False,
        module: str | int | None = None,
        rank: int | None = None,
    ) -> SummaryResult:
        """What is in this recording, and what should I look at first? As `irlens summary`."""
        from irlens_instrument.api.results.summary import summary

        path = None if self._is_default else self.path
        return self._ask(module, rank, lambda ask: summary(ask, path, profile, markdown))

    def compile_table(
        self, *, registers: bool = False, module: str | int | None = None, rank: int | None = None
    ) -> CompileTable:
        """Which compiles are here, and why was a function compiled again? As `irlens list`."""
        from irlens_instrument.api.results.listing import compile_table

        return self._ask(module, rank, lambda ask: compile_table(ask, registers))

    def pass_table(
        self,
        *,
        changed: bool = False,
        no_op: bool = False,
        nested: bool = False,
        sort: Literal["order", "time"] = "order",
        top: int | None = None,
        function: str | None = None,
        module: str | int | None = None,
        rank: int | None = None,
    ) -> PassTable:
        """Which passes did anything? As `irlens passes`."""
        from irlens_instrument.analysis.passes.effects import Detail
        from irlens_instrument.api.results.passes import pass_table

        detail = Detail(function, text_counts=self._wants_json, nested_statuses=self._wants_json, nested_counts=nested)
        return self._ask(
            module, rank, lambda ask: pass_table(ask, changed, no_op, sort, top, detail), needs_passes=True
        )

    def show(
        self,
        at: PassName = "final",
        *,
        before: bool = False,
        function: str | None = None,
        code: bool | str = False,
        module: str | int | None = None,
        rank: int | None = None,
    ) -> ShowResult:
        """What was the IR after a pass, or before it? Which machine code is an op? As `irlens show`."""
        from irlens_instrument.api.results.show import show
        from irlens_instrument.compilers.generated import NAMED_ALONE

        if code or at in NAMED_ALONE:
            from irlens_instrument.api.results.code import show_code

            at, code = (at, code) if code else ("final", str(at))
            language = code if isinstance(code, str) else None
            return self._ask(module, rank, lambda ask: show_code(ask, at, language, before, function))
        return self._ask(module, rank, lambda ask: show(*ask.place(at), before, function))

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
        from irlens_instrument.api.results.diff import diff

        return self._ask(module, rank, lambda ask: diff(ask, first, second, mode, function, context))

    def skeleton(
        self,
        *,
        at: PassName | None = None,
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
        from irlens_instrument.api.results.skeleton import skeleton
        from irlens_instrument.report.skeleton import Columns

        columns = Columns(op, name, topology, bytes, fusion_stats, compact)
        return self._ask(module, rank, lambda ask: skeleton(ask, at, columns, overlap, profile))

    def cost(
        self,
        *,
        by: Literal["op", "source", "kind"] | None = None,
        function: str | None = None,
        registers: bool = True,
        top: int = 10,
        profile: str | os.PathLike[str] | None = None,
        peak_flops: Mapping[str, float | str] | Sequence[str] | float | str | None = None,
        peak_bandwidth: float | str | None = None,
        at: PassName = "final",
        module: str | int | None = None,
        rank: int | None = None,
    ) -> CostResult:
        """What does each op compute and move, how long need that take, and how long did it? As `irlens cost`."""
        from irlens_instrument.analysis.cost.rates import Rates
        from irlens_instrument.api.results.cost import cost
        from irlens_instrument.report.cost import Layout

        rates = Rates.parse(peak_flops, peak_bandwidth)
        return self._ask(module, rank, lambda ask: cost(ask, at, Layout(by, top), rates, profile, function, registers))

    def blame(
        self,
        *,
        op: str | None = None,
        text: str | re.Pattern[str] | None = None,
        source: str | None = None,
        at: PassName | None = None,
        all: bool = False,
        module: str | int | None = None,
        rank: int | None = None,
    ) -> BlameResult:
        """Which passes introduced, moved or removed an opcode, a regex or a `FILE:LINE`? As `irlens blame`."""
        from irlens_instrument.api.results.blame import blame, query_for

        query = query_for(op, text, source)
        return self._ask(module, rank, lambda ask: blame(ask, query, at, all), needs_passes=True)

    def why(
        self,
        subject: str,
        *,
        at: PassName | None = None,
        passes: bool = False,
        module: str | int | None = None,
        rank: int | None = None,
    ) -> WhyResult:
        """Where did this instruction come from, or what did this `FILE:LINE` become? As `irlens why`."""
        from irlens_instrument.api.results.why import why

        return self._ask(module, rank, lambda ask: why(ask, subject, at, passes), needs_passes=True)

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
        from irlens_instrument.analysis.memory.plans import parse_limits
        from irlens_instrument.api.results.memory import memory
        from irlens_instrument.report.memory.text import Layout

        limits, layout = parse_limits(limit), Layout(top, by)
        return self._ask(module, rank, lambda ask: memory(ask, other, at, function, limits, layout, registers))

    def check(
        self,
        *,
        rule: str | Iterable[str] | None = None,
        max_bytes: int | str | None = None,
        max_count: Mapping[str, int] | str | Iterable[str] | None = None,
        max_memory: int | str | None = None,
        max_flops: float | str | None = None,
        max_compiles: int | None = None,
        verbose: bool = False,
        module: str | int | None = None,
        rank: int | None = None,
    ) -> CheckResult:
        """What is wasteful, and does each compile keep to the budget? As `irlens check`."""
        from irlens_instrument.analysis.check.budget import Budget
        from irlens_instrument.api.results.check import check

        limits = Budget.parse(max_bytes, () if max_count is None else max_count, max_memory, max_compiles, max_flops)
        names = [rule] if isinstance(rule, str) else rule or ()
        return self._ask(module, rank, lambda ask: check(ask, names, limits, verbose))

    def view(
        self,
        *,
        sources: bool = False,
        profile: str | os.PathLike[str] | None = None,
        peak_flops: Mapping[str, float | str] | Sequence[str] | float | str | None = None,
        peak_bandwidth: float | str | None = None,
        module: str | int | None = None,
        rank: int | None = None,
    ) -> ViewResult:
        """The viewer, with the text of the program's own files if `sources` is set. As `irlens view`."""
        from irlens_instrument.analysis.cost.rates import Rates
        from irlens_instrument.api.results.view import view

        rates = Rates.parse(peak_flops, peak_bandwidth)
        return self._ask(
            module, rank, lambda ask: view(self._recording(), ask.module, rank, ask.work, sources, profile, rates)
        )

    def _recording(self) -> model.Recording:
        raise NotImplementedError

    def _request(self, module: str | int | None, rank: int | None) -> Request:
        from irlens_instrument.api.request import Request

        return Request(self, module, rank, self._work)

    @collecting_seldom()
    def _ask(
        self, module: str | int | None, rank: int | None, answer: Callable[[Request], R], *, needs_passes: bool = False
    ) -> R:
        request = self._request(module, rank)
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
        notes = [*request.notes, *result.notes, *(request.replays if needs_passes else ())]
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
        self._is_default = path is None

    def _recording(self) -> model.Recording:
        from irlens_instrument.dumps.inputs import open_recording

        return open_recording(self.path)


def compare(
    *inputs: str | os.PathLike[str] | Questions,
    at: PassName | None = None,
    profile: Sequence[str | os.PathLike[str]] | None = None,
    module: str | int | None = None,
    rank: int | None = None,
) -> CompareResult:
    """How do these differ, and from which pass on? As `irlens compare`.

    It takes two or more paths, recordings or compiles, or one recording of a job, whose ranks it compares.
    `profile` has one for each of them.
    """
    from irlens_instrument.api.results.compare import compare

    sources = [source if isinstance(source, Questions) else Input(locations.input_path(source)) for source in inputs]
    first, *others = sources or [Input(None)]
    given = [profile] if isinstance(profile, str | os.PathLike) else profile or ()
    profiles = list(map(locations.input_path, given))
    word = None if at is None else str(getattr(at, "id", at))
    return first._ask(module, rank, lambda ask: compare(ask, others, word, profiles))
