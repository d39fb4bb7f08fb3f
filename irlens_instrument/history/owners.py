"""Which source line each statement came from, after passes have replaced statements and dropped their lines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from irlens_instrument.compilers.compiler import Lowering
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.traits.mechanisms import Action, actions_of


class Owned(NamedTuple):
    action: Action
    owner: str | None
    """The line of the user's program. None if nothing shows it."""


def with_owners(
    actions: Sequence[Action], earlier: Sequence[Owned], lines: Collection[str], lowering: Lowering
) -> list[Owned]:
    """`actions` are in the output of a pass, `earlier` in its input, and `lines` are the sources of the frontend's.

    The evidence is tried in this order: the action's own line; that of a block around it; its place among actions
    like it, if there are as many as before; and the buffers and blocks that it shares with one of those, or with one
    that is gone.
    """
    olds: dict[tuple[str, str | None], list[Owned]] = {}
    for each in earlier:
        olds.setdefault(_kind(each.action), []).append(each)
    counts = Counter(map(_kind, actions))
    gone = [each for kind, group in olds.items() if counts[kind] < len(group) for each in group]
    seen: Counter[tuple[str, str | None]] = Counter()
    owned = []
    for action in actions:
        kind = _kind(action)
        owner = next((line for line in (kind[1], *action.blocks) if line in lines), None)
        alike = olds.get(kind, [])
        if owner is None:
            is_as_many = len(alike) == counts[kind]
            owner = alike[seen[kind]].owner if is_as_many else _by_buffers(action, [*alike, *gone], lowering)
        seen[kind] += 1
        owned.append(Owned(action, owner))
    return owned


def owners_across(before: Module, after: Module, lowering: Lowering) -> dict[int, str]:
    """For the statements of one pass's output, by their lines: the source of the statement that each stands for."""
    earlier = [Owned(action, action.sites[0].source) for action in actions_of(before)]
    owned = with_owners(actions_of(after), earlier, {owner for _, owner in earlier if owner}, lowering)
    return {action.sites[0].line: owner for action, owner in owned if owner}


def gained_strays(buffers: frozenset[str], before: Sequence[Owned], after: Sequence[Owned]) -> bool:
    """Whether a pass made statements on those buffers of which nothing shows the line."""
    old, new = (
        sum(not each.owner and bool(buffers & each.action.buffers) for each in side) for side in (before, after)
    )
    return new > old


def _kind(action: Action) -> tuple[str, str | None]:
    """A statement from one of the compiler's own macros has that macro's line."""
    return action.sites[0].op, action.sites[0].source


def _by_buffers(action: Action, candidates: Sequence[Owned], lowering: Lowering) -> str | None:
    """The owner of the candidates that have most in common with `action`, if they agree."""
    # A pass may give a statement the line of the loop around it.
    around = {_kind(action)[1], *action.blocks}

    def score(other: Action) -> tuple[bool, bool, bool, int, int]:
        shared, blocks = len(other.buffers & action.buffers), len(around.intersection(other.blocks))
        is_its_macro = any(lowering.lowers(source, _kind(other)[0]) for source in around if source)
        return _kind(other) == _kind(action), shared > 0, is_its_macro, blocks, shared

    scores = [score(each.action) for each in candidates]
    best = max(scores, default=(False, False, False, 0, 0))
    owners = {each.owner for each, score in zip(candidates, scores, strict=True) if score == best}
    has_their_line = best[0] and _kind(action)[1] is not None
    owners -= {None} if has_their_line else set()
    return owners.pop() if (best[1] or has_their_line) and len(owners) == 1 else None
