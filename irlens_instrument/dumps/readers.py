"""The registry of readers, and finding the one for a path."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from irlens_instrument.compilers.mlir import mosaic, pass_log, pass_tree, triton_stages
from irlens_instrument.compilers.tvm import dump_ir, lower_trace, print_log
from irlens_instrument.compilers.xla import reader as xla
from irlens_instrument.dumps import layout, manifest, numbered
from irlens_instrument.dumps.compilers import completed
from irlens_instrument.dumps.inputs import listings_in_file
from irlens_instrument.dumps.locations import PREFIX, contents, files_below, is_stray
from irlens_instrument.dumps.model import Compile, Listing, Reader, Recording
from irlens_instrument.dumps.no_dump import no_dump
from irlens_instrument.dumps.unrecorded import Unrecorded, losses, read_unrecorded
from irlens_instrument.errors import InputError
from irlens_instrument.registry import Registry

LOG_READERS = (pass_log.READER, print_log.READER)
READERS = Registry(
    "irlens.readers",
    Reader,
    [
        Reader("manifest", manifest.listings),
        Reader("xla", xla.listings),
        *LOG_READERS,
        mosaic.READER,
        lower_trace.READER,
        pass_tree.READER,
        dump_ir.READER,
        triton_stages.READER,
        # It takes any numbered files, and so comes last.
        numbered.READER,
    ],
)
_MAX_DEPTH = 3
_MOST_FILES = 16


def read_dump(path: Path) -> Recording:
    """`path` is a directory or an archive."""
    directory = path
    if not path.is_dir():
        from irlens_instrument.dumps.archives import unpack

        directory = unpack(path)
    problems: list[str] = []
    unrecorded: list[Unrecorded] = []
    listings = _listings(directory, problems, unrecorded, 0)
    if not listings:
        problems += (f"{loss}, and has no other." for loss in losses(path, unrecorded))
    if not listings and not problems and directory != path:
        listings = _files_of_ir(directory, path)
    if not listings:
        raise InputError(problems[0] if problems else no_dump(directory, path))
    return Recording(path, tuple(listings), tuple(f"left out {problem}" for problem in problems), tuple(unrecorded))


def _files_of_ir(directory: Path, archive: Path) -> list[Listing]:
    """An archive may only be a way to attach a file or two."""
    files = {
        name: path for name, path in sorted(files_below(directory).items()) if not any(map(is_stray, name.split("/")))
    }
    if len(files) > _MOST_FILES:
        return []
    found = (listings_in_file(path, f"{archive}/{name}") for name, path in files.items())
    return [listing for listings in found for listing in listings]


def read_with(readers: Iterable[Reader], path: Path) -> list[Listing]:
    """The compiles that the first reader to recognize `path` finds in it."""
    for reader in readers:
        with READERS.running(reader):
            found = [_completing(each) for each in reader.read(path) or ()]
        if found:
            return found
    return []


def _completing(found: Compile | Listing) -> Listing:
    listing = Listing.of(found) if isinstance(found, Compile) else found
    return replace(listing, open=lambda: completed(listing.open()))


def _listings(directory: Path, problems: list[str], unrecorded: list[Unrecorded], depth: int) -> list[Listing]:
    """One damaged compile does not keep the others from being read."""
    try:
        files, folders = contents(directory)
        unrecorded += read_unrecorded(directory)
        dumps = [name for name in folders if name.startswith(PREFIX)]
        is_recorded = dumps or (layout.MANIFEST in files and directory.name.startswith(PREFIX))
        # The plugins come first, since the built-in readers claim any directory of numbered files.
        readers = READERS.built_in if is_recorded else [*READERS.plugins, *READERS.built_in]
        if found := read_with(readers, directory):
            return found
    except InputError as error:
        problems.append(str(error))
        return []
    except OSError as error:
        problems.append(f"{error.filename or directory}: cannot be read: {error.strerror}.")
        return []
    # Unpacking often wraps a dump in one more directory.
    inner = (dumps or (folders if len(folders) == 1 else [])) if depth < _MAX_DEPTH else []
    return [listing for name in inner for listing in _listings(directory / name, problems, unrecorded, depth + 1)]
