"""`irlens cost`, as text and as JSON."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from irlens_instrument.analysis.cost.bill import Bill
from irlens_instrument.analysis.cost.figures import Cost, OpCost, floors_by_bound, total
from irlens_instrument.analysis.cost.rows import Row, rows, weigher
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.dumps.source_files import SourceFiles
from irlens_instrument.ir.cost.device import Device
from irlens_instrument.ir.cost.doubts import BOTH, Claim, Figure, claim
from irlens_instrument.ir.cost.work import Product, Work
from irlens_instrument.phrases import counted, duration, listed, metric, shortened, size
from irlens_instrument.report.claims import MARKS, qualified
from irlens_instrument.report.records import fields_of
from irlens_instrument.report.terminal import Cell, Pen

NO_SOURCE = "no source line"
_WIDTH = 120
_WORTH_A_REMARK = 0.02
_COST = ("flops", "bytes", "seconds", "floor_seconds")
_FIGURES = (">time", ">floor", ">of peak", "bound", ">flops", ">bytes")
_AFTER = {"final": "", "frontend": ", before any pass", "0": ", before any pass"}
_NOUNS = {"op": "op", "source": "line", "kind": "kind"}


class Layout(NamedTuple):
    by: str | None
    """None for the totals alone."""
    top: int
    """0 for all."""
    at: str = "final"
    is_instead_of_final: bool = False


class Quotes:
    """The user's lines, as far as they are at hand."""

    def __init__(self, files: SourceFiles) -> None:
        self._files = files
        self.has_unchecked = False
        self._changed: dict[str, None] = {}

    def of(self, source: str | None, width: int) -> str:
        """`gpt.py:28  h = attention(q, k, v)`. A `?` marks text that may not be what ran."""
        if source is None:
            return NO_SOURCE
        place, line = os.path.basename(source), self._files.line(source)
        if line is None and self._files.has_changed(source):
            self._changed[place.rpartition(":")[0]] = None
        if line is None or not line.text:
            return place
        self.has_unchecked |= not line.is_checked
        return shortened(f"{place}  {'' if line.is_checked else '? '}{line.text}", max(width, len(place) + 20))

    def footnote(self) -> Iterator[str]:
        if self.has_unchecked:
            yield "? The text is unchecked: the recording has no digest of that file, which may have changed since."
        if self._changed:
            yield f"Changed since the recording, so the lines are as numbered then: {listed(list(self._changed), 4)}."


def as_text(bill: Bill, layout: Layout, files: SourceFiles, pen: Pen, *, is_table: bool = False) -> Iterator[str]:
    """`is_table` is for a page, where a row has room for all its columns."""
    yield pen(bill.name, "bold") + pen(setting(bill, layout.at))
    yield from pen.facts(facts(bill))
    if layout.by is None:
        yield pen("--by op has the flops and the bytes of each op, and what those rest on.", "dim")
        return
    yield from _rows_as_text(bill, layout.by, layout, Quotes(files), pen, is_table)
    if layout.is_instead_of_final:
        yield pen(
            f"Lowering hides what the ops of the final IR are, so they are counted as with --at {layout.at}.", "dim"
        )
    for remark in remarks(bill):
        yield from (pen(line, "yellow") for line in textwrap.wrap(remark, pen.width or _WIDTH, subsequent_indent="  "))


def setting(bill: Bill, at: str) -> str:
    """What follows its name: ` on NVIDIA H100, for one run on one device`."""
    device = f" on {bill.device.name}" if bill.device and bill.device.name else ""
    return f"{device}{_AFTER.get(at, f', after pass {at}')}, for {bill.unit}"


def _rows_as_text(bill: Bill, by: str, layout: Layout, quotes: Quotes, pen: Pen, is_table: bool) -> Iterator[str]:
    found = rows(bill, by)
    shown, rest = (found[: layout.top], found[layout.top :]) if layout.top else (found, [])
    if shown:
        yield ""
        yield from (
            _op_table(shown, quotes, pen, is_table) if layout.by == "op" else _table(shown, layout, quotes, pen)
        )
    if rest:
        ops = [op for row in rest for op in row.ops]
        more = counted(len(ops) if layout.by == "op" else len(rest), f"more {_NOUNS[by]}")
        yield pen(f"... and {more}, with {_in_words(total(ops))}. --top 0 shows all.", "dim")
    yield from (pen(line, "dim") for line in quotes.footnote())


