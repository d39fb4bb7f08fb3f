"""Which source lines an op's cost belongs to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from irlens_instrument.analysis.cost.figures import OpCost
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.ir.cost.work import Work


def on_lines(ops: Iterable[OpCost]) -> Iterator[OpCost]:
    """An op with matmuls from several lines comes as one part for each line."""
    for op in ops:
        yield from _parts(op) if len(set(op.product_sources)) > 1 and op.work.product_flops else [op]


def _parts(op: OpCost) -> Iterator[OpCost]:
    """A line has its own matmuls, and of all else the share that they have of the matmuls' flops."""
    work, done = op.work, 0
    lines = grouped(zip(op.product_sources, work.products, strict=True), lambda pair: pair[0])
    for source, pairs in lines.items():
        products = tuple(product for _, product in pairs)
        start, done = done, done + sum(product.flops for product in products)
        share = (done - start) / work.product_flops
        yield op._replace(
            source=source or op.source,
            work=_between(work, start, done)._replace(products=products),
            floor=op.floor and op.floor.times(share),
            product_sources=(),
            seconds=op.seconds and op.seconds * share,
        )


def _between(work: Work, start: int, stop: int) -> Work:
    """Rounded so that the parts add up to the whole."""
    flops, moved, transcendentals = (
        figure * stop // work.product_flops - figure * start // work.product_flops
        for figure in (work.flops, work.bytes, work.transcendentals)
    )
    return work._replace(flops=flops, bytes=moved, transcendentals=transcendentals)
