"""The logs of passes that XLA's emitters write on request, one for each kernel and pipeline."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

_PIPELINES = {"mlir-passes.log": "mlir-fusion"} | {
    f"{name}.txt": name for name in ("xtile-to-triton", "triton-to-llvm")
}
"""By the end of a log's name, the word for it in `xla_dump_emitter_re`. A kernel goes through them in this order."""
REGEX = f"^({'|'.join(_PIPELINES.values())})$"


def pipeline_of(name: str) -> str | None:
    """The word that makes XLA write a file. None for a file that is no such log."""
    return next((word for ending, word in _PIPELINES.items() if name.endswith(f".{ending}")), None)


def by_kernel(files: Mapping[str, Path], module: str) -> dict[str, list[Path]]:
    """The logs of one module."""
    logs: dict[str, list[Path]] = {}
    for ending in _PIPELINES:
        pattern = re.compile(rf"(?:(?:\d+\.)?module_\d+\.)?{re.escape(module)}\.(.+)\.{re.escape(ending)}")
        for path in sorted(files.values()):
            if name := pattern.fullmatch(path.name):
                logs.setdefault(as_symbol(name[1]), []).append(path)
    return logs


def as_symbol(name: str) -> str:
    """Some logs have the name of the instruction, and others that of its kernel."""
    return re.sub(r"\W", "_", name)
