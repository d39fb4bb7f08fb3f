"""How two or more compiles differ, and why."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from irlens_instrument.analysis.compare.autotuning import Retuning, retuning
from irlens_instrument.analysis.compare.configuration import differing_settings
from irlens_instrument.analysis.compare.costs import Costs, costs
from irlens_instrument.analysis.compare.counts import CollectiveRow, ComputationRow, Counts
from irlens_instrument.analysis.compare.kernels import KernelChange, kernel_changes
from irlens_instrument.analysis.compare.order import Disorder, disorder
from irlens_instrument.analysis.compare.pass_alignment import Divergence, PassAlignment
from irlens_instrument.analysis.compare.sides import Side, are_printed_alike, differs, first_divergence, results_differ
from irlens_instrument.analysis.diff.lines import Diff, diff
from irlens_instrument.analysis.diff.structure import StructureDiff, changes, structure_diff
from irlens_instrument.analysis.memory.footprint import Footprint, footprint
from irlens_instrument.analysis.scope import Scope, joined
from irlens_instrument.compilers.registry import without_glue
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import elided
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches


@dataclass(frozen=True)
class FrontendDiff:
    changes: Sequence[str]
    """Sentences about the structure."""
    lines: Diff


@dataclass(frozen=True)
class Comparison:
    """A sequence of counts or of values has one element for each input."""

    inputs: Sequence[str]
    compiles: Sequence[Compile]
    same: bool | None
    """None when no difference was found, but part of the IR could not be seen."""
    groups: Sequence[Sequence[int]]
    """The inputs among which no difference was seen, the largest group first. Each starts with its fullest input."""
    pair: tuple[int, int]
    """The two inputs that the divergence and the diffs are about."""
    snapshots: tuple[Snapshot, Snapshot]
    ir_differs: bool | None
    """Between any two inputs. None if it cannot be told."""
    code_differs: bool | None
    first_divergence: Divergence | None
    frontends: FrontendDiff | None
    collectives: Sequence[CollectiveRow]
    disorder: Disorder | None
    """Where the two start the same collectives in different orders."""
    computation: Sequence[ComputationRow]
    is_lower_bound: bool
    reserved_memory: Sequence[int | None]
    peak_memory: Sequence[int | None]
    """The most that is live at once. Neither it nor `reserved_memory` counts the host's."""
    host_memory: Sequence[int | None]
    costs: Costs | None
    """None where the two have the same IR, and no profiles."""
    autotuning: Retuning | None
    """The ops for which the compiler's autotuner chose differently."""
    kernels: Sequence[KernelChange]
    config: Mapping[str, Sequence[str | None]]
    """The options and versions that differ."""
    structure: StructureDiff | None
    unseen: Sequence[str]
    """What could not be compared."""
    scope: Scope

    @property
    def name(self) -> str:
        return " / ".join(dict.fromkeys(compile.name for compile in self.compiles))


def compare(inputs: Sequence[tuple[str, Compile]], at: str | None = None) -> Comparison:
    """`inputs` are labels and compiles. Their order decides only the order of the columns."""
    compiles = [compile for _, compile in inputs]
    described, at = _described(compiles) if at is None else compiles, at or "final"
    labelled = zip((label for label, _ in inputs), described, strict=True)
    sides = [Side(label, own, at, stops_early=_stops_early(own, described)) for label, own in labelled]
    groups = _groups(sides)
    leaders = [sides[group[0]] for group in groups]
    pair = _pair(sides, groups)
    first, second = (sides[number] for number in pair)
    has_other_result = results_differ(first, second)
    divergence = first_divergence(first, second)
    counts = Counts(sides, pair)
    scope = joined(side.scope for side in sides)
    if not all(are_printed_alike(sides[0], side) for side in sides[1:]):
        scope |= Scope(missing=("their IR was printed in different ways, as by a log or a cache, and is not compared",))
    blind_spots = [spot for side in sides for spot in side.blind_spots()]
    found = (scope | Scope(missing=tuple(blind_spots))).verdict(len(groups) > 1)
    codes = [side.code for side in sides if side.code is not None]
    is_apart = has_other_result or (divergence is not None and any(side.is_cut for side in leaders))
    # An earlier difference may live on in a constant that is not printed.
    may_hide = divergence is not None and elided(first.snapshot) > 0
    is_configured_alike = not any(differing_settings([first.compile, second.compile]))
    footprints = [footprint(compile) if at == "final" else Footprint() for compile in compiles]
    reserved, peak, host = zip(*footprints, strict=True)
    return Comparison(
        inputs=[side.label for side in sides],
        compiles=compiles,
        same=None if found is None else not found,
        groups=sorted(groups, key=lambda group: (-len(group), min(group))),
        pair=pair,
        snapshots=(first.snapshot, second.snapshot),
        ir_differs=None if may_hide and not is_apart else scope.verdict(is_apart),
        code_differs=any(map(codes[0].differs, codes[1:])) if len(codes) > 1 else None,
        first_divergence=divergence,
        frontends=_frontends(first, second) if divergence and divergence.index == 0 else None,
        collectives=counts.collectives,
        disorder=disorder(first, second) if has_other_result and counts.collectives else None,
        computation=counts.computation,
        is_lower_bound=counts.is_lower_bound,
        reserved_memory=reserved,
        peak_memory=peak,
        host_memory=host,
        costs=costs(compiles, pair, at, ()) if has_other_result else None,
        autotuning=retuning([first, second], divergence, is_configured_alike=is_configured_alike)
        if has_other_result
        else None,
        kernels=kernel_changes(*(compiles[number] for number in pair)) if len(groups) > 1 and at == "final" else (),
        config=dict(differing_settings(compiles)),
        structure=_structure(first, second) if has_other_result else None,
        unseen=[*blind_spots, *scope.missing, *scope.unread, *_one_sided(sides)],
        scope=scope,
    )


