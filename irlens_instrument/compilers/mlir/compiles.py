"""From the dumps of MLIR's pass manager, in their order, to compiles."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from irlens_instrument.compilers.logs import Section, sections
from irlens_instrument.compilers.mlir.dumps import HEADER, dumps_in
from irlens_instrument.compilers.mlir.nesting import with_nesting
from irlens_instrument.compilers.mlir.rebuild import Rebuilder
from irlens_instrument.compilers.mlir.runs import Run, by_compile, runs_of
from irlens_instrument.compilers.steps import Step, linked
from irlens_instrument.dumps.model import Compile, Listing
from irlens_instrument.dumps.passes import CompileStatus, Pass
from irlens_instrument.dumps.scratch import Spool
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.mlir.language import MLIR
from irlens_instrument.ir.mlir.parts import Anchor, name_of


def read_log(path: Path) -> list[Listing]:
    """What `--mlir-print-ir-after-all` and its kin print, or Triton's `MLIR_ENABLE_DUMP`."""
    return listings_of(sections(path, HEADER), path) if path.is_file() else []


def listings_of(log: Iterable[Section], path: Path, spool: Spool | None = None) -> list[Listing]:
    """A single dump is only a file of IR, unless it says that its pass failed."""
    spool = spool or Spool()
    dumps = list(dumps_in(log, spool))
    if len(dumps) == 1 and not dumps[0].is_failed:
        return []
    return [_listing(runs, path, spool) for runs in by_compile(runs_of(dumps))]


def _listing(runs: Sequence[Run], path: Path, spool: Spool) -> Listing:
    last = runs[-1]
    # A log of inputs marks no pass as failed. But an error that names a place in the IR ends the pipeline.
    last.is_failed |= last.after is None and any(output.has_placed_error for output in last.outputs)
    is_failed = any(run.is_failed for run in runs) or last.later.is_abort or last.later.has_placed_error
    status: CompileStatus = "failed" if is_failed else "incomplete" if last.is_cut_after else "complete"
    runs = with_nesting(runs)
    first = next((run for run in runs if run.is_whole), runs[0]).seen
    text = first.text()
    name, compiler = name_of(text) or path.name, MLIR.compiler_of(text)
    return Listing(
        name, path, compiler, status, 0, len(text), partial(_open, name, path, compiler, status, runs, spool)
    )


def _open(name: str, path: Path, compiler: str, status: CompileStatus, runs: Sequence[Run], spool: Spool) -> Compile:
    lists_no_ops = _lists_no_ops(runs)
    rebuilder = Rebuilder(spool, lists_no_ops=lists_no_ops)
    passes = tuple(linked(rebuilder.steps(runs), inner=_apart))
    unplaced = [message for run in runs for message in run.later.messages]
    errors = [*(step.error for step in passes if step.error), *(text for kind, text in unplaced if kind == "error")]
    missing = [*rebuilder.missing, *_lost(runs)]
    if not lists_no_ops:
        missing.append("no pass in it is a no-op, so those may have been left out, as `-after-change` does")
    error = {"incomplete": "the log ends in the middle of a dump", "failed": next(iter(errors), None)}.get(status)
    unlisted = f"{path}: what ran on single functions inside another pass counts as that pass, and is not listed."
    return Compile(
        name,
        path,
        compiler,
        passes[0].before,
        passes,
        status,
        lists_no_ops=lists_no_ops,
        error=error,
        notes=(unlisted,) if rebuilder.has_unlisted else (),
        warnings=tuple(text for kind, text in unplaced if kind != "error" or status != "failed"),
        marks_end=False,
        missing=tuple(f"{path}: {each}" for each in missing),
    )


def _apart(steps: Sequence[Step], start: Snapshot | None, end: Snapshot | None) -> list[Pass]:
    """The outer pass works between those nested in it, so none shows another's input or output."""
    return [each for step in steps for each in linked([step], inner=_apart)]


def _lists_no_ops(runs: Sequence[Run]) -> bool:
    latest: dict[Anchor | None, Snapshot | None] = {}
    for run in runs:
        key = None if run.is_whole else run.anchor
        if run.before or run.after is latest.get(key):
            return True
        latest[key] = run.after
    return False


def _lost(runs: Sequence[Run]) -> Iterator[str]:
    for run in runs:
        if (run.is_cut_after and run is not runs[-1]) or any(each.has_lost_dump for each in (*run.outputs, run.later)):
            yield f"a dump after that of {run.short_name} is damaged, so its changes count as a neighbour's"
