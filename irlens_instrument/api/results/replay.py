"""`replay`: the compiles of a recording once more, each checked against its original."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from irlens_instrument.analysis.scope import of_choice
from irlens_instrument.analysis.selection import suggestion
from irlens_instrument.api.request import Request
from irlens_instrument.api.results.compare import CompareResult, compare_inputs
from irlens_instrument.api.results.result import Result, require_choice
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.inputs import open_recording
from irlens_instrument.dumps.mirror import fetch
from irlens_instrument.dumps.model import Compile, Listing, Recording
from irlens_instrument.dumps.passes import Level
from irlens_instrument.errors import InputError
from irlens_instrument.phrases import command, counted
from irlens_instrument.report import scope as scope_report
from irlens_instrument.report.records import fields_of
from irlens_instrument.report.terminal import Pen
from irlens_instrument.rerun import replay as rerun
from irlens_instrument.rerun.launch import output_directory
from irlens_instrument.rerun.replay import Flags

_CONTROL = "without_flags"
"""A folder in the new recording."""


@dataclass(frozen=True)
class Replayed:
    original: Compile
    new: Compile
    comparison: CompareResult
    is_flags_doing: bool = True
    """False if the replay differs from the original without the flags too."""
    unknown_passes: Sequence[str] = ()
    """A sentence for each pass that the flags name, and that the compile does not have."""

    @property
    def same_ir(self) -> bool | None:
        return None if self.comparison.ir_differs is None else not self.comparison.ir_differs

    @property
    def other_versions(self) -> list[str]:
        before, after = self.original.configuration.versions, self.new.configuration.versions
        return [
            f"{name} {before[name]} -> {after[name]}"
            for name in before
            if after.get(name, before[name]) != before[name]
        ]

    @property
    def is_faithful(self) -> bool:
        """Whether its passes can stand for those of the original."""
        return self.same_ir is True or self.new.status == self.original.status != "complete"

    def as_json(self) -> dict[str, object]:
        new = fields_of(self.new, "name", "path") | {"original": self.original.path, "status": self.new.status}
        return new | fields_of(self, "same_ir", "unknown_passes", "comparison")

    def verdict(self) -> str:
        was_whole = self.original.has_succeeded
        if self.new.status != "complete":
            how = (self.new.error or "its process died").partition("\n")[0]
            return f"The replay stopped early{', unlike' if was_whole else ', as did'} the original: {how}"
        if not was_whole:
            return "The replay ran to its end. The original did not, so it has no final IR to check against."
        if self.same_ir is None:
            return "Whether its final IR is the recorded one is unknown, since not all of it is printed."
        if self.same_ir and self.unknown_passes:
            return "No such pass ran, so the flag changed nothing."
        return f"Its final IR {'is the same as' if self.same_ir else 'differs from'} the recorded one."


@dataclass(frozen=True, repr=False)
class ReplayResult(Result):
    path: Path
    flags: Flags
    compiles: Sequence[Replayed]

    def text_lines(self, pen: Pen) -> Iterator[str]:
        for each in self.compiles:
            passes = f", {len(each.new.passes)} passes" if len(each.new.passes) > 1 else ""
            yield pen(f"{each.new.name}: replayed{passes}. {each.verdict()}", "bold" if each.is_faithful else "yellow")
            yield from (pen(sentence, "yellow") for sentence in each.unknown_passes)
            if each.other_versions:
                yield pen(
                    f"The versions differ ({', '.join(each.other_versions)}). The input is the recorded one, "
                    "so what differs below is the compiler's doing, and not its frontend's."
                )
            if not each.is_flags_doing:
                yield pen("It differs without the flags too, so not all of the difference is theirs.", "yellow")
            has_both_ends = each.original.has_succeeded or each.new.status != "complete"
            is_news = (self.flags and not (each.unknown_passes and each.same_ir)) or each.other_versions
            if has_both_ends and (is_news or each.same_ir is False):
                yield from ("", *each.comparison.text_lines(pen), "")
        yield from scope_report.as_text(self.scope, pen)
        yield pen(f"Next: {command('irlens', 'passes', self.path)}")

    def _json(self) -> dict[str, object]:
        return fields_of(self, "path", "flags") | {"compiles": [replayed.as_json() for replayed in self.compiles]}


def replay(
    ask: Request, flags: Flags, level: Level, output: str | os.PathLike[str] | None, progress: Callable[[str], None]
) -> ReplayResult:
    """One compile that cannot be replayed does not keep the others from it."""
    require_choice("level", level, get_args(Level))
    for name, value in flags.items():
        if not (isinstance(name, str) and isinstance(value, bool | int | float | str)):
            raise InputError(f"the flag {name!r} must be a string, a number or a boolean, not {value!r}.")
    recording = ask.source._recording()
    chosen = ask.matching(recording)
    done: dict[Listing, Replayed] = {}
    refusals = []
    with output_directory(output) as path:
        for number, listing in enumerate(chosen, 1):
            if len(chosen) > 1:
                progress(f"replaying {number} of {counted(len(chosen), 'compile')}, {listing.name}")
            try:
                done[listing] = _replayed(recording, listing, flags, level, path)
            except InputError as error:
                refusals.append(f"{recording.path}: cannot replay {listing.name}: {error}")
        if not done:
            raise InputError(refusals[0])
    scope = of_choice(recording, done, is_narrowed=len(chosen) < len(recording.listings))
    notes = [*recording.notes, *refusals, *(note for replayed in done.values() for note in replayed.new.notes)]
    return ReplayResult(path, dict(flags), list(done.values()), scope=scope, notes=notes)


def _replayed(recording: Recording, listing: Listing, flags: Flags, level: Level, output: Path) -> Replayed:
    original = listing.open()
    if original.reproducer:
        # The compiler's process cannot fetch. It compiles from these, and makes the code anew.
        inputs = [path for name, path in original.artifacts.items() if name not in original.roles]
        fetch(filter(None, [original.frontend.path, *original.reproducer.files.values(), *inputs]))
    # An archive's compiles lie in a temporary directory.
    origin = listing.path if listing.path.is_relative_to(recording.path) else recording.path

    def once(flags: Flags, output: Path, level: Level = level) -> Replayed:
        new = open_recording(rerun.replay(original, str(origin), flags, level, output)).listings[0].open()
        result = Replayed(original, new, _compared(origin, original, new))
        if not (flags or result.other_versions or result.is_faithful):
            doubt = "This is a replay, whose passes may not be those that the original ran."
            rerun.add_note(new.path, f"{doubt} {result.verdict()}")
        return result

    result = once(flags, output)
    named = [name for name in compiler_of(original).options.passes_named(flags) if name not in _pass_names(original)]
    has_every_pass = original.level == "all" and original.status == "complete" and not result.other_versions
    is_to_explain = result.same_ir is False and original.has_succeeded
    if not flags or not (is_to_explain or (named and not has_every_pass)):
        return replace(result, unknown_passes=_unknown(named, original))
    control = once({}, output / _CONTROL, "all" if named else level)
    result = replace(result, unknown_passes=_unknown(named, control.new))
    if not is_to_explain:
        return result
    if control.same_ir and original.level == "final" != level:
        # It equals the original, and has the passes that show where the two part ways.
        return replace(result, comparison=_compared(control.new.path, control.new, result.new))
    return replace(result, is_flags_doing=control.same_ir is not False)


def _pass_names(compile: Compile) -> set[str]:
    """With those that its own options switched off."""
    ran = {name for step in compile.walk() for name in (step.name, step.pipeline) if name}
    return ran | set(compiler_of(compile).options.passes_named(compile.configuration.options or {}))


def _unknown(names: Sequence[str], reference: Compile) -> list[str]:
    """XLA takes any name in silence. `reference` has every pass."""
    known = _pass_names(reference) if names and reference.status == "complete" else set(names)
    return [
        f"No pass named {name!r} runs in this compile.{suggestion(name, known)}" for name in names if name not in known
    ]


def _compared(label: Path, first: Compile, second: Compile) -> CompareResult:
    inputs = [Recording(label, (Listing.of(first),)), Recording(second.path, (Listing.of(second),))]
    return compare_inputs(inputs, None, None, "final")
