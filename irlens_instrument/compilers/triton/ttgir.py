"""Where in a compile Triton's own IR ends, and the conversion to LLVM begins."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache

from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.passes import ALL_PASSES
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.mlir.language import MLIR

_STAGE = "ttgir"
_ARTIFACT = f"kernel.{_STAGE}"
_TO_LLVM = re.compile(r"triton.*to-?llvm", re.IGNORECASE)
_TO_JUMPS = re.compile(r"scf-?to-?(?:cf|controlflow)", re.IGNORECASE)


@lru_cache(maxsize=64)
def to_last_ttgir(compile: Compile) -> Compile:
    """One that failed or stopped is left whole, since its end is what matters. A log does not name its stages."""
    passes = compile.passes
    if not compile.has_succeeded:
        return compile
    if [step.name for step in passes] == [ALL_PASSES] and _ARTIFACT in compile.artifacts:
        path = compile.artifacts[_ARTIFACT]
        return replace(compile, passes=(replace(passes[0], after=Snapshot(str(path), path, language=MLIR)),))
    staged = [number for number, step in enumerate(passes, 1) if step.stage == _STAGE]
    count = staged[-1] if staged else min(_before(compile, _TO_JUMPS), _before(compile, _TO_LLVM))
    return replace(compile, passes=passes[:count]) if 0 < count < len(passes) else compile


def stage_output(compile: Compile, name: str) -> Snapshot | None:
    if name != _STAGE or any(step.stage == name for step in compile.passes):
        return None
    passes = to_last_ttgir(compile).passes
    last = passes[-1].after if passes else compile.frontend
    return last if last and ".num-warps" in (text := last.text()) and "llvm.func" not in text else None


def laid_out(compile: Compile) -> Snapshot:
    """The last IR that still has Triton's ops, or else the final one."""
    passes = compile.passes
    count = _before(compile, _TO_LLVM)
    if count < len(passes):
        return passes[count].before
    return (passes[-1].after or passes[-1].before) if passes else compile.frontend


def _before(compile: Compile, name: re.Pattern[str]) -> int:
    """How many passes there are before the first of that name."""
    return next((number for number, step in enumerate(compile.passes) if name.search(step.name)), len(compile.passes))
