"""`irlens memory --json`."""

from __future__ import annotations

from collections.abc import Sequence

from irlens_instrument.analysis.memory.difference import Change, Difference
from irlens_instrument.analysis.memory.faults import Fault
from irlens_instrument.analysis.memory.plans import need
from irlens_instrument.analysis.memory.survey import Survey
from irlens_instrument.analysis.memory.usage import Usage
from irlens_instrument.ir.memory.model import HOST, Buffer


def as_json(survey: Survey) -> dict[str, object]:
    plan = survey.plan
    return {
        "compile": survey.compile.name,
        "total": need(plan),
        "estimated": plan.estimate is not None,
        "estimate": plan.estimate and plan.estimate._asdict(),
        "spaces": list(map(_space, survey.usages)),
        "totals": plan.totals and plan.totals._asdict(),
        "donated": [each._asdict() for each in plan.donations],
        "kernels": [each._asdict() for each in survey.kernels],
        "findings": list(map(fault_as_json, survey.faults)),
    }


def fault_as_json(fault: Fault) -> dict[str, object]:
    fields, culprit = fault._asdict(), fault.culprit
    del fields["culprit"]
    made = culprit and {
        "id": culprit.pass_id,
        "index": culprit.index,
        "pass": culprit.pass_name,
        "nested": culprit.nested,
    }
    return fields | {"introduced_by": made}


def differences_as_json(differences: Sequence[Difference]) -> list[dict[str, object]]:
    return [
        {
            "function": each.either.space.function,
            "space": each.either.space.name,
            "total": [side.space.total if side else 0 for side in each.sides],
            "peak": [side.peak if side else 0 for side in each.sides],
            "buffers": [_change("buffer", change) for change in each.buffers],
            "sources": [_change("source", change) for change in each.sources],
        }
        for each in differences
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
        "peak": usage.peak,
        "idle": usage.idle,
        "on_host": space.pool == HOST,
        "peak_at": usage.peak_step,
        "reported_peak_at": space.reported_peak,
        "unmerged": usage.unmerged if space.schedule is None else None,
        "limit": space.limit,
        "planned": space.is_planned,
        "lines_after": space.lines_after,
        "buffers": [_buffer(usage, each) for each in buffers],
        "sources": [{"source": row.source, "bytes": row.bytes, "buffers": len(row.buffers)} for row in usage.by_source],
        "conflicts": None if space.conflicts is None else [[each.victim, each.writer] for each in space.conflicts],
    }


def _buffer(usage: Usage, buffer: Buffer) -> dict[str, object]:
    return buffer._asdict() | {"at_peak": usage.is_at_peak(buffer), "over": usage.lies_over.get(buffer.name, [])}
