"""Turning a file into text, however it was saved."""

from __future__ import annotations

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from irlens_instrument.errors import InputError

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

MAX_BYTES = 1 << 30
"""The largest file that is read, before or after decompression."""

_CHUNK = 1 << 24
_PIECE = 1 << 20
_HEAD = 1 << 16
_READ_AT_ONCE = 4 * _CHUNK
# Where several can decode a file, the lowest number wins. The library's own ranking goes by how much a text looks
# like prose, and so takes IR in UTF-8 for cp1252. It tries the first two only after a byte-order mark.
_ENCODINGS = {"utf_32": 0, "utf_16": 0, "utf_8": 1, "cp1252": 2, "latin_1": 3, "utf_16_le": 4, "utf_16_be": 4}
_MESS = 2.0
"""How far from prose a text may be, on charset-normalizer's scale. IR is below this, and misread UTF-16 far above."""
_CONTROLS = re.compile(r"[\x00-\x06\x08\x0e-\x1a\x1c-\x1f]")


def read_text(path: Path) -> str:
    """The file's text with Unix newlines. `-` is standard input."""
    return decode(read_bytes(path), origin_of(path))


def read_fresh(path: Path) -> str:
    """The text of a file that a compiler has just written. Unlike `read_text`, it imports nothing into the program."""
    return path.read_text(encoding="utf-8", errors="replace")


def read_bytes(path: Path) -> bytes:
    """The file's content, decompressed."""
    origin = origin_of(path)
    try:
        if str(path) == "-":
            if sys.stdin is None:
                raise InputError("standard input is closed. Pipe the IR into irlens, or name a file.")
            data = _read_stream(sys.stdin.buffer)
        else:
            size = path.stat().st_size
            _check_size(size, origin)
            with path.open("rb") as file:
                # A pipe, as from `<(command)`, has no size.
                data = file.read(size + 1) if size else _read_stream(file)
    except OSError as error:
        raise InputError(f"{origin}: cannot be read: {error.strerror or error}.") from error
    _check_size(len(data), origin)
    return _decompressed(data, origin)


def read_start(path: Path) -> str:
    """The first lines of a regular file, at little cost however long they are."""
    return next(read_in_pieces(path, longest_line=_HEAD), "")


def read_in_pieces(path: Path, longest_line: int = MAX_BYTES) -> Iterator[str]:
    """The text of a regular file, some whole lines at a time. The first piece is short, and tells the encoding."""
    try:
        with _opened(path) as stream:
            head = stream.read(_HEAD)
        # Cut between two characters, in any of the encodings.
        while len(head) > _HEAD // 2 and len(head) % 4 == 0 and max(head[-4:]) > 127:
            head = head[:-4]
        encoding = _best_match(head, str(path)).encoding
        with _opened(path) as stream, io.TextIOWrapper(stream, encoding, "replace", "\n") as lines:
            piece = lines.read(_HEAD).removeprefix("\ufeff")
            while piece:
                yield _with_unix_newlines(piece + lines.readline(longest_line))
                piece = lines.read(_PIECE)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each decompressor has exceptions of its own.
        verb = "read" if isinstance(error, OSError) and error.strerror else "decompressed"
        raise InputError(f"{path}: cannot be {verb}: {getattr(error, 'strerror', None) or error}.") from error


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    from xopen import xopen

    # Opened by its number, a file has no name, so that its content alone tells how it is compressed.
    with (
        open(os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb") as file,
        xopen(file, "rb", threads=0) as stream,
    ):
        yield stream


def origin_of(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def decode(data: bytes, origin: str) -> str:
    return _with_unix_newlines(str(_best_match(data, origin)))


def _with_unix_newlines(text: str) -> str:
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _best_match(data: bytes, origin: str) -> CharsetMatch:
    from charset_normalizer import from_bytes

    if data.startswith(b"ML\xefR"):
        raise InputError(f"{origin}: this is MLIR bytecode. Print it as text first, with `as_text()` in JAX.")
    if data.startswith(b"PK\3\4"):
        raise InputError(f"{origin}: this is a zip archive. Give it a name that ends in .zip, or unpack it.")
    matches = from_bytes(data, cp_isolation=list(_ENCODINGS), threshold=_MESS, preemptive_behaviour=False)
    match = min(matches, key=lambda match: _ENCODINGS[match.encoding], default=None)
    head = str(match or "")[:4096]
    if match is None or len(_CONTROLS.findall(head)) > 1 + len(head) // 100:
        raise InputError(
            f"{origin}: this is binary, not text. If it is an HLO proto, dump again with "
            "--xla_dump_hlo_as_text in XLA_FLAGS."
        )
    return match


def _read_stream(stream: BinaryIO) -> bytes:
    """Up to the limit and a little more."""
    return b"".join(islice(iter(lambda: stream.read(_CHUNK), b""), MAX_BYTES // _CHUNK + 1))


def _decompressed(data: bytes, origin: str) -> bytes:
    from xopen import xopen

    def stream() -> BinaryIO:
        # With no name it goes by the content, and with no threads it starts no program.
        return xopen(io.BytesIO(data), "rb", threads=0)

    try:
        # Measure before keeping much, so that a small file cannot take all memory only to be refused.
        source = stream()
        content = source.read(_READ_AT_ONCE)
        size = len(content)
        while size <= MAX_BYTES and (chunk := source.read(_CHUNK)):
            size += len(chunk)
        _check_size(size, origin)
        return content if size == len(content) else stream().read()
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each decompressor has exceptions of its own.
        raise InputError(f"{origin}: cannot be decompressed: {error}. Copy it again.") from error


def _check_size(size: int, origin: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{origin}: larger than {MAX_BYTES >> 30} GiB, which is the limit for one file.")
