"""The memory of one compile, as text."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from irlens_instrument import phrases
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.memory.faults import Fault
from irlens_instrument.analysis.memory.survey import Survey
from irlens_instrument.analysis.memory.tensor import TensorMemory
from irlens_instrument.analysis.memory.usage import Usage
from irlens_instrument.ir.memory.model import HOST, Buffer, Donation, Estimate, Kernel, Totals, known_sum
from irlens_instrument.phrases import command, counted, listed, size
from irlens_instrument.report.check import introduced
from irlens_instrument.report.terminal import Cell, Pen

_MOST_FAULTS = 5
_MOST_SOURCES = 5
_LONGEST_NAME = 44
_IDLE_SHARE = 0.2
_LEAST_IDLE = 4096

Amount = Callable[[int | None], str]
Row = TypeVar("Row")


class Layout(NamedTuple):
    top: int
    """How many rows each table has. 0 for all."""
    by: str

    def split(self, rows: Sequence[Row]) -> tuple[Sequence[Row], Sequence[Row]]:
        """Those to show, and the rest."""
        return (rows[: self.top], rows[self.top :]) if self.top else (rows, ())


def as_text(survey: Survey, layout: Layout, pen: Pen) -> Iterator[str]:
    for fault in survey.findings[:_MOST_FAULTS]:
        yield from _fault(fault, pen)
    if len(survey.findings) > _MOST_FAULTS:
        yield from (f"And {counted(len(survey.findings) - _MOST_FAULTS, 'more finding')}, which --json lists.", "")
    name, estimate = survey.plan.name or survey.compile.name, survey.plan.estimate
    if survey.totals:
        yield pen(f"{name} needs {size(survey.total)} on each device (reserved)", "bold")
        yield totals_line(survey, survey.totals)
    if estimate:
        where = "on each device" if estimate.is_per_device else "in whole arrays, since it is not yet partitioned"
        yield pen(f"{name} needs about {size(survey.total)} {where} (an estimate)", "bold")
        yield pen(estimate_line(estimate))
    is_program = bool(survey.totals or estimate)
    yield from (pen(line) for line in donation_lines(survey.donated))
    yield from _saved(survey.saved, layout, pen) if survey.saved is not None else ()
    for number, usage in enumerate(survey.usages):
        if number or is_program or survey.donated:
            yield ""
        yield from _space(usage, layout, pen, is_alone=len(survey.usages) == 1 and is_program)
    if not survey.usages:
        yield pen(nothing_reserved(survey))
    closing = [
        *map(_tensor_memory, survey.tensor_memory),
        *map(_kernel, survey.kernels),
        *_verdict(survey),
        *([estimate.advice] if estimate and estimate.advice else []),
    ]
    yield from ["", *map(pen, closing)] if closing else ()


def glance(survey: Survey) -> str:
    """A compile in one line."""
    donations = survey.donated
    parts = [
        ("about " if survey.plan.estimate else "") + size(survey.total),
        *(each.message for each in survey.findings[:1]),
    ]
    for is_reused, words in ((True, "reused"), (False, "not reused")):
        if names := [each.argument for each in donations if each.reused is is_reused]:
            parts.append(f"donated and {words}: {listed(names, 3)}")
    return "; ".join(parts + ([] if survey.is_read_whole else ["incomplete"]))


def nothing_reserved(survey: Survey) -> str:
    seen = "" if survey.is_read_whole else ", in the IR that was seen"
    return f"{survey.compile.name} has no shared buffer, no placed tile and no planned storage{seen}."


def estimate_line(estimate: Estimate) -> str:
    return f"It is what is live together in {os.path.basename(estimate.origin)}, since {estimate.cause}."


def idle_line(usage: Usage) -> str:
    """Empty unless much of what a program reserves is never in use together."""
    space, idle = usage.space, usage.idle or 0
    if space.schedule is None or idle < max(_IDLE_SHARE * (space.total or 0), _LEAST_IDLE):
        return ""
    example = f", such as {size(usage.idlest[1])} for %{usage.idlest[0].name}" if usage.idlest else ""
    return f"{size(idle)} of the {size(space.total)} reserved lies idle at the peak, in slots for other times{example}."


def totals_line(survey: Survey, totals: Totals) -> str:
    parts = [f"Arguments {size(totals.arguments)}", f"outputs {size(totals.outputs)}"]
    parts[1] += f" ({size(totals.aliased)} of that in donated arguments)" if totals.aliased else ""
    parts.append(f"temporaries {size(totals.temporaries)}")
    rest = (survey.total or 0) - totals.arguments - totals.outputs + totals.aliased - totals.temporaries
    return ", ".join([*parts, f"constants and scalars {size(rest)}"] if rest > 0 else parts)


def made_by(buffer: Buffer) -> str:
    if buffer.made_by in (None, buffer.kind):
        return buffer.kind
    return f"{buffer.made_by} (output)" if buffer.kind == "output" else buffer.made_by or ""


def donation_lines(donations: Sequence[Donation]) -> Iterator[str]:
    if reused := [each for each in donations if each.reused]:
        total = size(sum(each.bytes or 0 for each in reused))
        yield f"Donated and reused: {listed([each.argument for each in reused], 4)} ({total})"
    wasted = [donation for donation in donations if not donation.reused]
    wasted.sort(key=lambda donation: -(donation.bytes or 0))
    groups = grouped(wasted, lambda donation: donation.reason)
    for reason, own in list(groups.items())[:_MOST_FAULTS]:
        total = f" ({size(known)})" if (known := sum(each.bytes or 0 for each in own)) else ""
        why = f": {reason}" if reason else ". The shapes do not show why"
        yield f"Donated and not reused: {listed([each.argument for each in own], 4)}{total}{why}"
    if rest := sum(map(len, list(groups.values())[_MOST_FAULTS:])):
        yield f"Donated and not reused: {rest} more, which --json lists"


def title(usage: Usage) -> str:
    space = usage.space
    if space.function:
        return f"{space.function}, {space.name}"
    return f"Memory space {space.name}" + (", on the host" if space.pool == HOST != space.name else "")


def exact(count: int | None) -> str:
    """On a chip every byte counts."""
    return "unknown" if count is None else f"{count:,} B"


def amount(usage: Usage) -> Amount:
    return exact if usage.space.schedule is None else size


def source(position: str | None) -> str:
    return os.path.basename(position or "")


def shortened(text: str) -> str:
    return phrases.shortened(text, _LONGEST_NAME)


def saved_line(saved: Sequence[Buffer]) -> str:
    own = known_sum(buffer.bytes for buffer in saved if buffer.kind != "argument")
    arguments = known_sum(buffer.bytes for buffer in saved if buffer.kind == "argument")
    return f"Kept for the backward pass: {size(own)}" + (f", and {size(arguments)} of arguments" * (arguments != 0))


def _saved(saved: Sequence[Buffer], layout: Layout, pen: Pen) -> Iterator[str]:
    yield from ("", pen(saved_line(saved), "bold"))
    lines = grouped((buffer for buffer in saved if buffer.kind != "argument"), lambda buffer: source(buffer.source))
    totals = {line: known_sum(buffer.bytes for buffer in own) for line, own in lines.items()}
    few = layout._replace(top=min(layout.top, _MOST_SOURCES))
    shown, rest = few.split(sorted(lines, key=lambda line: -(totals[line] or 0)))
    rows = [[size(totals[line]), str(len(lines[line])), line or "unknown", _largest(lines[line][0])] for line in shown]
    yield from pen.table([">bytes", ">buffers", "source", "the largest"], rows) if rows else ()
    if rest:
        yield pen(f"... and {counted(len(rest), 'more line')}. --top 0 shows them.", "dim")


def _fault(fault: Fault, pen: Pen) -> Iterator[str]:
    yield pen(fault.rule, "bold red") + pen(f": {fault.message}")
    origin = introduced(fault.culprit) if fault.culprit else None
    yield from pen.facts({"source": fault.source, "introduced": origin, "fix": fault.advice})
    yield ""


def _space(usage: Usage, layout: Layout, pen: Pen, *, is_alone: bool) -> Iterator[str]:
    is_kernel = usage.space.schedule is None
    yield from _kernel_heading(usage, pen) if is_kernel else _schedule_heading(usage, pen, is_alone)
    if layout.by == "source":
        yield from _source_table(usage, layout, pen)
        return
    shown, rest = layout.split(usage.shares)
    yield from _kernel_table(usage, shown, pen) if is_kernel else _peak_table(usage, shown, pen)
    yield from _rest(usage, [share for _, share in rest], "buffer", pen)
    is_planned = usage.space.is_planned
    if not is_kernel and usage.peak and (not is_planned or 2 * sum(share for _, share in shown) < usage.peak):
        yield from ("", "No few buffers explain it. By source line:" if is_planned else "By source line:")
        yield from _source_table(usage, layout._replace(top=min(layout.top, _MOST_SOURCES)), pen)


def _source_table(usage: Usage, layout: Layout, pen: Pen) -> Iterator[str]:
    shown, rest = layout.split(usage.by_source)
    rows: list[list[Cell]] = [
        [
            amount(usage)(row.bytes),
            _share(usage, row.bytes),
            str(len(row.buffers)),
            row.source,
            _largest(row.buffers[0]),
        ]
        for row in shown
    ]
    yield from pen.table([">bytes", ">share", ">buffers", "source", "the largest"], rows)
    yield from _rest(usage, [row.bytes for row in rest], "line", pen)


def _rest(usage: Usage, sizes: Sequence[int], noun: str, pen: Pen) -> Iterator[str]:
    if sizes:
        more = counted(len(sizes), f"more {noun}")
        least = "at least " * any(each.bytes is None for each in usage.space.buffers)
        yield pen(f"... and {more}, {least}{amount(usage)(sum(sizes))} in all. --top 0 shows them.", "dim")


def _schedule_heading(usage: Usage, pen: Pen, is_alone: bool) -> Iterator[str]:
    space, step = usage.space, usage.peak_step
    if not is_alone or space.limit is not None:
        yield pen(
            f"{title(usage)}: {'' if space.is_planned else 'about '}{size(space.total)}{_of_limit(usage)}", "bold"
        )
    if step is None:
        yield "The peak is unknown. These are the largest buffers, which may not be live together:"
        return
    schedule = space.schedule or ()
    place = f"step {step} of {len(schedule)}, %{schedule[step]}" if step < len(schedule) else "the end"
    yield pen(f"Peak: {size(usage.peak)} live", "bold") + pen(f" at {place}")
    yield from [pen(idle)] if (idle := idle_line(usage)) else ()


def _kernel_heading(usage: Usage, pen: Pen) -> Iterator[str]:
    space = usage.space
    total = "a size that is known only at run time" if space.total is None else exact(space.total)
    if space.total is None and (least := sum(filter(None, space.allocations.values()))):
        total = f"{exact(least)} and {total}"
    facts = [] if space.is_planned else ["not yet merged or placed, so passes may still change it"]
    if space.is_planned and usage.unmerged and len(space.buffers) > 1:
        facts.append(f"{exact(usage.unmerged)} without reuse")
    if usage.peak is not None and len(space.buffers) > 1:
        facts.append(f"at most {exact(usage.peak)} live, on line {usage.peak_step}")
    yield pen(f"{title(usage)}: {total}{_of_limit(usage)}", "bold") + pen("".join(f"; {fact}" for fact in facts))


def _of_limit(usage: Usage) -> str:
    limit, total = usage.space.limit, usage.space.total
    if not limit:
        return ""
    most = amount(usage)(limit)
    return f", with a limit of {most}" if total is None else f" of {most} ({total / limit:.0%})"


def _peak_table(usage: Usage, shares: Sequence[tuple[Buffer, int]], pen: Pen) -> list[str]:
    rows: list[list[Cell]] = [
        [
            size(share),
            _share(usage, share),
            shortened(buffer.shape),
            source(buffer.source),
            made_by(buffer),
            shortened(f"%{buffer.name}"),
            (buffer.op_name or "", "dim"),
        ]
        for buffer, share in shares
    ]
    return pen.table([">bytes", ">share", "shape", "source", "made by", "buffer", "op_name"], rows)


def _kernel_table(usage: Usage, shares: Sequence[tuple[Buffer, int]], pen: Pen) -> list[str]:
    in_conflict = {name for each in usage.space.conflicts or () for name in each[:2]}
    has_blocks = len(usage.space.allocations) > 1
    rows: list[list[Cell]] = [
        [
            (shortened(buffer.name), "bold red" if buffer.name in in_conflict else ""),
            buffer.allocation if has_blocks and buffer.allocation != buffer.name else "",
            "" if buffer.offset is None else f"{buffer.offset:,}",
            "unknown" if buffer.bytes is None else f"{buffer.bytes:,}",
            shortened(buffer.shape),
            str(buffer.stages or ""),
            "{}-{}".format(*buffer.live) if buffer.live else "",
            buffer.made_by or "",
            source(buffer.source),
            listed(usage.lies_over.get(buffer.name, ()), 4),
        ]
        for buffer, _ in shares
    ]
    headings = ["buffer", "in", ">offset", ">bytes", "shape", ">stages", "live on lines", "made by", "source"]
    return pen.table([*headings, "lies over"], rows)


def _largest(buffer: Buffer) -> str:
    return f"{shortened(buffer.shape)} {made_by(buffer) if buffer.made_by else buffer.name}"


def _share(usage: Usage, part: int) -> str:
    return f"{part / usage.peak:.0%}" if usage.peak and usage.space.schedule is not None else ""


def _tensor_memory(used: TensorMemory) -> str:
    return f"{used.function}: {used.columns}{f' of {used.limit}' if used.limit else ''} columns of tensor memory"


def _kernel(kernel: Kernel) -> str:
    if kernel.registers is None:
        reason = f", since {kernel.unknown_because}" if kernel.unknown_because else ""
        return f"{kernel.function}: registers unknown{reason}"
    spills = "no spills" if kernel.spill_bytes == 0 else f"{exact(kernel.spill_bytes)} of spill stores"
    spills += f" and {exact(kernel.spill_load_bytes)} of spill loads" if kernel.spill_load_bytes else ""
    if kernel.spilled_scalar_registers:
        scalars = f"{counted(kernel.spilled_scalar_registers, 'scalar register')} spilled"
        spills = f"{spills}, {scalars}" if kernel.spill_bytes else scalars
    stack = f", {exact(kernel.stack_bytes)} of stack" if kernel.stack_bytes else ""
    static = f"; {exact(kernel.static_shared_bytes)} of static shared memory" if kernel.static_shared_bytes else ""
    warned = "".join(f". ptxas warns: {text}" for text in kernel.warnings)
    return (
        f"{kernel.function}: {counted(kernel.registers, 'register')} for each thread, {spills}{stack}{static}{warned}"
    )


def _verdict(survey: Survey) -> Iterator[str]:
    """For kernels, where a conflict is what people fear."""
    spaces = [each.space for each in survey.usages if each.space.schedule is None]
    for step in dict.fromkeys(filter(None, (each.lines_after for each in spaces))):
        yield f"The lines are those after pass {step}, the last that keeps the buffers in the IR."
    if not all(each.is_searched for each in spaces):
        yield "irlens does not look for conflicts in this kind of IR."
    elif unknown := [each.name for each in spaces if each.conflicts is None]:
        names = listed(list(dict.fromkeys(unknown)))
        yield f"Conflicts in {names} are unknown, since not every size, offset, use and order there is known."
    elif spaces and all(each.is_planned and not each.conflicts for each in spaces):
        yield "No conflicts found."
    if any(each.is_on_chip and each.limit is None for each in spaces):
        example = next(each.name for each in spaces if each.is_on_chip and each.limit is None)
        yield f"The dump gives no limit. Set one with {command('--limit', f'{example}=SIZE')}."
