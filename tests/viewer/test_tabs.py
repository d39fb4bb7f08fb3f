import pytest

from support import WORKLOADS, cli, cli_json, write_dump


def pass_named(dump, name):
    return next(each["id"] for each in cli_json("passes", dump)["passes"] if each["name"] == name)


def source_of(text, workload):
    lines = (WORKLOADS / workload).read_text().splitlines()
    return f"{WORKLOADS / workload}:{next(n for n, line in enumerate(lines, 1) if text in line)}"


def test_the_skeleton_has_the_rows_of_irlens_skeleton(view, any_dump):
    printed = cli("skeleton", any_dump, "--at", "9").out.partition("\n\n")[0].splitlines()
    rows = view(any_dump, at="9", tab="skeleton", tall=True).texts("#skeleton code")
    assert [row.strip("▾⇄ ").split(" | ")[:2] for row in rows] == [row.strip().split(" | ")[:2] for row in printed]


def test_the_skeleton_filters_folds_and_leads_to_the_ir(view, jax_dump):
    viewer = view(jax_dump, at=pass_named(jax_dump, "fusion"))
    viewer.click("Skeleton", "tab")
    viewer.click("Communication")
    assert viewer.text("#totals") == "Communication: 6 all-reduce (24.0 KiB)"
    assert viewer.texts("#skeleton .op") == ["all-reduce"]
    viewer["#skeleton"].get_by_text("range").click()
    assert viewer.texts("#skeleton .op") == []
    viewer.click("Fold all")
    viewer.click("Unfold all")
    viewer["#skeleton .op"].click()
    assert " all-reduce(" in viewer.text("#diff .cursor")


def test_a_search_finds_the_pass_that_introduced_a_text_and_the_code_that_has_it(view, tvm_dump):
    viewer = view(tvm_dump)
    viewer.press("s", *"t.broadcast(")
    first = viewer["#search-places button"].first
    assert first.text_content().startswith(f"{pass_named(tvm_dump, 'VectorizeLoop')} VectorizeLoop0 → ")
    first.click()
    expected = [line.strip() for line in cli("show", tvm_dump, "VectorizeLoop").out.splitlines() if "Broadcast" in line]
    assert len(viewer.texts("#matches code")) == len(expected) and viewer.texts("#matches code")[0] == expected[0]
    viewer["#matches .row"].first.click()
    assert expected[0] in viewer.text("#diff .cursor")
    viewer.click("Search", "tab")
    viewer.click("Regex")
    assert "Invalid regular expression" in viewer.text("#search-summary")
    viewer["#query"].fill(r"fmuladd\.v\d+f32")
    viewer["#search-places button"].first.click()
    assert "fmuladd" in viewer.text("#artifact .cursor")


def test_following_an_instruction_shows_its_definition_uses_source_and_passes(view, jax_dump):
    viewer = view(jax_dump, at=pass_named(jax_dump, "call-inliner"), mode="ir", tall=True)
    viewer["#diff .row"].filter(has_text=" tanh(").locator(".name").first.click()
    name = viewer.text("#follow .toolbar strong")
    definition, *uses = viewer.texts("#follow .uses code")
    assert definition.startswith(f"%{name} = ") and " tanh(" in definition
    assert len(uses) == 2 and all(f"%{name}" in use for use in uses)
    assert viewer["#diff .followed"].count() == 3
    assert viewer["#follow .source"].get_attribute("title") == source_of("jnp.tanh", "jax_hoisting.py")
    history = viewer.texts("#follow .history .entry")
    assert history[0].startswith("1 stablehlo-to-hlointroduced")
    assert any(entry.startswith(f"{pass_named(jax_dump, 'call-inliner')} call-inlineredited") for entry in history)
    assert all(" tanh(" in entry for entry in history)
    viewer["#follow .history .entry"].last.click()
    assert viewer.selected == history[-1].split()[0] and " tanh(" in viewer.text("#diff .cursor")
    viewer.press("Escape")
    assert not viewer["#follow"].is_visible()


def test_following_a_variable_respects_scopes_and_survives_a_renaming(view, tmp_path):
    def module(name, extent):
        first = "    for i in range(4):\n        T.one(i)\n"
        return f"def f(a):\n{first}    for {name} in range({extent}):\n        T.two(a, {name})\n"

    gone = module("i", 8).partition("    for i in range(8)")[0]
    steps = [("Rename", module("j", 8)), ("Nothing", module("j", 8)), ("Widen", module("j", 16)), ("Drop", gone)]
    viewer = view(write_dump(tmp_path / "dump", module("i", 8), *steps), at="0")
    viewer.press("J", "J", "J", "J", "J", "Enter")
    assert viewer.texts("#follow .uses .entry") == ["1def f(a):", "5T.two(a, i)"]
    viewer.press("Enter")
    assert viewer.texts("#follow .uses .entry") == ["4for i in range(8):", "5T.two(a, i)"]
    assert viewer.texts("#follow .history strong") == ["0 frontend", "1 Rename", "3 Widen", "4 Drop"]
    assert viewer.texts("#follow .history .badge") == ["in the input", "renamed", "edited", "removed"]


@pytest.mark.parametrize(("dump_name", "name"), [("jax_dump", "%arg0"), ("tvm_dump", "A"), ("bare_dump", "A")])
def test_names_can_be_followed_in_every_frontend(view, request, dump_name, name):
    viewer = view(request.getfixturevalue(dump_name), at="0", tall=True, wrap="off")
    viewer["#diff .name"].get_by_text(name, exact=True).last.click()
    assert viewer.text("#follow .toolbar strong") == name.lstrip("%")
    assert len(viewer.texts("#follow .uses code")) > 1


def test_the_findings_are_those_of_irlens_check_and_lead_to_their_instruction(view, jax_recording):
    (finding,) = cli_json("check", jax_recording, "--module", "3", code=1)["findings"]
    viewer = view(jax_recording, compile="3")
    viewer.click("Findings (1)", "tab")
    assert all(finding[key] in viewer.text(".finding") for key in ("rule", "message", "source", "advice"))
    viewer.click(f"%{finding['instruction']}")
    assert f"%{finding['instruction']} = " in viewer.text("#diff .cursor")
    assert viewer["#follow .source"].get_attribute("title") == finding["source"]


def test_no_findings_is_not_claimed_where_no_rule_applies(view, tvm_dump):
    assert "none applies" in view(tvm_dump, tab="findings").text("#findings-tab")


def test_artifacts_show_as_they_are_in_the_dump(view, jax_dump):
    viewer = view(jax_dump, tab="artifacts", tall=True)
    code = max((jax_dump / "artifacts").glob("*with-opt.ll"))
    viewer.click(code.name)
    assert viewer.texts("#artifact code") == code.read_text().splitlines()
    assert "define" in viewer.texts("#artifact .keyword")


def test_about_names_the_versions(view, jax_dump):
    assert "version.jax" in view(jax_dump, tab="about").texts("#about-tab td")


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
