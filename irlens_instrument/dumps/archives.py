"""Unpacking a dump that was zipped or tarred, into a directory that goes away at exit."""

from __future__ import annotations

import shutil
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from irlens_instrument.dumps.scratch import scratch_directory
from irlens_instrument.errors import InputError

MAX_BYTES = 16 << 30
MAX_FILES = 200_000


def unpack(archive: Path) -> Path:
    top = scratch_directory() / archive.name.partition(".")[0]
    top.mkdir(exist_ok=True)
    total = 0
    try:
        for count, (name, size, source) in enumerate(_members(archive)):
            total += size
            if total > MAX_BYTES or count > MAX_FILES:
                raise InputError(
                    f"{archive}: it holds more than {MAX_BYTES >> 30} GiB or {MAX_FILES} files, which is the "
                    "limit for an archive. Unpack it yourself."
                )
            parts = PurePosixPath(name.replace("\\", "/").lstrip("/")).parts
            if ".." in parts or any(":" in part[:2] for part in parts):
                raise InputError(f"{archive}: the member {name!r} lies outside the archive.")
            target = top.joinpath(*parts)
            target.parent.mkdir(parents=True, exist_ok=True)
            with source, target.open("wb") as file:
                shutil.copyfileobj(source, file)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each format and decompressor has exceptions of its own.
        raise InputError(f"{archive}: cannot be unpacked: {' '.join(str(error).split())}.") from error
    return top


def _members(archive: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, zipped.open(entry)
        return
    with tarfile.open(archive) as tarred:
        sizes: dict[str, int] = {}
        for member in tarred:
            if (member.isfile() or member.islnk()) and (source := tarred.extractfile(member)):
                sizes[member.name] = sizes.get(member.linkname, member.size)
                yield member.name, sizes[member.name], source
