"""What a program's loops and branches leave open, and the whole of a program as one op."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from irlens_instrument.ir.cost.blocks import Block, Count, Label, bytes_in, counts, summed
from irlens_instrument.ir.cost.doubts import BOTH, Doubt, Figures, nonzero
from irlens_instrument.ir.cost.work import Work, merged, repeated
from irlens_instrument.phrases import listed


class Folded(NamedTuple):
    work: Work
    product_sources: Sequence[str | None]


def folded(program: Block, runs: int = 1) -> Folded:
    """Its flops are those of the branches with the most flops, and its bytes those of the ones with the most bytes."""
    blocks = counts(program, runs)
    parts = [
        (label, repeated(work, count.executions))
        for block, count in blocks.items()
        for label, work in zip(block.labels(), block.works, strict=True)
        if count.executions
    ]
    work = merged([work for _, work in parts], summed(program, bytes_in, runs))
    doubts = [doubt._replace(is_of_counts=False) for doubt in doubts_of_counts(blocks, lambda block: block.works)]
    sources = tuple(
        source for label, part in parts for source in label.product_sources or [label.source] * len(part.products)
    )
    return Folded(work.doubted(*doubts), sources)


def doubts_of_counts(blocks: Mapping[Block, Count], works_of: Callable[[Block], Sequence[Work]]) -> Iterator[Doubt]:
    open_blocks = [(count, _figures(works_of(block))) for block, count in blocks.items() if not count.is_certain]
    loops = [(loop, figures) for count, figures in open_blocks if figures for loop in count.loops]
    if loops:
        places, figures = _described(loops, "the loop")
        reason = f"the trip count is unknown of {places}. One trip is counted, and there may be none"
        yield Doubt(reason, more=figures, counts_a_trip=True, is_of_counts=True)
    if conditionals := [(one, figures) for count, figures in open_blocks if figures for one in count.conditionals]:
        places, figures = _described(conditionals, "the conditional")
        yield Doubt(f"each figure takes its costliest branch of {places}", less=figures, is_of_counts=True)


def _figures(works: Sequence[Work]) -> Figures:
    return nonzero(sum(work.flops for work in works), sum(work.bytes for work in works))


def _described(found: Sequence[tuple[Label, Figures]], noun: str) -> tuple[str, Figures]:
    labels = dict.fromkeys(label for label, _ in found)
    places = (
        os.path.basename(label.source) if label.source else f"line {label.line + 1} of the IR" for label in labels
    )
    figures = tuple(figure for figure in BOTH if any(figure in own for _, own in found))
    return f"{noun}{'s' if len(labels) > 1 else ''} at {listed(list(dict.fromkeys(places)), 3)}", figures
