"""A module's name as XLA spells it, and a stand-in for one that is too long for the names of XLA's files."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from irlens.plugin import xla_dump


def xla_spelling(name: str) -> str:
    return re.sub(rb"[^\w.-]", b"_", name.encode()).decode()


def is_too_long(name: str) -> bool:
    return len(xla_spelling(name)) > xla_dump.LONGEST_SAFE_NAME


def stand_in(name: str) -> str:
    return f"irlens_{hashlib.sha256(name.encode()).hexdigest()[:16]}"


def restore(files: Iterable[Path], name: str) -> None:
    """Put the real name back into the texts that were dumped under its stand-in."""
    for path in files:
        if path.suffix == ".txt":
            path.write_bytes(path.read_bytes().replace(stand_in(name).encode(), xla_spelling(name).encode()))
