"""The parts of recording that need no compiler: the start-up hook, `irlens run`, blocks and a fourth adapter."""

import multiprocessing
import os
import shutil
import signal
import textwrap
import threading
from pathlib import Path

import pytest

import irlens
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.record import directories, problems
from irlens_instrument.record.blocks import Block
from irlens_instrument.record.settings import Settings
from irlens_instrument.record.writer import CompileWriter
from support import cli_json, python, refusal, script


@pytest.fixture
def toy(tmp_path):
    """A compiler that upper-cases text, and a package that teaches irlens to record it."""
    site = tmp_path / "site"
    (site / "irlens_toy-1.dist-info").mkdir(parents=True)
    (site / "irlens_toy-1.dist-info" / "METADATA").write_text("Name: irlens-toy\nVersion: 1\n")
    (site / "irlens_toy-1.dist-info" / "entry_points.txt").write_text("[irlens.adapters]\ntoy = irlens_toy:Adapter\n")
    (site / "toy.py").write_text("def build(text):\n    return text.upper()\n")
    adapter = """
        import toy
        from irlens.plugin import CompileWriter, Pass, Snapshot, block_for, patched

        class Adapter:
            def attach(self, hooks):
                hooks.enter_context(patched(toy, "build", self.build))

            def build(self, original, text):
                if block := block_for(text):
                    writer, before = CompileWriter(block.settings, text, "toy"), Snapshot("", text)
                    if block.open(writer, before):
                        writer.add(Pass("Upper", before, Snapshot("", original(text))))
                        writer.finish("complete")
                return original(text)
    """
    (site / "irlens_toy.py").write_text(textwrap.dedent(adapter))
    return {"PYTHONPATH": site}


@pytest.mark.parametrize("value", [None, "", "0", "off", "FALSE", "No"])
def test_the_variable_can_be_off(value, toy, tmp_path):
    variables = toy | ({} if value is None else {"IRLENS_DUMP": value})
    result = script("import sys, toy; toy.build('a'); print(*sys.modules)", tmp_path, **variables)
    assert sorted(os.listdir()) == ["program.py", "site"] and result.err == ""
    assert "irlens_instrument" not in result.out.split()


def test_a_fourth_compiler_is_a_package_and_no_edit(toy, tmp_path):
    result = script("import toy; toy.build('a'); toy.build('b')", tmp_path, IRLENS_DUMP="d", IRLENS_ONLY="b", **toy)
    assert result.err == "irlens: recorded. Next: irlens summary d\n"
    listed = cli_json("passes", "d")
    assert (listed["name"], listed["compiler"], listed["passes"][0]["status"]) == ("b", "toy", "changed")


def test_a_bad_setting_warns_and_recording_goes_on(toy, tmp_path):
    variables = {"IRLENS_LEVEL": "most", "IRLENS_RANKS": "x", "IRLENS_MAX_BYTES": "lots"}
    assert (
        script("import toy; toy.build('a')", tmp_path, IRLENS_DUMP=1, **variables, **toy).err.count("[bad-setting]")
        == 3
    )
    assert len(irlens.load().compiles) == 1


def test_past_the_size_limit_recording_stops_and_the_program_goes_on(toy, tmp_path):
    program = "import toy; print([toy.build(letter * 100)[0] for letter in 'abcd'])"
    result = script(program, tmp_path, IRLENS_DUMP="d", IRLENS_MAX_BYTES=350, **toy)
    assert (result.out, result.err.count("[size-limit]")) == ("['A', 'B', 'C', 'D']\n", 1)
    assert [each.status for each in irlens.load("d").compiles] == ["complete", "incomplete"]


def test_an_unwritable_directory_in_the_variable_only_warns(toy, tmp_path):
    result = script("import toy; print(toy.build('a'))", tmp_path, IRLENS_DUMP="program.py/d", **toy)
    assert (result.out, result.err.count("IrlensWarning")) == ("A\n", 1)


