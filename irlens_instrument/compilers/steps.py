"""Passes of which a dump may show only one side, and filling in the other from their neighbours."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from irlens_instrument.dumps.passes import Pass, Side
from irlens_instrument.dumps.snapshot import Snapshot

_CONVINCING = 6
"""This many passes in the same order are no coincidence."""
_MARGIN = 0.15


@dataclass(eq=False)
class Step:
    name: str
    before: Snapshot | None = None
    after: Snapshot | None = None
    is_failed: bool = False
    log: str = ""
    pipeline: str = ""
    short_name: str = ""
    nested: list[Step] = field(default_factory=list)
    unseen: Side | None = None
    """A side that is given, but is known only in part."""

    @property
    def seen(self) -> Snapshot:
        """The first side that the dump shows."""
        snapshot = self.before or self.after
        assert snapshot is not None
        return snapshot


Inner = Callable[[Sequence[Step], Snapshot | None, Snapshot | None], list[Pass]]


def linked(
    steps: Sequence[Step], start: Snapshot | None = None, end: Snapshot | None = None, inner: Inner | None = None
) -> list[Pass]:
    """Steps that ran one after the other, from `start` to `end`. `inner` links the steps nested in one."""
    passes = []
    for number, step in enumerate(steps):
        before = step.before or (steps[number - 1].after if number else start)
        after = step.after or (steps[number + 1].before if number + 1 < len(steps) else end)
        unseen: Side | None = "input" if not before else "output" if not after and not step.is_failed else step.unseen
        nested = tuple((inner or linked)(step.nested, before, None if step.is_failed else after))
        sides = before or step.seen, None if step.is_failed else after or step.seen
        passes.append(
            Pass(step.name, *sides, step.pipeline, nested, log=step.log, short_name=step.short_name, unseen=unseen)
        )
    return passes


def starts_over(earlier: Sequence[Step], steps: Sequence[Step], at: int) -> bool:
    """Whether the compile of `earlier` begins again at `steps[at]`, as it does for each config of an autotuner.

    Its first passes must come again, and the IR must be more like that of its start than like its latest.
    """
    pairs = zip(earlier[:_CONVINCING], steps[at : at + _CONVINCING], strict=False)
    repeated = len(list(takewhile(lambda pair: pair[0].name == pair[1].name, pairs)))
    if repeated < 2:
        return False
    first, latest, now = map(_words, (earlier[0].seen, earlier[-1].after or earlier[-1].seen, steps[at].seen))
    # Another program that goes through all the same passes is like neither.
    if repeated == min(len(earlier), _CONVINCING) and 3 * len(now - latest) > len(now):
        return True
    return _likeness(now, first) > _likeness(now, latest) + (0 if repeated == _CONVINCING else _MARGIN)


def _words(snapshot: Snapshot) -> set[str]:
    """The names of ops and calls. They have a dot, and those of variables have none."""
    return set(re.findall(r"\.[A-Za-z_]++", snapshot.text()))


def _likeness(one: set[str], other: set[str]) -> float:
    return len(one & other) / (len(one | other) or 1)
