"""The first screen is `irlens summary`, and each thing on it is a link."""

import pytest

import irlens
from support import cli, cli_json


def first_tab(viewer):
    return viewer.text("[role=tab][aria-selected=true]")


@pytest.mark.parametrize(
    ("name", "tab"), [("jax_dump", "Summary"), ("tvm_dump", "Summary"), ("bare_dump", "Diff"), ("failed_dump", "Diff")]
)
def test_a_recording_opens_on_its_summary_and_bare_passes_or_a_failure_on_the_diff(view, request, name, tab):
    viewer = view(request.getfixturevalue(name), tab="")
    assert first_tab(viewer) == tab
    expected = ".failed" if name == "failed_dump" else ".changed"
    assert viewer[f"#passes {expected}[aria-selected=true]"].count() == 1


def test_a_link_that_names_a_pass_and_a_step_to_the_next_pass_lead_to_the_diff(open_page, page_of, jax_dump):
    assert first_tab(open_page(page_of(jax_dump), at="3")) == "Diff"
    viewer = open_page(page_of(jax_dump))
    viewer.press("j")
    assert first_tab(viewer) == "Diff"
    for key, tab in zip("0<>>89g", ["Summary", "About", "Summary", "Source", "Source", "Cost", "Graph"], strict=True):
        viewer.press(key)
        assert first_tab(viewer) == tab


def test_the_findings_are_those_of_the_command_and_lead_to_their_instructions(view, jax_recording):
    summary = irlens.load(jax_recording).summary()
    viewer = view(jax_recording, tab="")
    assert viewer.text("#summary-tab .verdict").startswith(str(summary).splitlines()[0])
    assert viewer.texts(".is-finding .badge") == [f"finding: {finding.rule}" for finding in summary.findings] != []
    for number, finding in enumerate(summary.findings):
        viewer.visit(tab="summary")
        card = viewer["#summary-tab .is-finding"].nth(number)
        assert all(text.replace("`", "") in card.text_content() for text in (finding.message, finding.advice))
        card.get_by_text(f"%{finding.instruction}", exact=True).click()
        assert f"%{finding.instruction} = " in viewer.text("#diff .cursor")


def test_a_hint_leads_to_its_line_where_it_stands_in_the_margin_and_to_its_tab(view, dump):
    first = dump("h100_twice") / "first"
    hints = cli_json("summary", first)["hints"]
    viewer = view(first, tab="")
    assert viewer.texts(".is-hint .badge") == [f"hint: {hint['rule']}" for hint in hints] != []
    for number, hint in enumerate(hints):
        viewer["#summary-tab .is-hint h3 .source"].nth(number).click()
        assert hint["rule"] in viewer.texts("#source-lines .marked .badge")
        assert hint["advice"].replace("`", "") in viewer.text("#source-notes")
        viewer.back()
    viewer[".is-hint"].get_by_text("Memory", exact=True).first.click()
    assert first_tab(viewer) == "Memory"


def test_one_click_leads_to_the_ptx_of_the_costliest_op_and_one_to_the_ops_of_a_line(view, dump):
    first = dump("h100_twice") / "first"
    viewer = view(first, tab="", width=1280)
    name = viewer.in_sight("#summary-tab .op")[0].split()[0]
    kernel = next(op["kernel"] for op in cli_json("cost", first)["ops"] if f"%{op['name']}" == name)
    assert name in cli("cost", first, "--top", "1").out
    viewer["#summary-tab .op"].first.click()
    assert any(f".entry {kernel}(" in line for line in viewer.texts("#source-code .cursor"))
    viewer.back()
    viewer["#summary-tab .source"].first.click()
    assert viewer.in_sight("#source-ir .marked .number-of-line")


def test_a_failure_of_another_compile_and_a_notable_pass_are_links(view, unlinked_recording):
    viewer = view(unlinked_recording, tab="")
    assert "jit_unlinked) failed" in viewer.text(".trouble")
    link = viewer["#summary-tab dd .link:not(.source)"].first
    number = link.text_content().split()[0]
    link.click()
    assert (first_tab(viewer), viewer.selected) == ("Diff", number)
    viewer.back()
    viewer.click("Show")
    assert "no_such_target" in viewer.text("#notices pre")


def test_a_comparison_names_the_lines_that_explain_cost_and_memory(open_page, dump, tmp_path):
    sides = dump("h100_scan"), dump("h100_conv")
    lines = cli("compare", *sides, "-o", "both.html", "--no-open", code=1).out.partition("The lines that explain it")[2]
    viewer = open_page(tmp_path / "both.html")
    cost, memory = (
        table.locator("tr:has(td)").evaluate_all("rows => rows.map((row) => [...row.cells].map((c) => c.textContent))")
        for table in viewer[".explanation"].all()
    )
    printed = " ".join(lines.split())
    assert cost[1:] and all(f"{flops} {moved} {line}" in printed for line, flops, moved, _ in cost)
    printed = " ".join(cli("memory", *sides, "--by", "source").out.split())
    assert memory[1:] and all(" ".join(row[1:4]) in printed and row[0] in printed for row in memory)
    for sign, side in (("+", "3"), ("-", "2")):
        viewer.visit(compile="1")
        viewer[".explanation tr"].filter(has_text=sign).locator(".source").first.click()
        assert viewer["#compile"].input_value() == side and viewer["#source-ir .marked"].count()
