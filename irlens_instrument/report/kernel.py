"""The table of a kernel, as text and as JSON."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.kernel.rows import Row, rows
from irlens_instrument.analysis.kernel.table import Line, Table
from irlens_instrument.analysis.kernel.wording import described, misses, sentences, where
from irlens_instrument.ir.kernels.activity import Activity, Miss
from irlens_instrument.ir.memory.targets import shared_limit, tensor_limit
from irlens_instrument.phrases import counted, size
from irlens_instrument.report.records import fields_of
from irlens_instrument.report.terminal import Cell, Pen

_FREE = {"flops": 0, "bytes": 0, "seconds": None, "floor_seconds": None}
_IS_IN_LOOP = {True: "in a loop", False: "outside any loop"}
_MOST_SPILLING = 4
"""How many lines get a row only because they spill."""


class TableRow(NamedTuple):
    """One with no label is a heading."""

    label: str
    text: str
    source: str | None = None
    parts: Sequence[Row] = ()
    has_missed: bool = False

    @property
    def instructions(self) -> int:
        return sum(row.instructions for row in self.parts)

    @property
    def spills(self) -> int:
        return sum(row.spills for row in self.parts)


def as_text(table: Table, pen: Pen) -> Iterator[str]:
    yield pen(table.name, "bold") + pen(setting(table))
    yield from pen.facts(resources(table))
    yield ""
    yield from pen.table(["line", ">instructions", ">spills", "what one thread does"], map(_cells, table_rows(table)))
    yield from (pen(remark, "yellow") for remark in remarks(table))
    if misses(table.survey.activities):
        yield pen("`irlens why FILE:LINE` has all that a line missed, with the cause and the fix.", "dim")


def setting(table: Table) -> str:
    """What follows its name: ` on sm_90, 128 threads in a block`."""
    threads = f", {counted(table.survey.threads, 'thread')} in a block" if table.survey.threads else ""
    return (f" on {table.architecture}" if table.architecture else "") + threads


def remarks(table: Table) -> list[str]:
    cause = table.spills_unknown_because
    return [f"Which lines spill is unknown, since {cause}."] if cause else []


def table_rows(table: Table) -> Iterator[TableRow]:
    parts, others = rows(table)
    for part in parts:
        if parts[1:] or part[0].is_in_loop:
            yield TableRow("", where([activity for row in part for activity in row.activities]))
        for row in part:
            seen = list(dict.fromkeys(miss.seen for miss in misses(row.activities) if _is_marked(miss, row)))
            text = "; ".join(described(row.activities)) + (f". Missed: {'; '.join(seen)}" if seen else "")
            yield TableRow(_place(row.source), text, row.source, [row], bool(seen))
    if others:
        yield TableRow("", "the lines that only compute")
    spilling = sorted((row for row in others if row.spills), key=lambda row: -row.spills)[:_MOST_SPILLING]
    yield from (TableRow(_place(row.source), _IS_IN_LOOP[row.is_in_loop], row.source, [row]) for row in spilling)
    for is_in_loop, text in _IS_IN_LOOP.items():
        if rest := [row for row in others if row.is_in_loop == is_in_loop and row not in spilling]:
            yield TableRow("the rest" if spilling else "all", text, None, rest)


def _is_marked(miss: Miss, row: Row) -> bool:
    """Outside its loops, nearly every kernel has some narrow access that does no harm."""
    return miss.is_likely_gain or (row.is_in_loop and miss.what != "asynchronous")


def _cells(row: TableRow) -> list[Cell]:
    if not row.label:
        return ["", "", "", (f"[{row.text}]", "bold blue")]
    return [row.label, str(row.instructions or ""), str(row.spills or ""), (row.text, "yellow" * row.has_missed)]


def _place(source: str | None) -> str:
    return os.path.basename(source) if source else "no line"


def resources(table: Table) -> dict[str, str | None]:
    survey, usage, fit = table.survey, table.usage, table.occupancy
    is_amd = (table.architecture or "").startswith("gfx")
    registers = f"unknown, since {table.registers_unknown_because}"
    if usage.registers is not None:
        registers = f"{usage.registers} for each thread, {usage.spilled or 'no spills'}"
    most, columns = shared_limit(table.architecture, is_dynamic=True), tensor_limit(table.architecture)
    unit = "compute unit" if is_amd else "SM"
    blocks = fit and (f"{fit.blocks} on each {unit}, limited by" if fit.blocks else "none fits, for lack of")
    return {
        "registers": registers,
        "shared memory": size(survey.shared_bytes) + (f" of {size(most)}" if most else ""),
        "tensor memory": f"{survey.tensor_columns}{f' of {columns}' if columns else ''} columns"
        if survey.tensor_columns
        else None,
        "blocks": f"{blocks} {fit.limited_by}" if fit else "unknown",
        "ptxas warns": "; ".join(usage.warnings),
    }


def missed_as_text(missed: Sequence[tuple[str, Sequence[Miss]]], pen: Pen) -> Iterator[str]:
    """Each list comes with what it is about."""
    said = [(about, *pair) for about, own in missed for pair in sentences(own)]
    if said:
        yield from ("", pen("Missed", "bold"))
    for about, text, fix in said:
        yield from pen.item(f"{about}: {text}" if about else text)
        yield from pen.item(f"Fix: {fix}", " ") if fix else ()


def as_json(table: Table) -> dict[str, object]:
    fit = table.occupancy
    return {
        **fields_of(table, "name", "architecture"),
        **fields_of(table.usage, "registers", "spill_bytes", "spilled_scalar_registers", "warnings"),
        **fields_of(table.survey, "threads", "shared_bytes", "tensor_columns"),
        "blocks_per_sm": fit.blocks if fit else None,
        "limited_by": fit.limited_by if fit else None,
    }


def added_to(cost: dict[str, Any], tables: Sequence[Table]) -> dict[str, object]:
    """`cost` has `lines` of its own, with their flops and bytes."""
    if not tables:
        return cost | {"kernel": None, "kernels": []}
    priced = {line["source"]: line for line in cost["lines"]}
    own = grouped((line for table in tables for line in table.lines), lambda line: line.source)
    has_code, has_spills = (
        all(table.instructions for table in tables),
        all(table.spills is not None for table in tables),
    )

    def joined(source: str | None, parts: Sequence[Line]) -> Line:
        opcodes = sum((Counter(part.instructions) for part in parts), Counter[str]())
        spills = sum(part.spills or 0 for part in parts)
        activities = [activity for part in parts for activity in part.activities]
        return Line(source, activities, dict(opcodes) if has_code else None, spills if has_spills else None)

    lines = [priced.get(source, _FREE) | _line_as_json(joined(source, own.get(source, ()))) for source in priced | own]
    kernels = list(map(as_json, tables))
    return cost | {"kernel": kernels[0], "kernels": kernels, "lines": lines}


def _line_as_json(line: Line) -> dict[str, object]:
    return {
        **activities_as_json(line.activities),
        **fields_of(line, "source", "instructions", "spills"),
        "missed": [miss_as_json(miss) for miss in misses(line.activities)],
    }


def activities_as_json(activities: Sequence[Activity]) -> dict[str, object]:
    def fields(activity: Activity) -> dict[str, object]:
        return {
            **fields_of(activity, "kind", "space", "width", "executions", "precision", "bytes", "loop"),
            "asynchronous": activity.is_asynchronous,
            "means": activity.means or None,
            "exact": activity.nest.exact,
        }

    plain = ("load", "store")
    return {
        "accesses": [fields(activity) for activity in activities if activity.kind in plain],
        "operations": [fields(activity) for activity in activities if activity.kind not in plain],
    }


def miss_as_json(miss: Miss) -> dict[str, object]:
    return fields_of(miss, "what", "seen", "cause", "fix")
