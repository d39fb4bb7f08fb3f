"""The costs in `irlens compare`, as text and as JSON."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from irlens_instrument.analysis.compare.comparison import Comparison
from irlens_instrument.analysis.compare.costs import Costs
from irlens_instrument.analysis.cost.bill import Bill
from irlens_instrument.analysis.cost.figures import Cost
from irlens_instrument.dumps.source_files import SourceFiles
from irlens_instrument.phrases import counted, duration, metric, size
from irlens_instrument.report.claims import qualified
from irlens_instrument.report.cost import Quotes
from irlens_instrument.report.terminal import Pen

_MOST_LINES = 6
_LEAST_SHARE = 0.005
"""Of a total, for a line to be listed."""
_WIDTH = 118
_FIGURES: Mapping[str, tuple[str, Callable[[float], str]]] = {
    "seconds": ("time", duration),
    "flops": ("flops", metric),
    "bytes": ("bytes", lambda count: size(int(count))),
    "floor_seconds": ("floor", duration),
}


class NotableLine(NamedTuple):
    sources: tuple[str | None, str | None]
    changes: list[str]


def as_text(comparison: Comparison, names: Mapping[int, str], pen: Pen) -> Iterator[str]:
    """`names` are those of the inputs that get a column."""
    costs = comparison.costs
    if costs is None or not all(costs.bills[number] for number in comparison.pair):
        return
    rows = total_rows([costs.bills[number] for number in names])
    yield from pen.table(["", *(f">{name}" for name in names.values())], rows)
    headings, notable = notable_lines(comparison)
    if notable:
        yield from ("", "The lines that explain it, from {} to {}:".format(*(names[n] for n in comparison.pair)))
        yield from _lines(comparison, notable, [f">{heading}" for heading in headings], pen)


def total_rows(bills: Sequence[Bill | None]) -> list[list[str]]:
    rows = [[title, *(_total(bill, key) for bill in bills)] for key, (title, _) in _FIGURES.items()]
    return [row for row in rows if any(row[1:])]


def notable_lines(comparison: Comparison) -> tuple[list[str], list[NotableLine]]:
    """With the names of the figures that both sides have."""
    costs = comparison.costs or Costs((), (), ())
    totals = [bill.total for number, bill in enumerate(costs.bills) if bill and number in comparison.pair]
    keys = [key for key in ("seconds", "flops", "bytes") if all(getattr(cost, key) is not None for cost in totals)]
    least = {key: _LEAST_SHARE * max((getattr(cost, key) for cost in totals), default=0) for key in keys}
    return [_FIGURES[key][0] for key in keys], [
        NotableLine(line.sources, [_signed(_change(line.costs, key), _FIGURES[key][1]) for key in keys])
        for line in costs.lines
        if any(abs(_change(line.costs, key)) > least[key] for key in keys)
    ]


def as_json(costs: Costs) -> dict[str, object]:
    return {
        "totals": [bill and bill.total._asdict() for bill in costs.bills],
        "exact": [bool(bill and not bill.doubts) for bill in costs.bills],
        "bounds": [bill and dict(bill.bounds) for bill in costs.bills],
        "lines": [
            {"source": line.sources[1] or line.sources[0]}
            | {key: [getattr(cost, key) for cost in line.costs] for key in Cost._fields}
            for line in costs.lines
        ],
    }


def _total(bill: Bill | None, key: str) -> str:
    figure = getattr(bill.total, key) if bill else None
    if bill is None or figure is None:
        return "unknown" if key in ("flops", "bytes") else ""
    return qualified(_FIGURES[key][1](figure), bill.bounds.get(key, "exact"))


def _change(costs: tuple[Cost, Cost], key: str) -> float:
    before, after = (getattr(cost, key) or 0 for cost in costs)
    return float(after - before)


def _lines(comparison: Comparison, lines: list[NotableLine], headings: list[str], pen: Pen) -> Iterator[str]:
    lines, rest = lines[:_MOST_LINES], lines[_MOST_LINES:]
    cells = [line.changes for line in lines]
    room = (pen.width or _WIDTH) - 2 - max(map(len, Pen().table(headings, cells)))
    first, second = (Quotes(SourceFiles(comparison.compiles[number])) for number in comparison.pair)
    quotes = [second.of(new, room) if new else first.of(old, room) for (old, new), _ in lines]
    yield from pen.table([*headings, "source"], ([*own, quote] for own, quote in zip(cells, quotes, strict=True)))
    if rest:
        yield pen(f"... and {counted(len(rest), 'more line')}, which --json lists.", "dim")
    yield from (pen(line, "dim") for line in dict.fromkeys([*first.footnote(), *second.footnote()]))


def _signed(change: float, spelled: Callable[[float], str]) -> str:
    return f"{'+' if change > 0 else '-'}{spelled(abs(change))}" if change else "0"
