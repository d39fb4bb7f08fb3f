"""Running the command with some passes off, and judging how it ended."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from irlens_instrument.dumps.model import Compile
from irlens_instrument.record import trials
from irlens_instrument.rerun.bisect.candidates import plan, variables
from irlens_instrument.rerun.bisect.evidence import Evidence, evidence_in
from irlens_instrument.rerun.bisect.search import Group, Verdict
from irlens_instrument.rerun.children import Ending, last_line, run_child, scratch_directory, unrecorded_environment

CANNOT_BE_TESTED = 125
_FIRST_LIMIT = 3600.0
_SHORTEST_LIMIT = 60.0
_SLOWDOWN = 10


@dataclass(frozen=True)
class Run:
    number: int
    off: tuple[str, ...]
    """The passes that were skipped, and the options that were set."""
    verdict: Verdict
    reason: str
    seconds: float
    log: Path
    """What the command printed."""
    last_line: str
    workarounds: tuple[str, ...]
    is_partial: bool
    """Whether only some runs of the pass were off."""
    is_of_settings: bool = False
    """Whether `off` are settings that were in force, and no passes."""

    @property
    def preposition(self) -> str:
        return "with" if self.is_of_settings else "without"


@dataclass(frozen=True)
class Command:
    words: Sequence[str]
    only: str | None = None
    timeout: float | None = None
    """For each run, in seconds. By default an hour for the first, and then ten times what that took."""


class Runs:
    def __init__(self, command: Command, folder: Path, progress: Callable[[Run], None]) -> None:
        self.done: list[Run] = []
        self.has_passes_off = False
        """Of the latest run, even if it did not end."""
        self.unseen: list[str] = []
        """What the recordings lack of the runs that do not show whether anything was off."""
        self._command, self.folder, self._progress = command, folder, progress
        self._limit = command.timeout or _FIRST_LIMIT
        self._usual_endings: set[Ending] = set()
        self._usual_failures: set[str] = set()
        """How compiles fail with nothing off. That may be the very failure that is sought."""

    def recorded(self, off: Group, recording: Path) -> tuple[Run, Evidence]:
        """A run with every pass in its dump, which is kept. No other run may have recorded there."""
        return self._run(off, recording, "all")

    def unkept(self, off: Group) -> Run:
        # At level `final`, passes that a program runs itself would make other compiles than in the failing run.
        with scratch_directory() as scratch:
            return self._run(off, scratch, "changed")[0]

    def _run(self, off: Group, recording: Path, level: str) -> tuple[Run, Evidence]:
        number, self.has_passes_off = len(self.done) + 1, bool(off)
        log, began = self.folder / f"run_{number:02}.log", time.monotonic()
        with scratch_directory() as caches:
            environment = variables(off, unrecorded_environment()) | {
                "IRLENS_DUMP": os.path.abspath(recording),
                "IRLENS_LEVEL": level,
                # A rank that is left at level `final` may compile what no other does.
                "IRLENS_RANKS": "all",
                "IRLENS_ONLY": self._command.only or "",
                trials.PLAN: plan(off, str(caches)),
            }
            ending = run_child(self._command.words, environment, log, self._limit)
        seconds = time.monotonic() - began
        evidence = evidence_in(recording)
        compiles = evidence.compiles
        if number == 1 and not self._command.timeout and ending.status is not None:
            self._limit = max(_SHORTEST_LIMIT, _SLOWDOWN * seconds)
        failures = {failure for compile in compiles if (failure := _failure(compile))}
        applied = (text for compile in compiles for text in (compile.trial or {}).get("workarounds", ()))
        workarounds = tuple(dict.fromkeys(applied))
        if not off:
            self._usual_endings.add(ending)
            self._usual_failures |= failures
        elif not workarounds:
            self.unseen += (gap.replace(str(recording), f"run {number}") for gap in evidence.gaps)
        verdict, reason = self._judged(ending, failures, is_applied=bool(workarounds) or not off)
        titles = tuple(switch.title for switch in off)
        is_partial = any(switch.is_partial for switch in off)
        is_of_settings = any(switch.setting for switch in off)
        outcome = verdict, reason, seconds, log, last_line(log)
        self.done.append(Run(number, titles, *outcome, workarounds, is_partial, is_of_settings))
        self._progress(self.done[-1])
        return self.done[-1], evidence

    def _judged(self, ending: Ending, failures: set[str], *, is_applied: bool) -> tuple[Verdict, str]:
        is_new = ending not in self._usual_endings
        if broken := sorted(failures - self._usual_failures):
            return "untestable", broken[0]
        if ending.status == CANNOT_BE_TESTED or (is_new and (ending.status is None or ending.is_signal)):
            return "untestable", f"it {ending}"
        if ending.status == 0:
            return "good", f"it {ending}"
        if not is_applied:
            return "untestable", "the compiler did not skip it"
        return "bad", f"it {ending}"


def _failure(compile: Compile) -> str | None:
    """Without its numbers, which other passes shift."""
    if compile.status == "failed":
        cause = re.sub(r"0x[0-9a-f]+|\b\d+\b", "N", (compile.error or "").partition("\n")[0])
        return f"the compile of {compile.name} failed: {cause[:200]}"
    # A dump that irlens itself cut short says why.
    return f"the compile of {compile.name} aborted" if compile.status == "incomplete" and not compile.error else None
