"""Reading a directory of numbered snapshots: `00_frontend.py`, `01_<Pass>.py`, or `0.lower.py`, `1.fuse.py`, ..."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from irlens_instrument.compilers.steps import Step
from irlens_instrument.compilers.tvm.forks import passes_of
from irlens_instrument.dumps.locations import COMPRESSED, PREFIX, contents
from irlens_instrument.dumps.model import UNKNOWN, Compile, Listing
from irlens_instrument.dumps.passes import CompileStatus
from irlens_instrument.dumps.snapshot import SnapshotFiles
from irlens_instrument.dumps.text import read_text
from irlens_instrument.errors import InputError
from irlens_instrument.ir.foreign import PYTHON_SOURCE
from irlens_instrument.ir.languages import LANGUAGES, TEXT, language_of
from irlens_instrument.ir.script.language import PYTHON, is_program

_FILE = re.compile(rf"(.*?[._-])??(\d{{1,9}})(?:[._ -]++(?:(before|after)[._-])?(.+?))??(\.\w++){COMPRESSED}")
_INPUTS = ("frontend", "input", "initial", "original", "source")
_TEXTS = (".txt", ".tir", ".ir")


class _File(NamedTuple):
    name: str
    prefix: str
    number: int
    is_before: bool
    step: str
    suffix: str


def read(directory: Path) -> list[Listing]:
    files, folders = contents(directory) if directory.is_dir() else ([], [])
    if any(name.startswith(PREFIX) for name in folders):
        return []
    found = [
        _File(name, match[1] or "", int(match[2]), match[3] == "before", match[4] or f"step-{match[2]}", match[5])
        for name in sorted(files)
        if (match := _FILE.fullmatch(name))
    ]
    snapshots = sorted(_snapshots(found), key=lambda file: (file.number, not file.is_before))
    is_ours = directory.resolve().name.startswith(PREFIX)
    if not snapshots or not (is_ours or snapshots[0].step == "frontend" or _are_steps(directory, snapshots)):
        return []
    if is_ours and (snapshots[0].number, snapshots[0].step) != (0, "frontend"):
        raise InputError(
            f"{directory}: there is no 00_frontend file, the IR before the first pass. Copy the whole dump."
        )
    _check_numbers(directory, snapshots)
    logs = {file.number: file for file in found if file.suffix == ".log" and file.prefix == snapshots[0].prefix}
    # A last pass that left a log and no IR did not finish.
    status: CompileStatus = "failed" if snapshots[-1].number + 1 in logs else "complete"
    name = directory.resolve().name.removeprefix("passes_dump_")
    size = (directory / snapshots[0].name).stat().st_size
    return [
        Listing(name, directory, UNKNOWN, status, 0, size, partial(_open, name, directory, snapshots, logs, status))
    ]


def _snapshots(files: Sequence[_File]) -> list[_File]:
    """Generated code or notes may lie beside them. So the languages that have passes come first, and then any text."""
    languages = [*(each for each in LANGUAGES.built_in if each.tree), *LANGUAGES.plugins]
    known = [suffix for language in languages for suffix in language.suffixes]
    for suffixes in (known, _TEXTS, [suffix for language in LANGUAGES for suffix in language.suffixes]):
        candidates = [file for file in files if file.suffix in suffixes]
        if prefixes := Counter(file.prefix for file in candidates):
            prefix = "" if "" in prefixes else prefixes.most_common(1)[0][0]
            own = [file for file in candidates if file.prefix == prefix]
            # Files that only end in a number are more often variants than steps.
            return own if not prefix or not any(file.step.startswith("step-") for file in own) else []
    return []


def _are_steps(directory: Path, files: Sequence[_File]) -> bool:
    """People number their scripts too."""
    if len(files) < 2 or files[0].suffix != ".py":
        return len(files) > 1
    text = read_text(directory / files[0].name)
    language = language_of(text)
    return language is not TEXT and not (language is PYTHON_SOURCE and is_program(text))


def _check_numbers(directory: Path, snapshots: Sequence[_File]) -> None:
    strides = {later.number - earlier.number for earlier, later in pairwise(snapshots)}
    stride = strides.pop() if len(snapshots) > 2 and strides in ({5}, {10}, {100}) else 1
    for earlier, later in pairwise(snapshots):
        if (earlier.number, earlier.is_before) == (later.number, later.is_before):
            raise InputError(
                f"{directory}: the number {later.number} is used twice, by {earlier.name} and {later.name}."
            )
        if later.number > earlier.number + stride:
            around = f"{earlier.name} and {later.name}"
            raise InputError(f"{directory}: {earlier.number + 1:02} is missing between {around}. Copy the whole dump.")


def _open(
    name: str, directory: Path, snapshots: Sequence[_File], logs: dict[int, _File], status: CompileStatus
) -> Compile:
    first = snapshots[0]
    # That a compiler numbered them shows that they are IR, also in a dialect of its own.
    is_own_dialect = language_of(read_text(directory / first.name), first.name) is PYTHON_SOURCE
    files = SnapshotFiles({first.suffix: PYTHON} if is_own_dialect else {})
    start = files.get(directory / snapshots[0].name) if snapshots[0].step.lower() in _INPUTS else None
    steps = list(_steps(directory, snapshots[1:] if start else snapshots, logs, files))
    if status == "failed":
        log, last = logs[snapshots[-1].number + 1], files.get(directory / snapshots[-1].name)
        steps.append(Step(log.step, last, is_failed=True, log=read_text(directory / log.name)))
    passes = passes_of(steps, start)
    return Compile(name, directory, UNKNOWN, start or passes[0].before, passes, status, marks_end=False)


def _steps(directory: Path, snapshots: Iterable[_File], logs: dict[int, _File], files: SnapshotFiles) -> list[Step]:
    steps: list[Step] = []
    for file in snapshots:
        snapshot = files.get(directory / file.name)
        if not file.is_before and steps and steps[-1].name == file.step and steps[-1].after is None:
            steps[-1].after = snapshot
        else:
            log = read_text(directory / logs[file.number].name) if file.number in logs else ""
            before, after = (snapshot, None) if file.is_before else (None, snapshot)
            steps.append(Step(file.step, before, after, log=log))
    return steps
