import shutil
from pathlib import Path

import pytest

import irlens
from support import OWN_DUMPS, cli, cli_json, refusal, write_dump

ONE, TWO = (
    "def f(x):\n    return x + 1\n\ndef g(x):\n    return x\n",
    "def f(x):\n    return x + 2\n\ndef g(x):\n    return x\n",
)


@pytest.fixture
def small():
    steps = [("Simplify", ONE), ("after_Inline", TWO), ("Simplify", TWO.replace("x", "y"))]
    return write_dump(Path("passes_dump_small"), ONE, *steps)


@pytest.mark.parametrize(("name", "no_ops", "total"), [("passes_dump_mlp", 45, 67), ("passes_dump_gemm", 41, 73)])
@pytest.mark.slow
def test_no_ops_are_found_without_a_manifest(dump, name, no_ops, total):
    assert len(cli_json("passes", dump(name), "--no-op")["passes"]) == no_ops
    assert len(cli_json("passes", dump(name), "--changed")["passes"]) == total - no_ops
    assert cli("passes", dump(name)).out.splitlines()[-1] == f"{total - no_ops} of {total} passes changed the IR"


def test_two_filters_are_a_fork(dump):
    (compile,) = irlens.load(dump("passes_dump_gemm")).compiles
    host, device = compile.passes[68:70]
    assert host.before == device.before and (host.removed, device.removed) == (0, 0)
    assert "def gemm(" in compile.final and "def gemm_kernel(" in compile.final


def test_statuses_counts_and_logs(small):
    (small / "02_after_Inline.log").write_text("could not inline g\n  because it is recursive\nsecond warning\n")
    passes = cli_json("passes")["passes"]
    assert [(p["index"], p["name"], p["status"], p["added"], p["text_added"]) for p in passes] == [
        (1, "Simplify", "no-op", 0, 0),
        (2, "Inline", "changed", 1, 1),
        (3, "Simplify", "renamed", 0, 4),
    ]
    assert passes[1]["warnings"] == ["could not inline g\n  because it is recursive", "second warning"]
    assert "2 Inline: warning: could not inline g" in cli("passes").out
    assert [p["status"] for p in cli_json("passes", "--function", "g")["passes"]] == ["no-op", "no-op", "renamed"]


def test_a_pass_is_named_by_number_name_or_run(small):
    assert cli("show", small, "Inline").out == cli("show", small, "02").out == cli("show", 2).out == TWO
    assert cli("show", small, "Simplify#2", "--before").out == TWO
    assert cli_json("show", small, "frontend")["text"] == ONE
    assert cli("show", small, "--function", "g").out == "def g(y):\n    return y\n"
    assert cli_json("diff", small, "frontend", "Inline")["added"] == cli_json("diff", "final")["added"] == 1
    assert "Simplify#1 (1), Simplify#2 (3)" in refusal("diff", small, "Simplify")
    assert "Did you mean Inline?" in refusal("show", small, "inlin")
    assert "1 to 3" in refusal("show", small, 9)
    assert "no generated code" in refusal("show", small, "code")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda d: (d / "00_frontend.py").unlink(), "passes_dump_small: there is no 00_frontend"),
        (lambda d: (d / "02_after_Inline.py").unlink(), "02 is missing between 01_Simplify.py and 03_Simplify.py"),
        (lambda d: (d / "2_Other.py").write_text(ONE), "used twice, by 02_after_Inline.py and 2_Other.py"),
        (lambda d: (d / "03_Simplify.py").write_text(""), "03_Simplify.py: the file is empty"),
    ],
)
def test_a_damaged_dump_gets_one_message_with_the_cause(small, damage, cause):
    damage(small)
    assert cause in refusal("passes", small)


@pytest.mark.parametrize(
    "names",
    [
        ["0.lower.py", "1.fuse.py", "2.tidy.py"],
        ["10-lower.txt", "20-fuse.txt", "30-tidy.txt"],
        ["pass_8.after.lower.py", "pass_9.after.fuse.py", "pass_10.after.tidy.py"],
    ],
)
def test_any_numbered_snapshots_are_passes_of_which_the_first_lacks_its_input(names):
    Path("d").mkdir()
    for name, text in zip(names, [ONE, TWO, TWO], strict=True):
        Path("d", name).write_text(text)
    found = cli_json("passes", "d")
    assert [(p["name"], p["status"]) for p in found["passes"]] == [
        ("lower", "unknown"),
        ("fuse", "changed"),
        ("tidy", "no-op"),
    ]
    assert "the input of pass 1, lower, is not in the dump" in found["scope"]["missing"][0]
    assert [p["name"] for flag in ("--changed", "--no-op") for p in cli_json("passes", "d", flag)["passes"]] == [
        "fuse",
        "tidy",
    ]


def test_a_snapshot_that_is_named_before_is_an_input():
    Path("d").mkdir()
    for name, text in {"1_before_fuse": ONE, "2_before_tidy": TWO, "2_after_tidy": TWO}.items():
        Path("d", f"{name}.py").write_text(text)
    assert [(p["name"], p["status"]) for p in cli_json("passes", "d")["passes"]] == [
        ("fuse", "changed"),
        ("tidy", "no-op"),
    ]


@pytest.mark.parametrize(
    ("name", "statuses"),
    [
        ("dumpir", ["unknown", "changed"]),
        ("lower_trace", ["changed"]),
        ("print_after_all.log", ["unknown", "changed", "no-op"]),
    ],
)
def test_what_tvm_and_tilelang_write_is_read_without_them(name, statuses):
    assert [p["status"] for p in cli_json("passes", OWN_DUMPS / name)["passes"]] == statuses
    found = cli_json("blame", OWN_DUMPS / name, "--op", "tvm_storage_sync")
    assert [(e["pass"], e["count_before"], e["count_after"]) for e in found["events"]] == [("ThreadSync", 0, 8)]
    assert found["final_count"] == 8 and not found["scope"]["complete"]


def test_a_directory_that_two_runs_of_dump_ir_wrote_into_is_refused():
    shutil.copytree(OWN_DUMPS / "dumpir", "d")
    shutil.copy("d/001_s_tir.ThreadSync.py", "d/001_tl.Simplify.py")
    assert "mixes two runs" in refusal("passes", "d")


def test_what_is_no_dump_is_refused():
    Path("project/docs").mkdir(parents=True)
    for name in ("a.mlir", "b.mlir", "notes.md"):
        Path("project", name).write_text("")
    assert "It has 2 .mlir files, notes.md" in refusal("passes", "project")
    assert "1 folder (docs). Name one file, such as a.mlir" in refusal("passes", "project")
    Path("lessons").mkdir()
    for name in ("01_intro.py", "02_more.py"):
        Path("lessons", name).write_text("print(1)\n")
    assert "this is no dump. It has 2 .py files" in refusal("passes", "lessons")
    Path("empty").mkdir()
    assert "empty: this is no dump" in refusal("passes", "empty")
    assert "no passes_dump* directory here" in refusal("passes")
    assert "absent.hlo: cannot be read" in refusal("absent.hlo")
    assert "neither a command nor a file" in refusal("pases")
    with pytest.raises(irlens.InputError):
        irlens.load("empty")
