"""A function's operations, grouped by how often they run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from irlens_instrument.ir.mlir.syntax.operations import Operation
from irlens_instrument.ir.structure import Nest, tests


class Group(NamedTuple):
    kind: Literal["loop", "if", "elif", "else", "asynchronous", "warps", "combiner", "dead", "unknown"]
    name: str
    line: int
    steps: Sequence[Step]
    trips: int | None = None
    condition: Sequence[Step] = ()
    """What runs once more than a loop has trips."""


Step = Operation | Group


def placed(steps: Sequence[Step], nest: Nest) -> Iterator[tuple[Operation, Nest]]:
    """Each operation, with the loops around it."""
    for step in steps:
        if isinstance(step, Operation):
            yield step, nest
        elif step.kind in ("loop", "unknown"):
            yield from placed(step.condition, nest.inside(tests(step.trips)))
            yield from placed(step.steps, nest.inside(step.trips, is_region=step.kind == "unknown"))
        elif step.kind == "dead":
            yield from placed(step.steps, nest._replace(trips=0))
        else:
            yield from placed(step.steps, nest._replace(exact=False) if step.kind == "combiner" else nest)
