"""Colour, tables and safe text for a terminal."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal

from irlens_instrument.phrases import printable

if TYPE_CHECKING:
    from rich.style import Style

Cell = str | tuple[str, str]
"""Text, or text with a `rich` style."""

STATUS_STYLES = {"no-op": "dim", "renamed": "cyan", "changed": "yellow", "failed": "bold red", "unknown": "magenta"}


@dataclass(frozen=True)
class Pen:
    """Styles text, and spells out its control characters. All text from a dump must pass through a pen."""

    colour: bool = False
    width: int | None = None
    """The terminal's. Without one, nothing is wrapped."""

    def __call__(self, text: str, style: str = "") -> str:
        text = printable(text)
        return _style(style).render(text) if self.colour and style and text else text

    def facts(self, facts: Mapping[str, str | None]) -> Iterator[str]:
        """An indented line for each label that has a text."""
        shown = {label: text for label, text in facts.items() if text}
        width = max([10, *map(len, shown)])
        return (f"  {self(label.ljust(width), 'dim')}  {self(text)}" for label, text in shown.items())

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> list[str]:
        """A heading that starts with `>` aligns its column to the right. Empty columns are left out."""
        from rich.console import Console
        from rich.table import Table
        from rich.text import Text

        cells, shown = styled_cells(headings, rows)
        if not shown:
            return []
        table = Table(box=None, pad_edge=False, header_style="bold")
        for column in shown:
            heading = headings[column]
            table.add_column(
                Text(printable(heading.removeprefix(">"))),
                justify="right" if heading.startswith(">") else "left",
                no_wrap=column != shown[-1],
                overflow="fold",
            )
        for row in cells:
            table.add_row(*(Text(printable(row[c][0]).replace("\n", " "), row[c][1]) for c in shown))
        # The last column wraps, but only where the terminal leaves it a readable width.
        fixed = sum(max(len(headings[c]), *(len(row[c][0]) for row in cells)) + 2 for c in shown[:-1])
        width = self.width if self.width and self.width >= fixed + 30 else 100_000
        output = io.StringIO()
        system: Literal["standard"] | None = "standard" if self.colour else None
        # In a notebook, rich would otherwise display the table and write nothing.
        console = Console(
            file=output, width=width, force_terminal=self.colour, force_jupyter=False, color_system=system
        )
        console.print(table)
        return [line.rstrip() for line in output.getvalue().splitlines()]


def styled_cells(
    headings: Sequence[str], rows: Iterable[Sequence[Cell]]
) -> tuple[list[list[tuple[str, str]]], list[int]]:
    """Each cell as a text and a style, and the columns that are not empty."""
    cells = [[(cell, "") if isinstance(cell, str) else cell for cell in row] for row in rows]
    return cells, [column for column in range(len(headings)) if any(row[column][0] for row in cells)]


@cache
def _style(description: str) -> Style:
    from rich.style import Style

    return Style.parse(description)


def size(count: int | None) -> str:
    """`4.0 KiB`."""
    if count is None:
        return "unknown"
    power = min((count.bit_length() - 1) // 10, 5) if count else 0
    return f"{count / 1024**power:.1f} {' KMGTP'[power]}iB" if power and count.bit_length() < 900 else f"{count} B"
