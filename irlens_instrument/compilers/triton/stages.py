"""Reading the directory of `TRITON_KERNEL_DUMP`, or Triton's cache: `<hash>/<kernel>.ttir`, `.ttgir`, `.llir`, ..."""

from __future__ import annotations

import json
from functools import partial
from itertools import pairwise
from pathlib import Path

from irlens_instrument.dumps.locations import contents
from irlens_instrument.dumps.model import Compile, Configuration, Listing
from irlens_instrument.dumps.passes import CompileStatus, Pass, Role
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.dumps.text import read_text
from irlens_instrument.errors import InputError
from irlens_instrument.ir.mlir.language import MLIR

_STAGES = ("source", "ttir", "glir", "ttgir")
"""Those in MLIR, in their order."""
_ASSEMBLY = ("ptx", "amdgcn")
_COMPILER = "triton"
_OPTIONS = (
    *("arch", "num_warps", "num_ctas", "num_stages", "maxnreg", "enable_fp_fusion", "debug", "triton_version"),
    *("waves_per_eu", "matrix_instr_nonkdim", "kpack"),
)


def read(directory: Path) -> list[Listing]:
    if not directory.is_dir():
        return []
    folders = [directory / name for name in contents(directory)[1]]
    # The names are hashes, so the order of the compiles shows only in the times.
    folders.sort(key=lambda folder: folder.stat().st_mtime_ns)
    return _kernels_in(directory) or [listing for folder in folders for listing in _kernels_in(folder)]


def _kernels_in(directory: Path) -> list[Listing]:
    kernels: dict[str, dict[str, Path]] = {}
    for path in sorted((*directory.glob("*.ttir"), *directory.glob("*.ttgir"))):
        beside = {stage: path.with_suffix(f".{stage}") for stage in (*_STAGES, "llir", *_ASSEMBLY, "sass")}
        kernels[path.stem] = {stage: file for stage, file in beside.items() if file.is_file()}
    is_dump = len(directory.resolve().name) > 30 or any(len(files) > 1 for files in kernels.values())
    return [_listing(name, directory, files) for name, files in kernels.items() if is_dump and not name.startswith(".")]


def _listing(name: str, directory: Path, files: dict[str, Path]) -> Listing:
    status: CompileStatus = "complete" if "ttgir" in files else "incomplete"
    size = next(iter(files.values())).stat().st_size
    return Listing(name, directory, _COMPILER, status, 0, size, partial(_open, name, directory, files, status))


def _open(name: str, directory: Path, files: dict[str, Path], status: CompileStatus) -> Compile:
    snapshots = {stage: Snapshot(str(path), path, language=MLIR) for stage, path in files.items() if stage in _STAGES}
    passes = tuple(
        Pass(stage, before, after, kind="synthetic") for (_, before), (stage, after) in pairwise(snapshots.items())
    )
    artifacts = {path.name: path for stage, path in files.items() if stage not in _STAGES}
    code = [stage for stage in _ASSEMBLY if stage in files] or ["llir"]
    roles: dict[str, Role] = {files[stage].name: "code" for stage in code if stage in files}
    missing = f"{directory}: it has each stage's output, and not the passes in a stage. MLIR_ENABLE_DUMP=1 prints those"
    return Compile(
        name,
        directory,
        _COMPILER,
        next(iter(snapshots.values())),
        passes,
        status,
        lists_no_ops=False,
        error="there is no .ttgir file" if status == "incomplete" else None,
        configuration=Configuration(some_options=_options(directory / f"{name}.json")),
        artifacts=artifacts,
        roles=roles,
        missing=(missing,),
    )


def _options(metadata: Path) -> dict[str, str]:
    """Only the cache has this file, in which the options are mixed with what the compile found out."""
    try:
        fields = json.loads(read_text(metadata)) if metadata.is_file() else None
    except (InputError, ValueError, RecursionError):
        return {}
    return {name: str(fields[name]) for name in _OPTIONS if name in fields} if isinstance(fields, dict) else {}
