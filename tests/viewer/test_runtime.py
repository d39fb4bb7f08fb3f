"""The page agrees with `irlens why` and `irlens skeleton --profile`."""

from pathlib import Path

import pytest

from h100_profiles import unpacked
from profiled import DEVICES, INNER, OUTER, RUNS, profiled
from support import cli, cli_json


@pytest.mark.parametrize("at", ["3.3", "60", "183"])
def test_the_hoisted_all_reduce_has_the_story_of_why_from_wherever_it_is_followed(view, dump, at):
    path = dump("gpu_hoisting_auto_every_pass")
    history = cli_json("why", path, "fusion-start")["history"]
    (name,) = (each["name"] for each in history if each["id"] == at)
    viewer = view(path, at=at, mode="ir", tall=True)
    viewer["#diff .row"].filter(has_text=f"%{name} = ").locator(".name").first.click()
    shown = viewer.texts("#follow .history .entry")
    assert len(shown) == len(history)
    for entry, step in zip(shown, history, strict=True):
        assert entry.startswith(f"{step['id']} {step['nested'] or step['pass']}{step['event']}")


def test_a_profile_puts_calls_beside_each_op_and_leads_to_the_slowest(open_page, tmp_path):
    profiled(tmp_path)
    cli("view", "dump", "--profile", "profile", "-o", "page.html", "--no-open")
    viewer = open_page(tmp_path / "page.html", tab="skeleton", at="1", tall=True)
    assert not viewer["#skeleton .time"].count()
    viewer.click("the final IR")
    calls = viewer["#skeleton .row"].filter(has_text="all-reduce").locator(".time").all_text_contents()
    assert sorted(int(each.split()[-1][:-1]) for each in calls) == [n * OUTER * DEVICES * RUNS for n in (1, INNER)]
    slowest = cli_json("skeleton", "dump", "--profile", "profile")["profile"][0]["name"]
    viewer.click(f"%{slowest}")
    assert f"%{slowest} = " in viewer.text("#diff .cursor")


def test_a_gpus_profile_has_an_asynchronous_ops_time_beside_its_wrapper(open_page, tmp_path):
    mixed = unpacked(tmp_path) / "mixed"
    cli("view", mixed / "dump", "--profile", mixed / "profile", "-o", "page.html", "--no-open")
    viewer = open_page(tmp_path / "page.html", tab="skeleton", tall=True)
    rows = viewer["#skeleton .row"]
    slices = rows.filter(has_text="loop_dynamic_slice_fusion").locator(".time").all_text_contents()
    assert [text.split()[-1] for text in slices] == ["12×"] * 7  # noqa: RUF001
    assert "23.1%" in rows.filter(has_text="in range(3)").locator(".time").all_text_contents()[-1]
    assert "3.46 ms in ops, summed over 1 device and 4 runs" in viewer.text("body")
    assert not viewer[".message.warning"].count()


def test_warnings_and_the_summary_of_a_profile_are_both_in_sight(open_page, tmp_path):
    gpt = unpacked(tmp_path) / "gpt"
    for path in (gpt / "dump").rglob("*thunk*"):
        path.unlink()
    cli("view", gpt / "dump", "--profile", gpt / "profile", "-o", "page.html", "--no-open")
    viewer = open_page(tmp_path / "page.html", tab="skeleton", width=1000)
    assert viewer.in_sight("#totals strong")[:2] == ["Profile: ", "Slowest ops: "]
    assert "no thunk files" in viewer.in_sight("#totals .warning")[0]


def test_each_branch_of_a_training_step_has_its_times(open_page, dump):
    h100 = dump("h100_torch")
    cli("view", h100 / "torch_trace", "--profile", h100 / "profile.json.gz", "-o", "page.html", "--no-open")
    ends = [each["id"] for each in cli_json("passes", h100 / "torch_trace")["passes"] if each["name"] == "codegen"]
    assert len(ends) == 2
    for end in ends:
        viewer = open_page(Path("page.html"), tab="skeleton", at=end)
        assert any(" us" in text for text in viewer.texts("#skeleton-tab .time"))