def remarks(bill: Bill) -> Iterator[str]:
    spared = sum(op.work.spared_flops * op.executions for op in bill.ops)
    if spared > _WORTH_A_REMARK * (bill.total.flops or 0):
        yield f"{metric(spared, 'FLOP')} are for elements that fusions never need. XLA counts them, and no floor does."
    for doubt in bill.doubts:
        figures = " and the ".join(doubt.more or doubt.less)
        direction = "more" if doubt.more else "less"
        yield f"The {figures} may be {direction}: {doubt.reason}."
    device = bill.device or Device()
    lacking = {
        op.precision for op in bill.ops if op.work.product and device.under(op.runner).lacks_rate(op.work.product)
    }
    if bill.total.floor_seconds is None:
        if bill.ops and not device.has_rates:
            yield "No floor: the recording has no peak rates, which --peak-flops and --peak-bandwidth give."
        if not device.has_rates or not (bill.total.flops or bill.total.bytes):
            return
    if not device.bandwidth:
        yield "The floors are without memory, whose rate --peak-bandwidth gives."
    elif lacking:
        example = f"{min(map(str, lacking))}=RATE"
        yield f"The floors are without the matmuls in {listed(sorted(map(str, lacking)))}: give --peak-flops {example}."
    elif not device.flops:
        yield "The floors are without the flops outside matmuls, whose rate --peak-flops f32=RATE gives."
    if bill.total.floor_seconds and any(op.kind == "collective" for op in bill.ops):
        yield "The floor of a collective is that of the device's memory, and not of its links."


def describe(work: Work, precision: str | None, runner: str) -> str:
    """`matmul M=8192 N=2304 K=768 in bf16 by cuBLAS`, `reduction f32[8,12,1024,1024]`."""
    by = f"by {runner}" if runner else ""
    if work.product is None:
        is_plain = work.kind in ("reduction", "elementwise") and not work.unknown and work.op != "topk"
        words = [work.kind if is_plain else work.op, str(work.array or ""), "" if runner == "XLA" else by]
        return " ".join(filter(None, words))
    what = f"{work.kind} ({work.role})" if work.role else work.kind
    if len(work.products) > 1:
        what = f"{len(work.products)} {work.kind}s" + (", the largest" if work.product.sizes else "")
    sizes = "{}x M={} N={} K={}".format(*work.product.sizes).removeprefix("1x ") if work.product.sizes else ""
    name = (precision or work.product.precision).replace("tf32", "TF32")
    return " ".join(filter(None, [what, sizes, f"in {name}", by]))


def in_one_line(op: OpCost) -> str:
    """What it mainly is, and what one execution costs, with the total if there are more."""
    what = describe(op.work, op.precision, "")
    if op.flops is None and op.bytes is None:
        return f"{what}, whose cost is unknown"
    flops = qualified(metric(op.work.flops, "FLOP"), _claim([op], "flops"))
    moved = qualified(size(op.work.bytes), _claim([op], "bytes"))
    # A floor from figures that may be too high is no least time.
    is_least = not any(doubt.less or doubt.counts_a_trip for doubt in op.work.doubts)
    floor = f", at least {duration(op.floor.seconds)}" if op.floor and is_least else ""
    if op.executions == 1 and op.is_certain:
        return f"{what}: {flops}, {moved}{floor}"
    in_all = f"; {metric(op.flops or 0, 'FLOP')} and {size(op.bytes or 0)} in all" if op.is_certain else ""
    return f"{what}: {flops}, {moved}{floor} each time{in_all}"


def as_json(bill: Bill, kernels: Mapping[str, str], files: SourceFiles) -> dict[str, object]:
    ops = sorted((op for op in bill.ops if op.executions), key=weigher(bill), reverse=True)
    return {
        "name": bill.name,
        "total": bill.total._asdict(),
        "matmul_flops": _product_flops(bill.ops),
        "transcendentals": sum(round(op.work.transcendentals * op.times_in("flops")) for op in ops),
        **fields_of(bill, "unit", "lower_bound", "upper_bound", "runs", "unattributed_seconds"),
        "bounds": dict(bill.bounds),
        "doubts": [doubt.reason for doubt in bill.doubts],
        "unknown": sorted({name for op in bill.ops for name in op.work.unknown}),
        "device": _device_as_json(bill.device) if bill.device and bill.device.has_rates else None,
        "ops": [op_as_json(op) | {"kernel": kernels.get(op.name)} for op in ops],
        "lines": [_line_as_json(row, files) for row in rows(bill, "source")],
        "kinds": [{"kind": row.ops[0].kind, **row.cost._asdict(), "bound": row.bound} for row in rows(bill, "kind")],
    }


