"""`irlens summary` on recordings of each compiler, and on what it has too little or too much room for."""

import json
import re
import shutil
from pathlib import Path

import pytest
from rich.cells import cell_len

import irlens
from h100_profiles import unpacked
from irlens.plugin import Block, CompileWriter, Pass, Settings, Snapshot
from irlens_instrument.cli.main import COMMANDS
from support import DATA, cli, cli_json, refusal

ARCHIVES = sorted(path.name.removesuffix(".tar.xz") for path in (DATA / "dumps").glob("*.tar.xz"))


def screen(*arguments):
    lines = cli("summary", *arguments).out.splitlines()
    assert len(lines) <= 40 and max(map(cell_len, lines)) <= 120
    return " ".join(" ".join(lines).split())


def recording(dump, name):
    return dump(name) / "first" if name == "h100_twice" else dump(name)


@pytest.mark.parametrize("name", ARCHIVES)
def test_every_recording_fits_one_screen_and_agrees_with_the_other_commands(dump, name):
    path = recording(dump, name)
    assert re.match(r"\d+ compiles?", screen(path))
    found = cli_json("summary", path)
    assert len(found["compiles"]) == len([row for row in cli_json("list", path)["compiles"] if not row["parent"]])
    (main,) = (row for row in found["compiles"] if row["number"] == found["main"])
    picked = path, "--module", main["number"]
    if main["cost"]["flops"] is not None:
        assert main["cost"] == cli_json("cost", *picked, "--no-registers")["total"]
    if main["memory"]["reserved"]:
        assert main["memory"]["reserved"] == cli_json("memory", *picked, "--no-registers")["total"]
    if main["communication"]:
        traffic = cli_json("skeleton", *picked)["communication"]
        assert (main["communication"]["executions"], main["communication"]["bytes"]) == (
            traffic["total"],
            traffic["bytes"],
        )
    for step in found["passes"]:
        assert cli_json("diff", *picked, step["id"])["status"] == "changed"
    checked = cli("check", path, "--json", code=None)
    for kind in ("findings", "hints") if checked.out else ():
        causes = [{(entry["rule"], entry["source"]) for entry in answer[kind]} for answer in (found, checked.json)]
        assert causes[0] == causes[1]


def test_the_gpt_of_an_h100_has_its_scores_first_and_then_its_donation(dump):
    found = cli_json("summary", recording(dump, "h100_twice"))
    scores, donation = found["hints"]
    assert (scores["rule"], Path(scores["source"]).name, scores["bytes"]) == (
        "large-intermediate",
        "gpt.py:28",
        384 << 20,
    )
    assert 0.55 < scores["share"] < 0.7 and "cudnn" in scores["advice"]
    assert (donation["rule"], Path(donation["source"]).name) == ("not-donated", "gpt.py:46")
    assert found["compiles"][0]["memory"]["limit"] == 85017493504
    assert "priority-fusion" in [step["name"] for step in found["passes"]]


def test_a_profile_says_where_the_time_went(tmp_path):
    gpt = unpacked(tmp_path) / "gpt"
    text = screen(gpt / "dump", "--profile", gpt / "profile")
    assert "took 6.03 ms" in text and re.search(r"time by line 52% 3.14 ms .* at gpt.py:28", text)
    assert "Not looked for, since the dump does not have the program as it was written" in text


def test_a_compile_that_ran_out_of_memory_has_its_error_its_warnings_and_the_array(dump):
    text = screen(dump("h100_oom"))
    assert re.search(r"jit_nearest failed.*RESOURCE_EXHAUSTED.*warned.*needs about 572.2 GiB", text)
    assert "large-intermediate others.py:91" in text and "Incomplete" not in text


def test_well_tuned_programs_of_an_h100_have_no_hint(dump):
    for name in ("h100_conv", "h100_mixed", "h100_scan"):
        assert screen(dump(name)).endswith("No findings and no hints.")


def test_only_a_finding_on_a_cpu_is_called_an_artefact(dump):
    (finding,) = cli_json("summary", dump("cpu_hoisting_inside_every_pass"))["findings"]
    assert "compiling for a CPU" in finding["caveat"]
    Path("gpu.hlo").write_text(irlens.load(dump("cpu_hoisting_inside_every_pass")).show().text)
    assert [finding["caveat"] for finding in cli_json("summary", "gpu.hlo")["findings"]] == [None]


