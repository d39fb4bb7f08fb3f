"""Whether a loop that asks to be pipelined really is, and which pass decided."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Collection, Iterator, Sequence

from irlens_instrument.analysis.kernel.statements import surveys
from irlens_instrument.analysis.why.reasons import decided
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.history.hops import FRONTEND, Culprit, Hop, hops
from irlens_instrument.ir.protocol import Query
from irlens_instrument.ir.traits.mechanisms import Allocation, Mechanisms, Pipeline
from irlens_instrument.phrases import counted, listed


def pipelining(compile: Compile, query: Query) -> str | None:
    """None unless the line is such a loop. The pass that carries out its wish, or drops it, takes its annotation."""
    pending = _pipeline_in(compile.start, query)
    if pending is None:
        return None
    planner, found = FRONTEND, None
    for hop in hops(compile) if compile.level != "final" else ():
        found = _pipeline_in(hop.after, query)
        # The kernel is missing from the host's branch.
        if found is None and not hop.culprit.branch:
            return _outcome(compile, query, pending, planner, hop)
        planner = hop.culprit if found and found.plan and not pending.plan else planner
        pending = found or pending
    if found and not found.plan and compile.status == "complete":
        return f"The loop is not pipelined. {_wish(found)}, but no pass plans them."
    return _unknown(pending)


def _wish(loop: Pipeline) -> str:
    return f"It asks for {counted(loop.stages, 'stage')}"


def _unknown(loop: Pipeline) -> str:
    return f"{_wish(loop)}. The dump does not show whether it got them."


def _outcome(compile: Compile, query: Query, loop: Pipeline, planner: Culprit, hop: Hop) -> str:
    wish, decision = _wish(loop), decided(compile, hop.culprit)
    first, old, new = (module_of(each).get(Mechanisms) for each in (compile.start, hop.before, hop.after))
    if not (first and old and new):
        return _unknown(loop)
    if len(set(loop.plan)) == 1:
        flaw = "all its statements are in one stage"
        return f"The loop is not pipelined. {wish}, but {flaw}. {decided(compile, planner)}"
    was, now = first.shapes(), new.shapes()
    counts = {each: _versions(was[each], now[each]) for each in sorted(loop.buffers) if each in was and each in now}
    staged = [each for each in counts if counts[each] > 1]
    versions = [f"{counts[each]} versions of {each[0]}" for each in staged]
    is_split = new.specialized_kernels() > old.specialized_kernels()
    warps = ", with warps that produce and warps that consume" if is_split else ""
    if versions and loop.stages > 1 and (loop.plan or is_split):
        is_short = loop.trips is not None and loop.trips < loop.stages
        few = f" With only {counted(loop.trips or 0, 'trip')}, the pipeline never fills." if is_short else ""
        kept = _kept(versions, _sharing(compile.start, query, staged))
        synchronous, has_others = _synchronous_loads(compile, query)
        if synchronous and not has_others:
            return f"The loop has {loop.stages} stages{warps}{kept}, but no asynchronous load. {synchronous}{decision}"
        return f"The loop is pipelined in {loop.stages} stages{warps}{kept}.{few} {synchronous}{decision}"
    if is_split or loop.plan:
        how = warps or f", and runs its statements in the stages {listed(list(map(str, loop.plan)))}"
        return f"{wish}. The loop uses one version of each buffer{how}. {decision}"
    if any(query.names_source(each) for each in module_of(hop.after).sources.values()):
        return f"The loop is not pipelined. {wish}, but a pass drops that before any plans them. {decision}"
    return f"{wish}. No buffer has a second version when the loop loses its source line, in pass {hop.culprit.pass_id}."


def _synchronous_loads(compile: Compile, query: Query) -> tuple[str, bool]:
    """A sentence on those that the loop's stages should have hidden, and whether it has asynchronous ones too."""
    activities = (activity for survey in surveys(compile) for activity in survey.activities)
    loads = [found for found in activities if found.kind == "load" and found.loop and query.names_source(found.loop)]
    missing = (load.source for load in loads if any(miss.what == "asynchronous" for miss in load.missed))
    lines = list(dict.fromkeys(map(os.path.basename, filter(None, missing))))
    sentence = f"The loads at {listed(lines)} are" if lines[1:] else f"The load at {listed(lines)} is"
    return f"{sentence} synchronous. " if lines else "", any(load.is_asynchronous for load in loads)


def _kept(versions: Sequence[str], others: Sequence[str]) -> str:
    if not others:
        return f": it keeps {listed(versions)}"
    return f". Together with the pipeline at {listed(others)} it keeps {listed(versions)}, and may use fewer"


def _sharing(start: Snapshot, query: Query, buffers: Collection[Allocation]) -> list[str]:
    """The lines of the other loops for which those buffers may have got their versions."""
    others = _pipelines(start, lambda source: not query.names_source(source))
    return [os.path.basename(source) for source, loop in others if loop.stages > 1 and loop.buffers & set(buffers)]


def _versions(was: Sequence[str], now: Sequence[str]) -> int:
    """They are dimensions in front of the buffer's own."""
    added = now[: len(now) - len(was)]
    is_extended = list(now[len(added) :]) == list(was) and all(each.isdecimal() for each in added)
    return math.prod(map(int, added)) if is_extended else 1


def _pipeline_in(snapshot: Snapshot, query: Query) -> Pipeline | None:
    return next((loop for _, loop in _pipelines(snapshot, query.names_source)), None)


def _pipelines(snapshot: Snapshot, is_wanted: Callable[[str], bool]) -> Iterator[tuple[str, Pipeline]]:
    """Those on the wanted source lines, each with its line."""
    module = module_of(snapshot)
    mechanisms = module.get(Mechanisms)
    for line, source in module.sources.items():
        if mechanisms and is_wanted(source) and (loop := mechanisms.pipeline(line)):
            yield source, loop
