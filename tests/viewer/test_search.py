from pathlib import Path

from support import cli, cli_json, pass_named, write_dump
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
    name = viewer.text("#artifacts [aria-current=true]")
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
