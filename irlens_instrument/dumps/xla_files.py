"""The names of the files in an `--xla_dump_to` directory."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

PIPELINE_START = "pipeline-start"
PIPELINE_END = "pipeline-end"

MODULE_FILE = re.compile(r"(?:\d++\.)?module_(\d{1,9})\.(.+)")

_TEXT = r"\.txt(?:\.gz|\.xz)?"
_NAME = r"(?:(?P<name>.*?)\.)??(?:cl_\d++\.)?"
_STEP = re.compile(rf"{_NAME}(?P<number>\d{{4,9}})\.(?P<rest>.+\..+?){_TEXT}")
_BETWEEN = re.compile(r"(.*?)\.after_(.*?)\.before_(.*)")
_FIRST = re.compile(rf"{_NAME}before_optimizations{_TEXT}")
# The prefix is the target: `cpu_`, `gfx950_gpu_`, `sm_9.0a_gpu_`.
_LAST = re.compile(rf"{_NAME}(?P<target>sm_\d+\.\d\w*_|[^.]*_)?after_optimizations{_TEXT}")
_CODE = re.compile(r"ir-with-opt[^/]*\.ll$|\.ptx$")


class Step(NamedTuple):
    """A snapshot between two passes of a pipeline. One that a pass wrote itself has no `before`."""

    number: int
    pipeline: str
    after: str
    before: str | None
    path: Path
    seconds: float | None = None


@dataclass
class ModuleFiles:
    name: str
    first: Path | None = None
    last: Path | None = None
    target: str | None = None
    steps: list[Step] = field(default_factory=list)
    others: dict[str, Path] = field(default_factory=dict)
    """By their name in the directory."""

    def other(self, ending: str) -> Path | None:
        return next((path for name, path in self.others.items() if name.endswith(ending)), None)


def modules(files: Mapping[str, Path]) -> list[ModuleFiles]:
    """The modules that have IR as text, in the order of their numbers. `files` is by relative name."""
    by_number: dict[int, ModuleFiles] = {}
    for name, path in sorted(files.items()):
        part = next(filter(None, map(MODULE_FILE.fullmatch, name.split("/"))), None)
        if part:
            module = by_number.setdefault(int(part[1]), ModuleFiles(""))
            if "/" in name or not _add_snapshot(module, part[2], path):
                module.others[name] = path
    found: list[ModuleFiles] = []
    for number, module in sorted(by_number.items()):
        module.steps.sort()
        if not (module.first or module.steps or module.last):
            continue
        module.name = module.name or f"module_{number:04}"
        if found and _continues(found[-1], module):
            earlier = found[-1]
            earlier.steps += module.steps
            earlier.others |= module.others
            earlier.last, earlier.target = module.last, module.target
        else:
            found.append(module)
    return found


def parse_step(name: str, path: Path) -> Step | None:
    """`name` is what follows `module_NNNN.`."""
    step = _STEP.fullmatch(name)
    if step is None or _FIRST.fullmatch(name) or (_LAST.fullmatch(name) and ".before_" not in name):
        return None
    if between := _BETWEEN.fullmatch(step["rest"]):
        return Step(int(step["number"]), between[1], between[2], between[3], path)
    owner, _, moment = step["rest"].partition(".")
    return Step(int(step["number"]), owner, moment.removeprefix("after_"), None, path)


def as_artifacts(files: Mapping[str, Path], module: str) -> dict[str, Path]:
    """The files by their names without the module's number and name, which differ from run to run."""
    prefix = re.compile(rf"(?:\d+\.)?module_\d+\.{re.escape(module)}(?:\.cl_\d+)?(?:\.|$)")
    return {
        "/".join(filter(None, [prefix.sub("", part, count=1) for part in name.split("/")])) or name: path
        for name, path in files.items()
    }


def generated_code(names: Mapping[str, Path]) -> tuple[str, ...]:
    """The PTX if there is any, else the optimized LLVM IR."""
    code = sorted(name for name in names if _CODE.search(name))
    return tuple([name for name in code if name.endswith(".ptx")] or code)


def _add_snapshot(module: ModuleFiles, name: str, path: Path) -> bool:
    if step := parse_step(name, path):
        module.steps.append(step)
        match = _STEP.fullmatch(name)
    elif match := _FIRST.fullmatch(name):
        module.first = path
    elif match := _LAST.fullmatch(name):
        module.last, module.target = path, (match["target"] or "").rstrip("_") or None
    if match:
        module.name = module.name or match["name"] or ""
    return match is not None


def _continues(earlier: ModuleFiles, later: ModuleFiles) -> bool:
    """On TPU, one compile can go on under a second module number."""
    return earlier.name == later.name and earlier.last is None and later.first is None
