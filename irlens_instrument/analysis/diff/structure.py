"""The difference between two skeletons or structure trees."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate

from irlens_instrument.analysis.diff import skeleton_changes, tree_changes
from irlens_instrument.analysis.diff.counterparts import Texts, find_counterparts
from irlens_instrument.analysis.diff.lines import diff, status_of
from irlens_instrument.analysis.diff.outline import Line, Outliner
from irlens_instrument.analysis.diff.tree_changes import NAME
from irlens_instrument.analysis.selection import names_function
from irlens_instrument.analysis.skeleton.totals import skeleton_of
from irlens_instrument.dumps.parsed import module_of, refuse_unread
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.ir.matching.sequences import line_segments, same_lines
from irlens_instrument.ir.protocol import Segment
from irlens_instrument.ir.structure import Node, labelled_lines, placements
from irlens_instrument.ir.traits.schedule import schedule_of
from irlens_instrument.phrases import counted


@dataclass(frozen=True)
class StructureDiff:
    changes: Sequence[str]
    """Sentences, the most important first."""
    before: Sequence[str]
    after: Sequence[str]
    segments: Sequence[Segment]
    functions: Sequence[Sequence[tuple[int, str]]]
    """For each side, the first line and the name of each function. Empty for a skeleton, which enters calls."""

    @cached_property
    def counterparts(self) -> Mapping[int, int]:
        """Which added line each removed line became."""
        return find_counterparts(Texts(self.before, self.after), [self.segments], {})

    @property
    def added(self) -> int:
        return sum(len(segment.after) for segment in self.segments if not segment.same)

    @property
    def removed(self) -> int:
        return sum(len(segment.before) for segment in self.segments if not segment.same)


def structure_diff(
    before: Snapshot, after: Snapshot, *, function: str | None = None, in_other_branches: Collection[str] = ()
) -> StructureDiff:
    # Labels hold variable names, and a mere renaming is no change of structure.
    before = before if status_of(before, after) == "changed" else after
    sides, functions = [], []
    nodes: list[list[Node]] = []
    for snapshot in (before, after):
        roots = _roots(snapshot, function, in_other_branches)
        if _is_ordered(snapshot):
            trees = [labelled_lines([root]) for root in roots]
            sides.append([Line(label) for tree in trees for label in tree])
            nodes.append([node for root in roots for node, _ in tree_changes.placed(root)])
            starts = accumulate(map(len, trees), initial=0)
            functions.append([(start, root.name) for start, root in zip(starts, roots, strict=False)])
        else:
            sides.append(list(Outliner(folded=skeleton_of(snapshot).is_folded).lines(roots)))
            functions.append([])
    if sides[0] == sides[1] and (schedules := _schedules(before, after, function)):
        sides = schedules
    old, new = ([compared for compared, _ in side] for side in sides)
    if len(nodes) == 2:
        new = _with_old_names(before, after, nodes, old, new)
    return StructureDiff(
        changes(before, after, function=function, in_other_branches=in_other_branches),
        ["".join(line) for line in sides[0]],
        ["".join(line) for line in sides[1]],
        line_segments(old, range(len(old)), new, range(len(new))),
        functions,
    )


@lru_cache(maxsize=1)
def _schedules(before: Snapshot, after: Snapshot, function: str | None) -> list[list[Line]] | None:
    """Each side's ops in their order, if `after` is scheduled and has the same ops in another."""
    if before.language is not after.language or not schedule_of(module_of(after)).is_fixed():
        return None
    old, new = (list(Outliner(folded=True).lines_in_order(_roots(side, function, ()))) for side in (before, after))
    return [old, new] if old != new and sorted(old) == sorted(new) else None


def _reordering(before: Snapshot, after: Snapshot, function: str | None) -> Iterator[str]:
    if schedules := _schedules(before, after, function):
        old, new = ([line.compared for line in side] for side in schedules)
        segments = line_segments(old, range(len(old)), new, range(len(new)))
        moved = sum(len(segment.after) for segment in segments if not segment.same)
        yield f"a new order, with {counted(moved, 'op')} moved"
    elif schedule_of(module_of(after)).is_fixed() and not schedule_of(module_of(before)).is_fixed():
        yield "scheduled, in the order of the text"


