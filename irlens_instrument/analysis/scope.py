"""What an answer rests on, and the one place where that decides whether there is a verdict."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from functools import lru_cache

from irlens_instrument.analysis.selection import find_pass, pass_number
from irlens_instrument.dumps.model import Compile, Listing, Recording
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.protocol import lines_of
from irlens_instrument.phrases import counted

_QUOTED = 60


@dataclass(frozen=True)
class Scope:
    compiles: tuple[str, ...] = ()
    """The names of those that were looked at."""
    skipped: tuple[str, ...] = ()
    """The names of the input's other compiles."""
    unread: tuple[str, ...] = ()
    """What is in the input and could not be read."""
    missing: tuple[str, ...] = ()
    """What is known not to be in the input, such as the end of a compile that was killed."""
    eager: tuple[str, ...] = ()
    """The names of the eager operations that were compiled and not recorded. None has a loop or several devices."""
    choices: tuple[str, ...] = ()
    """Where irlens picked one of several compiles, sentences on which and why."""

    @property
    def complete(self) -> bool:
        """Whether all of `compiles` was seen."""
        return not self.unread and not self.missing

    def verdict(self, is_found: bool) -> bool | None:
        """What was found is true whatever was missed. That nothing was found proves something only if all was seen."""
        return True if is_found else False if self.complete else None

    def __or__(self, other: Scope) -> Scope:
        return joined([self, other])


def joined(scopes: Iterable[Scope]) -> Scope:
    """Two compiles may have one name, but a gap that several parts of an answer share is named once."""
    parts: dict[str, list[str]] = {each.name: [] for each in fields(Scope)}
    for scope in scopes:
        for name, items in parts.items():
            items += getattr(scope, name)
    for name in ("unread", "missing"):
        parts[name] = list(dict.fromkeys(parts[name]))
    return Scope(**{name: tuple(items) for name, items in parts.items()})


def of_choice(recording: Recording, chosen: Collection[Listing], *, is_narrowed: bool) -> Scope:
    """A compile that could not be read has no name, so only a choice by the user rules it out."""
    return Scope(
        tuple(each.name for each in recording.listings if each in chosen),
        tuple(each.name for each in recording.listings if each not in chosen),
        () if is_narrowed else recording.notes,
        recording.missing,
        tuple(compile.name for compile in recording.unrecorded if compile.cause == "eager" and compile.name),
    )


def of_ending(compile: Compile) -> Scope:
    """For an answer about the program that would run, or about all the passes."""
    if compile.has_succeeded:
        followed = {step.follows for step in compile.passes}
        ends = (step for step in compile.passes if step.unseen == "output" and step.id not in followed)
        return joined(of_pass(compile, step) for step in ends)
    what = "was cut short" if compile.is_cut_short else "failed"
    return Scope(
        missing=(f"{compile.path}: the compile of {compile.name} {what}, so its last IR may not be the final one",)
    )


def of_passes(compile: Compile) -> Scope:
    """For an answer about which pass did what. A compiler's own dump often has only one side of each."""
    return joined([Scope(missing=compile.missing), *(of_pass(compile, step) for step in compile.passes)])


def of_place(compile: Compile, wanted: str, *, before: bool = False) -> Scope:
    """For an answer about the IR after, or before, the pass that the user named."""
    if wanted in ("final", "code") or not any(step.unseen for step in compile.passes):
        return Scope()
    is_frontend = pass_number(compile, wanted) == 0
    step = compile.passes[0] if is_frontend else find_pass(compile, wanted)
    return of_pass(compile, step) if step.unseen == ("input" if before or is_frontend else "output") else Scope()


def of_pass(compile: Compile, step: Pass) -> Scope:
    if step.unseen is None:
        return Scope()
    extent = "not" if step.after and step.before.same_as(step.after) else "only partly"
    text = f"{compile.path}: the {step.unseen} of pass {step.id}, {step.name}, is {extent} in the dump"
    is_first = step.id == "1" and step.unseen == "input"
    return Scope(missing=(f"{text}, so `frontend` includes what that pass did" if is_first else text,))


@lru_cache(maxsize=1024)
def of_text(snapshot: Snapshot) -> Scope:
    module, origin = module_of(snapshot), snapshot.origin
    lines = lines_of(module.text) if any(gap.lines for gap in module.gaps) else []
    unread = [
        f"{origin}:{gap.lines.start + 1}: {_unread(len(gap.lines), lines[gap.lines.start])}"
        for gap in module.gaps
        if gap.lines
    ]
    if snapshot.unread:
        unread.append(f"{origin}: outside any module, {_unread(len(snapshot.unread), snapshot.unread[0])}")
    missing = [f"{origin}:{gap.lines.start + 1}: {gap.reason}" for gap in module.gaps if not gap.lines]
    if not module.is_whole and not missing:
        missing.append(f"{origin}: the module is truncated")
    return Scope(unread=tuple(unread), missing=tuple(missing))


def _unread(count: int, first: str) -> str:
    text = first.strip()
    return f"{counted(count, 'line')} unread, from `{text[:_QUOTED]}{'...' if len(text) > _QUOTED else ''}`"