def _device_as_json(device: Device) -> dict[str, object]:
    return {**fields_of(device, "name", "flops", "bandwidth", "l2_bytes"), "matrix_flops": dict(device.matrix_flops)}


def op_as_json(op: OpCost) -> dict[str, object]:
    sources = op.product_sources or [op.source] * len(op.work.products)
    matmuls = [
        {"source": source or op.source, "sizes": _sizes(product), "flops": round(product.flops * op.executions)}
        for source, product in zip(sources, op.work.products, strict=True)
    ]
    return {
        **fields_of(op, "name", "kind", "source", "executions", "precision", "bound", *_COST),
        "op": op.work.op,
        "runner": op.runner or None,
        "line": op.line + 1,
        "sizes": op.work.product and _sizes(op.work.product),
        "role": op.work.role or None,
        "matmuls": matmuls,
        "matmul_flops": round(op.work.product_flops * op.executions),
        "bounds": {figure: _claim([op], figure) for figure in BOTH},
        **fields_of(op, "fits_in_l2", "below_floor"),
    }


def _sizes(product: Product) -> dict[str, int] | None:
    return product.sizes and dict(zip(("batch", "m", "n", "k"), product.sizes, strict=True))


def _line_as_json(row: Row, files: SourceFiles) -> dict[str, object]:
    source = row.ops[0].source
    text, is_checked = (source and files.line(source)) or (None, None)
    return {"source": source, **row.cost._asdict(), "bound": row.bound, "text": text, "text_checked": is_checked}


def _product_flops(ops: Sequence[OpCost]) -> int:
    return sum(round(op.work.product_flops * op.times_in("flops")) for op in ops if op.work.products)


def facts(bill: Bill) -> dict[str, str]:
    cost = bill.total
    kinds = sorted({f"{op.kind}s".replace("attentions", "attention") for op in bill.ops if op.work.products})
    share = (
        f", {_product_flops(bill.ops) / cost.flops:.1%} of it in {' and '.join(kinds)}" if kinds and cost.flops else ""
    )
    return {
        "computes": "unknown"
        if cost.flops is None
        else qualified(metric(cost.flops, "FLOP"), bill.bounds["flops"]) + share,
        "moves": "unknown" if cost.bytes is None else qualified(size(cost.bytes), bill.bounds["bytes"]),
        "floor": _floor(bill),
        "took": _time(bill),
        "peak rates": _rates(bill),
    }


def _floor(bill: Bill) -> str:
    if bill.total.floor_seconds is None:
        return ""
    floors = floors_by_bound(bill.ops, of_program=True)
    text = qualified(duration(bill.total.floor_seconds), bill.bounds["floor_seconds"])
    shares = sorted((bound for bound in floors if floors[bound]), key=lambda bound: -floors[bound])
    if len(shares) < 2:
        return text + "".join(
            f", which {bound} bounds" for bound in shares if bound and bill.bounds["floor_seconds"] != "unknown"
        )
    parts = [
        f"{duration(floors[bound])} in ops {f'that {bound} bounds' if bound else 'whose bound is unknown'}"
        for bound in shares
    ]
    return f"{text}: {', '.join(parts[:-1])}, and {parts[-1]}"


def _time(bill: Bill) -> str:
    cost = bill.total
    if not cost.seconds:
        return ""
    text = f"{duration(cost.seconds)} in ops, by the mean of {counted(bill.runs, 'run') if bill.runs else 'its runs'}"
    if cost.floor_seconds and bill.bounds["floor_seconds"] != "unknown":
        share = f"{cost.floor_seconds / cost.seconds:.0%} of the peak"
        text += f": {qualified(share, bill.bounds['floor_seconds'])}"
    if bill.unattributed_seconds:
        text += f". {duration(bill.unattributed_seconds)} of it could not be put down to an op"
    return text


def peaks(bill: Bill) -> dict[str, float]:
    """The rates of flops that its ops can reach, each by its words."""
    device = bill.device or Device()
    used = {(op.precision or "").partition("x")[0] for op in bill.ops}
    matrix = ((name.replace("tf32", "TF32"), rate) for name, rate in device.matrix_flops.items() if name in used)
    found = {f"{metric(rate, 'FLOP/s')} in {name}": rate for name, rate in matrix}
    if device.flops:
        found[metric(device.flops, "FLOP/s") + (" otherwise" if found else "")] = device.flops
    return found


