"""Compressed and archived input in the forms that parallel compressors write, and logs in each encoding."""

import bz2
import gzip
import io
import lzma
import struct
import sys
import tarfile
from pathlib import Path

import pytest
from xopen import xopen

from irlens_instrument.dumps.text import read_in_pieces, read_text
from support import DATA, EXAMPLES, cli, cli_json, refusal

TINY = (EXAMPLES / "tiny-hlo.txt").read_bytes()


def zstd(data):
    with xopen("frame.zst", "wb", threads=0) as file:
        file.write(data)
    return Path("frame.zst").read_bytes()


def pzstd(data):
    """Before each frame is a skippable one with its size."""
    frame = zstd(data)
    return struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame


COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd, "zstd": pzstd}


def in_members(data, suffix):
    middle = len(data) // 2
    return COMPRESSORS[suffix](data[:middle]) + COMPRESSORS[suffix](data[middle:])


def tarred(directory):
    with tarfile.open("plain.tar", "w") as archive:
        archive.add(directory, "d")
    return Path("plain.tar").read_bytes()


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_stream_of_several_members_is_read_whole(suffix, monkeypatch):
    packed = in_members(TINY, suffix)
    Path("packed").write_bytes(packed)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    assert cli("skeleton", "packed").out == cli("-").out == (DATA / "tiny-hlo.all.txt").read_text()
    assert "".join(read_in_pieces(Path("packed"))) == TINY.decode()
    Path("packed").write_bytes(packed[:-9])
    assert "cannot be decompressed" in refusal("skeleton", "packed")


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_compressed_tar_with_hard_links_is_the_dump_that_it_holds(suffix, dump):
    original = dump("format_1_later_tvm")
    assert any(path.stat().st_nlink > 1 for path in original.rglob("*.py"))
    packed = in_members(tarred(original), suffix)
    Path(f"sent.tar.{suffix}").write_bytes(packed)
    assert cli_json("passes", f"sent.tar.{suffix}")["passes"] == cli_json("passes", original)["passes"]
    Path(f"cut.tar.{suffix}").write_bytes(packed[: len(packed) * 3 // 4])
    assert "cannot be unpacked" in refusal("passes", f"cut.tar.{suffix}")
    Path("unnamed").write_bytes(packed)
    assert "this is a tar archive" in refusal("passes", "unnamed")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("start", ["", "\x1b(B\x1b[m", "é" * 40_000], ids=["plain", "coloured", "accents"])
def test_a_long_log_is_read_as_it_was_written_wherever_its_first_accent_comes(encoding, start):
    text = f"# {start}\n" + TINY.decode() * 400 + "// josé “größe” €\n"
    Path("log").write_text(text, encoding=encoding, newline="\r\n")
    assert "".join(read_in_pieces(Path("log"))) == read_text(Path("log")) == text