def written(name, compiles):
    """A recording of `(name, status, error)`."""
    block = Block(Path(name), Settings())
    block.path.mkdir()
    before, after = Snapshot("before", "a = 1\n"), Snapshot("after", "a = 2\n")
    for function, status, error in compiles:
        writer = CompileWriter(block.settings, function, "abacus")
        block.open(writer, before)
        writer.add(Pass("step", before, after))
        writer.finish(status, error)
    return name


def test_hundreds_of_compiles_fit_one_screen_that_says_how_many_it_looked_into():
    compiles = [(f"f{number % 30}", "complete", None) for number in range(300)]
    compiles += [(f"broken{number}", "failed", f"no {'way ' * number}out") for number in range(12)]
    text = screen(written("many", compiles))
    assert text.startswith("312 compiles of 42 functions by abacus")
    assert "Looked into 100 of the compiles" in text and "more of those, which --json has" in text
    assert re.search(r"\.\.\. and \d+ more, which `irlens check` has in full\.", text)
    found = cli_json("summary", "many")
    assert (len(found["hints"]), len(found["troubles"]), len(found["scope"]["skipped"])) == (30, 12, 212)
    assert {hint["executions"] for hint in found["hints"]} == {10}


def test_text_from_a_dump_stays_text_and_stays_within_the_screen():
    error = "\x1b[2J<img src=x> [a](http://example.invalid/x) @someone | `tick *b* /home/me/secret/f.py " + "宽" * 200
    path = written("odd", [("f", "failed", error), ("g", "complete", None)])
    assert "\x1b" not in screen(path)
    markdown = cli("summary", path, "--markdown").out
    assert r"\<img src=x\> \[a\](" in markdown and r"\*b\* f.py" in markdown and "`@someone`" in markdown
    assert "\x1b" not in markdown and "/home/me" not in markdown
    assert "<img" not in irlens.load(path)._repr_html_()


def test_markdown_has_every_entry_and_no_directory(dump):
    path = recording(dump, "h100_twice")
    markdown = cli("summary", path, "--markdown").out
    assert markdown == irlens.load(path).summary().to_markdown() + "\n"
    assert "- **large-intermediate** gpt.py:28: " in markdown and "`irlens memory first`" in markdown
    assert str(path.parent) not in markdown and "/home/" not in markdown
    assert cli("summary", path, "--markdown", "--json", code=2).err.endswith("exclude each other\n")


def test_a_recording_shows_its_summary_in_a_notebook(dump):
    assert "hint large-intermediate" in irlens.load(recording(dump, "h100_twice"))._repr_html_()


def test_nothing_is_said_to_be_absent_from_a_cut_file():
    text = (DATA / "answers" / "async_all_reduce.hlo").read_text()
    Path("cut.hlo").write_text(text[: len(text) * 2 // 3])
    assert re.search(r"Incomplete: cut.hlo.* No findings and no hints in what could be seen\.$", screen("cut.hlo"))
    assert cli_json("summary", "cut.hlo")["scope"]["complete"] is False
    Path("empty.hlo").write_text("")
    assert "empty.hlo" in refusal("summary", "empty.hlo")


def test_the_second_answer_is_the_first_and_follows_a_changed_manifest(dump):
    path = Path(shutil.copytree(recording(dump, "h100_twice"), "copy"))
    first = cli_json("summary", path)
    assert cli_json("summary", path) == first
    (manifest,) = path.glob("*/manifest.json")
    fields = json.loads(manifest.read_text())
    fields["signature"]["function"] = "train_step at elsewhere.py:7"
    manifest.write_text(json.dumps(fields))
    assert cli_json("summary", path)["hints"][1]["source"] == "elsewhere.py:7"


def test_the_help_has_each_command_once_under_a_question():
    groups = [group.splitlines() for group in cli("--help").out.split("\n\n")]
    asked = {group[0]: [line.split()[0] for line in group[1:]] for group in groups if group[0].endswith("?")}
    assert asked["Where do I start?"] == ["run", "summary", "view"]
    assert sorted(name for names in asked.values() for name in names) == sorted(COMMANDS)
