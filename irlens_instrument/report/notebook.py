"""The commands' reports as HTML for a notebook. It needs no script and no style sheet, and suits either theme."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from irlens_instrument.phrases import counted, printable
from irlens_instrument.report.terminal import Cell, Pen, styled_cells

MOST_LINES = 1000
"""A notebook saves every output, and grows slow with a large one."""
_LONGEST_TEXT = 2000
_CSS = {
    "bold": "font-weight:bold",
    "dim": "opacity:0.6",
    "red": "color:#e5484d",
    "green": "color:#2a9d50",
    "yellow": "color:#bf8700",
    "blue": "color:#3b82f6",
    "cyan": "color:#1b9aaa",
    "reverse": "background:#8884;font-weight:bold",
}
_BOX = "font-family:monospace;line-height:1.35;white-space:pre;overflow:auto;max-height:40em"
_REST = "are left out here. print() shows them all."


@dataclass(frozen=True)
class HtmlPen(Pen):
    """Escapes the text that a `Pen` makes safe for a terminal. A table is one item, on one line."""

    colour: bool = True

    def __call__(self, text: str, style: str = "") -> str:
        if len(text) > _LONGEST_TEXT:
            text = f"{text[:_LONGEST_TEXT]}... ({counted(len(text) - _LONGEST_TEXT, 'more character')})"
        escaped = html.escape(printable(text))
        css = ";".join(_CSS[word] for word in style.split())
        return f'<span style="{css}">{escaped}</span>' if css and text else escaped

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> list[str]:
        remaining = iter(rows)
        cells, shown = styled_cells(headings, islice(remaining, MOST_LINES))
        if not shown:
            return []

        def row(tag: str, texts: Sequence[tuple[str, str]]) -> str:
            items = (f'<{tag} style="{_cell_css(headings[n], texts[n][0])}">{self(*texts[n])}</{tag}>' for n in shown)
            return f"<tr>{''.join(items)}</tr>"

        head = row("th", [(heading.removeprefix(">"), "") for heading in headings])
        body = "".join(row("td", each) for each in cells)
        table = f'<table style="display:inline-table;margin:0"><thead>{head}</thead><tbody>{body}</tbody></table>'
        more = sum(1 for _ in remaining)
        return [table, self(f"{more} more rows {_REST}", "dim")] if more else [table]


def as_html(lines: Iterable[str], notes: Iterable[str]) -> str:
    """`lines` were written with an `HtmlPen`."""
    pen, remaining = HtmlPen(), iter(lines)
    shown = list(islice(remaining, MOST_LINES))
    if next(remaining, None) is not None:
        shown.append(pen(f"More lines {_REST}", "dim"))
    remarks = "".join(f"<div>{pen(f'Note: {note}', 'yellow')}</div>" for note in notes)
    body = "\n".join(shown)
    # The classes keep MathJax from reading the text between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{remarks}<div style="{_BOX}">{body}</div></div>'


def _cell_css(heading: str, text: str) -> str:
    side = "right" if heading.startswith(">") else "left"
    wrapping = "white-space:pre-wrap;min-width:24ch" if len(text.split()) > 6 else "white-space:pre"
    return f"text-align:{side};vertical-align:top;padding:0.1em 0.6em;max-width:none;{wrapping}"
