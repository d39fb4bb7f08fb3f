"""Turning a file into text, however it was saved."""

from __future__ import annotations

import codecs
import io
import sys
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from irlens_instrument.errors import InputError

MAX_BYTES = 1 << 30
"""The largest file that is read, before or after decompression."""

_CHUNK = 1 << 24
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\x00": "lzma", b"BZh9": "bz2"}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CONTROLS = bytes([*range(7), 8, *range(14, 27), *range(28, 32)])


def read_text(path: Path) -> str:
    """The file's text with Unix newlines. `-` is standard input."""
    return decode(read_bytes(path), origin_of(path))


def read_bytes(path: Path) -> bytes:
    """The file's content, decompressed."""
    origin = origin_of(path)
    try:
        if str(path) == "-":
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
    module = next((module for magic, module in _COMPRESSIONS.items() if data.startswith(magic)), None)
    return _decompressed(data, module, origin) if module else data


def origin_of(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def decode(data: bytes, origin: str) -> str:
    encoding = _encoding(data[:4096], origin)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        cut_short = error.end == len(data) or encoding != "utf-8"
        text = data.decode(encoding if cut_short else "cp1252", errors="replace")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text


def _read_stream(stream: BinaryIO) -> bytes:
    """Up to the limit and a little more."""
    return b"".join(islice(iter(lambda: stream.read(_CHUNK), b""), MAX_BYTES // _CHUNK + 1))


def _encoding(head: bytes, origin: str) -> str:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    for encoding, high, low in (("utf-16-le", head[1::2], head[::2]), ("utf-16-be", head[::2], head[1::2])):
        if len(high) > 4 and high.count(0) > 0.9 * len(high) and 0 not in low:
            return encoding
    if head.startswith(b"ML\xefR"):
        raise InputError(f"{origin}: this is MLIR bytecode. Print it as text first, with `as_text()` in JAX.")
    controls = len(head) - len(head.translate(None, _CONTROLS))
    if controls > 1 + len(head) // 100:
        raise InputError(
            f"{origin}: this is binary, not text. If it is an HLO proto, dump again with "
            "--xla_dump_hlo_as_text in XLA_FLAGS."
        )
    return "utf-8-sig" if head.startswith(codecs.BOM_UTF8) else "utf-8"


def _decompressed(data: bytes, module: str, origin: str) -> bytes:
    def stream() -> BinaryIO:
        opened: BinaryIO = import_module(module).open(io.BytesIO(data))
        return opened

    try:
        # Measure before keeping much, so that a small file cannot take all memory only to be refused.
        size, kept, source = 0, [], stream()
        while chunk := source.read(_CHUNK):
            size += len(chunk)
            _check_size(size, origin)
            kept += [chunk] if size <= 4 * _CHUNK else []
        return b"".join(kept) if size <= 4 * _CHUNK else stream().read()
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each decompressor has exceptions of its own.
        raise InputError(f"{origin}: cannot be decompressed: {error}. Copy it again.") from error


def _check_size(size: int, origin: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{origin}: larger than {MAX_BYTES >> 30} GiB, which is the limit for one file.")
