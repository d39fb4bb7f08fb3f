"""The page that `irlens compare -o` writes."""

from support import at_level_final, cli, cli_json, write_dump
from tvm_script import function


def test_a_comparison_has_its_summary_its_diffs_and_both_compiles(open_page, jax_recording, tmp_path):
    inside, outside, _ = sorted(jax_recording.iterdir())
    result = cli("compare", inside, outside, "-o", "both.html", "--no-open", "--json", code=1)
    assert result.json["same"] is False
    viewer = open_page(tmp_path / "both.html", tall=True, wrap="off", metadata="on")
    assert viewer.texts("#summary-tab td")[:3] == ["≠ all-reduce", "6 (24.0 KiB)", "1 (4.0 KiB)"]
    viewer.select("result")
    assert len(viewer.lines(".added")) == cli_json("diff", inside, outside)["added"]
    assert any(" all-reduce(" in text for _, text in viewer.lines(".removed"))
    viewer.choose("#compile", "3")
    assert viewer.texts("#timeline .values span")[1] == "1"


def test_a_compile_compared_with_itself_is_the_same_throughout(open_page, tvm_dump, tmp_path):
    cli("compare", tvm_dump, tvm_dump, "-o", "same.html", "--no-open")
    viewer = open_page(tmp_path / "same.html")
    assert viewer.text(".verdict").startswith("The IR is the same.")
    assert set(viewer.texts(".marks .badge")) == {"same"}


def test_a_link_to_a_pass_that_one_compile_ran_opens_that_pass(open_page, tmp_path):
    start, tuned, end = (function("f", f"T.call(a, {n})") for n in range(3))
    plain = write_dump(tmp_path / "plain", start, ("Nothing", start), ("Lower", end))
    extra = write_dump(tmp_path / "extra", start, ("Tune", tuned), ("Nothing", tuned), ("Lower", end))
    for inputs in ((plain, extra), (extra, plain)):
        cli("compare", *inputs, "-o", "both.html", "--no-open", code=1)
        viewer = open_page(tmp_path / "both.html")
        assert f"which ran only in {extra}" in viewer.text(".verdict")
        viewer.click("1 Tune")
        assert viewer.text("#passes [aria-selected=true] .pass-name") == "Tune"
        assert {text.strip() for _, text in viewer.lines(":not(.same)")} == {"T.call(a, 0)", "T.call(a, 1)"}


def test_the_function_filter_follows_a_renaming_from_point_to_point(open_page, tmp_path):
    def compile(name, n):
        old, new = (function(each, f"T.one(a, {n})") + function("g", "T.two(a)") for each in "fh")
        return write_dump(tmp_path / name, old, ("Rename", new))

    cli("compare", compile("a", 1), compile("b", 2), "-o", "both.html", "--no-open", code=1)
    viewer = open_page(tmp_path / "both.html", tab="diff", function="f")
    viewer.select("result")
    assert viewer["#function"].input_value() == "h" and viewer.lines(".added") == [(2, "    T.one(a, 2)")]


def test_inputs_are_said_to_agree_only_if_they_do(open_page, tmp_path):
    def sentences(*numbers):
        for name, n in zip("abc", numbers, strict=True):
            (tmp_path / f"{name}.py").write_text(function("f", f"T.call(a, {n})"))
        cli("compare", "a.py", "b.py", "c.py", "-o", "all.html", "--no-open", code=1)
        return open_page(tmp_path / "all.html").texts("#summary-tab .group")

    assert sentences(1, 2, 3) == ["No two inputs agree."]
    assert sentences(1, 2, 1) == ["These agree: a.py, c.py.", "b.py differs from the others."]


def test_the_collectives_come_before_the_hundreds_of_options_of_two_backends(open_page, dump, tmp_path):
    inputs = dump("cpu_hoisting_inside_every_pass"), dump("gpu_hoisting_auto_every_pass")
    result = cli("compare", *inputs, "-o", "both.html", "--no-open", "--json", code=1).json
    viewer = open_page(tmp_path / "both.html")
    assert viewer.in_sight("#summary-tab td")[0] == "≠ all-reduce"
    viewer["#summary-tab summary"].click()
    assert viewer["#summary-tab details td:first-child:visible"].count() == len(result["config"]) > 100
    viewer["#summary-tab td .link"].first.click()
    assert viewer.text("#passes [aria-selected=true] .pass-name") == "while-loop-all-reduce-code-motion"


def test_a_pass_that_failed_in_one_compile_is_not_shown_as_its_output(open_page, tmp_path):
    start = function("f", "T.call(a, 0)")
    whole = write_dump(tmp_path / "whole", start, ("Lower", function("f", "T.call(a, 1)")))
    (write_dump(tmp_path / "broken", start) / "01_Lower.log").write_text("error: no layout\n")
    cli("compare", "whole", "broken", "-o", "both.html", "--no-open", code=None)
    viewer = open_page(whole.with_name("both.html"), at="1", tab="diff")
    assert "Lower (failed in broken)" in viewer.text("#pass-title")
    assert "That side shows the pass's input" in viewer.text("#messages")


def test_the_summary_has_what_an_autotuner_chose_differently_and_both_figures_of_memory(open_page, dump, tmp_path):
    sides = [at_level_final(dump("h100_twice") / name, name) for name in ("first", "second")]
    answer = cli("compare", *sides, "-o", "both.html", "--no-open", "--json", code=1).json["autotuning"]
    viewer = open_page(tmp_path / "both.html", tall=True)
    cells = {cell.removeprefix("≠ ") for cell in viewer.texts("#summary-tab td")}
    assert answer["verdict"] in viewer.text("#summary-tab")
    assert {"reserved", "peak", *answer["ops"][0]["configs"]} <= cells
