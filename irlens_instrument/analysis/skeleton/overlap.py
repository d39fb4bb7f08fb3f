"""What runs while each collective is under way."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irlens_instrument.analysis.skeleton.totals import Skeleton
from irlens_instrument.ir.memory.model import known_sum
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.structure import Node, placements
from irlens_instrument.ir.traits.schedule import schedule_of

_ARRAY = re.compile(r"\[(?!\])")


class Overlap(NamedTuple):
    name: str
    op: str
    blocking: bool
    executions: int
    bytes: int | None
    """Of one execution on one device."""
    between: int | None
    """The computation ops between its start and its done. None if their order is not yet fixed, or not known."""
    ops_between: dict[str, int]
    source: str | None
    only_scalars: bool
    """Whether there are such ops, and each gives only scalars, as a loop's counter does."""
    exposed: bool | None
    """Whether the device computes nothing while it runs. None also if a pass may still make it asynchronous."""


def overlaps(skeleton: Skeleton, module: Module) -> list[Overlap]:
    """In the order in which they run."""
    executions: Counter[int | None] = Counter()
    for each in placements(skeleton.roots):
        executions[each.node.line] += each.executions if each.node.kind == "communication" else 0
    found: dict[int | None, Overlap] = {}
    for node, later in _collectives(skeleton.roots, set()):
        done = None if node.line is None else schedule_of(module).completion(node.line)
        inside = [each for each in later if (each.line or 0) < done] if done else []
        ops: Counter[str] = Counter()
        work = [each for each in placements(inside) if each.node.kind == "computation"]
        for each in work:
            ops[each.node.op] += each.executions
        only_scalars = bool(work) and not any(_ARRAY.search(each.node.payload or "") for each in work)
        between = ops.total() if done or node.blocking else None
        exposed = None if between is None or not schedule_of(module).is_fixed() else bool(node.blocking) or between == 0
        row = node.name, node.op, bool(node.blocking), executions[node.line], node.bytes, between
        found.setdefault(node.line, Overlap(*row, dict(ops.most_common()), node.source, only_scalars, exposed))
    return list(found.values())


def exposed_bytes(found: Sequence[Overlap], exposed: bool | None = True) -> int | None:
    """Over all executions. None if some size is unknown."""
    return known_sum(row.bytes and row.bytes * row.executions for row in found if row.exposed is exposed)


def _collectives(siblings: Sequence[Node], seen: set[int]) -> Iterator[tuple[Node, Sequence[Node]]]:
    """Each with the nodes that follow it."""
    seen.add(id(siblings))
    for index, node in enumerate(siblings):
        if node.kind == "communication":
            yield node, siblings[index + 1 :]
        elif node.children and id(node.children) not in seen:
            yield from _collectives(node.children, seen)
