"""Looking into one compile: its figures, its findings and its hints."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from irlens_instrument.analysis.check.budget import Budget
from irlens_instrument.analysis.check.hints import with_hints
from irlens_instrument.analysis.check.review import Review, review
from irlens_instrument.analysis.check.rules import RULES
from irlens_instrument.analysis.cost.bill import Bill
from irlens_instrument.analysis.cost.figures import Cost, OpCost, total
from irlens_instrument.analysis.cost.lines import on_lines
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.hints.program import Program
from irlens_instrument.analysis.kernel.table import tables
from irlens_instrument.analysis.memory.plans import need
from irlens_instrument.analysis.scope import of_ending, of_text
from irlens_instrument.analysis.skeleton.totals import skeleton_of
from irlens_instrument.analysis.summary.look import Exchange, Figures, Kernel, Line, Look, Memory
from irlens_instrument.analysis.work import Work
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of, refuse_unread
from irlens_instrument.errors import InputError
from irlens_instrument.ir.memory.model import known_sum
from irlens_instrument.ir.structure import Node, placements, synchronous

_MOST_LINES, _LEAST_SHARE = 3, 0.02
_FLOPS_PER_BYTE = 5


def examine(compile: Compile, work: Work, reviewed: Review | None) -> Look:
    program = Program(compile)
    refuse_unread(program.final)
    found = with_hints(reviewed or _review(program, work), program, ())
    is_checked, scope = found.is_checked or found.has_arrays, found.scope | of_text(program.final)
    return Look(_figures(program), found.findings, found.hints, is_checked, found.unseen_hints, scope)


def _review(program: Program, work: Work) -> Review:
    """Following a finding back to its pass would take longer than all the rest."""
    compile = program.compile
    try:
        return review(compile, list(RULES), Budget(), work, with_origins=False)
    except InputError:
        # It may communicate, and is in a language that the rules do not read. The hints may still apply.
        return Review(compile, program.final.language, False, scope=of_ending(compile))


def _figures(program: Program) -> Figures:
    """What cannot be told of one kind of figure leaves the others standing."""
    found = Figures()
    with suppress(InputError):
        found = with_bill(found, program.bill)
        if not of_text(program.final).complete:
            found = replace(found, bounds=dict.fromkeys(found.bounds, "unknown"))
    with suppress(InputError):
        found = replace(found, memory=_memory(program))
    with suppress(InputError):
        if program.final.language.takes_budgets and module_of(program.final).ops.collectives():
            skeleton = skeleton_of(program.final)
            found = replace(found, exchanges=_exchanges(skeleton.roots), are_exchanges_exact=not skeleton.lower_bound)
    with suppress(InputError):
        found = replace(found, kernels=_kernels(program))
    return found


def with_bill(found: Figures, bill: Bill) -> Figures:
    groups = grouped(on_lines(op for op in bill.ops if op.executions), lambda op: op.source)
    measure, field = _measure(bill.total)
    whole = getattr(bill.total, field) or 1
    lines = []
    for source, ops in groups.items():
        cost = total(ops)
        lines.append(Line(source, _main_kind(ops, field), (getattr(cost, field) or 0) / whole, cost))
    lines.sort(key=lambda line: -line.share)
    return replace(
        found,
        device=bill.device and bill.device.name,
        unit=bill.unit,
        cost=bill.total,
        bounds=dict(bill.bounds),
        runs=bill.runs,
        measure=measure,
        lines=[line for line in lines if line.share >= (_LEAST_SHARE if line.source else 0.5)][:_MOST_LINES]
        if any(groups)
        else [],
    )


def _measure(cost: Cost) -> tuple[str, str]:
    """In words, and as a field. Without rates, a program of few flops for each byte is likely bound by memory."""
    if cost.seconds:
        return "time", "seconds"
    if cost.floor_seconds:
        return "floor", "floor_seconds"
    return ("flops", "flops") if (cost.flops or 0) > _FLOPS_PER_BYTE * (cost.bytes or 0) else ("traffic", "bytes")


def _main_kind(ops: Sequence[OpCost], field: str) -> str:
    kinds = grouped(ops, lambda op: op.work.op if op.kind == "other" else op.kind)
    return max(kinds, key=lambda kind: sum(getattr(op, field) or 0 for op in kinds[kind]))


def _memory(program: Program) -> Memory:
    device = program.device
    if reserved := program.reported_memory:
        return Memory(reserved, device and device.memory_bytes)
    plan, pool = program.plan, program.pool
    if plan is None or pool is None or not (pool.is_planned or plan.estimate):
        return Memory()
    is_on_chip = all(space.is_on_chip for space in pool.spaces)
    limit = pool.limit or (device.memory_bytes if device and not is_on_chip else None)
    return Memory(need(plan), limit, plan.estimate is not None, is_on_chip)


def _exchanges(roots: Sequence[Node]) -> list[Exchange]:
    placed = placements(roots, ("communication",))
    found = []
    for (op, source), own in grouped(placed, lambda place: (synchronous(place.node.op), place.node.source)).items():
        moved = known_sum(place.node.bytes and place.node.bytes * place.executions for place in own)
        serves = re.search(r"\w++(?=\W*$)", own[0].node.op_name or "") if source else None
        found.append(Exchange(op, source, sum(place.executions for place in own), moved, serves and serves[0]))
    return sorted(found, key=lambda exchange: -(exchange.bytes or 0))


def _kernels(program: Program) -> list[Kernel]:
    found = []
    for table in tables(program.compile, False):
        fit, usage = table.occupancy, table.usage
        found.append(Kernel(table.name, usage.registers, usage.spill_bytes, fit and fit.blocks, fit and fit.limited_by))
    return found
