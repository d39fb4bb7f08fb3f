"""Reading the directory of TVM's `DumpIR`, which TileLang's `tl.enable_dump_ir` also writes: `000_<pass>.py`, ..."""

from __future__ import annotations

import re
from itertools import pairwise
from pathlib import Path

from irlens_instrument.compilers.steps import Step
from irlens_instrument.compilers.tvm.compiles import compiles_of
from irlens_instrument.compilers.tvm.nesting import is_container
from irlens_instrument.dumps.locations import COMPRESSED, PREFIX, contents
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.snapshot import SnapshotFiles
from irlens_instrument.errors import InputError

_FILE = re.compile(rf"(\d{{3,9}})_(.+)\.py{COMPRESSED}")
_TVMS_OWN = re.compile(r"(?:s_tir|tirx?|tl|relax)\.\w")


def read(directory: Path) -> list[Compile]:
    if not directory.is_dir() or directory.name.startswith(PREFIX):
        return []
    found = sorted(filter(None, map(_FILE.fullmatch, contents(directory)[0])), key=lambda file: (int(file[1]), file[0]))
    # Other compilers number their snapshots in the same way.
    if not any(_TVMS_OWN.match(file[2]) or is_container(Step(file[2])) for file in found) or found[0][2] == "frontend":
        return []
    for expected, (previous, file) in enumerate(pairwise(found), int(found[0][1]) + 1):
        if int(file[1]) < expected:
            raise InputError(
                f"{directory}: the number {file[1]} is used twice, by {previous[0]} and {file[0]}, so the directory "
                "mixes two runs. Dump again into an empty one."
            )
        if int(file[1]) > expected:
            raise InputError(
                f"{directory}: {expected:03} is missing between {previous[0]} and {file[0]}. Copy the whole dump."
            )
    files = SnapshotFiles({})
    return compiles_of(
        [Step(file[2], after=files.get(directory / file[0])) for file in found], directory, "inner-first"
    )
