"""Unpacking a dump that was zipped or tarred, into a directory that goes away at exit."""

from __future__ import annotations

import shutil
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from irlens_instrument.dumps import compression
from irlens_instrument.dumps.scratch import scratch_directory
from irlens_instrument.errors import InputError

MAX_BYTES = 16 << 30
MAX_FILES = 200_000


def unpack(archive: Path) -> Path:
    top = scratch_directory() / archive.name.partition(".")[0]
    top.mkdir(exist_ok=True)
    total = 0
    try:
        for count, (name, size, source) in enumerate(_members(archive, top)):
            total += size
            if total > MAX_BYTES or count > MAX_FILES:
                raise InputError(
                    f"{archive}: it holds more than {MAX_BYTES >> 30} GiB or {MAX_FILES} files, which is the "
                    "limit for an archive. Unpack it yourself."
                )
            target = _place(name, archive, top)
            target.parent.mkdir(parents=True, exist_ok=True)
            with source, target.open("wb") as file:
                shutil.copyfileobj(source, file)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each format and decompressor has exceptions of its own.
        raise InputError(f"{archive}: cannot be unpacked: {' '.join(str(error).split())}.") from error
    return top


def _place(name: str, archive: Path, top: Path) -> Path:
    parts = PurePosixPath(name.replace("\\", "/").lstrip("/")).parts
    if ".." in parts or any(":" in part[:2] for part in parts):
        raise InputError(f"{archive}: the member {name!r} lies outside the archive.")
    return top.joinpath(*parts)


def _members(archive: Path, top: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, zipped.open(entry)
        return
    with compression.opened(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as tarred:
        for member in tarred:
            if member.isfile() and (source := tarred.extractfile(member)):
                yield member.name, member.size, source
            elif member.islnk():
                # A compressed stream cannot go back, but what a hard link names has been unpacked already.
                twin = _place(member.linkname, archive, top)
                # tar makes a file that it is given twice a link to itself.
                if twin != _place(member.name, archive, top):
                    yield member.name, twin.stat().st_size, twin.open("rb")
        # The checksum follows the padding at the end.
        stream.read(1 << 20)
