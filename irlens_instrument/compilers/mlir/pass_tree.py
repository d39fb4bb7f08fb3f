"""Reading the directories of `--mlir-print-ir-tree-dir`: `builtin_module_m/func_func_f/0_1_cse.mlir`, ..."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from irlens_instrument.compilers.logs import Section, sections
from irlens_instrument.compilers.mlir.compiles import listings_of
from irlens_instrument.compilers.mlir.dumps import HEADER
from irlens_instrument.dumps.locations import COMPRESSED, contents, files_below
from irlens_instrument.dumps.model import Listing
from irlens_instrument.errors import InputError

_FILE = re.compile(rf"((?>(?:\d{{1,9}}_)+)).*\.mlir{COMPRESSED}")
_MODULE = "builtin_module_"


def read(directory: Path) -> list[Listing]:
    """`directory` is the one that the flag named, or any of those in it."""
    files, folders = contents(directory) if directory.is_dir() else ([], [])
    first = next(filter(_FILE.fullmatch, sorted(files)), None)
    if directory.resolve().name.startswith(_MODULE) or (first and next(sections(directory / first, HEADER), None)):
        return listings_of(_sections(directory), directory)
    return [listing for name in folders if name.startswith(_MODULE) for listing in read(directory / name)]


def _sections(top: Path) -> Iterator[Section]:
    """A file's name counts the dumps of each operation around its own, and then those of its own."""
    order: dict[Path, list[tuple[int, str]]] = {}
    for name, path in files_below(top).items():
        if found := _FILE.fullmatch(path.name):
            counts, folders = list(map(int, found[1].split("_")[:-1])), [*name.split("/")[:-1], ""]
            order[path] = list(zip(counts, [""] * (len(counts) - len(folders)) + folders, strict=False))
    _check_counts(order)
    for path in sorted(order, key=order.__getitem__):
        found_sections = [each._replace(origin=str(path)) for each in sections(path, HEADER)]
        if not found_sections:
            raise InputError(
                f"{path}: it lacks the line `// -----// IR Dump ...` that MLIR writes. Copy the dump again."
            )
        yield from found_sections


def _check_counts(order: dict[Path, list[tuple[int, str]]]) -> None:
    last: dict[Path, Path] = {}
    for path in sorted(order, key=order.__getitem__):
        if earlier := last.get(path.parent):
            step = order[path][-1][0] - order[earlier][-1][0]
            if step > 1:
                raise InputError(
                    f"{path.parent}: a file is missing between {earlier.name} and {path.name}. Copy the whole dump."
                )
            if order[path] == order[earlier]:
                raise InputError(
                    f"{path.parent}: {earlier.name} and {path.name} are from two runs. Dump into an empty directory."
                )
        last[path.parent] = path
