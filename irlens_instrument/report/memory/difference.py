"""`irlens memory A B`, as text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irlens_instrument.analysis.memory.difference import Change, Difference, space_differences
from irlens_instrument.analysis.memory.survey import Survey
from irlens_instrument.phrases import counted, size
from irlens_instrument.report.memory import text
from irlens_instrument.report.memory.text import Amount, Layout
from irlens_instrument.report.terminal import Cell, Pen

_HEADINGS = (">A", ">B", ">B - A")


def as_text(surveys: Sequence[Survey], layout: Layout, pen: Pen) -> Iterator[str]:
    differences = list(space_differences(surveys[0].usages, surveys[1].usages))
    for letter, survey in zip("AB", surveys, strict=True):
        estimate = f", an estimate, since {survey.plan.estimate.cause}" if survey.plan.estimate else ""
        yield pen(f"{letter}: {survey.compile.path} ({survey.compile.name}){estimate}")
    yield ""
    yield from pen.table(["", *_HEADINGS], _overview(surveys, differences))
    for letter, survey in zip("AB", surveys, strict=True):
        yield from (pen(f"{letter}: {each.rule}: {each.message}", "red") for each in survey.findings[:3])
    donations = [list(text.donation_lines(each.donated)) for each in surveys]
    for letter, lines in zip("AB", donations, strict=True) if donations[0] != donations[1] else ():
        yield from (pen(f"{letter}: {line}") for line in lines)
    for difference in differences:
        yield from _space(difference, layout, pen, is_alone=len(differences) == 1)


def _overview(surveys: Sequence[Survey], differences: Sequence[Difference]) -> Iterator[list[Cell]]:
    first, second = (each.totals for each in surveys)
    if first and second:
        yield ["reserved on each device", *_figures([each.total for each in surveys], size)]
        for name, *pair in zip(first._fields, first, second, strict=True):
            yield from [[f"  {name}", *_figures(pair, size)]] if any(pair) else ()
    for difference in differences:
        is_whole_device = first and second and len(differences) == 1
        amount = text.amount(difference.either)
        if not is_whole_device:
            totals = [side.space.total if side else 0 for side in difference.sides]
            yield [text.title(difference.either), *_figures(totals, amount)]
        peaks = [side.peak if side else 0 for side in difference.sides]
        yield ["live at the peak" if is_whole_device else "  live at the peak", *_figures(peaks, amount)]
        idle = [side.idle for side in difference.sides if side and side.peak and side.space.is_planned]
        if len(idle) == 2 and idle[0] != idle[1]:
            yield [
                "reserved, but free at the peak" if is_whole_device else "  free at the peak",
                *_figures(idle, amount),
            ]
    kernels = [each.kernels for each in surveys]
    by_name = {each.function: each for each in kernels[1]}
    for kernel in kernels[0]:
        other = kernels[1][0] if len(kernels[0]) == len(kernels[1]) == 1 else by_name.get(kernel.function)
        if other and any(side.registers or side.unknown_because for side in (kernel, other)):
            counts = [kernel.registers, other.registers]
            yield [f"{kernel.function}, registers", *_figures(counts, lambda n: "unknown" if n is None else str(n))]
            yield ["  spill stores", *_figures([kernel.spill_bytes, other.spill_bytes], text.exact)]


def _space(difference: Difference, layout: Layout, pen: Pen, *, is_alone: bool) -> Iterator[str]:
    usage, amount = difference.either, text.amount(difference.either)
    is_kernel = usage.space.schedule is None
    heading = "" if is_alone else f"{text.title(usage)}: "
    yield ""
    if not difference.is_explained:
        yield pen(f"{heading}what explains it is unknown, since the peak of a side is.")
        return
    what = "buffers" if is_kernel else "buffers at the peak"
    if not difference.buffers:
        are_known = all(each.bytes is not None for side in difference.sides if side for each in side.space.buffers)
        yield pen(f"{heading}The {what} {'' if are_known else 'whose sizes are known '}are as large in both.")
        return
    if layout.by == "buffer":
        yield pen(f"{heading}The {what} that differ", "bold")
        yield from _table("buffer", difference.buffers, amount, layout, pen)
    if difference.sources and (layout.by == "source" or not is_kernel):
        yield from [""] if layout.by == "buffer" else ()
        yield pen(f"{heading}The {what}, by source line", "bold")
        yield from _table("source", difference.sources, amount, layout, pen)


def _table(key: str, changes: Sequence[Change], amount: Amount, layout: Layout, pen: Pen) -> Iterator[str]:
    shown, rest = layout.split(changes)
    rows: list[list[Cell]] = [
        [*_figures(each.bytes, amount), "{} -> {}".format(*each.counts), each.what, _detail(key, each)]
        for each in shown
    ]
    yield from pen.table([*_HEADINGS, ">count", key, "source" if key == "buffer" else "the largest"], rows)
    if rest:
        growth = _signed(sum(each.growth for each in rest), amount)
        yield pen(f"... and {counted(len(rest), 'more row')}, {growth} in all. --top 0 shows them.", "dim")


def largest_of(change: Change) -> str:
    largest = max(change.examples, key=lambda buffer: buffer.bytes or 0)
    return f"{text.shortened(largest.shape)} {largest.made_by or largest.name}"


def _detail(key: str, change: Change) -> str:
    if key == "source":
        return largest_of(change)
    stages = [each.stages for each in change.examples]
    remark = " ({} -> {} stages)".format(*stages) if all(stages) and len(set(stages)) > 1 else ""
    return ", ".join(dict.fromkeys(text.source(each.source) for each in change.examples if each.source)) + remark


def figure_texts(pair: Sequence[int | None], amount: Amount) -> list[str]:
    """Of each side, and of the change."""
    first, second = pair
    growth = 0 if first is None or second is None else second - first
    return [amount(first), amount(second), _signed(growth, amount) if growth else ""]


def _figures(pair: Sequence[int | None], amount: Amount) -> list[Cell]:
    first, second, growth = figure_texts(pair, amount)
    return [first, second, (growth, "red" if growth.startswith("+") else "green")]


def _signed(growth: int, amount: Amount) -> str:
    return f"{'-' if growth < 0 else '+'}{amount(abs(growth))}"
