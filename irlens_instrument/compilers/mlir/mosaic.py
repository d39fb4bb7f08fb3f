"""Reading the directory of `--xla_mosaic_dump_to`: `NANOS-NNNN-mosaic-dump-KERNEL-post-PASS.txt`, for many kernels."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from irlens_instrument.compilers.steps import Step, linked
from irlens_instrument.dumps.locations import COMPRESSED, contents
from irlens_instrument.dumps.model import Compile, Listing
from irlens_instrument.dumps.snapshot import SnapshotFiles
from irlens_instrument.dumps.text import read_text
from irlens_instrument.ir.mlir.language import MLIR
from irlens_instrument.ir.mlir.parts import name_of

_FILE = re.compile(
    rf"(\d{{1,30}})-(?:(\d{{1,9}})-)?mosaic-dump-(?:(.*)-)?(?:original|post-(.+?))(?:-py)?(\.txt|\.mlir){COMPRESSED}"
)
_COMPILER = "mosaic"


class _File(NamedTuple):
    time: int
    step: int
    """-1 in older dumps, which have only the time."""
    pass_name: str
    """Empty for the kernel as it came."""
    kernel: str
    path: Path


def read(directory: Path) -> list[Listing]:
    names = contents(directory)[0] if directory.is_dir() else []
    found = filter(None, map(_FILE.fullmatch, names))
    kernels = _by_kernel(
        sorted(_File(int(f[1]), int(f[2] or -1), f[4] or "", f[3] or "", directory / f[0]) for f in found)
    )
    # Step 0 is dumped again each time that the kernel is only looked at.
    compiled = [files for files in kernels if files[-1].step != 0]
    symbols = {_name(files) for files in compiled} | {files[0].kernel for files in compiled}
    others = {_name(files): files for files in kernels if files[-1].step == 0 and _name(files) not in symbols}
    return [_listing(directory, files) for files in (*compiled, *others.values())]


def _by_kernel(files: Sequence[_File]) -> list[list[_File]]:
    """The files of one compile share their time. Where they do not, their steps follow each other."""
    kernels: list[list[_File]] = []
    by_time: dict[tuple[int, str], list[_File]] = {}
    latest: dict[str, list[_File]] = {}
    for file in files:
        own = by_time.get((file.time, file.kernel)) if file.pass_name else None
        previous = latest.get(file.kernel)
        if own is None and file.pass_name and previous and file.step in (-1, previous[-1].step + 1):
            own = previous
        if own is None:
            kernels.append(own := [])
        own.append(file)
        by_time[file.time, file.kernel] = latest[file.kernel] = own
    return kernels


def _name(files: Sequence[_File]) -> str:
    kernel = files[0].kernel
    return kernel if kernel not in ("", "anonymous") else name_of(read_text(files[0].path)) or "anonymous"


def _listing(directory: Path, files: Sequence[_File]) -> Listing:
    name, size = _name(files), files[0].path.stat().st_size
    return Listing(name, directory, _COMPILER, "complete", 0, size, partial(_open, name, directory, files))


def _open(name: str, directory: Path, files: Sequence[_File]) -> Compile:
    snapshots = SnapshotFiles({".txt": MLIR, ".mlir": MLIR})
    first = snapshots.get(files[0].path)
    steps = [Step(file.pass_name, after=snapshots.get(file.path)) for file in files if file.pass_name]
    passes = tuple(linked(steps, None if files[0].pass_name else first))
    missing = tuple(
        f"{directory}: step {earlier.step + 1:04} is not in the dump, so its changes count as the next's"
        for earlier, later in pairwise(files)
        if later.step > earlier.step + 1
    )
    return Compile(name, directory, _COMPILER, first, passes, marks_end=False, missing=missing)