def test_run_is_python_itself(toy, tmp_path):
    program = "import sys, toy; toy.build('a'); print(__name__, __file__, sys.argv, sys.path[0]); sys.exit(3)"
    plain = script(program, tmp_path, "-o", "x", "--help", code=3, **toy)
    for target in (["program.py"], ["-m", "program"]):
        expected = (
            plain if target == ["program.py"] else python(*target, "-o", "x", "--help", cwd=tmp_path, code=3, **toy)
        )
        assert (
            python("-m", "irlens", "run", "-o", "d", *target, "-o", "x", "--help", cwd=tmp_path, code=3, **toy).out
            == expected.out
        )
    assert len(irlens.load("d").compiles) == 2
    Path("dies.py").write_text("import os; os.kill(os.getpid(), 15)")
    python("-m", "irlens", "run", "dies.py", cwd=tmp_path, code=-signal.SIGTERM)


def test_run_says_when_there_is_nothing_to_run_or_to_record(tmp_path):
    Path("idle.py").touch()
    assert "[nothing-recorded]" in python("-m", "irlens", "run", "idle.py", cwd=tmp_path).err
    assert "absent.py: no such file" in refusal("run", "absent.py")
    assert "cannot record into" in refusal("run", "-o", "idle.py/d", "idle.py")
    assert os.listdir() == ["idle.py"]


def test_an_empty_block_warns_once_and_leaves_nothing():
    with pytest.warns(irlens.IrlensWarning, match="Likely causes") as caught, irlens.trace("a/b") as recording:
        pass
    assert (len(caught), caught[0].message.slug, recording.compiles, os.listdir()) == (1, "nothing-recorded", [], [])


def test_a_directory_that_cannot_be_written_fails_on_entering():
    Path("file").touch()
    for path in ("file", "file/below"):
        with pytest.raises(OSError, match="irlens cannot record into"), irlens.trace(path):
            pytest.fail("the block ran")
    with pytest.raises(ValueError, match="level must be"), irlens.trace(level="most"):
        pytest.fail("the block ran")


def test_every_claim_gets_a_number_of_its_own():
    def claim():
        for _ in range(25):
            number, staging = directories.claim(Path("shared"))
            directories.publish(staging, number, str(threading.get_ident()))

    threads = [threading.Thread(target=claim) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len({name.split("_")[2] for name in os.listdir("shared")}) == len(os.listdir("shared")) == 200


def publish(count=1):
    """The numbers of so many new compiles. No two have one name, which alone would refuse a number that is taken."""
    numbers = []
    for _ in range(count):
        number, staging = directories.claim(Path("shared"))
        directories.publish(staging, number, os.urandom(8).hex())
        numbers.append(number)
    return numbers


def test_a_recording_is_listed_only_for_its_first_claim(monkeypatch):
    assert publish() == [1]
    try:
        os.setxattr("shared", "user.test", b"")
    except (AttributeError, OSError):
        pytest.skip("this file system has no extended attributes")
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(path) or listdir(path))
    assert (publish(50), listed) == (list(range(2, 52)), [])


@pytest.mark.parametrize("has_attributes", [True, False])
def test_forks_that_claim_in_turn_or_at_once_share_no_number(has_attributes, monkeypatch):
    for name in () if has_attributes else ("getxattr", "setxattr", "removexattr"):
        monkeypatch.delattr(os, name, raising=False)
    assert publish(2) == [1, 2]
    with multiprocessing.get_context("fork").Pool(4) as pool:
        assert [*pool.apply(publish, [2]), *publish(2), *pool.apply(publish)] == [3, 4, 5, 6, 7]
        theirs = pool.map_async(publish, [40] * 4)
        claimed = [publish(40), *theirs.get()]
    assert all(numbers == sorted(numbers) for numbers in claimed)
    assert sorted(number for numbers in claimed for number in numbers) == list(range(8, 208))
    assert len(os.listdir("shared")) == 207


