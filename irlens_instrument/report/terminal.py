"""Colour, tables and safe text for a terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from irlens_instrument.phrases import printable

if TYPE_CHECKING:
    from rich.style import Style

Cell = str | tuple[str, str]
"""Text, or text with a `rich` style."""

_WIDTH = 120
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

    def item(self, text: str, bullet: str = "-") -> Iterator[str]:
        """Of a list, wrapped."""
        lines = textwrap.wrap(text, (self.width or _WIDTH) - 4, break_long_words=False, break_on_hyphens=False)
        return (f"  {' ' if number else bullet} {self(line)}" for number, line in enumerate(lines))

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> list[str]:
        """A heading that starts with `>` aligns its column to the right. Empty columns are left out."""
        cells, shown = styled_cells(headings, rows)
        if not shown:
            return []
        cells.insert(0, [(heading.removeprefix(">"), "bold") for heading in headings])
        texts = [[printable(row[column][0]).replace("\n", " ").expandtabs() for column in shown] for row in cells]
        widths = [max(map(width_of, column)) for column in zip(*texts, strict=True)]
        # The last column wraps, but only where the terminal leaves it a readable width.
        indent = sum(widths[:-1]) + 2 * len(widths[:-1])
        if self.width and self.width >= indent + 30:
            widths[-1] = min(widths[-1], self.width - indent)

        def padded(text: str, column: int, style: str, width: int) -> str:
            text, room = self(text.rstrip(), style), " " * (width - width_of(text.rstrip()))
            return room + text if headings[column].startswith(">") else text + room

        lines = []
        for row, (*fixed, last) in zip(cells, texts, strict=True):
            first, *more = _wrapped(last, widths[-1])
            styles = [row[column][1] for column in shown]
            lines.append("  ".join(map(padded, [*fixed, first], shown, styles, widths)))
            lines += (" " * indent + padded(text, shown[-1], styles[-1], widths[-1]) for text in more)
        return [line.rstrip() for line in lines]


def width_of(text: str) -> int:
    """On a terminal, where a character may take two cells or none."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _wrapped(text: str, width: int) -> list[str]:
    if width_of(text) <= width:
        return [text]
    from rich.console import Console
    from rich.text import Text

    return [line.plain for line in Text(text).wrap(Console(), width, overflow="fold")]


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
