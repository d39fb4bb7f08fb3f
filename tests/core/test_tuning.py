"""What the commands make of an autotuner's results, and how a plugin reports them."""

import json
import shutil
import tarfile
import warnings
from pathlib import Path

import pytest

import irlens
from irlens.plugin import TEXT, Snapshot, Tuning, record_compile
from support import DATA, cli, cli_json, refusal

OLD = "it is not known which ran"
SHORT, TOKEN = "hunter2", "tok_abc123DEF456ghi789"


@pytest.fixture
def tuned():
    """Triton's recording of three configs. The second won, and the third needs too much shared memory."""
    with tarfile.open(DATA / "tuning" / "triton_tuned.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(".")
    return Path("triton_tuned")


def edit(recording, number, change):
    (path,) = recording.glob(f"passes_dump_00{number}_*/manifest.json")
    fields = json.loads(path.read_text())
    change(fields)
    path.write_text(json.dumps(fields))


def test_the_list_has_the_fastest_first_and_its_json_keeps_the_order_of_the_numbers(tuned):
    first, second, third = (" ".join(line.split()) for line in cli("list", tuned).out.splitlines()[1:4])
    assert first.startswith("2 ") and "STAGES=2" in first and "0.25 ms chosen" in first
    assert second.startswith("1 ") and "0.4 ms discarded" in second
    assert third.startswith("3 ") and " failed " in third
    tunings = [compile["tuning"] for compile in cli_json("list", tuned)["compiles"]]
    assert tunings[:2] == [
        {"seconds": 0.0004, "chosen": False, "error": None},
        {"seconds": 0.00025, "chosen": True, "error": None},
    ]
    assert "OutOfResources" in tunings[2]["error"]


def test_python_takes_the_winner_too_and_a_module_picks_another(tuned):
    recording = irlens.load(tuned)
    with warnings.catch_warnings(action="ignore", category=irlens.IrlensWarning):
        totals = [compile.memory().total for compile in recording.compiles]
        assert (recording.memory().total, recording.memory(module=3).total) == (totals[1], totals[2])
        assert totals[1] < totals[2]
        assert recording.check().passed and recording.check(module="product").passed
        assert recording.check(module=3).passed is False


def test_a_fault_of_the_winner_is_a_finding(tuned):
    edit(tuned, 2, lambda fields: fields["tuning"][0].update(chosen=False))
    edit(tuned, 3, lambda fields: fields["tuning"][0].update(chosen=True, error=None))
    assert cli("check", tuned, code=1).out.startswith("memory-limit")


def test_a_kernel_that_the_program_compiled_by_itself_is_checked_though_it_lost(tuned):
    edit(tuned, 3, lambda fields: fields.update(config=None))
    assert cli("check", tuned, code=1).out.startswith("memory-limit")


def test_without_the_autotuners_results_no_config_is_said_to_have_run(tuned):
    for number in (1, 2, 3):
        edit(tuned, number, lambda fields: fields.pop("tuning"))
    assert [compile["tuning"] for compile in cli_json("list", tuned)["compiles"]] == [None] * 3
    for command in ("list", "memory", "passes"):
        result = cli(command, tuned)
        assert (result.out + result.err).count(OLD) == 1 and "chose" not in result.out + result.err
    assert OLD in cli("check", tuned, code=1).err


def test_two_recordings_are_compared_by_their_winners(tuned):
    other = shutil.copytree(tuned, Path("other"))
    assert cli_json("compare", tuned, other)["same"]
    edit(other, 1, lambda fields: fields["tuning"][0].update(chosen=True))
    edit(other, 2, lambda fields: fields["tuning"][0].update(chosen=False))
    assert cli_json("compare", tuned, other, code=None)["same"] is False


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"chosen": "yes"}, "`tuning[0].chosen` should be true or false, not a string"),
        ({"seconds": [1]}, "`tuning[0].seconds` should be a number, not a list"),
        ({"id": None}, "`id` is missing"),
    ],
)
def test_a_damaged_result_gets_one_message(tuned, change, cause):
    edit(tuned, 2, lambda fields: fields["tuning"][0].update(change))
    for command in ("list", "check", "memory"):
        assert cause in refusal(command, tuned / "passes_dump_002_product")


def report(configs, *arguments):
    """As a plugin would. Each config comes with the keywords of its report, and the first wins."""
    with irlens.trace("d"):
        tuning = Tuning(*arguments)
        for config, keywords in configs:
            with record_compile("kernel", "mine", Snapshot("kernel", "kernel\n", language=TEXT)) as writer:
                writer.header.config = config
            tuning.add(writer, config, **keywords)
        tuning.choose(0)


def test_a_plugin_reports_its_tuning_and_an_error_stays_text_without_credentials():
    error = RuntimeError(f"\x1b[2Jcannot use {SHORT}\nor https://me:{TOKEN}@example.com")
    report([({"tile": 8}, {"seconds": 0.5}), ({"tile": 16}, {"error": error})], {"size": 4}, {"password": SHORT})
    shown = cli("list", "d").out
    assert "500 ms  chosen" in shown and "RuntimeError: " in shown and "cannot use" in shown and "\x1b" not in shown
    stored = "".join(path.read_text() for path in Path("d").glob("*/manifest.json"))
    assert "size=4" in stored and SHORT not in stored and TOKEN not in stored


def test_of_a_long_error_the_lines_that_tell_are_kept():
    error = RuntimeError("Compilation failed:\n" + "int x = 0;\n" * 200 + "kernel.cu(9): error: too much local data")
    report([({"tile": 8}, {"seconds": 0.5}), ({"tile": 16}, {"error": error})])
    kept = irlens.load("d").compiles[1].tuning.error
    assert kept.startswith("RuntimeError: Compilation failed:") and kept.endswith("too much local data")


def test_winners_are_paired_by_the_key_that_they_won_and_not_by_their_order(tuned):
    def won(key):
        return lambda fields: fields["tuning"][0].update(id=key, key=key, chosen=True)

    other = Path(shutil.copytree(tuned, "other"))
    for recording in (tuned, other):
        shutil.rmtree(next(recording.glob("passes_dump_003_*")))
        for number, key in enumerate(("n=1", "n=2"), 1):
            edit(recording, number, won(key))
    first = next(other.glob("passes_dump_001_*"))
    first.rename(first.with_name(first.name.replace("001", "004")))
    assert cli_json("compare", tuned, other)["same"]
    edit(other, 4, won("n=3"))
    assert "product for n=3 was compiled only in other" in cli_json("compare", tuned, other, code=1)["unmatched"]
