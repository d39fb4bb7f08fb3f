"""What one run recorded, and what it is known to lack."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from irlens_instrument.dumps.inputs import open_recording
from irlens_instrument.dumps.locations import holds_compiles
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.unrecorded import losses, read_unrecorded
from irlens_instrument.errors import InputError


class Evidence(NamedTuple):
    compiles: Sequence[Compile] = ()
    gaps: Sequence[str] = ()
    """Why a pass may have run that is in none of them."""
    eager: Sequence[str] = ()
    """The names of the eager operations that were left alone."""


def evidence_in(directory: Path) -> Evidence:
    unrecorded = list(read_unrecorded(directory))
    gaps = list(losses(directory, unrecorded))
    compiles = []
    if holds_compiles(directory):
        try:
            recording = open_recording(directory)
            gaps += recording.notes
            compiles = [listing.open() for listing in recording.listings]
        except InputError as error:
            gaps.append(str(error).removesuffix("."))
    # A replay may share the directory.
    compiles = [compile for compile in compiles if compile.replay_of is None]
    gaps += (gap for compile in compiles for gap in _gaps(compile))
    eager = [compile.name for compile in unrecorded if compile.cause == "eager" and compile.name]
    return Evidence(compiles, gaps, eager)


def _gaps(compile: Compile) -> Iterator[str]:
    yield from compile.missing
    # A dump that irlens itself cut short says why. Any other ended with the process.
    if compile.status == "incomplete" and compile.error:
        yield f"{compile.path}: {compile.error}, so its later passes were not tried"
    elif compile.level == "final":
        why = "came from a cache" if compile.status == "cached" else "could only be recorded at level final"
        yield f"{compile.path}: it {why}, so its passes were not tried"
    elif compile.passes and compile.trial is None:
        yield f"{compile.path}: irlens cannot switch off the passes of {compile.compiler}"
