"""Which added line each removed line of a diff became."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from irlens_instrument.analysis.diff import Diff
from irlens_instrument.ir.protocol import Block

_LOOKAHEAD = 12
_ALIKE = 60
_COMPARED = 400


def counterparts(diff: Diff, known: Mapping[int, int]) -> dict[int, int]:
    """From removed lines to added ones: as `known` has it, else by the name they assign, else by likeness."""
    found: dict[int, int] = {}
    for function in diff.functions:
        runs = list(_changed_runs(function.blocks))
        removed, added = [i for old, _ in runs for i in old], {j for _, new in runs for j in new}
        if not removed or not added:
            continue
        pairs = {i: known[i] for i in removed if known.get(i) in added}
        pairs |= _by_target(diff, [i for i in removed if i not in pairs], sorted(added - set(pairs.values())))
        taken = set(pairs.values())
        for old, new in runs:
            pairs |= _by_likeness(diff, [i for i in old if i not in pairs], [j for j in new if j not in taken])
        found |= pairs
    return found


def unchanged(diff: Diff) -> dict[int, int]:
    blocks = (block for function in diff.functions for block in function.blocks if block.same)
    return {i: j for block in blocks for i, j in zip(block.before, block.after, strict=False)}


def _changed_runs(blocks: Sequence[Block]) -> Iterator[tuple[list[int], list[int]]]:
    for same, group in groupby(blocks, key=lambda block: block.same):
        if not same:
            run = list(group)
            yield [i for block in run for i in block.before], [j for block in run for j in block.after]


def _by_target(diff: Diff, removed: Sequence[int], added: Sequence[int]) -> dict[int, int]:
    old, new = _targets(diff.before, removed), _targets(diff.after, added)
    return {old[target]: new[target] for target in old if target in new}


def _targets(lines: Sequence[str], numbers: Sequence[int]) -> dict[str, int]:
    """The lines that are alone in assigning to something."""
    parts = ((number, lines[number].partition(" = ")) for number in numbers)
    named = [(target.strip().removeprefix("ROOT "), number) for number, (target, equals, _) in parts if equals]
    counts = Counter(target for target, _ in named)
    return {target: number for target, number in named if counts[target] == 1}


def _by_likeness(diff: Diff, removed: Sequence[int], added: Sequence[int]) -> dict[int, int]:
    if not removed or not added:
        return {}
    from rapidfuzz.fuzz import ratio
    from rapidfuzz.process import extractOne

    candidates = [_gist(diff.after[j]) for j in added]
    pairs, start = {}, 0
    for i in removed:
        best = extractOne(
            _gist(diff.before[i]), candidates[start : start + _LOOKAHEAD], scorer=ratio, score_cutoff=_ALIKE
        )
        if best:
            pairs[i] = added[start + best[2]]
            start += best[2] + 1
    return pairs


def _gist(line: str) -> str:
    """Indentation and HLO's metadata would make unrelated lines look alike."""
    return line.partition(", metadata={")[0].strip()[:_COMPARED]
