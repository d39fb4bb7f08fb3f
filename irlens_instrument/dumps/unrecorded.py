"""The compiles that a recording lacks. It has one file for each cause, with a line `RANK NAME` for each compile.

The cause is in the file's name, since a full disk still has room for an empty file.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from irlens_instrument.dumps.text import read_fresh
from irlens_instrument.phrases import counted, listed

Cause = Literal["eager", "size-limit", "write-failed", "trace-dropped", "only-run", "internal-error"]

_LOSSES: dict[Cause, str] = {
    "size-limit": "recording stopped at IRLENS_MAX_BYTES",
    "write-failed": "a write failed",
    "trace-dropped": "a function was already compiled and JAX had dropped its trace or its module",
    "only-run": "the block ran a Compiled object that was compiled outside it",
    "internal-error": "irlens failed while it recorded",
}
_LINE = re.compile(r"(\d{1,9}) (.+)")


class Unrecorded(NamedTuple):
    cause: Cause
    name: str | None = None
    """None if it could not be written down. It then stands for any number of compiles, on any rank."""
    process: int = 0

    @property
    def line(self) -> str:
        return f"{self.process} {' '.join((self.name or '?').split())}\n"


def file_name(cause: Cause) -> str:
    return f"unrecorded-{cause}.txt"


def read_unrecorded(directory: Path) -> Iterator[Unrecorded]:
    causes: list[Cause] = ["eager", *_LOSSES]
    for cause in causes:
        path = directory / file_name(cause)
        if path.is_symlink() or not path.is_file():
            continue
        text = read_fresh(path)
        entries = [_LINE.fullmatch(line) for line in text.split("\n")[:-1]]
        yield from (Unrecorded(cause, entry[2], int(entry[1])) for entry in entries if entry)
        if cause in _LOSSES and not (text.endswith("\n") and all(entries)):
            yield Unrecorded(cause)


def losses(recording: Path, unrecorded: Iterable[Unrecorded]) -> Iterator[str]:
    """A sentence for each cause by which compiles were lost. Eager operations are left out on purpose."""
    names: dict[Cause, list[str | None]] = {}
    for compile in unrecorded:
        names.setdefault(compile.cause, []).append(compile.name)
    for cause, reason in _LOSSES.items():
        lost = names.get(cause, [])
        if None in lost:
            yield f"{recording}: {reason}, so it lacks some compiles"
        elif lost:
            functions = listed(list(dict.fromkeys(lost)), 3)
            yield f"{recording}: {reason}, so it lacks {counted(len(lost), 'compile')} of {functions}"
