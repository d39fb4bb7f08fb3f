"""Regrouping the runs on single functions, so that each pass becomes one step on all of them.

MLIR takes each function through a whole pipeline, on threads and in any order. No pass in such a pipeline can see
another function, so the order between functions means nothing.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from irlens_instrument.compilers.mlir.runs import Run
from irlens_instrument.dumps.passes import Side
from irlens_instrument.dumps.scratch import Spool
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.matching.sequences import common
from irlens_instrument.ir.mlir.language import MLIR
from irlens_instrument.ir.mlir.parts import Anchor, Printed, normal_form


class Version(NamedTuple):
    """One function at one moment."""

    digest: bytes
    """The same however it was printed."""
    snapshot: Snapshot


Versions = Mapping[Anchor, Version]


class Column(NamedTuple):
    """One pass, with every function as it was before and after it."""

    runs: Sequence[Run]
    before: Versions
    after: Versions
    unseen: Side | None


@lru_cache(maxsize=2)
def printed(snapshot: Snapshot) -> Printed:
    return Printed(snapshot.text(), snapshot.origin)


def version_in(module: Snapshot | None, anchor: Anchor, spool: Spool) -> Version | None:
    if module is None or (lines := printed(module).lines_of(anchor)) is None:
        return None
    return _version(spool.snapshot(printed(module).spelled_out(lines), module.origin, MLIR))


@lru_cache(maxsize=256)
def _version(function: Snapshot) -> Version:
    return Version(hashlib.sha256(normal_form(function.text()).encode(errors="replace")).digest(), function)


def tell_apart(runs: Sequence[Run], module: Snapshot, spool: Spool) -> bool:
    """Place each run in `module`, and say whether all could be. Of two functions of one name, its input tells which."""
    current: dict[Anchor, dict[Anchor, Version | None]] = {}
    placed = []
    for run in runs:
        anchor = (run.anchor or Anchor("", None))._replace(occurrence=None)
        if (count := printed(module).count(anchor)) != 1:
            if run.is_whole or not (run.before and run.after):
                return False
            candidates = (anchor._replace(occurrence=number) for number in range(count))
            versions = current[anchor] = current.get(anchor) or {a: version_in(module, a, spool) for a in candidates}
            matching = (a for a, version in versions.items() if version and version.digest == _version(run.seen).digest)
            if (found := next(matching, None)) is None:
                return False
            anchor, versions[found] = found, _version(run.after)
        placed.append(anchor)
    for run, anchor in zip(runs, placed, strict=True):
        run.anchor = anchor
    return True


def by_function(runs: Sequence[Run]) -> dict[Anchor, list[Run]]:
    found: dict[Anchor, list[Run]] = {}
    for run in runs:
        found.setdefault(run.anchor or Anchor("", None), []).append(run)
    return found


def columns(runs: Sequence[Run], start: Snapshot | None, end: Snapshot | None, spool: Spool) -> Iterator[Column]:
    """`start` and `end` are the whole module before and after all the runs, where the log has that."""
    by_anchor = by_function(runs)
    sides: dict[Run, tuple[Version | None, Version | None]] = {}
    if all(run.is_whole for run in runs):
        sides = _sides(runs, start, end, lambda module, anchor: version_in(module, anchor, spool))
    for anchor, own in by_anchor.items() if not sides else ():
        first, last = (version_in(module, anchor, spool) for module in (start, end))
        sides |= _sides(own, first and first.snapshot, last and last.snapshot, lambda function, _: _version(function))
    known = {
        anchor: next(filter(None, (side for run in own for side in sides[run])), None)
        for anchor, own in by_anchor.items()
    }
    current = {anchor: version for anchor, version in known.items() if version}
    for column in _merged(list(by_anchor.values())):
        own_sides = {run.anchor: sides[run] for run in column if run.anchor}
        before = current | {anchor: version for anchor, (version, _) in own_sides.items() if version}
        current = before | {anchor: version for anchor, (_, version) in own_sides.items() if version}
        inputs, outputs = zip(*own_sides.values(), strict=True)
        yield Column(column, before, current, "input" if None in inputs else "output" if None in outputs else None)


def _sides(
    runs: Sequence[Run],
    start: Snapshot | None,
    end: Snapshot | None,
    take: Callable[[Snapshot, Anchor], Version | None],
) -> dict[Run, tuple[Version | None, Version | None]]:
    """Each of `runs` starts where the one before it ended."""
    earlier, later = [start, *(run.after for run in runs)], [*(run.before for run in runs[1:]), end]
    sides = {}
    for run, previous, following in zip(runs, earlier, later, strict=False):
        ends = run.before or previous, run.after or following
        before, after = (take(each, run.anchor) if each and run.anchor else None for each in ends)
        sides[run] = before, after
    return sides


def _merged(pipelines: Sequence[Sequence[Run]]) -> list[list[Run]]:
    """In a log of changes, each function has only some of the pipeline's passes."""
    merged: list[list[Run]] = []
    for runs in sorted(pipelines, key=lambda runs: (-len(runs), str(runs[0].anchor))):
        pairs = common([column[0].short_name for column in merged], [run.short_name for run in runs])
        result, i, j = [], 0, 0
        for column, number in [*pairs, (len(merged), len(runs))]:
            result += [*merged[i:column], *([run] for run in runs[j:number])]
            result += [[*each, runs[number]] for each in merged[column : column + 1]]
            i, j = column + 1, number + 1
        merged = result
    return merged
