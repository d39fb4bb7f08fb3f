"""A buffer assignment, joined with its module."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from irlens_instrument.compilers.xla.assignment import Allocation, Assignment, Value
from irlens_instrument.compilers.xla.autotuning import is_for_gpu
from irlens_instrument.compilers.xla.donation import donations
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.hlo.module import Hlo
from irlens_instrument.ir.hlo.provenance import Provenances
from irlens_instrument.ir.hlo.syntax.shapes import without_layouts
from irlens_instrument.ir.memory.model import HOST, Buffer, BufferKind, Conflict, Donation, Plan, Space, Totals
from irlens_instrument.ir.memory.sweep import simultaneous

HOST_SPACE = 5
_ON_GPU = {1: "collective", 2: "temporaries", HOST_SPACE: HOST}
"""XLA's report gives these the names that they have on a TPU."""
_IS_ASYNCHRONOUS = re.compile(r"[-_](?:start|done|update)(?:[.{]|$)")
_NO_RANGES = (
    "{path} has no live ranges, so its peak is unknown. XLA writes them into *-live-range.txt, or at the end of "
    "*-buffer-assignment.txt. Copy the whole dump."
)
_NO_MODULE = (
    "{path}: the module, *after_optimizations.txt, is missing or cut short. So no buffer has a source line, and "
    "only the donations that were reused are known."
)


def plan(compile: Compile, assignment: Assignment, final: Snapshot) -> Plan:
    parsed = module_of(final)
    module = parsed.module if isinstance(parsed, Hlo) and parsed.module.is_scheduled and parsed.is_whole else None
    provenances = Provenances(module, assignment.schedule, assignment.ranges) if module else None
    colours = sorted({each.colour for each in assignment.allocations}) or [0]
    is_on_gpu = is_for_gpu(compile) or "gpu_after_optimizations" in assignment.origin
    names = assignment.space_names | (_ON_GPU if is_on_gpu else {})
    notes = [] if assignment.ranges or assignment.gaps else [_NO_RANGES]
    notes += [] if module else [_NO_MODULE]
    return Plan(
        [_space(assignment, colour, names.get(colour), provenances) for colour in colours],
        _totals([each for each in assignment.allocations if not is_on_host(each)]) if assignment.is_whole else None,
        donations(compile, module) if module and assignment.is_whole else list(_reused(assignment)),
        assignment.gaps,
        [note.format(path=compile.path) for note in notes],
        module.name if module and not compile.artifacts else None,
    )


def _reused(assignment: Assignment) -> Iterator[Donation]:
    aliased = (each for each in assignment.allocations if each.parameter is not None and each.has("maybe-live-out"))
    return (Donation(f"parameter {each.parameter}", True, each.bytes) for each in aliased)


def _totals(allocations: Sequence[Allocation]) -> Totals:
    """As `CompiledMemoryStats` adds them up."""
    arguments = [each for each in allocations if each.parameter is not None]
    return Totals(
        sum(each.bytes for each in arguments),
        sum(each.bytes for each in allocations if each.has("maybe-live-out")),
        sum(each.bytes for each in arguments if each.has("maybe-live-out")),
        sum(each.bytes for each in allocations if each.has("preallocated-temp")),
    )


def _space(assignment: Assignment, colour: int, name: str | None, provenances: Provenances | None) -> Space:
    allocations = [each for each in assignment.allocations if each.colour == colour]
    is_host = bool(allocations) and all(map(is_on_host, allocations))
    placed = [
        (value, _buffer(assignment, allocation, value, provenances))
        for allocation in allocations
        # These are the scalars of a reduction's function, which live on a thread's stack.
        if not allocation.has("thread-local")
        for value in allocation.values
    ]
    return Space(
        None,
        name or (f"S({colour})" if colour else "default"),
        {**{str(each.number): each.bytes for each in allocations}, **({} if assignment.is_whole else {"unread": None})},
        [buffer for _, buffer in placed],
        list(_conflicts(placed)) if assignment.ranges else None,
        HOST if is_host else "device",
        schedule=assignment.schedule,
        reported_peak=assignment.reported_peak,
    )


def _buffer(assignment: Assignment, allocation: Allocation, value: Value, provenances: Provenances | None) -> Buffer:
    live = assignment.ranges.get((value.instruction, value.element))
    kind = _kind(allocation, value, assignment)
    if kind == "constant" and assignment.ranges:
        # XLA's range ends at its last use, but it is part of the executable.
        live = 0, len(assignment.schedule)
    shape = without_layouts(value.shape)
    buffer = Buffer(value.name, value.bytes, str(allocation.number), value.offset, shape, live, kind)
    if provenances is None:
        return buffer
    return with_provenance(buffer, value.instruction, value.element, provenances, assignment.schedule)


def with_provenance(
    buffer: Buffer, instruction: str, element: str, provenances: Provenances, schedule: Sequence[str]
) -> Buffer:
    found, live = provenances.of(instruction, element), buffer.live
    if found is None:
        return buffer
    last_use = provenances.line_of(schedule[live[1]]) if live and live[1] < len(schedule) else None
    lines = (found.line + 1,) if last_use in (None, found.line) else (found.line + 1, (last_use or 0) + 1)
    op_name = found.op_name and found.op_name.replace("\\'", "'")
    return Buffer(*buffer[:7], found.source, op_name, found.made_by, None, None, lines)


def _kind(allocation: Allocation, value: Value, assignment: Assignment) -> BufferKind:
    """An output's allocation also holds temporaries, until the output is written."""
    if allocation.has("constant"):
        return "constant"
    live = assignment.ranges.get((value.instruction, value.element))
    if allocation.parameter is not None and (live[0] == 0 if live else value is allocation.values[0]):
        return "argument"
    if allocation.has("maybe-live-out") and (live is None or live[1] == len(assignment.schedule)):
        return "output"
    return "temporary"


def _conflicts(placed: Sequence[tuple[Value, Buffer]]) -> Iterator[Conflict]:
    """The values of loops and of asynchronous ops are aliases of others, which the dump does not name."""
    plain = [
        buffer
        for value, buffer in placed
        if not (value.is_phi or value.shape.startswith("(") or _IS_ASYNCHRONOUS.search(buffer.name))
    ]
    for earlier, later in simultaneous(plain):
        lines = (later.lines[0], earlier.lines[-1]) if later.lines and earlier.lines else (None, None)
        yield Conflict(later.name, earlier.name, *lines)


def is_on_host(allocation: Allocation) -> bool:
    shapes = [value.shape for value in allocation.values[:1] if not value.shape.startswith("(")]
    return allocation.colour == HOST_SPACE or any(f"S({HOST_SPACE})" in shape for shape in shapes)
