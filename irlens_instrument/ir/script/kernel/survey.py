"""What each statement of a lowered kernel does on the hardware, and what it missed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from irlens_instrument.ir.kernels.activity import Activity, Miss, Survey
from irlens_instrument.ir.kernels.mmas import FMA
from irlens_instrument.ir.script.declarations import integer
from irlens_instrument.ir.script.kernel.accesses import Operation
from irlens_instrument.ir.script.kernel.gemms import Gemm, gemm_at, multiplied_in, precision_of, weaker
from irlens_instrument.ir.script.kernel.pipelining import missed_by_load, warps_of
from irlens_instrument.ir.script.kernel.places import Place, threads_of
from irlens_instrument.ir.script.kernel.rows import Lowered, Row
from irlens_instrument.ir.script.kernel.widths import narrow_access
from irlens_instrument.ir.script.syntax import parse_call
from irlens_instrument.ir.script.work import op_of


class Kernel:
    def __init__(self, places: Sequence[Place], lowered: Lowered, options: Mapping[str, str]) -> None:
        self._places, self._lowered, self._program, self._options = places, lowered, lowered.program, options

    def survey(self, name: str, shared_bytes: int | None) -> Survey:
        rows = sorted([*self._rows, *self._scalar_products()], key=lambda row: row.place.line)
        activities = [self._activity(row) for row in rows]
        return Survey(
            name,
            activities,
            threads_of(self._places),
            shared_bytes,
            self._tensor_columns(),
            self._places[0].target.architecture or None,
        )

    @cached_property
    def _rows(self) -> list[Row]:
        return list(self._lowered.rows(self._places))

    def _scalar_products(self) -> Iterator[Row]:
        """The multiplications of a gemm that has no MMA."""
        with_mma = {row.source for row in self._rows if row.operation.kind == "matmul"}
        for place in self._places:
            source = self._lowered.source_of(place)
            gemm = self._gemm(source) if op_of(place.statement) == "store" and source not in with_mma else None
            if gemm and None not in with_mma and re.search(r"\] = .*(?:[\])] \* [A-Za-z]|fma)", place.text):
                yield self._lowered.row(Operation("matmul", FMA, types=(multiplied_in(place, gemm),)), place)

    def _gemm(self, source: str | None) -> Gemm | None:
        return next(filter(None, map(gemm_at, self._program.at(source))), None)

    def _tensor_columns(self) -> int | None:
        calls = (parse_call(place.text) for place in self._places if "init_tensor_memory" in op_of(place.statement))
        columns = [integer("".join(call.arguments[1:2])) for call in calls if call]
        return sum(filter(None, columns)) if columns and all(columns) else None

    def _activity(self, row: Row) -> Activity:
        operation, buffer = row.operation, row.operation.buffer
        is_access = operation.kind in ("load", "store", "atomic")
        precision = operation.types[0] if operation.kind == "matmul" and operation.types else None
        return Activity(
            operation.kind,
            (row.source,) if row.source else (),
            row.place.line,
            row.nest,
            operation.instruction,
            row.accesses,
            operation.space if is_access else None,
            operation.width,
            buffer.bits / 8 if is_access and buffer and buffer.bits else None,
            operation.is_asynchronous,
            precision and precision_of(precision, operation.means, row.place.target),
            self._bulk_bytes(row),
            row.loops[-1].source if row.loops else None,
            list(self._missed(row)),
            row.loop_line,
            warps_of(row.place),
        )

    def _bulk_bytes(self, row: Row) -> int | None:
        """Of one TMA instruction, if the tile takes no other."""
        if row.operation.means != "TMA" or not row.accesses:
            return None
        alike = [other for other in self._rows if other.source == row.source and other.operation.means == "TMA"]
        is_alone = sum(other.place.around[-1] is row.place.around[-1] for other in alike) == 1
        total = self._program.tile_bytes(row.source)
        return total // row.accesses if total and is_alone else None

    def _missed(self, row: Row) -> Iterator[Miss]:
        is_global = row.operation.space == "global" and row.operation.kind in ("load", "store")
        narrow = narrow_access(row, self._program, self._options) if is_global else None
        yield from filter(None, [narrow])
        if row.is_global_load and row.loops:
            yield from missed_by_load(row, narrow, self._rows, self._program, self._options)
        if row.operation.kind == "matmul" and (gemm := self._gemm(row.source)):
            threads = self._program.threads_at(row.source)
            yield from filter(None, [weaker(gemm, row.operation.means, row.place.target, threads, self._options)])
