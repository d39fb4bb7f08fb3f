"""A module's structure with its totals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from irlens_instrument.dumps.parsed import module_of, refuse_unread, warnings_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.language import TreeStyle
from irlens_instrument.ir.structure import Node, census, in_branches, placements
from irlens_instrument.ir.traits.schedule import schedule_of

MAX_REPEATED_LINES = 200_000
"""Past this many lines of repetition, a computation that is called again is not written out again."""


@dataclass(frozen=True)
class Skeleton:
    is_ordered: bool
    totals: Sequence[str]
    """The kinds of op that this language's skeleton counts."""
    roots: Sequence[Node]
    communication: Mapping[str, int]
    """The executions of each collective, as it is printed: `all-reduce` and `all-reduce-start` count apart."""
    communication_bytes: Mapping[str, int | None]
    """None where the size of some execution is unknown."""
    blocking: int
    """The executions of collectives during which nothing else runs."""
    computation: Mapping[str, int]
    lower_bound: bool
    """Whether some loop's trip count is unknown, so that the counts are lower bounds."""
    is_folded: bool
    warnings: Sequence[str]
    written_bytes: Mapping[str, int] = field(default_factory=dict)
    """By the copies and the fusions, in all their executions. Only `with_written_bytes` fills it in."""

    @property
    def total_bytes(self) -> int | None:
        sizes = list(self.communication_bytes.values())
        return None if None in sizes else sum(size or 0 for size in sizes)

    @property
    def has_branches(self) -> bool:
        """Whether some op is in a conditional. Every branch is counted, so it may run less often."""
        return any(node.kind in ("communication", "computation") for node in in_branches(self.roots))

    def rows(self) -> Iterator[Row]:
        """The tree from top to bottom."""
        seen: set[int] = set()
        pending = [Row(root, 0, 0, _calls(root)) for root in reversed(self.roots)]
        while pending:
            row = pending.pop()
            node = row.node
            if not node.children:
                yield row
            elif self.is_folded and id(node.children) in seen:
                yield row._replace(repeated=True)
            else:
                yield row
                seen.add(id(node.children))
                loops = row.loops + 1 if node.kind == "loop" else row.loops
                executions = row.executions if node.trips is None else row.executions * node.trips
                pending += [Row(child, row.depth + 1, loops, executions) for child in reversed(node.children)]
                if node.children[0].is_condition and node.trips is not None:
                    pending[-1] = pending[-1]._replace(executions=executions + row.executions)


def _calls(root: Node) -> int:
    return sum(nest.trips * paths for nest, paths in root.callers) if root.callers else 1


class Row(NamedTuple):
    node: Node
    depth: int
    loops: int
    """How many loops enclose it."""
    executions: int
    """How often it runs at this call site."""
    repeated: bool = False
    """Its children came earlier, and do not follow."""


@lru_cache(maxsize=2)
def skeleton_of(snapshot: Snapshot) -> Skeleton:
    refuse_unread(snapshot)
    module = module_of(snapshot)
    roots, style = module.structure(), snapshot.language.tree or TreeStyle(is_ordered=False)
    communication: Counter[str] = Counter()
    computation: Counter[str] = Counter()
    sizes: dict[str, int | None] = {}
    is_lower_bound, blocking = any(not nest.exact for root in roots for nest, _ in root.callers), 0
    repeats = 0
    for kind, op, nest, paths, count in census(roots):
        repeats += count * (paths - 1)
        if kind == "computation":
            computation[op] += count * paths * nest.trips
    for node, nest, paths in placements(roots, {"communication", "loop"}):
        if node.kind == "communication":
            communication[node.op] += paths * nest.trips
            blocking += paths * nest.trips if node.blocking else 0
            so_far = sizes.get(node.op, 0)
            sizes[node.op] = None if so_far is None or node.bytes is None else so_far + node.bytes * paths * nest.trips
        elif node.trips is None:
            is_lower_bound = True
    return Skeleton(
        style.is_ordered,
        style.totals,
        roots,
        dict(sorted(communication.items())),
        dict(sorted(sizes.items())),
        blocking,
        dict(sorted(computation.items())),
        is_lower_bound,
        repeats > MAX_REPEATED_LINES and not style.is_ordered,
        warnings_of(module),
    )


def with_written_bytes(skeleton: Skeleton, snapshot: Snapshot) -> Skeleton:
    """Gives `bytes` to the ops that compute, where the language knows them."""
    sizes = schedule_of(module_of(snapshot)).written_bytes()

    def sized(node: Node) -> Node:
        return node._replace(bytes=sizes.get(node.line or 0)) if node.kind == "computation" and sizes else node

    roots = with_leaves_changed(skeleton.roots, sized)
    written: Counter[str] = Counter()
    for each in placements(roots):
        if each.node.kind == "computation" and each.node.bytes is not None:
            written[each.node.op] += each.node.bytes * each.executions
    return replace(skeleton, roots=roots, written_bytes=dict(sorted(written.items())))


def with_leaves_changed(roots: Sequence[Node], change: Callable[[Node], Node]) -> tuple[Node, ...]:
    """Nodes that shared their children still do."""
    rebuilt: dict[int, tuple[Node, ...]] = {}

    def changed(node: Node) -> Node:
        if not node.children:
            return change(node)
        if id(node.children) not in rebuilt:
            rebuilt[id(node.children)] = tuple(map(changed, node.children))
        return node._replace(children=rebuilt[id(node.children)])

    return tuple(map(changed, roots))


def with_fusions_lumped(counts: Mapping[str, int]) -> dict[str, int]:
    lumped: Counter[str] = Counter()
    for op, count in counts.items():
        lumped[family(op)] += count
    return dict(sorted(lumped.items()))


def family(op: str) -> str:
    """An op without a fusion's subtype, which comes from its name."""
    return "fusion" if op.startswith("fusion:") else op
