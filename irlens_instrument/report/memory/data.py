"""`irlens memory --json`."""

from __future__ import annotations

from collections.abc import Sequence

from irlens_instrument.analysis.memory.difference import Change, space_differences
from irlens_instrument.analysis.memory.faults import Fault
from irlens_instrument.analysis.memory.survey import Survey
from irlens_instrument.analysis.memory.usage import Usage
from irlens_instrument.ir.memory.model import HOST, Buffer, known_sum
from irlens_instrument.report.records import fields_of


def as_json(survey: Survey) -> dict[str, object]:
    return {
        "compile": survey.compile.name,
        **fields_of(survey, "total", "estimated"),
        "estimate": survey.plan.estimate and survey.plan.estimate._asdict(),
        "spaces": list(map(_space, survey.usages)),
        "totals": survey.totals and survey.totals._asdict(),
        "donated": [donation._asdict() for donation in survey.donated],
        "saved": None if survey.saved is None else _saved(survey.saved),
        "kernels": [kernel._asdict() for kernel in survey.kernels],
        "tensor_memory": [own._asdict() for own in survey.tensor_memory],
        "findings": list(map(_fault, survey.findings)),
    }


def _saved(buffers: Sequence[Buffer]) -> dict[str, object]:
    return {"bytes": known_sum(buffer.bytes for buffer in buffers), "buffers": [buffer._asdict() for buffer in buffers]}


def _fault(fault: Fault) -> dict[str, object]:
    fields = fault._asdict()
    culprit = fields.pop("culprit")
    return fields | {"introduced_by": culprit and fields_of(culprit, "pass_id", "index", "pass_name", "nested")}


def differences_as_json(first: Survey, second: Survey) -> list[dict[str, object]]:
    return [
        {
            "function": difference.either.space.function,
            "space": difference.either.space.name,
            "total": [side.space.total if side else 0 for side in difference.sides],
            "peak": [side.peak if side else 0 for side in difference.sides],
            "buffers": [_change("buffer", change) for change in difference.buffers],
            "sources": [_change("source", change) for change in difference.sources],
        }
        for difference in space_differences(first.usages, second.usages)
    ]


def _change(key: str, change: Change) -> dict[str, object]:
    return {"source": change.examples[0].source, key: change.what, "bytes": change.bytes, "counts": change.counts}


def _space(usage: Usage) -> dict[str, object]:
    space = usage.space
    buffers = sorted(space.buffers, key=lambda each: (not usage.is_at_peak(each), -(each.bytes or 0)))
    return {
        "function": space.function,
        "space": space.name,
        "total": space.total,
        **fields_of(usage, "peak", "idle"),
        "on_host": space.pool == HOST,
        "peak_at": usage.peak_step,
        "reported_peak_at": space.reported_peak,
        "unmerged": usage.unmerged if space.schedule is None else None,
        **fields_of(space, "limit", "is_planned", "lines_after"),
        "buffers": [_buffer(usage, each) for each in buffers],
        "sources": [{"source": row.source, "bytes": row.bytes, "buffers": len(row.buffers)} for row in usage.by_source],
        "conflicts": None if space.conflicts is None else [[each.victim, each.writer] for each in space.conflicts],
    }


def _buffer(usage: Usage, buffer: Buffer) -> dict[str, object]:
    return buffer._asdict() | {"at_peak": usage.is_at_peak(buffer), "over": usage.lies_over.get(buffer.name, [])}
