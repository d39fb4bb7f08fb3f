"""What a bisection leaves the command's files as, and what it says of passes that it did not see."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import irlens
from support import environment, python

# Each word is a compile, and each of its letters a pass that adds its name to the text.
# With z the input is large, x makes the text large, and with y no file can be written.
PROGRAM = """
import os, pathlib, resource, signal, sys, abacus

PADDING = "  %a = add 1 2\\n" * 2000

def marking(name):
    def transform(text):
        return text + f"kernel {{name}} {{{{\\n{{PADDING if name == 'x' else ''}}}}}}\\n"
    transform.__name__ = name
    return transform

def pipeline(text):
    for name in passes:
        text = abacus.run_pass(marking(name), text)
    return text

real = abacus.run_pass
abacus.run_pass = lambda transform, text: pipeline(text) if transform is abacus.renumber else real(transform, text)
ran = []
for passes in {compiles!r}.split():
    padding = PADDING if "z" in passes else ""
    if "y" in passes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    text = abacus.build(passes, f"kernel k {{{{\\n{{padding}}}}}}\\n").lower()
    ran.append("".join(name for name in passes if f"kernel {{name}} " in text))
pathlib.Path("saved").write_text(" ".join(ran))
with open("runs", "a") as runs:
    runs.write(".")
run = os.path.getsize("runs")
sys.exit({verdict})
"""


def command(compiles, verdict, *flags, name="program.py"):
    Path(name).write_text(PROGRAM.format(compiles=compiles, verdict=verdict))
    return ["-m", "irlens", "bisect", "-o", "d", "--json", *flags, name]


@pytest.mark.parametrize(
    ("verdict", "flags", "outcome"),
    [
        ("'a' in ran[0]", [], "found"),
        ("'a' in ran[0]", ["--all"], "found"),
        ("1", [], "no-pass"),
        ("run != 3 and run != 4", [], "flaky"),
    ],
)
def test_the_last_run_has_nothing_off(abacus, tmp_path, verdict, flags, outcome):
    result = python(*command("ab", verdict, *flags), cwd=tmp_path, code=None, **abacus).json
    assert (result["outcome"], result["history"][-1]["off"], Path("saved").read_text()) == (outcome, [], "ab")
    assert result["runs"] == len(Path("runs").read_text())


def test_an_interrupted_bisection_says_that_passes_were_off(abacus, tmp_path):
    interrupt = "os.kill(__import__('psutil').Process().parent().ppid(), signal.SIGTERM)"
    done = python(*command("a", f"1 if run < 3 else {interrupt}"), cwd=tmp_path, code=130, **abacus)
    assert "stopped after a run with passes off" in done.err


@pytest.mark.parametrize(
    ("compiles", "verdict", "cap", "causes"),
    [
        ("a", "'a' in ran[0]", 1, ["IRLENS_MAX_BYTES"]),
        ("a bz", "'b' in ran[1]", 5000, ["IRLENS_MAX_BYTES", "of bz"]),
        (
            "axa",
            "text.count('kernel a ') > 1 or text.find('kernel a ') > 999",
            5000,
            ["IRLENS_MAX_BYTES", "without a, in a part of the run that was not recorded"],
        ),
        ("a by", "'b' in ran[1]", "", ["a write failed"]),
    ],
)
def test_a_recording_that_lacks_the_culprit_gives_a_refusal(abacus, tmp_path, compiles, verdict, cap, causes):
    done = python(*command(compiles, verdict), cwd=tmp_path, code=2, IRLENS_MAX_BYTES=cap, **abacus)
    message = done.err.splitlines()[-1]
    assert message.startswith("irlens: cannot tell which pass is to blame")
    assert [cause for cause in causes if cause not in message] == []
    assert Path("saved").read_text() == compiles


def test_a_culprit_that_was_recorded_before_the_cap_is_found(abacus, tmp_path):
    result = python(*command("a az", "'a' in ran[0]"), cwd=tmp_path, IRLENS_MAX_BYTES=5000, **abacus).json
    assert [(culprit["pass"], culprit["compile"]) for culprit in result["culprits"]] == [("a", "a")]
    assert "IRLENS_MAX_BYTES" in result["scope"]["missing"][0]


def test_two_bisections_at_once_in_one_directory_each_see_their_own_compiles(abacus):
    commands = {name: command(name, f"'{name}' in ran[0]", name=f"{name}.py") for name in "ab"}
    started = {
        name: subprocess.Popen([sys.executable, *words], env=environment(**abacus), stdout=subprocess.PIPE)
        for name, words in commands.items()
    }
    for name, process in started.items():
        result = json.loads(process.communicate()[0])
        (culprit,) = result["culprits"]
        assert (culprit["pass"], result["scope"]["compiles"]) == (name, [name])
        for recording in (result["path"], culprit["cured"]):
            assert [compile.name for compile in irlens.load(recording).compiles] == [name]
