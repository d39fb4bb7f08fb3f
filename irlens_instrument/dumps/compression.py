"""Reading what may be compressed. The content tells how, and the name does not."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal

_SKIPPABLE_FRAME = re.compile(rb"[\x50-\x5f]\x2a\x4d\x18")
"""pzstd starts with one. xopen knows only the other kind of frame."""


def decompressing(stream: io.BufferedReader | io.BytesIO) -> BinaryIO:
    from xopen import xopen

    format: Literal["zst"] | None = "zst" if _SKIPPABLE_FRAME.match(stream.read(4)) else None
    stream.seek(0)
    # With no threads it starts no program.
    return xopen(stream, "rb", threads=0, format=format)


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """`path` is a regular file."""
    # Opened by its number, a file has no name for xopen to go by.
    with open(os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb") as file, decompressing(file) as stream:
        yield stream
