"""Opening a path that the user gave."""

from __future__ import annotations

import os
from pathlib import Path

from irlens_instrument.dumps import locations
from irlens_instrument.dumps.model import Compile, Listing, Recording
from irlens_instrument.dumps.pasted import modules_in
from irlens_instrument.dumps.text import origin_of, read_start, read_text
from irlens_instrument.errors import InputError
from irlens_instrument.ir.languages import has_built_in_suffix


def open_recording(path: Path | None) -> Recording:
    """Any dump, or a single file as a compile with no passes. By default, the newest dump here."""
    path = path or locations.newest(Path())
    is_dump = locations.is_dump(path)
    if is_dump or (os.path.isfile(path) and not has_built_in_suffix(path.name)):
        # The readers are imported only here, so that a file of IR opens at once.
        from irlens_instrument.dumps.readers import READERS, read_dump, read_with

        if is_dump:
            return read_dump(path)
        if found := read_with(READERS.plugins, path):
            return Recording(path, tuple(found))
    return Recording(path, tuple(listings_in_file(path, origin_of(path))))


def _names_passes(text: str) -> bool:
    return "// IR Dump " in text or "// *** IR Dump " in text or " Running Pass: " in text


def _listings_in_log(path: Path) -> list[Listing]:
    from irlens_instrument.dumps.readers import LOG_READERS, read_with

    return read_with(LOG_READERS, path)


def _saved(text: str, origin: str) -> Path:
    """A pipe can be read only once."""
    from irlens_instrument.dumps.scratch import scratch_directory

    copy = scratch_directory() / Path(origin).name
    copy.write_text(text, encoding="utf-8", errors="replace")
    return copy


def listings_in_file(path: Path, origin: str) -> list[Listing]:
    """The compiles in a log of passes. In any other file, each module is a compile with no passes."""
    is_regular = os.path.isfile(path)
    # A log may be too large to hold, so its start is looked at first.
    starts_as_log = is_regular and _names_passes(read_start(path))
    if starts_as_log and (found := _listings_in_log(path)):
        return found
    text = read_text(path)
    is_log = not starts_as_log and _names_passes(text)
    if is_log and (found := _listings_in_log(path if is_regular else _saved(text, origin))):
        return found
    if not text or text.isspace():
        raise InputError(f"{origin}: the file is empty.")
    pieces = modules_in(text, origin, path.name)
    unnamed = path.name if len(pieces) == 1 else "module"
    return [
        Listing.of(
            Compile(
                name or unnamed,
                path,
                snapshot.language.compiler_of(snapshot.text()),
                snapshot,
                level="final",
                lists_no_ops=False,
                process=rank,
            )
        )
        for name, snapshot, rank in pieces
    ]
