"""Differences between two sequences, such as the lines of two texts."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain, compress, count, pairwise

from irlens_instrument.ir.protocol import Segment

# The minimal diff takes time and memory in proportion to the product of the two lengths.
_MINIMAL_UP_TO = 12_000**2
_NONE = range(0)

Items = Sequence[range] | range
"""The lines of each item. A range stands for one item on each of its lines."""


def common(before: Sequence[Hashable], after: Sequence[Hashable]) -> list[tuple[int, int]]:
    """Increasing pairs of positions that hold equal items: as many as possible, unless the inputs are huge."""
    if before == after:
        return [(position, position) for position in range(len(before))]
    # An item that only one side has can match nothing, and renumbering makes most lines such.
    numbers = dict(zip(dict.fromkeys(filter(set(after).__contains__, before)), count()))
    left_at, right_at = (list(compress(count(), map(numbers.__contains__, side))) for side in (before, after))
    pairs = _anchored([numbers[before[i]] for i in left_at], [numbers[after[j]] for j in right_at])
    return [(left_at[i], right_at[j]) for i, j in pairs]


def increasing(pairs: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """The longest run of `pairs`, which are sorted by one element, that is sorted by the other too."""
    if all(i < k and j < m for (i, j), (k, m) in pairwise(pairs)):
        return list(pairs)
    tails: list[tuple[int, int]] = []
    previous: dict[tuple[int, int], tuple[int, int] | None] = {}
    for pair in sorted(pairs, key=lambda pair: pair[1]):
        place = bisect_left(tails, pair)
        previous[pair] = tails[place - 1] if place else None
        tails[place : place + 1] = [pair]
    run = []
    last = tails[-1] if tails else None
    while last is not None:
        run.append(last)
        last = previous[last]
    return run[::-1]


def segments(same: Iterable[tuple[int, int]], before: Items, after: Items) -> list[Segment]:
    """Segments over two lists of items, given each item's lines and which items are the same.

    The segments follow the order of `after`. The pairs need not increase: an item that moved freely is
    shown at its new place.
    """
    if isinstance(before, range) and isinstance(after, range):
        return _segments(*_in_blocks(dict(same), before, after))
    old, new = ([range(n, n + 1) for n in side] if isinstance(side, range) else side for side in (before, after))
    return _segments({j: i for i, j in same}, old, new)


def _in_blocks(later: dict[int, int], before: range, after: range) -> tuple[dict[int, int], list[range], list[range]]:
    """Make one item of each run of lines that stays together, and of each gap between such runs."""
    firsts = [(i, j) for i, j in later.items() if later.get(i - 1) != j - 1]
    bounds = [(0, 0), *firsts, *((i + 1, j + 1) for i, j in later.items() if later.get(i + 1) != j + 1)]
    olds, news = (sorted(set(cuts)) for cuts in zip(*bounds, (len(before), len(after)), strict=True))
    partner = {bisect_left(news, j): bisect_left(olds, i) for i, j in firsts}
    return partner, [before[a:b] for a, b in pairwise(olds)], [after[a:b] for a, b in pairwise(news)]


def _segments(partner: dict[int, int], before: Sequence[range], after: Sequence[range]) -> list[Segment]:
    kept = set(partner.values())
    result: list[Segment] = []
    # The segment that is growing. Its ranges are kept as numbers, since this runs once for each line.
    is_same, old_start, old_stop, new_start, new_stop = False, 0, 0, 0, 0

    def add(alike: bool, old: range, new: range) -> None:
        nonlocal is_same, old_start, old_stop, new_start, new_stop
        in_step = not alike or (len(old) == len(new) and old_stop - old_start == new_stop - new_start)
        old_joins = not old or old_start == old_stop or old.start == old_stop
        if not (
            alike == is_same and in_step and old_joins and (not new or new_start == new_stop or new.start == new_stop)
        ):
            finish()
            is_same, old_start, old_stop, new_start, new_stop = alike, 0, 0, 0, 0
        if old:
            old_start, old_stop = old.start if old_start == old_stop else old_start, old.stop
        if new:
            new_start, new_stop = new.start if new_start == new_stop else new_start, new.stop

    def finish() -> None:
        if old_start < old_stop or new_start < new_stop:
            result.append(Segment(is_same, range(old_start, old_stop), range(new_start, new_stop)))

    def add_removed_from(i: int) -> None:
        while i < len(before) and i not in kept:
            add(False, before[i], _NONE)
            i += 1

    add_removed_from(0)
    for j, lines in enumerate(after):
        if j in partner:
            add(True, before[partner[j]], lines)
            if partner[j] + 1 not in kept:
                add_removed_from(partner[j] + 1)
        else:
            add(False, _NONE, lines)
    finish()
    return result


def same_lines(segments: Iterable[Segment]) -> Iterator[tuple[int, int]]:
    """Each line with the one that it became, where the two differ at most in names."""
    return chain.from_iterable(zip(olds, news, strict=False) for same, olds, news in segments if same)


def line_segments(
    before: Sequence[str], before_lines: Sequence[int], after: Sequence[str], after_lines: Sequence[int]
) -> list[Segment]:
    """The text diff between the chosen lines of two texts."""
    if isinstance(before_lines, range) and isinstance(after_lines, range):
        old, new = before[before_lines.start : before_lines.stop], after[after_lines.start : after_lines.stop]
        if old == new:
            return [Segment(True, before_lines, after_lines)]
        return segments(common(old, new), before_lines, after_lines)
    same = common([before[i] for i in before_lines], [after[j] for j in after_lines])
    return segments(same, [range(i, i + 1) for i in before_lines], [range(j, j + 1) for j in after_lines])


def _anchored(left: list[int], right: list[int]) -> list[tuple[int, int]]:
    """Cut a large problem at the items that occur once on each side, and solve the pieces."""
    if len(left) * len(right) <= _MINIMAL_UP_TO:
        return _minimal(left, right)
    left_counts, right_counts = Counter(left), Counter(right)
    at = {item: i for i, item in enumerate(left) if left_counts[item] == 1 == right_counts[item]}
    anchors = increasing([(at[item], j) for j, item in enumerate(right) if item in at])
    pairs: list[tuple[int, int]] = []
    i = j = 0
    for anchor in [*anchors, (len(left), len(right))]:
        pairs += [(i + a, j + b) for a, b in _in_slices(left[i : anchor[0]], right[j : anchor[1]])]
        pairs.append(anchor)
        i, j = anchor[0] + 1, anchor[1] + 1
    return pairs[:-1]


def _in_slices(left: list[int], right: list[int]) -> list[tuple[int, int]]:
    if len(left) * len(right) <= _MINIMAL_UP_TO:
        return _minimal(left, right)
    i, j = len(left) // 2, len(right) // 2
    return _in_slices(left[:i], right[:j]) + [(i + a, j + b) for a, b in _in_slices(left[i:], right[j:])]


def _minimal(left: list[int], right: list[int]) -> list[tuple[int, int]]:
    if not left or not right:
        return []
    from rapidfuzz.distance import Indel

    return [
        (match.a + step, match.b + step)
        for match in Indel.opcodes(left, right).as_matching_blocks()
        for step in range(match.size)
    ]
