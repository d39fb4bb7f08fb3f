"""Adding the hints to a review. Those that the user has named are findings. Without any name, all are hints."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from irlens_instrument.analysis.check.review import Review
from irlens_instrument.analysis.finding import Finding
from irlens_instrument.analysis.hints import kernels
from irlens_instrument.analysis.hints.calls import OF_CALLS, hints_on_calls
from irlens_instrument.analysis.hints.program import Program
from irlens_instrument.analysis.hints.search import HINTS, search
from irlens_instrument.analysis.kernel.table import tables
from irlens_instrument.analysis.scope import Scope
from irlens_instrument.dumps.model import Listing

HINT_NAMES = (*HINTS, *OF_CALLS, *kernels.HINT_NAMES)


def with_hints(review: Review, program: Program, named: Collection[str]) -> Review:
    compile = review.compile
    asks_about_kernels = not named or any(name in named for name in kernels.HINT_NAMES)
    found = tables(compile, any(name in named for name in kernels.OF_ASSEMBLER)) if asks_about_kernels else ()
    searched = search(program, [name for name in HINTS if name in named or not named])
    # A rule that was asked for must not pass for lack of what it looks at.
    doubts = [doubt for table in found for doubt in kernels.unseen(table, named)]
    doubts += (f"{compile.path}: {name} is unknown, since {why}" for name, why in searched.unseen.items() if named)
    review = replace(
        review,
        is_checked=review.is_checked or bool(found) or (bool(named) and searched.applies),
        may_spill=not named and any(map(kernels.needs_nvcc, found)),
        scope=review.scope | Scope(missing=tuple(doubts)),
        has_arrays=searched.applies,
        unseen_hints=searched.unseen,
    )
    return _added(review, [*searched.hints, *(hint for table in found for hint in kernels.hints(table))], named)


def with_calls(reviews: Mapping[int, Review], listings: Sequence[Listing], named: Collection[str]) -> dict[int, Review]:
    """`reviews` are by the compile's number. A function's hint goes with the last of its compiles that has one."""
    if named and OF_CALLS.keys().isdisjoint(named):
        return dict(reviews)
    result = {number: replace(review, is_checked=True) if named else review for number, review in reviews.items()}
    numbers = {listing: number for number, listing in enumerate(listings, 1) if number in reviews}
    for group, hint in hints_on_calls(listings):
        if reviewed := [numbers[listing] for listing in group if listing in numbers]:
            result[reviewed[-1]] = _added(result[reviewed[-1]], [hint], named)
    return result


def _added(review: Review, hints: Sequence[Finding], named: Collection[str]) -> Review:
    if named:
        return replace(review, findings=[*review.findings, *(hint for hint in hints if hint.rule in named)])
    return replace(review, hints=[*review.hints, *hints])
