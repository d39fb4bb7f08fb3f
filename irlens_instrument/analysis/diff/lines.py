"""The line diffs, clean and text, and the status that follows from them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Literal

from irlens_instrument.analysis.diff.counterparts import Texts, find_counterparts
from irlens_instrument.analysis.selection import names_function
from irlens_instrument.dumps.parsed import aligned, module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.matching.sequences import same_lines
from irlens_instrument.ir.matching.textual import align_text
from irlens_instrument.ir.protocol import Alignment, Segment, lines_of

Status = Literal["no-op", "renamed", "changed", "failed", "unknown"]
"""`unknown` is for a pass that shows no change, and of which the dump lacks a side."""
FunctionStatus = Literal["no-op", "renamed", "changed", "added", "removed", "other-branch"]
LineMode = Literal["clean", "text"]

MODULE = "(module)"
"""The name under which the lines outside all functions are listed."""


@dataclass(frozen=True, slots=True)
class FunctionDiff:
    name: str
    old_name: str
    status: FunctionStatus
    added: int
    removed: int
    segments: Sequence[Segment] = field(repr=False, compare=False)


@dataclass(frozen=True)
class Diff:
    mode: LineMode
    status: Status
    """The same in both modes."""
    functions: Sequence[FunctionDiff]
    before: Sequence[str]
    after: Sequence[str]
    is_translation: bool = False
    """Whether the two sides are in different languages."""
    clean: Diff | None = None
    """For a text diff, the clean diff of the same snapshots."""

    @cached_property
    def counterparts(self) -> Mapping[int, int]:
        """Which added line each removed line became."""
        if self.is_translation:
            return {}
        known: dict[int, int] = {}
        if self.clean:
            known = dict(same_lines(self.clean.segments)) | dict(self.clean.counterparts)
        changed = (function.segments for function in self.functions if function.added or function.removed)
        return find_counterparts(Texts(self.before, self.after), changed, known)

    @property
    def segments(self) -> Iterator[Segment]:
        return (segment for function in self.functions for segment in function.segments)

    @property
    def added(self) -> int:
        return sum(function.added for function in self.functions)

    @property
    def removed(self) -> int:
        return sum(function.removed for function in self.functions)


def diff(
    before: Snapshot,
    after: Snapshot,
    mode: LineMode = "clean",
    *,
    function: str | None = None,
    in_other_branches: Collection[str] = (),
) -> Diff:
    """`function` keeps only the functions that it names. Those `in_other_branches` do not count as removed."""

    def functions(mode: LineMode) -> list[FunctionDiff]:
        return [
            each
            for each in _functions(before, after, mode, frozenset(in_other_branches))
            if function is None or names_function(function, each.name) or names_function(function, each.old_name)
        ]

    clean = functions("clean")
    statuses = {each.status for each in clean}
    untouched = before.same_as(after) if function is None else statuses <= {"no-op", "other-branch"}
    status: Status = "no-op" if untouched else "renamed" if statuses <= {"no-op", "renamed"} else "changed"
    result = Diff("clean", status, clean, _lines(before), _lines(after), before.language is not after.language)
    return result if mode == "clean" else replace(result, mode="text", functions=functions("text"), clean=result)


@lru_cache(maxsize=4096)
def status_of(before: Snapshot, after: Snapshot | None) -> Status:
    if after is None:
        return "failed"
    if before.same_as(after):
        return "no-op"
    segments = (segment for alignment in _alignments(before, after, "clean") for segment in alignment.segments)
    return "renamed" if all(segment.same for segment in segments) else "changed"


def _lines(snapshot: Snapshot) -> Sequence[str]:
    return lines_of(module_of(snapshot).text)


@lru_cache(maxsize=2)
def _functions(
    before: Snapshot, after: Snapshot, mode: LineMode, in_other_branches: frozenset[str]
) -> Sequence[FunctionDiff]:
    old, new = _lines(before), _lines(after)
    return [_describe(each, old, new, in_other_branches) for each in _alignments(before, after, mode)]


@lru_cache(maxsize=2)
def _alignments(before: Snapshot, after: Snapshot, mode: LineMode) -> Sequence[Alignment]:
    if before.same_as(after):
        return align_text(module_of(before), module_of(after))
    if mode == "clean":
        return aligned(before, after)
    twins = _alignments(before, after, "clean")
    old_names = {new.name: old.name for old, new, _ in twins if old and new and old.name != new.name}
    return align_text(module_of(before), module_of(after), old_names)


def _describe(
    alignment: Alignment, old: Sequence[str], new: Sequence[str], in_other_branches: Collection[str]
) -> FunctionDiff:
    before, after, segments = alignment
    name = after.name if after else before.name if before else MODULE
    # The comments that spell out a function's hidden values go with it.
    if after is None and (name in in_other_branches or (in_other_branches and before is None)):
        return FunctionDiff(name, name, "other-branch", 0, 0, ())
    added = removed = 0
    for same, olds, news in segments:
        if not same:
            added, removed = added + len(news), removed + len(olds)
    status: FunctionStatus
    if (before is None) != (after is None):
        status = "added" if after else "removed"
    elif added or removed:
        status = "changed"
    elif before and after:
        status = "no-op" if old[before.start : before.stop] == new[after.start : after.stop] else "renamed"
    else:
        same_text = all(old[a.start : a.stop] == new[b.start : b.stop] for _, a, b in segments)
        status = "no-op" if same_text else "renamed"
    return FunctionDiff(name, before.name if before else name, status, added, removed, segments)