def test_a_number_that_a_dead_process_holds_is_passed_over_and_a_new_recording_counts_from_one():
    assert publish(2) == [1, 2]
    Path("shared/.003").mkdir()
    assert publish() == [4]
    shutil.rmtree("shared")
    assert publish() == [1]


@pytest.mark.parametrize(
    ("program", "variables", "cause"),
    [
        ("import toy, warnings; warnings.simplefilter('ignore')", {}, "Likely causes"),
        ("import toy; toy.build('a')", {"IRLENS_ONLY": "b"}, "No compile matched"),
        ("import toy; toy.build('a')", {"IRLENS_MAX_BYTES": 0}, "could not be written"),
        ("import sys; sys.path.insert(0, 'moved'); import toy", {}, "could not hook into toy"),
        ("import irlens, toy\nwith irlens.trace('own'): toy.build('a')", {}, "inner trace() block"),
        ("import shutil, toy; toy.build('a'); shutil.rmtree('d')", {}, "was deleted"),
    ],
)
def test_run_says_last_that_it_recorded_nothing_even_beside_an_earlier_recording(program, variables, cause, toy):
    Path("moved").mkdir()
    Path("moved/toy.py").touch()
    script("import toy; toy.build('a')", Path(), IRLENS_DUMP="d", **toy)
    program = f"import atexit, sys; atexit.register(print, 'bye', file=sys.stderr)\n{program}"
    last = python("-m", "irlens", "run", "-o", "d", "-c", program, cwd=Path(), **toy, **variables).err.splitlines()[-1]
    assert last.startswith("irlens: nothing was recorded.") and cause in last


@pytest.mark.parametrize(("lost", "passes"), [("02_b.txt", ["a"]), ("00_frontend.txt", [])])
def test_a_dump_that_lost_a_file_is_incomplete_and_opens(lost, passes):
    texts = [Snapshot("", text) for text in "0123"]
    writer = CompileWriter(Settings(), "f", "toy")
    writer.open(Path("d"), texts[0])
    for name, before, after in zip("abc", texts, texts[1:], strict=False):
        writer.add(Pass(name, before, after))
    (writer.directory / lost).unlink()
    problems.reset_warnings()
    with pytest.warns(irlens.IrlensWarning, match="deleted or moved.*write-failed"):
        writer.finish("complete")
    (compile,) = irlens.load("d").compiles
    assert (compile.status, [p.name for p in compile.passes], compile.frontend) == ("incomplete", passes, "0")


def test_a_dump_without_durations_cannot_be_sorted_by_them(dump):
    assert "--level timed" in refusal("passes", dump("format_1_xla"), "--sort", "time")
    (listed, *_) = cli_json("list", dump("format_1_xla"))["compiles"]
    assert [listed[key] for key in ("seconds", "site", "signature", "config")] == [None] * 4


def test_the_writer_conceals_a_credential_that_an_adapter_gave_it(tmp_path):
    writer = CompileWriter(Settings(), "f", "toy")
    writer.header.config = {"block": 64, "api_key": "hunter2"}
    writer.header.signature = {"static": {"mode": "'train'", "password": "'hunter2'"}}
    writer.open(tmp_path / "d", Snapshot("", "a = 1\n"))
    writer.finish("complete")
    (compile,) = irlens.load("d").compiles
    assert (compile.config["block"], compile.signature["static"]["mode"]) == (64, "'train'")
    assert "hunter2" not in (compile.path / "manifest.json").read_text()


def test_a_loss_is_written_down_without_a_new_file(tmp_path):
    """A disk can run out of inodes."""
    block = Block(tmp_path / "d", Settings())
    assert block.open(CompileWriter(block.settings, "f", "toy"), Snapshot("", "a = 1\n"))
    inodes = {path.stat().st_ino for path in block.path.iterdir()}
    block.omit("g", "write-failed")
    block.omissions.close(block.path)
    assert {path.stat().st_ino for path in block.path.iterdir()} == inodes
    assert "a write failed, so it lacks 1 compile of g" in cli_json("list", "d")["scope"]["missing"][0]
