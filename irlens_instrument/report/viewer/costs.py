"""What `irlens cost` finds in a compile, for the page."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from irlens_instrument.analysis.cost.bill import Bill
from irlens_instrument.analysis.cost.figures import Cost, OpCost
from irlens_instrument.analysis.cost.measured import timed_bill
from irlens_instrument.analysis.cost.rows import KEYS, Row, rows
from irlens_instrument.analysis.cost.texts import last_with_costs
from irlens_instrument.analysis.kernel.table import Table, tables
from irlens_instrument.analysis.kernel.wording import misses, sentences
from irlens_instrument.analysis.scope import of_ending, of_text
from irlens_instrument.analysis.why import autotuning
from irlens_instrument.compilers.timing import Timing
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.passes import FRONTEND
from irlens_instrument.errors import InputError
from irlens_instrument.ir.choices import Candidate, Contest
from irlens_instrument.ir.cost.device import Device
from irlens_instrument.phrases import duration
from irlens_instrument.report import cost as report, kernel as kernel_report, scope as scope_report
from irlens_instrument.report.viewer.places import Places
from irlens_instrument.report.viewer.store import Json, packed_index

_MOST_CONTESTS = 50


@dataclass(frozen=True)
class CostData:
    blob: bytes
    sources: Sequence[str] = ()
    """The lines that it has figures for."""
    at: str | None = None
    """The pass whose output was counted, unless that is the final IR."""
    resources: Json = field(default_factory=dict)
    """What tells an autotuner's configs apart."""


def cost_data(compile: Compile, device: Device | None, timing: Timing | None) -> CostData:
    own: Sequence[Table] = ()
    kernels: list[Json] = []
    try:
        own = tables(compile, False)
        kernels += map(_kernel, own)
        snapshot, at = last_with_costs(compile)
        found = timed_bill(compile, snapshot, device, timing)
    except InputError as error:
        reason = str(error).removeprefix(f"{compile.path}").partition(": ")[2] or str(error)
        return CostData(packed_index({"remarks": [f"The cost is unknown: {reason}"], "kernels": kernels}))
    counted_at = {"final": None, "frontend": FRONTEND}.get(at, at)
    places = Places(compile)

    def place(op: OpCost) -> tuple[str, int] | None:
        return (counted_at, op.line) if counted_at else places.of_line(op.line)

    doubts = [*(timing.doubts if timing else ()), *scope_report.sentences(of_ending(compile) | of_text(snapshot))]
    table = {by: rows(found, by) for by in KEYS}
    data = {
        "setting": report.setting(found, at),
        "facts": [fact for fact in report.facts(found).items() if fact[1]],
        "remarks": [*report.remarks(found), *(doubt[0].upper() + doubt[1:] for doubt in doubts)],
        "roof": _roof(found),
        "total": None if "unknown" in (found.bounds["flops"], found.bounds["bytes"]) else _numbers(found.total),
        "rows": {by: [_row(row, by, place(row.ops[0])) for row in table[by]] for by in KEYS},
        "weights": [(place(op), _weight(found, op)) for op in found.ops if op.within is None and op.executions],
        "kernels": kernels,
        "contests": [] if counted_at else _contests(compile, table["op"]),
    }
    sources = list(dict.fromkeys(op.source for op in found.ops if op.source))
    return CostData(packed_index(data), sources, counted_at, _resources(own[0]) if len(own) == 1 else {})


def _weight(found: Bill, op: OpCost) -> float:
    """Its time, or else its floor, or else the larger of its shares of flops and bytes."""
    flops, moved, seconds, floor = found.total
    if seconds or floor:
        return (op.seconds if seconds else op.floor_seconds) or 0
    return max((op.flops or 0) / (flops or 1), (op.bytes or 0) / (moved or 1))


def _roof(found: Bill) -> Json:
    device = found.device or Device()
    return {"bandwidth": device.bandwidth, "peaks": list(report.peaks(found).items())}


def _numbers(cost: Cost) -> list[float | None]:
    """In the order of `figure_cells`, whose bound is no number."""
    flops, moved, seconds, floor = cost
    return [seconds, floor, floor / seconds if seconds and floor is not None else None, None, flops, moved]


def _row(row: Row, by: str, place: tuple[str, int] | None) -> Json:
    first = row.ops[0]
    entry = {
        "figures": report.figure_cells(row),
        "numbers": _numbers(row.cost),
        "isCertain": all(op.is_certain for op in row.ops),
        "kind": report.main_kind(row),
        "source": None if by == "kind" else first.source,
    }
    if by != "op":
        return entry | {"count": str(len(row.ops))}
    return entry | {
        "count": report.runs_cell(row),
        "what": report.what_cell(row),
        "names": report.names_cell(row),
        "place": place,
    }


def _contests(compile: Compile, op_rows: Sequence[Row]) -> list[Json]:
    """What the compiler's own autotuner tried for the first op of each of the costliest rows."""
    numbers = {row.ops[0].line: number for number, row in enumerate(op_rows[:_MOST_CONTESTS])}
    contests: Mapping[int, Contest] = {}
    with suppress(InputError):
        contests = autotuning.timed_contests(compile, list(numbers))
    return [
        {
            "row": numbers[line],
            "sentence": autotuning.sentence(contest),
            "configs": [_candidate(candidate, contest) for candidate in contest.candidates],
        }
        for line, contest in contests.items()
    ]


def _candidate(candidate: Candidate, contest: Contest) -> Json:
    return {
        "config": str(candidate.config),
        "seconds": candidate.seconds,
        "time": "" if candidate.seconds is None else duration(candidate.seconds),
        "outcome": "chosen" if candidate is contest.winner else "failed" if candidate.seconds is None else "",
        "error": candidate.error,
    }


def _kernel(table: Table) -> Json:
    lines = [
        {"label": row.label, "source": row.source, "text": row.text, "hasMissed": row.has_missed}
        | {"instructions": row.instructions, "spills": row.spills}
        for row in kernel_report.table_rows(table)
    ]
    missed = [
        {"source": line.source, "text": text, "fix": fix}
        for line in table.lines
        for text, fix in sentences(misses(line.activities))
    ]
    return {
        "name": table.name,
        "setting": kernel_report.setting(table),
        "facts": [fact for fact in kernel_report.resources(table).items() if fact[1]],
        "remarks": kernel_report.remarks(table),
        "lines": lines,
        "instructions": [(line.source, sum(line.instructions.values())) for line in table.lines if line.instructions],
        "missed": missed,
    }


def _resources(table: Table) -> Json:
    usage, fit = table.usage, table.occupancy
    return {
        "sharedBytes": table.survey.shared_bytes,
        "registers": usage.registers,
        "spilled": usage.spilled or None,
        "blocks": fit and fit.blocks,
    }
