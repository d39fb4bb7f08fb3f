import re

import pytest

from support import WORKLOADS, cli, cli_json, pass_named, write_dump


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
    assert history[0].startswith("0 frontendin the input") and "stablehlo.tanh" in history[0]
    assert any(entry.startswith(f"{pass_named(jax_dump, 'call-inliner')} call-inlinerinlined") for entry in history)
    assert all(" tanh(" in entry for entry in history[1:])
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


def test_a_collective_of_the_skeleton_has_its_source_line_in_sight(view, jax_dump):
    viewer = view(jax_dump, at=pass_named(jax_dump, "fusion"), tab="skeleton", op="communication", width=700)
    (source,) = viewer.in_sight("#skeleton .communication .source")
    assert source.startswith("jax_hoisting.py:")


def test_a_filter_of_the_skeleton_keeps_the_if_of_an_else(view, tmp_path):
    reduce = "%0 = stablehlo.all_reduce %b : tensor<4xf32>"
    text = f"func.func @f(%b: i1) {{\nscf.if %b {{\nmy.work\n}} else {{\n{reduce}\n}}\nreturn\n}}\n"
    (tmp_path / "m.mlir").write_text(text)
    rows = view(tmp_path / "m.mlir", tab="skeleton", op="communication").texts("#skeleton code")
    assert [row.strip(" ▾⇄").split()[0] for row in rows] == ["ENTRY", "if", "else:", "all-reduce"]


def test_the_heading_counts_the_diff_that_is_shown_and_a_line_needs_no_side(view, tvm_dump):
    at = pass_named(tvm_dump, "FlattenBuffer")
    viewer = view(tvm_dump, at=at, mode="structure")
    expected = cli_json("diff", tvm_dump, at, "--mode", "structure")
    assert viewer.counts == (expected["added"], expected["removed"])
    assert viewer.text("#layout [aria-pressed=true]") == "Side by side"
    viewer = view(tvm_dump, at=at, mode="ir", line="7", width=700)
    assert viewer.text("#diff .cursor").startswith("7")
    assert viewer.text("#layout [aria-pressed=true]") == "Stacked"


def test_a_filter_of_the_skeleton_keeps_only_its_ops_and_what_leads_to_them(view, jax_dump, bare_dump):
    viewer = view(jax_dump, at="1", tab="skeleton", op="communication")
    *around, last = viewer.texts("#skeleton code")
    depths = [row.index("▾") for row in around]
    assert "all-reduce" in last and depths == sorted(set(depths)) and len(depths) > 1
    viewer = view(bare_dump, tab="skeleton", op="communication")
    assert viewer.texts("#skeleton .row") == [] and "has no communication" in viewer.text("#totals")
    viewer.click("Computation")
    assert "gemm" in viewer.text("#skeleton") and "alloc" not in viewer.text("#skeleton")


@pytest.mark.parametrize(("compile", "opcode"), [("1", "all.reduce"), ("3", "all.gather")])
def test_the_pass_that_introduced_a_finding_opens_on_its_instruction(view, jax_recording, compile, opcode):
    (finding,) = cli_json("check", jax_recording, "--module", compile, code=1)["findings"]
    viewer = view(jax_recording, compile=compile, tab="findings", function="absent", mode="structure", since="3")
    viewer[".finding td"].get_by_role("button", name=re.compile("^by ")).click()
    viewer["#diff .cursor"].wait_for()
    assert viewer.selected == finding["introduced_by"]["id"].replace("frontend", "1")
    assert re.search(opcode, viewer.in_sight("#diff .cursor .after")[0]) and viewer["#function"].input_value() == ""


def test_a_snapshot_and_an_artifact_are_copied_and_saved_whole(view, jax_dump):
    def copied_and_saved(place):
        viewer[place].get_by_role("button", name="Copy").click()
        viewer[place].get_by_text("Copied").wait_for()
        with viewer.page.expect_download() as saving:
            viewer[place].get_by_role("button", name="Save").click()
        assert viewer.page.evaluate("navigator.clipboard.readText()") == saving.value.path().read_text()
        return saving.value.suggested_filename, saving.value.path().read_text()

    number = pass_named(jax_dump, "fusion")
    viewer = view(jax_dump, at=number)
    viewer.page.context.grant_permissions(["clipboard-read"])
    before, after = (cli("show", jax_dump, number, *flags).out for flags in (["--before"], []))
    assert copied_and_saved("#sides > :first-child") == (f"{number}_fusion.before.hlo", before)
    assert copied_and_saved("#sides > :last-child") == (f"{number}_fusion.hlo", after)
    code = max((jax_dump / "artifacts").glob("*with-opt.ll"))
    viewer.visit(tab="artifacts", artifact=code.name)
    assert copied_and_saved("#artifact-tools") == (code.name, code.read_text())


def test_in_a_narrow_window_about_can_be_read_and_the_passes_can_be_put_away(view, dump):
    viewer = view(dump("gpu_hoisting_auto_every_pass"), tab="about", width=700)
    assert viewer["#about-tab"].evaluate("node => node.scrollWidth <= node.clientWidth")
    assert min(viewer["#about-tab td"].evaluate_all("cells => cells.map(cell => cell.offsetWidth)")) > 120
    viewer.click("Passes")
    assert viewer["#about-tab"].bounding_box()["width"] == 700
    viewer.press("/")
    assert viewer["#passes"].is_visible()


def test_a_skeleton_with_no_communication_yet_leads_to_the_passes_that_have_it(view, transformer_dump):
    viewer = view(transformer_dump, tab="skeleton", at="1", op="communication")
    assert "no communication yet" in viewer.text("#totals") and "has no communication" not in viewer.text("#totals")
    viewer["#totals"].get_by_role("button", name="spmd-partitioning").click()
    assert "all-gather" in viewer.text("#skeleton") and "yet" not in viewer.text("#totals")


def test_the_skeleton_names_the_axes_as_the_programs_mesh_does(view, transformer_dump):
    at = pass_named(transformer_dump, "spmd-partitioning")
    viewer = view(transformer_dump, tab="skeleton", at=at, op="communication", tall=True)
    groups = {row.split(" | ")[2] for row in viewer.texts("#skeleton .communication code")}
    assert groups == {"[2,4]<=[4,2]T(1,0) over data", "[4,2]<=[8] over model"}
