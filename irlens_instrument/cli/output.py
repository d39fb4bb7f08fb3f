"""Results go to stdout, and notes to stderr."""

from __future__ import annotations

import sys

from irlens_instrument.cli import ticker
from irlens_instrument.phrases import printable


def note(message: str) -> None:
    ticker.clear()
    print(f"irlens: {printable(message)}", file=sys.stderr)


def write(text: str) -> None:
    """`text` must be safe already. A character that the terminal's encoding lacks is spelled out."""
    ticker.stop()
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text if text.isascii() else text.encode(encoding, "backslashreplace").decode(encoding))
