"""XLA's buffer assignments, as other releases and devices write them, and as they get damaged."""

import gzip
import re
import shutil
from pathlib import Path

import pytest

from support import EXAMPLES, OWN_DUMPS, cli, cli_json, refusal

PARTS = ("buffer-assignment", "buffer-assignment-values", "live-range", "memory-usage-report")


@pytest.fixture
def files(dump):
    """The final module of a GPU dump under "", and what XLA writes beside it."""
    Path("d").mkdir()
    found = dump("gpu_transformer_changed_passes").glob("module_0001.*after_optimizations*")
    copies = [Path(shutil.copyfile(path, Path("d") / path.name)) for path in found]
    return {path.stem.partition("optimizations")[2][1:]: path for path in copies}


def answer(*arguments):
    return {key: cli_json("memory", *arguments)[key] for key in ("spaces", "totals", "donated")}


@pytest.mark.parametrize("name", ["gpu_transformer_changed_passes", "gpu_hoisting_auto_every_pass", "format_1_xla"])
def test_the_spaces_add_up_to_xlas_total(dump, name):
    found = cli_json("memory", dump(name), "--module", "*")
    reports = "".join(path.read_text() for path in dump(name).rglob("*assignment-values.txt"))
    assert f"Total bytes used: {sum(each['total'] for each in found['spaces'])} " in reports
    assert [each["space"] for each in found["spaces"]] == ["default", "color_7"][: 1 + name.startswith("gpu")]
    assert all(each["conflicts"] == [] and 0 < each["peak"] <= each["total"] for each in found["spaces"])


def test_compare_adds_up_the_spaces(files):
    assert cli_json("compare", "d", "d")["reserved_memory"][0] == sum(each["total"] for each in answer("d")["spaces"])


def test_any_one_file_of_the_dump_finds_the_others(files):
    assert all(answer(path) == answer("d") for path in files.values())


def test_the_sections_may_be_in_one_file_compressed_and_with_windows_line_ends(files):
    expected = answer("d")
    text = "\n".join(files[part].read_text() for part in PARTS[:3])
    for part in PARTS[:3]:
        files[part].unlink()
    Path(f"{files[PARTS[0]]}.gz").write_bytes(gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig")))
    assert answer("d") == expected


def test_the_names_of_a_tpu_dump_and_a_space_on_the_host(files):
    expected = answer("d")
    for part, path in files.items():
        text = path.read_text().replace(", color 7,", ", color 5,")
        Path("d", f"module_0001.jit_step.cl_123.after_optimizations{part and '-'}{part}.txt").write_text(text)
        path.unlink()
    found = cli_json("memory", "d")
    assert [each["total"] for each in found["spaces"]] == [each["total"] for each in expected["spaces"]]
    assert (found["total"], found["totals"]["temporaries"]) == (expected["spaces"][0]["total"], 0)
    assert "Memory space S(5), on the host: 1.5 MiB" in cli("memory", "d").out


def test_without_live_ranges_the_peak_is_unknown_and_the_totals_are_not(files):
    expected = answer("d")
    files["live-range"].unlink()
    found, result = answer("d"), cli("memory", "d")
    assert found["totals"] == expected["totals"] and "has no live ranges" in result.err
    assert {(each["peak"], each["conflicts"], each["buffers"][0]["at_peak"]) for each in found["spaces"]} == {
        (None,) * 3
    }


def test_an_assignment_that_comes_alone_has_no_source_lines(files):
    shutil.copyfile(files["buffer-assignment"], "pasted.txt")
    assert answer("pasted.txt")["totals"] == answer("d")["totals"]
    assert "no buffer has a source line" in cli("memory", "pasted.txt").err


@pytest.mark.parametrize("part", ["buffer-assignment", "live-range"])
@pytest.mark.parametrize("kept", [0.02, 0.3, 0.6, 0.8])
@pytest.mark.parametrize("is_at_line_end", [False, True])
def test_a_file_that_is_cut_short_gives_no_peak_and_passes_no_budget(files, part, kept, is_at_line_end):
    text = files[part].read_text().partition("  Live ranges at")[0]
    text = text[: int(len(text) * kept)]
    files[part].write_text(text[: text.rindex("\n") + 1] if is_at_line_end else text)
    found = cli_json("memory", "d")
    assert not found["scope"]["complete"] and {each["peak"] for each in found["spaces"]} == {None}
    assert (found["totals"] is None) == (found["total"] is None) == (part == "buffer-assignment")
    assert "Incomplete" in cli("memory", "d").out
    cli("check", "d", "--rule", "budget", "--max-memory", "1TB", code=2)


@pytest.mark.parametrize("lost", [PARTS[1::2], PARTS[1:]])
def test_an_assignment_without_its_total_passes_no_budget_once_it_is_cut(files, lost):
    for part in lost:
        files[part].unlink()
    cli("check", "d", "--rule", "budget", "--max-memory", "1TB", code=2 if "live-range" in lost else 0)
    files[PARTS[0]].write_text("".join(files[PARTS[0]].read_text().splitlines(keepends=True)[:3]))
    cli("check", "d", "--rule", "budget", "--max-memory", "1TB", code=2)


def test_a_limit_is_for_its_own_space_and_the_advice_names_what_is_at_the_peak(files):
    assert cli_json("memory", "d", "--limit", "default=1MiB")["findings"] == []
    found = cli_json("memory", "d", "--limit", "1.6MiB")
    at_peak = {each["name"] for space in found["spaces"] for each in space["buffers"] if each["at_peak"]}
    assert set(found["findings"][0]["advice"].removeprefix("Shrink ").removesuffix(".").split(", ")) <= at_peak


def test_two_values_that_are_given_one_place_while_both_are_live_conflict(files):
    live = [each for each in answer("d")["spaces"][1]["buffers"] if each["at_peak"] and "gemm" in each["name"]]
    first, second = sorted(live[:2], key=lambda each: each["live"])
    path = files["buffer-assignment"]
    place = rf"( {re.escape(second['name'])} @\d+> \(size=\d+,offset=)\d+"
    path.write_text(re.sub(place, rf"\g<1>{first['offset']}", path.read_text()))
    assert [first["name"], second["name"]] in answer("d")["spaces"][1]["conflicts"]


def test_rows_can_be_summed_by_line_and_limited(files):
    text = cli("memory", "d", "--by", "source", "--top", "2").out
    assert len(re.findall(r"(?m)^ *[\d.]+ [KM]iB +\d+% ", text)) == 4 and "more lines" in text
    assert "more buffers" not in cli("memory", "d", "--top", "0").out


def test_what_has_no_memory_to_read_gets_one_message(files):
    assert "--xla_dump_to" in refusal("check", EXAMPLES / "tiny-hlo.txt", "--rule", "budget", "--max-memory", "1GiB")
    assert "reads no memory from MLIR" in refusal("memory", OWN_DUMPS / "tiny.ttir")
    assert "Leave out --function" in refusal("memory", "d", "--function", "main")
    assert "0 for all" in refusal("memory", "d", "--top", "-1")