def _rates(bill: Bill) -> str:
    bandwidth = bill.device and bill.device.bandwidth
    return ", ".join([*peaks(bill), *([metric(bandwidth, "B/s")] if bandwidth else [])])


def figure_cells(row: Row) -> list[Cell]:
    flops, moved, seconds, floor = row.cost
    return [
        "" if seconds is None else duration(seconds),
        "" if floor is None else duration(floor),
        f"{floor / seconds:.0%}" if seconds and floor is not None else "",
        row.bound or "",
        "unknown" if flops is None else MARKS[_claim(row.ops, "flops")] + metric(flops),
        "unknown" if moved is None else MARKS[_claim(row.ops, "bytes")] + size(moved),
    ]


def _claim(ops: Sequence[OpCost], figure: Figure) -> Claim:
    """Of the figure for as many executions as are shown."""
    return claim((doubt for op in ops for doubt in op.work.all_doubts), (figure,))


def runs_cell(row: Row) -> str:
    return f"{sum(op.executions for op in row.ops):g}" + ("" if all(op.is_certain for op in row.ops) else "?")


def _op_table(shown: Sequence[Row], quotes: Quotes, pen: Pen, is_table: bool) -> Iterator[str]:
    """On a terminal each row has a second line, with the op's name and the user's line."""
    headings, width = [*_FIGURES, ">runs", "what"], (pen.width or _WIDTH) - 4
    cells = [[*figure_cells(row), runs_cell(row), what_cell(row)] for row in shown]
    names = [names_cell(row) for row in shown]
    sources = [_quote(row.ops[0], quotes, width - len(name) - 2) for row, name in zip(shown, names, strict=True)]
    if is_table:
        yield from pen.table([*headings, "op", "source"], map(lambda own, *more: [*own, *more], cells, names, sources))
        return
    heading, *lines = replace(pen, width=None).table(headings, cells)
    yield heading
    for line, name, source in zip(lines, names, sources, strict=True):
        yield from (line, pen(f"    {name}  {source}".expandtabs(), "dim"))


def names_cell(row: Row) -> str:
    first = f"%{row.ops[0].name}" if row.ops[0].name else f"line {row.ops[0].line + 1}"
    return first + (f" and {len(row.ops) - 1} more" if row.ops[1:] else "")


def _quote(op: OpCost, quotes: Quotes, width: int) -> str:
    others = dict.fromkeys(os.path.basename(line) for line in op.product_sources if line and line != op.source)
    also = f" (and {listed(list(others), 3)})" if others else ""
    return quotes.of(op.source, width - len(also)) + also


def what_cell(row: Row) -> str:
    op = row.ops[0]
    remark = next(filter(None, (one.below_floor for one in row.ops)), None)
    return describe(op.work, op.precision, op.runner) + (f" ({remark})" if remark else "")


def _table(shown: Sequence[Row], layout: Layout, quotes: Quotes, pen: Pen) -> list[str]:
    cells = [[*figure_cells(row), str(len(row.ops))] for row in shown]
    if layout.by == "kind":
        return pen.table(
            [*_FIGURES, ">ops", "kind"], ([*own, row.ops[0].kind] for own, row in zip(cells, shown, strict=True))
        )
    cells = [[*own, main_kind(row)] for own, row in zip(cells, shown, strict=True)]
    headings = [*_FIGURES, ">ops", "mainly"]
    room = (pen.width or _WIDTH) - 2 - max(map(len, Pen().table(headings, cells)))
    sources = (quotes.of(row.ops[0].source, room) for row in shown)
    return pen.table([*headings, "source"], ([*own, source] for own, source in zip(cells, sources, strict=True)))


def main_kind(row: Row) -> str:
    """That with the most time, or else with the largest shares of the row's flops and bytes."""
    kinds = {kind: total(ops) for kind, ops in grouped(row.ops, attrgetter("kind")).items()}

    def weight(kind: str) -> tuple[float, ...]:
        flops, moved, seconds, floor = (figure or 0 for figure in kinds[kind])
        return seconds, floor, flops / (row.cost.flops or 1) + moved / (row.cost.bytes or 1)

    return str(max(kinds, key=weight))


def _in_words(cost: Cost) -> str:
    parts = [] if cost.seconds is None else [duration(cost.seconds)]
    parts += [] if cost.floor_seconds is None else [f"a floor of {duration(cost.floor_seconds)}"]
    return ", ".join([*parts, f"{metric(cost.flops or 0, 'FLOP')} and {size(cost.bytes or 0)}"])
