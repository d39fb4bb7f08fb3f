"""The Cost tab is `irlens cost`, with a roofline, and with an autotuner's times."""

import math

import pytest

from h100_profiles import unpacked
from irlens_instrument.phrases import duration
from support import cli, cli_json, refusal

DOTS = "dots => dots.map((dot) => [dot.textContent, dot.cx.baseVal.value, dot.cy.baseVal.value])"


@pytest.fixture(scope="module")
def gpt(tmp_path_factory):
    directory = unpacked(tmp_path_factory.mktemp("profiles")) / "gpt"
    rates = ["--peak-flops", "bf16=989T", "--peak-flops", "f32=67T", "--peak-bandwidth", "3.35TB/s"]
    arguments = [directory / "dump", "--profile", directory / "profile", *rates]
    cli("view", *arguments, "-o", directory / "page.html", "--no-open")
    return directory / "page.html", arguments


def column(viewer, heading, table="#cost-table"):
    return viewer.texts(f'{table} td[data-column="{heading}"]')


@pytest.mark.parametrize("by", ["op", "source", "kind"])
def test_the_totals_and_the_rows_are_those_of_the_command(gpt, open_page, by):
    page, arguments = gpt
    printed = [" ".join(line.split()) for line in cli("cost", *arguments, "--by", by, "--top", "0").out.splitlines()]
    viewer = open_page(page, tab="cost", by=by)
    facts = zip(viewer.texts("#cost-totals dt"), viewer.texts("#cost-totals dd"), strict=True)
    assert [" ".join(fact) for fact in facts] == printed[1:6]
    figures = zip(
        *(column(viewer, name) for name in ("time", "floor", "of peak", "bound", "flops", "bytes")), strict=True
    )
    rows = [" ".join(filter(None, row)) for row in figures]
    expected = [line for line in printed[8:] if line[:1].isdecimal()]
    assert len(rows) == len(expected) > 3 and all(map(str.startswith, expected, rows))


def test_a_heading_sorts_by_the_figure_and_not_by_its_text(gpt, open_page):
    page, arguments = gpt
    seconds = sorted(line["seconds"] for line in cli_json("cost", *arguments)["lines"])
    viewer = open_page(page, tab="cost")
    viewer.click("By source line")
    first = column(viewer, "time")
    for expected in (map(duration, reversed(seconds)), map(duration, seconds), first):
        viewer.click("time")
        assert column(viewer, "time") == list(expected)


def test_each_op_is_on_the_roofline_at_its_intensity_and_its_rate(gpt, open_page):
    page, arguments = gpt
    ops = {op["name"]: op for op in cli_json("cost", *arguments)["ops"]}
    viewer = open_page(page, tab="cost")
    assert viewer["#roofline .dot"].count() == len(column(viewer, "op"))
    assert viewer.texts("#roofline .rate") == ["989 TFLOP/s in bf16", "67 TFLOP/s otherwise", "3.35 TB/s"]
    dots = viewer["#roofline .dot:not(.beyond)"].evaluate_all(DOTS)
    alone = [(op, x, y) for title, x, y in dots if (op := ops.get(title.split("\n")[0][1:])) and op["flops"]]
    for axis, figure in ((1, "bytes"), (2, "seconds")):
        points = sorted((math.log(dot[0]["flops"] / dot[0][figure]), dot[axis]) for dot in alone)
        (low, start), (high, stop) = points[0], points[-1]
        expected = [start + (stop - start) * (value - low) / (high - low) for value, _ in points]
        assert len(points) > 5 and [place for _, place in points] == pytest.approx(expected, abs=0.01)
    viewer["#roofline .dot"].filter(has_text="%fusion.136 ").dispatch_event("click")
    assert "%fusion.136 = " in viewer.text("#source-ir .cursor")


def test_without_rates_there_is_no_roof_and_no_floor(view, jax_dump):
    viewer = view(jax_dump, tab="cost")
    assert viewer["#roofline .dot"].count() and not viewer["#roofline .roof"].count()
    assert "No floor" in viewer.text("#cost-totals") and not column(viewer, "floor")
    assert "--peak-flops takes" in refusal("view", jax_dump, "--peak-flops", "fast")
    assert "no place" in refusal("view", jax_dump, "--sources", "-o", "report.txt")


def test_a_text_with_no_cost_says_so(view, tmp_path):
    (tmp_path / "notes.ll").write_text("; ModuleID = 'a'\n")
    assert "The cost is unknown" in view(tmp_path / "notes.ll", tab="cost").text("#cost-totals")


@pytest.mark.parametrize("name", ["format_2_triton", "format_1_later_tilelang"])
def test_a_kernel_has_its_table_by_line_and_all_that_it_missed(view, dump, name):
    printed = " ".join(cli("cost", dump(name), "--no-registers").out.split())
    viewer = view(dump(name), tab="cost")
    rows = viewer[".kernel tr:has(td)"].evaluate_all(
        "rows => rows.map((row) => [...row.cells].map((c) => c.textContent))"
    )
    assert rows and all(" ".join(filter(None, row)) in printed for row in rows)
    missed = [miss for line in cli_json("cost", dump(name), "--no-registers")["lines"] for miss in line["missed"]]
    shown = " ".join(viewer.texts(".misses li")).lower()
    assert bool(shown) == bool(missed)
    assert all((miss[key] or "").lower() in shown for miss in missed for key in ("seen", "cause", "fix"))


def test_an_autotuners_times_stand_against_its_configs(view, tuned_recording):
    viewer = view(tuned_recording, tab="cost")
    assert column(viewer, "autotuner", ".tuning") == ["chosen", "discarded", "failed"]
    *times, error = column(viewer, "time", ".tuning")
    assert times == ["0.25 ms", "0.4 ms"] and error.startswith("OutOfResources")
    winner, loser = (bar.bounding_box()["width"] for bar in viewer[".tuning .length"].all())
    assert winner / loser == pytest.approx(0.25 / 0.4, abs=0.01)
    viewer[".tuning td button"].nth(1).click()
    assert viewer["#compile"].input_value() == "1" and "STAGES=1 " in viewer.text(".tuning [aria-current=true]")


def test_the_configs_that_xla_timed_for_an_op_are_those_of_why(view, dump):
    viewer = view(dump("h100_mixed"), tab="cost")
    viewer["#contests summary"].first.click()
    charts = viewer["#contests .tuning"].all()
    assert charts[1:]
    for chart in charts:
        chart.locator("summary").click()
        name, _, sentence = chart.locator("p").text_content().partition(": ")
        assert sentence in " ".join(cli("why", dump("h100_mixed"), name.split()[0]).out.split())
        assert f"It tried {chart.locator('tbody tr').count()} config" in sentence
        assert chart.locator(".length.chosen").count() == 1
