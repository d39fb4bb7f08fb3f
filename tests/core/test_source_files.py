"""A line of the user's program is shown only from the file that ran, or marked as unchecked."""

import json
import os
import shutil
import time
from dataclasses import replace
from pathlib import Path

import pytest

from irlens_instrument.dumps.inputs import open_recording
from irlens_instrument.dumps.source_files import SourceFiles, SourceLine
from irlens_instrument.ir.hlo.language import HLO
from support import script

MODEL = "def layer(x):\n    return x + 1  # größer\n"
LINE = "return x + 1  # größer"
RECORD = """
import irlens, os, sys
from irlens.plugin import MLIR, Snapshot, record_compile

def record(path, line=2):
    escaped = "".join(chr(byte) if byte < 128 else f"\\\\{byte:02X}" for byte in path.encode())
    text = f'module {{\\n}} loc(#loc)\\n#loc = loc("{escaped}":{line}:4)\\n'
    with irlens.trace("d"), record_compile("layer", "toy", Snapshot("", text, language=MLIR)):
        pass
"""


def recorded(directory, program="import model\nrecord(model.__file__)"):
    directory.mkdir(exist_ok=True)
    (directory / "model.py").write_text(MODEL, encoding="utf-8")
    time.sleep(0.02)
    assert script(RECORD + program, directory).err == ""
    return last_of(directory / "d")


def last_of(recording):
    return open_recording(recording).listings[-1].open()


def test_a_dump_has_a_digest_and_no_text(tmp_path):
    compile = recorded(tmp_path / "größe")
    model = tmp_path / "größe" / "model.py"
    assert list(compile.source_digests) == [str(model)]
    assert not any("x + 1" in path.read_text() for path in compile.path.iterdir())
    files = SourceFiles(compile)
    assert files.line(f"{model}:2") == SourceLine(LINE, True)
    assert [files.line(f"{model}:{line}") for line in ("0", "3", "?", "-1", "9" * 5000)] == [None] * 5
    model.unlink()
    assert files.line(f"{model}:1").text == "def layer(x):"
    assert SourceFiles(compile).line(f"{model}:1") is None


def test_a_moved_copy_with_other_line_endings_counts_and_an_edited_one_does_not(tmp_path):
    recorded(tmp_path / "there")
    shutil.move("there", "here")
    source, copy = f"{tmp_path}/there/model.py:2", Path("here/model.py")
    Path("model.py").write_text("another = 1\nprogram = 2\n")
    copy.write_text(MODEL, encoding="utf-8-sig", newline="\r\n")
    assert SourceFiles(last_of(Path("here/d"))).line(source) == SourceLine(LINE, True)
    copy.write_text(MODEL + "\n", encoding="utf-8")
    assert SourceFiles(last_of(Path("here/d"))).line(source) is None


@pytest.mark.parametrize(
    ("program", "is_trusted"),
    [
        ("import model\nwrite(text.replace('1', '2'))\nrecord(model.__file__)", False),
        ("import model\nwrite('\\n' + text)\nrecord(model.__file__)", False),
        ("import model\nwrite('def (')\nrecord(model.__file__)", False),
        ("import model\nrecord(model.__file__)\nwrite('\\n' + text)\nrecord(model.__file__)", False),
        ("import model\nwrite(text.replace('1', '2'))\nos.utime('model.py', (1, 1))\nrecord(model.__file__)", False),
        ("import model\nwrite(text + 'y = 1')\nrecord(model.__file__, 3)", False),
        ("write(text.replace('1', '2'))\nimport model\nrecord(model.__file__)", True),
        ("import model\nwrite(text + 'assert (1, 2)')\nrecord(model.__file__)", True),
        ("import model\nwrite(text)\nrecord(model.__file__)", True),
    ],
)
def test_a_file_that_was_written_meanwhile_is_trusted_only_if_it_is_what_runs(tmp_path, program, is_trusted):
    prelude = "import pathlib\ntext, write = open('model.py').read(), pathlib.Path('model.py').write_text\n"
    compile = recorded(tmp_path, prelude + program)
    (digest,) = compile.source_digests.values()
    assert (digest is not None) == is_trusted
    assert (SourceFiles(compile).line(f"{tmp_path}/model.py:2") is not None) == is_trusted


@pytest.mark.parametrize("path", ["'<string>'", "'<stdin>'", "os.path.abspath('model.py')", "'/site-packages/a.py'"])
def test_what_the_process_did_not_run_from_a_file_of_the_users_has_no_digest(tmp_path, path):
    assert recorded(tmp_path, f"record({path})").source_digests == {}


def test_a_notebooks_cell_is_shown_in_the_process_that_ran_it(tmp_path):
    program = """
import linecache, pathlib
from irlens_instrument.dumps.inputs import open_recording
from irlens_instrument.dumps.source_files import SourceFiles
linecache.cache["/cells/1.py"] = (12, None, ["x = 1\\n", "y = 2\\n"], "/cells/1.py")
record("/cells/1.py")
assert SourceFiles(open_recording(pathlib.Path("d")).listings[0].open()).line("/cells/1.py:2") == ("y = 2", True)
"""
    assert SourceFiles(recorded(tmp_path, program)).line("/cells/1.py:2") is None


def test_an_older_recording_gives_unchecked_lines(tmp_path):
    manifest = recorded(tmp_path).path / "manifest.json"
    fields = json.loads(manifest.read_text())
    del fields["source_digests"]
    manifest.write_text(json.dumps(fields))
    files = SourceFiles(last_of(Path("d")))
    assert files.line("C:\\runs\\model.py:2") == files.line("/gone/model.py:2") == SourceLine(LINE, False)
    assert files.line("/lib/site-packages/flax/model.py:2") is None


@pytest.mark.parametrize("digest", [..., "sha256=0"])
def test_a_dump_cannot_make_irlens_show_or_wait_for_another_kind_of_file(tmp_path, digest):
    compile = recorded(tmp_path)
    Path("key").write_text("secret\n")
    Path("link.py").symlink_to("key")
    Path("huge.py").write_text("x = 1\n")
    os.truncate("huge.py", 1 << 34)
    os.mkfifo("fifo.py")
    os.mkdir("folder.py")
    for path in ("key", "link.py", "huge.py", "fifo.py", "folder.py", "/proc/self/environ", "/dev/zero", "a\0.py", ""):
        named = replace(compile, source_digests={} if digest is ... else {path: digest})
        assert SourceFiles(named).line(f"{path}:1") is None


def test_hlo_names_its_lines_in_either_printing():
    tables = 'FileNames\n1 "/a.py"\n\nFileLocations\n1 {file_name_id=1 line=3}\n\nStackFrames\n1 {file_location_id=1}\n'
    inline = 'x = f32[] add(a, b), metadata={source_file="/\\303\\251.py" source_line=7}'
    assert set(HLO.positions(tables + inline)) == {"/a.py:3", "/é.py:7"}
