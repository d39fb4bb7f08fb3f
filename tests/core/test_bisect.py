"""The search and its verdicts, on the example plugin's compiler, whose runs take a moment."""

import os
import random
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

import irlens
from irlens_instrument.rerun.bisect.candidates import Switch
from irlens_instrument.rerun.bisect.search import Search
from support import cli, environment, python, refusal

# A pass adds its name to the text. The program's `verdict` gets the names of the passes that left a mark.
PROGRAM = """
import os, pathlib, sys, time, abacus

counter = pathlib.Path("runs")
counter.write_text(counter.read_text() + "." if counter.exists() else ".")
run = len(counter.read_text())

def marking(name):
    def transform(text):
        if name == "needy" and "first" not in text:
            raise ValueError("needy needs first")
        return text if name == "again" and name in text else text + f"kernel {{name}} {{{{\\n}}}}\\n"
    transform.__name__ = name
    return transform

def pipeline(text):
    for name in {passes!r}:
        text = abacus.run_pass(marking(name), text)
    return text

real = abacus.run_pass
abacus.run_pass = lambda transform, text: pipeline(text) if transform is abacus.renumber else real(transform, text)
ran = abacus.build("k", "kernel k {{\\n}}\\n").lower().split()
sys.exit({verdict})
"""


@pytest.fixture
def bisect(abacus, tmp_path):
    def bisect(passes, verdict, *flags, code=0):
        Path("program.py").write_text(PROGRAM.format(passes=passes.split(), verdict=verdict))
        command = ["-m", "irlens", "bisect", "-o", "d", *flags, "--", sys.executable, "program.py"]
        return python(*command, cwd=tmp_path, code=code, **abacus)

    return bisect


def names(result):
    return [each["pass"] for each in result["culprits"]]


def test_the_culprit_is_named_with_its_diff_and_a_workaround_and_both_runs_are_kept(bisect):
    done = bisect("a b c d e", "'d' in ran")
    assert done.out.startswith("found, after ")
    for text in ("7 d, in k", "+kernel d {", "take d out of Abacus's pipeline.", "not proven guilty", "--all"):
        assert text in done.out
    assert done.err.startswith("irlens: run 1, with nothing off: bad")
    cured = cli("show", "d/bisect/cured")
    assert "kernel d" not in cured.out and "switched passes off" in cured.err
    assert "kernel d" in irlens.load("d").compiles[0].final


def test_the_count_of_runs_is_true(bisect):
    assert bisect("a b", "'b' in ran", "--json").json["runs"] == len(Path("runs").read_text())


def test_of_several_runs_of_a_pass_the_one_that_brings_the_failure_is_named(bisect):
    (culprit,) = bisect("twice a twice twice b twice", "ran.count('twice') > 2", "--json").json["culprits"]
    assert (culprit["index"], culprit["pass"], culprit["nested"], culprit["other_runs"]) == (7, "twice", None, [])


def test_a_later_run_that_would_make_the_same_change_does_not_hide_the_culprit(bisect):
    (culprit,) = bisect("a again b again", "'again' in ran", "--json").json["culprits"]
    assert (culprit["index"], culprit["pass"]) == (5, "again")


def test_all_finds_each_pass_whose_absence_cures_it(bisect):
    result = bisect("a b c d", "'b' in ran and 'd' in ran", "--all", "--json").json
    assert (names(result), result["tried"]) == (["b", "d"], ["a", "c"])


def test_a_cure_that_takes_two_passes_names_both(bisect):
    result = bisect("a b c d", "'a' in ran or 'd' in ran", "--json").json
    assert [(each["pass"], each["together_with"]) for each in result["culprits"]] == [("a", ["d"]), ("d", ["a"])]


def test_a_pass_whose_absence_fails_the_command_too_does_not_hide_the_cure(bisect):
    assert names(bisect("a b c", "'b' in ran or 'a' not in ran", "--json").json) == ["b"]


def test_a_failure_that_no_pass_causes_says_what_was_tried_and_what_could_not_be(bisect):
    verdict = "os.abort() if 'b' not in ran else 125 if 'c' not in ran else time.sleep(60) if 'd' not in ran else 1"
    result = bisect("first needy b c d", verdict, "--timeout", "3", "--json", code=1).json
    assert (result["outcome"], result["culprits"]) == ("no-pass", [])
    assert (result["tried"], result["untestable"]) == (["needy"], ["first", "b", "c", "d"])
    reasons = {each["off"][0]: each["reason"] for each in result["history"] if len(each["off"]) == 1}
    assert reasons["first"] == "the compile of k failed: ValueError: needy needs first"
    assert (reasons["c"], reasons["d"]) == ("it exited with 125", "it ran out of time")
    assert reasons["b"].startswith("it was killed by signal 6")


