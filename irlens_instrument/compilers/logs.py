"""Cutting a log of passes into its sections, in one reading and without holding it in memory."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from irlens_instrument.dumps.prefixes import without_prefix
from irlens_instrument.dumps.text import MAX_BYTES, read_in_pieces
from irlens_instrument.errors import InputError

_COLOUR = re.compile(r"\x1b\[[\d;]*+[mK]")


class Section(NamedTuple):
    header: re.Match[str]
    origin: str
    """Names it in messages."""
    text: str
    """From the line after its header up to the next header, without the prefix that a logger gave each line."""


def sections(path: Path, header: re.Pattern[str]) -> Iterator[Section]:
    """`header` matches to the end of a line."""
    opening: re.Match[str] | None = None
    prefix, first_line, line = "", 0, 1
    parts: list[str] = []

    def section(opening: re.Match[str]) -> Section:
        return Section(opening, f"{path.name} (from line {first_line})", without_prefix("".join(parts), prefix))

    for piece in read_in_pieces(path):
        # A web page gives its spaces as no-break ones.
        piece = (_COLOUR.sub("", piece) if "\x1b" in piece else piece).replace("\N{NO-BREAK SPACE}", " ")
        start = 0
        for found in header.finditer(piece):
            line_start = max(start, piece.rfind("\n", 0, found.start()) + 1)
            parts.append(piece[start:line_start])
            line += parts[-1].count("\n") + 1
            if opening:
                yield section(opening)
            # A match holds on to the text that it was found in.
            opening, prefix = header.match(found[0]), piece[line_start : found.start()]
            start, first_line, parts = found.end() + 1, line, []
        line += piece.count("\n", start)
        parts = [*parts, piece[start:]] if opening else []
        if sum(map(len, parts)) > MAX_BYTES:
            raise InputError(
                f"{path}:{first_line}: this dump is larger than {MAX_BYTES >> 30} GiB, which is the limit."
            )
    if opening:
        yield section(opening)
