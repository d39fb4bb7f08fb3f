"""Blackwell's tensor memory, which a kernel takes by columns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irlens_instrument.analysis.kernel.table import tables
from irlens_instrument.analysis.memory.faults import OVER_LIMIT, Fault
from irlens_instrument.dumps.model import Compile
from irlens_instrument.ir.memory.targets import tensor_limit


class TensorMemory(NamedTuple):
    function: str
    columns: int
    limit: int | None
    source: str | None
    """Of its first matmul."""


def tensor_memory(compile: Compile) -> Iterator[TensorMemory]:
    target = compile.configuration.target
    for table in tables(compile) if target is None or "sm_1" in target else ():
        if columns := table.survey.tensor_columns:
            source = next((own.source for own in table.survey.activities if own.kind == "matmul"), None)
            yield TensorMemory(table.name, columns, tensor_limit(table.architecture), source)


def overflows(used: Sequence[TensorMemory]) -> Iterator[Fault]:
    """Such a kernel compiles, and its launch is refused."""
    for function, columns, limit, source in used:
        if limit and columns > limit:
            message = (
                f"{function} needs {columns} columns of tensor memory, {columns - limit} over the limit of {limit}"
            )
            advice = "Use smaller accumulators, or fewer stages of them."
            yield Fault(OVER_LIMIT, function, "tensor", message, advice, source=source)
