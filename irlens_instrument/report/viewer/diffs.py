"""A pass's three diffs, as the rows that the page draws."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from irlens_instrument.analysis.diff.counterparts import Run
from irlens_instrument.analysis.diff.lines import MODULE, Diff, FunctionDiff, diff
from irlens_instrument.analysis.diff.structure import changes_by_function, structure_diff
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.ir.protocol import Segment
from irlens_instrument.report.viewer.store import Json, Store, differences, packed

SAME, REMOVED, ADDED, EDITED = range(4)

_Rows = tuple[int, int | None, int | None, int]
"""A kind of row, its first line on each side that it has, and how many such rows there are."""


@dataclass(frozen=True)
class DiffData:
    clean: bytes
    text: bytes
    structure: bytes | None
    renamings: bytes | None
    """Each function's old and new name, where they differ."""
    unforked: bytes | None
    """At a fork, the clean diff in which the functions of the other branches count as removed."""

    def stored(self, store: Store) -> Json:
        structure = self.structure and store.add_with_texts(self.structure, "before", "after")
        return {
            "clean": store.add(self.clean),
            "text": store.add(self.text),
            "structure": structure,
            "renamings": self.renamings and store.add(self.renamings),
            "unforked": self.unforked and store.add(self.unforked),
        }


def diff_data(before: Snapshot, after: Snapshot, in_other_branches: Collection[str]) -> DiffData:
    text = diff(before, after, "text", in_other_branches=in_other_branches)
    clean = text.clean or text
    edited, rewritten = clean.counterparts, text.counterparts
    old, new = _function_numbers(before), _function_numbers(after)
    if clean.is_translation:
        clean = text = _module_last(_with_namesakes_joined(clean))
    elif after.language.has_footnotes:
        clean, text = _module_last(clean), _module_last(text)
    unforked = diff(before, after) if in_other_branches else None
    renamings = _renamings(clean, old, new)
    return DiffData(
        packed(_alignment(clean, edited, old, new)),
        packed(_alignment(text, rewritten, old, new)),
        _structure(before, after, in_other_branches),
        packed(renamings) if renamings else None,
        packed(_alignment(unforked, unforked.counterparts, old, new)) if unforked else None,
    )


def gap_data(before: Snapshot, after: Snapshot) -> Json:
    """For a change that is no pass's own diff: as much of the clean diff as leads a line or a function across it."""
    clean = diff(before, after)
    old, new = _function_numbers(before), _function_numbers(after)
    return {"clean": _alignment(clean, clean.counterparts, old, new), "renamings": _renamings(clean, old, new)}


def _function_numbers(snapshot: Snapshot) -> dict[str, int]:
    return {function.name: number for number, function in enumerate(module_of(snapshot).functions)}


def _renamings(lines: Diff, old: Collection[str], new: Collection[str]) -> list[tuple[str | None, str | None]]:
    """A function that only one side has is listed too, against None, if the other side uses its name for another."""
    found: list[tuple[str | None, str | None]] = [
        (each.old_name, each.name) for each in lines.functions if each.old_name != each.name
    ]
    if found:
        found += ((each.name, None) for each in lines.functions if each.status == "removed" and each.name in new)
        found += ((None, each.name) for each in lines.functions if each.status == "added" and each.name in old)
    return found


def _module_last(lines: Diff) -> Diff:
    """Put the lines outside all functions last, so that tables and notes do not fill the first screen."""
    return replace(lines, functions=sorted(lines.functions, key=lambda function: function.name == MODULE))


def _with_namesakes_joined(lines: Diff) -> Diff:
    """Pair each function with its translation, such as `main` with `main.5`, and put those pairs first."""
    removed = {function.name: function for function in lines.functions if function.status == "removed"}
    joined, rest = [], []
    for new in lines.functions:
        if new.status == "added" and (old := removed.pop(new.name.rpartition(".")[0], None)):
            joined.append(
                FunctionDiff(new.name, old.name, "changed", new.added, old.removed, [*old.segments, *new.segments])
            )
        elif new.status != "removed":
            rest.append(new)
    # HLO prints a caller after its callees.
    return replace(lines, functions=[*reversed(joined), *rest, *removed.values()])


def _structure(before: Snapshot, after: Snapshot, in_other_branches: Collection[str]) -> bytes | None:
    try:
        found = structure_diff(before, after, in_other_branches=in_other_branches)
    except InputError:
        return None
    whole = FunctionDiff("", "", "changed", found.added, found.removed, found.segments)
    lines = Diff("text", "changed", [whole], found.before, found.after)
    sides = {"before": found.before, "after": found.after, "functions": found.functions}
    sentences = {"changes": list(found.changes), "changesIn": list(changes_by_function(before, after).items())}
    return packed(_alignment(lines, found.counterparts, {}, {}) | sides | sentences)


def _alignment(lines: Diff, edited: Mapping[int, int], old: Mapping[str, int], new: Mapping[str, int]) -> Json:
    """`old` and `new` number each side's functions. A run's first lines are stored relative to the last run's end."""
    moved = dict(edited)
    functions = lines.functions
    runs: list[list[int]] = []
    i = j = 0
    for function in functions:
        runs.append([])
        for kind, first, second, count in _runs(function.segments, moved):
            runs[-1] += kind, 0 if first is None else first - i, 0 if second is None else second - j, count
            i, j = i if first is None else first + count, j if second is None else second + count
    return {
        "old": differences(-1 if each.status == "added" else old.get(each.old_name, -1) for each in functions),
        "new": differences(-1 if each.status == "removed" else new.get(each.name, -1) for each in functions),
        "statuses": [each.status for each in functions],
        "runs": runs,
        "moved": [differences(moved), differences(moved.values())],
    }


def _runs(segments: Sequence[Segment], moved: dict[int, int]) -> Iterator[_Rows]:
    """Counterparts that share a row are deleted from `moved`."""
    for same, group in groupby(segments, key=lambda segment: segment.same):
        run = list(group)
        if same:
            yield from (each for segment in run for each in _same(segment))
            continue
        removed, added = changed = Run.of(run)
        m = n = 0
        for next_m, next_n in changed.edits(moved):
            yield from _one_sided(removed[m:next_m], added[n:next_n])
            yield EDITED, removed[next_m], moved.pop(removed[next_m]), 1
            m, n = next_m + 1, next_n + 1
        yield from _one_sided(removed[m:], added[n:])


def _same(segment: Segment) -> Iterator[_Rows]:
    """A statement may be wrapped over more lines on one side."""
    shared = min(len(segment.before), len(segment.after))
    if shared:
        yield SAME, segment.before.start, segment.after.start, shared
        yield from ((SAME, segment.before[-1], line, 1) for line in segment.after[shared:])


def _one_sided(removed: Sequence[int], added: Sequence[int]) -> Iterator[_Rows]:
    yield from ((REMOVED, first, None, count) for first, count in _stretches(removed))
    yield from ((ADDED, None, first, count) for first, count in _stretches(added))


def _stretches(lines: Sequence[int]) -> Iterator[tuple[int, int]]:
    for _, group in groupby(enumerate(lines), key=lambda pair: pair[1] - pair[0]):
        stretch = list(group)
        yield stretch[0][1], len(stretch)
