"""Reading what TileLang writes with `TL_LOWER_TRACE`: `<run>/<phase>/NN_<pass>_before.tir` and `..._after.tir`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from irlens_instrument.compilers.steps import Step
from irlens_instrument.compilers.tvm.compiles import compiles_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.passes import Role
from irlens_instrument.dumps.snapshot import SnapshotFiles
from irlens_instrument.errors import InputError

_FILE = re.compile(r"(\d{1,9})_(.+)_before\.tir")
_ABOVE_A_RUN = ("", "run_*/", ".run_records/*/", "*/.run_records/*/", "lower_trace_dir/*/.run_records/*/")


def read(directory: Path) -> list[Compile]:
    """`directory` is a phase, a run, or any of the directories above a run."""
    runs: dict[Path, list[Path]] = {}
    for pattern in ("", *(f"{above}*/" for above in _ABOVE_A_RUN)) if directory.is_dir() else ():
        for file in sorted(directory.glob(f"{pattern}*_before.tir")):
            if _FILE.fullmatch(file.name):
                runs.setdefault(file.parent.parent if pattern else directory, []).append(file)
    return [compile for run, files in runs.items() for compile in _compiles(run, files)]


def _compiles(run: Path, inputs: list[Path]) -> Iterator[Compile]:
    files = SnapshotFiles({})
    steps: list[Step] = []
    code: dict[str, Path] = {}
    numbers = {file: int(file.name.partition("_")[0]) for file in inputs}
    for before in sorted(inputs, key=numbers.__getitem__):
        stem = before.name.removesuffix("_before.tir")
        name, after = stem.partition("_")[2], before.with_name(f"{stem}_after.tir")
        if (source := after.with_suffix(".cpp")).exists():
            code[f"{name.removeprefix('codegen_')}.cc" if len(code) < 2 else f"{stem}.cc"] = source
        elif not after.exists():
            raise InputError(f"{before}: {after.name} is missing beside it. Copy the whole trace.")
        elif before.stat().st_size:
            # A pass that threw has an empty output, and so have the passes around it.
            output = files.get(after) if after.stat().st_size else None
            phase = "" if before.parent.name == "unscoped" else before.parent.name
            step = Step(name, files.get(before), output, output is None, pipeline=phase)
            failed = steps[-1] if steps and steps[-1].is_failed else None
            (failed.nested if failed else steps).append(step)
    lacking = max(numbers.values()) + 1 - len(set(numbers.values()))
    missing = (f"{run}: {lacking} of the passes that it numbers are not in the trace",) if lacking else ()
    compiles = compiles_of(steps, run, "outer-first")
    roles: Mapping[str, Role] = dict.fromkeys(code, "code")
    for compile in compiles:
        own = replace(compile, compiler="tilelang", missing=missing)
        yield replace(own, artifacts=code, roles=roles) if len(compiles) == 1 else own