def test_a_pass_that_raises_is_the_first_suspect(bisect):
    result = bisect("a b needy", "0", "--json").json
    assert (names(result), result["history"][2]["off"]) == (["needy"], ["needy"])


@pytest.mark.parametrize(
    ("verdict", "outcome", "runs"),
    [("0", "not-reproduced", 1), ("125", "not-reproduced", 1), ("run == 1", "flaky", 2), ("run < 3", "flaky", 6)],
)
def test_runs_that_do_not_repeat_name_no_pass(bisect, verdict, outcome, runs):
    result = bisect("a b", verdict, "--json", code=1).json
    assert (result["outcome"], result["culprits"], result["runs"]) == (outcome, [], runs)


def test_a_cure_that_does_not_repeat_is_flaky(bisect):
    assert bisect("a", "run != 3", code=1).out.startswith("flaky, after 5 runs: the runs do not repeat. Without a ")


def test_a_trace_block_in_the_program_does_not_keep_its_compiles_from_the_search(abacus, tmp_path):
    source = """
        import abacus, irlens, sys
        with irlens.trace("mine", level="final"):
            sys.exit("MUL" not in abacus.build("k", "kernel k {\\n  %a = mul 1 2\\n}\\n"))
    """
    Path("program.py").write_text(textwrap.dedent(source))
    result = python("-m", "irlens", "bisect", "--json", "program.py", cwd=tmp_path, **abacus).json
    assert (names(result), Path("mine").exists()) == (["remove_dead"], False)


def test_a_command_that_compiles_nothing_says_so():
    err = cli("bisect", "--", sys.executable, "-c", "raise SystemExit('\\x1b[31mno')", code=2).err
    assert "nothing was recorded" in err and "The command compiled nothing" in err
    assert "last line: \\x1b[31mno" in err


def test_bad_usage_gets_one_message_and_leaves_nothing_behind():
    assert "no-such-tool: no such command" in refusal("bisect", "--", "no-such-tool")
    assert "positive number" in refusal("bisect", "--timeout", "0", "--", sys.executable)
    assert "name the command" in cli("bisect", code=2).err
    assert os.listdir() == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_run_and_its_children_and_leaves_no_scratch(number, tmp_path):
    (tmp_path / "tmp").mkdir()
    # A job that a script starts in the background inherits an ignored SIGINT.
    start = "import signal as s, runpy; s.signal(2, s.default_int_handler); runpy.run_module('irlens', {}, '__main__')"
    command = [sys.executable, "-c", start, "bisect", "--", "sh", "-c", "sleep 600 & echo $! > x; mv x pid; wait"]
    with subprocess.Popen(command, env=environment(TMPDIR=tmp_path / "tmp"), stderr=subprocess.PIPE) as process:
        while not Path("pid").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(number)
        assert (process.wait(), process.stderr.read()) == (130, b"")
    state = subprocess.run(["ps", "-o", "stat=", "-p", Path("pid").read_text().strip()], capture_output=True).stdout
    assert state.strip()[:1] in (b"", b"Z")
    assert os.listdir("tmp") == []


def test_one_culprit_among_many_takes_few_runs_even_beside_a_pass_that_the_build_needs():
    # Two more runs confirm the failure, and at least two the cure.
    assert max(map(runs_to_find_one, range(0, 400, 2))) + 4 <= 12
    assert max(map(runs_to_find_one, range(1, 400, 2))) + 4 <= 20


def runs_to_find_one(seed):
    """With an odd seed, the build breaks without one of the other passes."""
    chance = random.Random(seed)
    switches = [Switch("passes", str(n), tier=chance.choice(["suspect", "ordinary"])) for n in range(40)]
    culprit, needed = chance.sample(switches, 2)
    runs = []

    def run(group):
        runs.append(group)
        return "untestable" if seed % 2 and needed in group else "good" if culprit in group else "bad"

    assert list(Search(run).cure(switches)) == [culprit]
    return len(runs)
