"""The one walk through a compile. `blame`, `why`, `check` and the viewer all go by it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.history import branches


@dataclass(frozen=True)
class Culprit:
    """The pass that made a change."""

    index: int
    """0 for the frontend, and one past the last pass for code generation."""
    pass_id: str
    """Of the innermost pass, as `irlens diff` takes it, or `frontend` or `code`."""
    pass_name: str
    """Of the top-level pass."""
    nested: str | None = None
    branch: str = ""


FRONTEND = Culprit(0, "frontend", "frontend")


class Hop(NamedTuple):
    """From one snapshot to the next, with the innermost pass that was running."""

    culprit: Culprit
    step: Pass
    before: Snapshot
    after: Snapshot
    is_between: bool = False
    """Whether it leads from the output of one top-level pass to the input of `step`."""

    @property
    def is_idle(self) -> bool:
        return self.before.same_as(self.after) if self.is_between else self.before is self.after

    def parted(self, compile: Compile) -> frozenset[str]:
        """The functions that go on in another branch, and so are not removed."""
        top = compile.passes[self.culprit.index - 1]
        return (branches.left_behind if self.is_between else branches.in_other_branches)(compile, top)


Way = tuple[Hop, ...]


def walk(compile: Compile) -> Iterator[Hop]:
    """In the order in which the passes ran, and with those that changed nothing."""
    for top in compile.passes:
        if (earlier := branches.followed(compile, top)) is not top.before:
            between = Culprit(top.index, top.id, f"between passes, before {top.name}", None, top.branch)
            yield Hop(between, top, earlier, top.before, is_between=True)
        for step, before, after in branches.innermost_changes(compile, top):
            culprit = Culprit(top.index, step.id, top.name, None if step is top else step.name, top.branch)
            yield Hop(culprit, step, before, after)


def hops(compile: Compile) -> list[Hop]:
    """Each change of the IR."""
    return [hop for hop in walk(compile) if not hop.is_idle]


def way_to(compile: Compile, snapshot: Snapshot, step: Pass | None = None) -> Way:
    """The hops that lead to a snapshot, by its own branch. Of several passes that give it, `step` or else the last."""
    way = hops(compile)
    if step:
        last = _order(step.id)
        way = [hop for hop in way if _order(hop.culprit.pass_id)[: len(last)] <= last]
    while way and not way[-1].after.same_as(snapshot):
        way.pop()
    tops = branches.leading_to(compile, way[-1].culprit.index) if way else ()
    return tuple(hop for hop in way if hop.culprit.index in tops)


def _order(pass_id: str) -> list[int]:
    return [int(number) for number in pass_id.split(".")]
