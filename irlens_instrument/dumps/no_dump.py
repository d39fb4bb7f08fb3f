"""Saying what is in a directory that is no dump."""

from __future__ import annotations

from collections import Counter
from pathlib import Path, PurePath

from irlens_instrument.dumps.locations import contents
from irlens_instrument.ir.languages import TEXT, language_of_file
from irlens_instrument.phrases import counted, listed


def no_dump(directory: Path, shown: Path) -> str:
    """`shown` is the path that the user gave, which for an archive is not the directory."""
    files, folders = contents(directory)
    while not files and len(folders) == 1 and directory != shown and not (directory / folders[0]).is_symlink():
        files, folders = contents(directory := directory / folders[0])
    by_suffix = Counter(PurePath(name).suffix for name in files)
    found = [
        min(name for name in files if PurePath(name).suffix == suffix)
        if count == 1
        else f"{count} {suffix or 'other'} files"
        for suffix, count in sorted(by_suffix.items(), key=lambda each: (-each[1], each[0]))
    ]
    found += [f"{counted(len(folders), 'folder')} ({listed(folders, 3)})"] if folders else []
    if not found:
        return f"{shown}: this is no dump. It is empty."
    readable = [name for name in sorted(files) if language_of_file(name) is not TEXT or name.endswith((".log", ".txt"))]
    advice = (
        f"Name one file, such as {readable[0]}, or number the files in the order of their passes"
        if readable
        else "Name the folder that has the dump"
        if folders
        else "Record one with `irlens run SCRIPT`"
    )
    return f"{shown}: this is no dump. It has {listed(found, 6)}. {advice}."