@lru_cache(maxsize=1)
def _earlier_lines(before: Snapshot, after: Snapshot) -> Mapping[int, int]:
    """What each line of `after` was, if it differs at most in names."""
    return {new: old for old, new in same_lines(diff(before, after).segments)}


def _with_old_names(
    before: Snapshot, after: Snapshot, nodes: Sequence[Sequence[Node]], old: Sequence[str], new: Sequence[str]
) -> list[str]:
    """`new`, in which each line that was only renamed or indented reads as it does in `old`."""
    earlier = _earlier_lines(before, after)
    labels: dict[tuple[int | None, str], list[str]] = {}
    for node, label in zip(nodes[0], old, strict=True):
        labels.setdefault((node.line, NAME.sub("", label).strip()), []).append(label)
    keys = (
        (earlier.get(node.line or 0, -1), NAME.sub("", label).strip())
        for node, label in zip(nodes[1], new, strict=True)
    )
    return [labels[key].pop(0) if labels.get(key) else label for key, label in zip(keys, new, strict=True)]


def is_same(before: Snapshot, after: Snapshot, *, function: str | None = None) -> bool:
    found = structure_diff(before, after, function=function)
    return not found.added and not found.removed


def changes(
    before: Snapshot, after: Snapshot, *, function: str | None = None, in_other_branches: Collection[str] = ()
) -> Sequence[str]:
    return _changes(before, after, function, frozenset(in_other_branches))


@lru_cache(maxsize=1)
def _changes(
    before: Snapshot, after: Snapshot, function: str | None, in_other_branches: frozenset[str]
) -> Sequence[str]:
    refuse_unread(before)
    refuse_unread(after)
    if _is_ordered(before) != _is_ordered(after):
        raise InputError(f"{before.origin} and {after.origin} are in different languages. Use --mode text.")
    if before.language is not after.language:
        # Two languages have different ops, so counting them would say nothing.
        return [f"translated to {after.language.title}"]
    if not _is_ordered(after):
        sides = (_side(snapshot, function, in_other_branches) for snapshot in (before, after))
        return skeleton_changes.changes(*sides) or list(_reordering(before, after, function))
    old, new = _roots(before, function, in_other_branches), _roots(after, function, in_other_branches)
    old_names = {each.name: each.old_name for each in diff(before, after).functions}
    return tree_changes.changes(old, new, old_names, _earlier_lines(before, after))


@lru_cache(maxsize=2)
def _side(snapshot: Snapshot, function: str | None, in_other_branches: frozenset[str]) -> skeleton_changes.Side:
    return skeleton_changes.Side(_roots(snapshot, function, in_other_branches))


def changes_by_function(before: Snapshot, after: Snapshot) -> dict[str, Sequence[str]]:
    """The sentences about each function that changed, by its last name. Empty for a skeleton, which enters calls."""
    if before.language is not after.language or not _is_ordered(after):
        return {}
    old, new = ({root.name: [root] for root in module_of(side).structure()} for side in (before, after))
    return {
        each.name: tree_changes.changes(
            [] if each.status == "added" else old.get(each.old_name, []),
            [] if each.status == "removed" else new.get(each.name, []),
            {each.name: each.old_name},
            _earlier_lines(before, after),
        )
        for each in diff(before, after).functions
        if each.added or each.removed
    }


def _is_ordered(snapshot: Snapshot) -> bool:
    style = snapshot.language.tree
    return style is not None and style.is_ordered


def _roots(snapshot: Snapshot, function: str | None, in_other_branches: Collection[str]) -> Sequence[Node]:
    refuse_unread(snapshot)
    roots = module_of(snapshot).structure()
    if function is not None:
        nodes = (each.node for each in placements(roots) if each.node.kind == "function")
        roots = list({node.name: node for node in nodes if names_function(function, node.name)}.values())
    return [root for root in roots if root.name not in in_other_branches]