def _described(compiles: Sequence[Compile]) -> Sequence[Compile]:
    """Without the passes that only spell a kernel out, unless they may be where the difference arises."""
    shorter = list(map(without_glue, compiles))
    if all(map(operator.is_, shorter, compiles)) or not all(own.has_succeeded for own in compiles):
        return compiles
    first, *others = map(branches.final, shorter)
    is_alike = all(map(operator.is_not, shorter, compiles)) and not any(differs(first, other) for other in others)
    return compiles if is_alike else shorter


def _stops_early(compile: Compile, compiles: Sequence[Compile]) -> bool:
    """Whether a dump that cannot show that it is whole has only the first passes of another."""
    names = [step.name for step in compile.passes]
    longer = (other.passes for other in compiles if len(other.passes) > len(names))
    is_prefix = any([step.name for step in passes[: len(names)]] == names for passes in longer)
    return is_prefix and not compile.marks_end and compile.status == "complete"


def _groups(sides: Sequence[Side]) -> list[list[int]]:
    """An input that shows less could join several groups, so those that show most come first."""

    def order(number: int) -> tuple[object, ...]:
        side = sides[number]
        return not side.scope.complete, not side.compile.passes, side.code is None, side.label

    groups: list[list[int]] = []
    for number in sorted(range(len(sides)), key=order):
        home = next((group for group in groups if _fits(sides[number], [sides[n] for n in group])), None)
        if home:
            home.append(number)
        else:
            groups.append([number])
        groups.sort(key=len, reverse=True)
    return groups


def _fits(side: Side, group: Sequence[Side]) -> bool:
    return not (
        results_differ(group[0], side)
        or any(differing_settings([each.compile for each in (*group, side)]))
        or any(side.code and each.code and side.code.differs(each.code) for each in group)
        or first_divergence(group[0], side)
    )


def _pair(sides: Sequence[Side], groups: Sequence[Sequence[int]]) -> tuple[int, int]:
    """The largest group and the next, unless another shows a difference in the result that these two do not."""
    if len(groups) == 1:
        one, other = groups[0][:2]
    else:
        leaders = [group[0] for group in groups]
        pairs = [(one, other) for n, one in enumerate(leaders) for other in leaders[n + 1 :]]
        one, other = next((each for each in pairs if results_differ(sides[each[0]], sides[each[1]])), pairs[0])
    return min(one, other), max(one, other)


def _one_sided(sides: Sequence[Side]) -> Iterator[str]:
    parts = {
        "generated code": [side.code is not None for side in sides],
        "options": [side.compile.configuration.options is not None for side in sides],
        "versions and environment": [bool(side.compile.configuration.versions) for side in sides],
    }
    for part, present in parts.items():
        if any(present) and not all(present):
            lacking = sorted(side.label for side, has in zip(sides, present, strict=True) if not has)
            yield f"{part}: not recorded for {', '.join(lacking)}"


def _frontends(first: Side, second: Side) -> FrontendDiff:
    starts = PassAlignment(first.compile, second.compile).starts
    sentences: Sequence[str] = ()
    with suppress(InputError):
        sentences = changes(*starts)
    return FrontendDiff(sentences, diff(*starts))


def _structure(first: Side, second: Side) -> StructureDiff | None:
    with suppress(InputError):
        if first.has_counts and second.has_counts:
            found = structure_diff(first.snapshot, second.snapshot)
            if (style := first.snapshot.language.tree) and style.watched:
                # A skeleton does not enter fusions, so its `-3 dot` could contradict the table of computation.
                kept = [each for each in found.changes if not re.fullmatch(r"[+-]\d+ \S+", each)]
                return replace(found, changes=kept)
            return found
    return None
