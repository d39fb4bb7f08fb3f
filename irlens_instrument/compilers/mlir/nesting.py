"""Which passes ran inside others, in a log that has only their inputs or only their outputs.

Such a log lists them all alike. Taken at its word, it would blame an inner pass for what the outer one did after it.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby, pairwise, takewhile

from irlens_instrument.compilers.mlir.batches import printed
from irlens_instrument.compilers.mlir.runs import Run

_INLINERS = ("inline", "Inliner", "InlinerPass")
_SIMPLIFIERS = ("canonicalize", "cse", "Canonicalizer", "CSE")
# The passes of Triton 3.6 to 3.9 that run a pipeline of their own, with a regex for the names in it.
_HOLDS = {
    "tritongpu-optimize-dot-operands": "canonicalize ",
    "convert-warp-specialize-to-llvm": "reconcile-unrealized-casts ",
    "tritongpu-automatic-warp-specialization": r"(?>(?:(?!tritongpu-pipeline )\S++ )+)(?=tritongpu-pipeline )",
    "tritongpu-optimize-partition-warps": r"(?>(?:convert-triton-to-tritongpu relayout-tritongpu "
    r"(?>(?:tritongpu-(?:coalesce|remove-layout-conversions|optimize-thread-locality|accelerate-matmul) )*))+)",
}
_MOST = 64


def with_nesting(runs: Sequence[Run]) -> list[Run]:
    are_inputs = all(run.before for run in runs)
    # An outer pass's input is printed before those in it, and its output after them.
    pending = list(reversed(runs) if are_inputs else runs)
    done = []
    while pending:
        done.append(outer := pending.pop())
        if outer.anchor is None and not (outer.before and outer.after and not outer.is_failed) and not outer.inner:
            inner = _inner(outer, pending[::-1], are_inputs) if outer.short_name in (*_INLINERS, *_HOLDS) else []
            pending = [run for run in pending if run not in inner] if inner else pending
            outer.inner = inner if are_inputs else inner[::-1]
            outer.is_failed |= any(run.is_failed for run in inner)
    return done if are_inputs else done[::-1]


def _inner(outer: Run, others: list[Run], are_inputs: bool) -> list[Run]:
    """`others` start with the run that is next to `outer`."""
    if outer.short_name in _INLINERS:
        return _simplifiers(list(takewhile(lambda run: run.anchor, others)), are_inputs)
    names = "".join(f"{run.short_name} " for run in others[:_MOST])
    found = re.match(_HOLDS[outer.short_name], names) if are_inputs else None
    return others[: found[0].count(" ")] if found else []


def _simplifiers(runs: list[Run], are_inputs: bool) -> list[Run]:
    """The inliner simplifies each function as it goes, always with the same pass."""
    if not runs or runs[0].short_name not in _SIMPLIFIERS:
        return []
    # A tree of directories has all the dumps of one function together, so there each starts with the inliner's.
    if _starts_pipeline(runs[:_MOST]):
        by_function = (list(own) for _, own in groupby(runs, key=lambda run: run.anchor))
        return [run for own in by_function for run in takewhile(lambda run: run.name == runs[0].name, own)]
    seen = {runs[0].anchor}
    for number, (previous, run) in enumerate(pairwise(runs), 1):
        # It finishes one function before the next, and simplifies one again only if it inlined a call there.
        is_again = run.anchor == previous.anchor and _has_call(previous if are_inputs else run)
        is_its_own = run.name == previous.name and (is_again or run.anchor not in seen)
        if not is_its_own or _starts_pipeline(runs[number : number + _MOST]):
            return runs[:number]
        seen.add(run.anchor)
    return runs


def _has_call(run: Run) -> bool:
    function = printed(run.seen).lines_of(run.anchor) if run.anchor and run.is_whole else None
    return "call" in (printed(run.seen).spelled_out(function) if function else run.seen.text())


def _starts_pipeline(runs: Sequence[Run]) -> bool:
    """Whether the first run is part of a pipeline on functions, which the next function goes through as well."""
    first, *rest = runs
    if not rest or rest[0].anchor != first.anchor or rest[0].name == first.name:
        return False
    other = next((run for run in rest if run.anchor != first.anchor), None)
    return other is not None and other.anchor is not None and other.name == first.name
