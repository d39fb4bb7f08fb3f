import re
from pathlib import Path

import pytest

from support import WORKLOADS, cli, cli_json, pass_named, write_dump
from tvm_script import calls, function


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


def test_what_goes_on_in_another_branch_has_not_disappeared(view, forked_dump):
    host = next(each["id"] for each in cli_json("passes", forked_dump)["passes"] if each["branch"] == "host")
    viewer = view(forked_dump, tab="search", query="ptx_mma", at=host)
    (place,) = viewer.texts("#search-places button:has-text('→')")
    assert "LowerTileOp0 → " in place
    assert viewer.text("#matches .row").endswith("went on in another branch.")


def test_the_pass_that_removed_a_text_shows_it_and_leads_to_it(view, tmp_path):
    before, after = function("f", *calls(200, at150="T.needle(a)")), function("f", *calls(200))
    viewer = view(write_dump(tmp_path / "dump", before, ("Drop", after), ("Nothing", after)), at=2)
    viewer.press("s", *"needle")
    assert viewer.text("#matches .row").startswith("No match at this pass")
    viewer["#search-places button"].last.click()
    assert viewer.texts("#matches .before code") == ["T.needle(a)"]
    viewer["#matches .before"].click()
    assert viewer.in_sight("#diff .cursor .removed mark") == ["needle"]


def test_a_match_in_the_metadata_is_in_sight_in_the_list_and_in_the_ir(view, jax_dump):
    viewer = view(jax_dump, width=700)
    for wrap in ("on", "off"):
        viewer.visit(at=pass_named(jax_dump, "fusion"), tab="search", query="/dot_general", wrap=wrap)
        assert "".join(viewer.in_sight("#matches .row:first-child mark")) == "/dot_general"
        viewer["#matches .row"].first.click()
        assert "".join(viewer.in_sight("#diff .cursor mark")) == "/dot_general"


def test_the_matches_in_an_artifact_are_marked_and_stepped_through(view, tvm_dump):
    viewer = view(tvm_dump, tab="search", query="getelementptr")
    viewer["#search-places button"].last.click()
    name = viewer["#artifacts [aria-current=true]"].get_attribute("title").split()[-1]
    lines = next(tvm_dump.rglob(name)).read_text().splitlines()
    numbers = [str(n) for n, line in enumerate(lines, 1) if "getelementptr" in line]
    for keys, position in (([], 0), (["n", "n"], 2), (["p", "p", "p"], -1)):
        viewer.press(*keys)
        assert viewer.text("#artifact .cursor .number-of-line") == numbers[position]
        assert viewer.in_sight("#artifact .cursor mark")[0] == "getelementptr"
    viewer.click("Next match")
    assert viewer.text("#match-count") == f"1 of {len(numbers)} matching lines"


def test_what_stays_behind_with_relax_is_neither_lost_nor_removed(view, tmp_path):
    kernel = "    @T.prim_func\n    def add(a):\n        T.evaluate({})\n"
    relax = "    @R.function\n    def main(x):\n        return R.vm.alloc_tensor(x)\n"
    Path("own").mkdir()
    for name, body in {"000_VMShapeLower": kernel.format(0) + relax, "001_tirx.BindTarget": kernel.format(1)}.items():
        Path("own", f"{name}.py").write_text(f"@I.ir_module\nclass Module:\n{body}")
    viewer = view(tmp_path / "own", tab="search", query="alloc_tensor", at="2")
    assert viewer.texts("#search-places button")[-1] == "1 VMShapeLower1 final here"
    viewer.visit(tab="diff", since="1", at="2")
    assert viewer.texts("#diff .badge") == ["in another branch"]


def test_a_source_line_finds_its_ops_in_every_language_and_through_calls(view, transformer_dump):
    lines = (WORKLOADS / "jax_transformer.py").read_text().splitlines()
    number = next(n for n, line in enumerate(lines, 1) if "jax.lax.rsqrt" in line)
    caller = next(n for n, line in enumerate(lines, 1) if "norm(" in line and "def " not in line)
    last = cli_json("passes", transformer_dump)["passes"][-1]["id"]
    viewer = view(transformer_dump, tall=True)
    for at, line in (("0", number), ("1", number), (last, number), (last, caller)):
        viewer.visit(tab="search", at=at, query=f"workloads/jax_transformer.py:{line}")
        found = viewer.texts("#matches code")
        assert any(re.search(r"[. ]rsqrt[ (]", text) for text in found)
        assert line == caller or not any(re.search(r"[. ]tanh[ (]", text) for text in found)
    viewer["#matches .row"].filter(has_text=" rsqrt(").first.click()
    assert " rsqrt(" in viewer.text("#diff .cursor")
    for query in (f"former.py:{number}0", f"ax_transformer.py:{number}"):
        viewer.visit(tab="search", query=query)
        assert viewer.text("#search-summary").startswith("No match")


@pytest.fixture(scope="module")
def wide_dump(tmp_path_factory):
    """A regex can take for ever on its long line."""
    before, after = (function("f", f"T.call({'a' * 300_000})", f"T.cublas(a, {n})") for n in (1, 2))
    return write_dump(tmp_path_factory.mktemp("wide") / "dump", before, ("Edit", after))


def test_a_regex_that_never_ends_leaves_the_page_usable_and_is_cancelled(view, wide_dump):
    viewer = view(wide_dump, tab="search", regex="on")
    page = viewer["#query"].page
    cancel = page.get_by_role("button", name="Cancel", exact=True)
    for stop in (cancel.click, lambda: page.press("#query", "Escape")):
        page.fill("#query", "")
        page.fill("#query", "(a+)+z")
        cancel.wait_for()
        stop()
        assert viewer.text("#search-summary").startswith("The search was cancelled.")
    viewer.click("Search again")
    cancel.wait_for()
    page.get_by_role("tab", name="Diff").click()
    assert "T.cublas(a, 2)" in viewer.text("#diff")
    page.get_by_role("tab", name="Search").click()
    cancel.wait_for()
    page.fill("#query", ".*cublas")
    assert viewer.text("#search-summary").startswith("1 line at this pass")
    assert "".join(viewer.texts("#matches mark")).strip() == "T.cublas"
    viewer["#matches .row"].click()
    assert "".join(viewer.texts("#diff .cursor mark")).strip() == "T.cublas"


def test_enter_does_nothing_where_there_is_no_match(view, tvm_dump):
    viewer = view(tvm_dump)
    viewer.press("s", *"nowhere", "Enter", "Enter", "n", "J", "Enter")
    assert viewer.text("#search-summary").startswith("No match") and not viewer["#problem"].is_visible()


def test_finding_in_a_file_takes_its_text_as_it_is_whatever_the_search_does(view, tvm_dump):
    viewer = view(tvm_dump, tab="search", regex="on", query=r"fmuladd\.v\d+f32")
    viewer["#search-places button"].first.click()
    assert re.fullmatch(r"fmuladd\.v\d+f32", viewer["#artifact-query"].input_value())
    for text, is_found in (("f32(", True), ("fmul.dd", False)):
        viewer["#artifact-query"].fill(text)
        assert (viewer.text("#match-count") != "0 matching lines") == is_found
