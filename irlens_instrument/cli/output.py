"""Results go to stdout, and notes to stderr."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from itertools import islice

from irlens_instrument.cli import ticker
from irlens_instrument.phrases import printable
from irlens_instrument.report.terminal import Pen


def pen() -> Pen:
    if not sys.stdout.isatty():
        return Pen()
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Pen(colour, os.get_terminal_size(sys.stdout.fileno()).columns)


def note(message: str) -> None:
    ticker.clear()
    print(f"irlens: {printable(message)}", file=sys.stderr)


def write(text: str) -> None:
    """`text` must be safe already. A character that the terminal's encoding lacks is spelled out."""
    ticker.stop()
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text if text.isascii() else text.encode(encoding, "backslashreplace").decode(encoding))


def write_lines(lines: Iterable[str]) -> None:
    remaining = iter(lines)
    while batch := list(islice(remaining, 100)):
        write("\n".join(batch) + "\n")
    sys.stdout.flush()


def json_indent() -> int | None:
    return 2 if sys.stdout.isatty() else None
