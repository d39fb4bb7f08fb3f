"""The clean diff for languages of nested statements, in which order always matters.

A statement is reduced to a template, which is its text without its variables. Two statements are the same
if their templates are equal, their parents correspond, and their variables correspond one to one.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Hashable, Mapping, Sequence
from itertools import pairwise

from irlens_instrument.ir.matching.sequences import common, segments
from irlens_instrument.ir.matching.textual import unpaired
from irlens_instrument.ir.protocol import Alignment, Body, Canonical, Segment

Pairs = list[tuple[int, int]]

_ALIKE = 0.6
_MOST_CANDIDATES = 16


def align_bodies(before: Sequence[Body], after: Sequence[Body]) -> list[Alignment]:
    partner = _pair_functions(before, after)
    names = {before[i].function.name: after[j].function.name for j, i in partner.items()}
    alignments = [
        Alignment(before[partner[j]].function, new.function, _segments(before[partner[j]], new, names))
        if j in partner
        else unpaired(None, new.function)
        for j, new in enumerate(after)
    ]
    kept = set(partner.values())
    return alignments + [unpaired(old.function, None) for i, old in enumerate(before) if i not in kept]


def _pair_functions(before: Sequence[Body], after: Sequence[Body]) -> dict[int, int]:
    def content(body: Body) -> Hashable:
        return tuple((each.template, each.variables) for each in body.statements)

    def signature(body: Body) -> Hashable:
        return tuple(each.template for each in body.statements if each.parent < 0)

    partner: dict[int, int] = {}
    for describe in (
        lambda body: (body.function.name, content(body)),
        lambda body: body.function.name if body.is_public else id(body),
        content,
        lambda body: body.function.name,
        signature,
    ):
        taken = set(partner.values())
        free: dict[Hashable, list[int]] = {}
        for i in reversed(range(len(before))):
            if i not in taken:
                free.setdefault(describe(before[i]), []).append(i)
        for j, new in enumerate(after):
            if j not in partner and (candidates := free.get(describe(new))):
                partner[j] = candidates.pop()
    return partner | _look_alikes(before, after, partner)


def _look_alikes(before: Sequence[Body], after: Sequence[Body], partner: Mapping[int, int]) -> dict[int, int]:
    """Pair the functions that were both renamed and edited, if most of their statements are of the same kinds."""
    taken = set(partner.values())
    olds = {i: _kinds(body) for i, body in enumerate(before) if i not in taken}
    news = {j: _kinds(body) for j, body in enumerate(after) if j not in partner} if olds else {}
    if len(olds) * len(news) > _MOST_CANDIDATES:
        return {}
    scores = [
        (2 * (old & new).total() / (old.total() + new.total()), -j, -i)
        for i, old in olds.items()
        for j, new in news.items()
        if before[i].is_public == after[j].is_public
    ]
    found: dict[int, int] = {}
    for score, j, i in sorted(scores, reverse=True):
        if score > _ALIKE and -j not in found and -i not in found.values():
            found[-j] = -i
    return found


def _kinds(body: Body) -> Counter[str]:
    return Counter(re.sub(r"[\d\W_]++", "", each.template.partition("(")[0]) for each in body.statements)


def _segments(old: Body, new: Body, functions: Mapping[str, str]) -> list[Segment]:
    before, after = old.statements, new.statements
    same = _agreeing(before, after, [], functions)
    is_changed = len(same) < max(len(before), len(after))
    if is_changed and (identical := common(_texts(before), _texts(after))) and not set(identical) <= set(same):
        # A pass that renumbers can leave the same text on another statement, so this pairing has to prove itself.
        by_text = _agreeing(before, after, identical, functions)
        same = max(by_text, same, key=len)
    return segments(same, [each.lines for each in before], [each.lines for each in after])


def _texts(statements: Sequence[Canonical]) -> list[Hashable]:
    return [each.text or id(each) for each in statements]


def _agreeing(
    before: Sequence[Canonical], after: Sequence[Canonical], given: Pairs, functions: Mapping[str, str]
) -> Pairs:
    pairs = _pair_statements(before, after, given)
    # The given pairs vote twice, so that a reordered `for i, j` is the change, and not the lines that use `i` and `j`.
    variables = _pair_variables(before, after, [*pairs, *given])
    partner = dict(pairs) | {-1: -1}
    # A block that only one side has shows as a change of its own line, so its statements look past it.
    old_parents, new_parents = _paired_parents(before, partner), _paired_parents(after, set(partner.values()))
    return [
        (i, j)
        for i, j in pairs
        if before[i].template == after[j].template
        and partner[old_parents[i]] == new_parents[j]
        and tuple(variables.get(variable) for variable in before[i].variables) == after[j].variables
        and tuple(functions.get(name) for name in before[i].functions) == after[j].functions
    ]


def _paired_parents(statements: Sequence[Canonical], paired: Container[int]) -> list[int]:
    parents: list[int] = []
    for each in statements:
        parents.append(each.parent if each.parent in paired else parents[each.parent])
    return parents


def _pair_statements(before: Sequence[Canonical], after: Sequence[Canonical], given: Pairs) -> Pairs:
    """Pair the statements that are most alike, then look for weaker likenesses in the gaps between them."""
    pairs = list(given) or _common_ends(before, after)
    for old, new in zip(_keys(before), _keys(after), strict=True):
        fences = [(-1, -1), *pairs, (len(before), len(after))]
        for (i, j), (i_stop, j_stop) in pairwise(fences):
            if i + 1 < i_stop and j + 1 < j_stop:
                pairs += [(i + 1 + a, j + 1 + b) for a, b in common(old[i + 1 : i_stop], new[j + 1 : j_stop])]
        pairs.sort()
    return pairs


def _common_ends(before: Sequence[Canonical], after: Sequence[Canonical]) -> Pairs:
    """Most edits leave both ends as they were, and there a look-alike elsewhere must not win."""
    shortest = min(len(before), len(after))
    head = next((i for i in range(shortest) if before[i].template != after[i].template), shortest)
    tail = next((n for n in range(shortest - head) if before[~n].template != after[~n].template), shortest - head)
    return [(i, i) for i in range(head)] + [(len(before) - n, len(after) - n) for n in range(tail, 0, -1)]


def _keys(statements: Sequence[Canonical]) -> list[list[Hashable]]:
    """Ever coarser descriptions of each statement."""
    origins: dict[int, int] = {}
    depths: list[int] = []
    placed: list[Hashable] = []
    for statement in statements:
        depths.append(depths[statement.parent] + 1 if statement.parent >= 0 else 0)
        reads = tuple(origins.get(variable) for variable in statement.variables)
        placed.append((statement.template, reads, depths[-1]))
        for order, variable in enumerate(statement.defines):
            origins.setdefault(variable, hash((statement.template, order, reads)))
    return [
        placed,
        [each.template for each in statements],
        [(each.template.partition("(")[0], len(each.defines)) for each in statements],
        [(each.template[:3], len(each.defines)) for each in statements],
    ]


def _pair_variables(before: Sequence[Canonical], after: Sequence[Canonical], pairs: Pairs) -> dict[int, int]:
    """One to one, by where most mentions agree. Any such map is safe: every mention is checked against it."""
    votes: dict[tuple[int, int], float] = {}
    for i, j in pairs:
        old, new = before[i], after[j]
        for pair in zip(old.defines, new.defines, strict=False):
            votes[pair] = votes.get(pair, 0) + 0.5
        if old.template == new.template:
            for pair in set(zip(old.variables, new.variables, strict=False)):
                votes[pair] = votes.get(pair, 0) + 1
    partner: dict[int, int] = {}
    taken = set()
    for old_variable, new_variable in sorted(votes, key=lambda pair: (-votes[pair], pair)):
        if old_variable not in partner and new_variable not in taken:
            partner[old_variable] = new_variable
            taken.add(new_variable)
    return partner
