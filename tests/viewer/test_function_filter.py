import pytest

from support import cli_json, pass_named, write_dump
from tvm_script import function


def test_the_function_filter_marks_what_changed_and_holds_even_through_a_renaming(view, tmp_path):
    def module(name, first, second):
        return function(name, f"T.one(a, {first})") + function("g", f"T.two(a, {second})")

    steps = [("Both", module("f", 1, 1)), ("OnlyG", module("f", 1, 2)), ("Rename", module("h", 1, 2))]
    viewer = view(write_dump(tmp_path / "dump", module("f", 0, 0), *steps, ("Again", module("h", 3, 3))), at="2")
    viewer.press("f")
    assert viewer.texts("#function option") == ["All functions", "g ● +1 \N{MINUS SIGN}1", "f"]
    viewer.choose("#function", "f")
    assert viewer.text("#messages") == "f did not change."
    viewer.press("k")
    assert viewer.lines(".added") == [(2, "    T.one(a, 1)")]
    viewer.press("j", "j", "j")
    assert viewer.lines(".added") == [(2, "    T.one(a, 3)")]
    viewer.click("Structure")
    assert "T.two" not in viewer.text("#diff")


def test_the_filter_takes_hlo_computations(view, jax_dump):
    functions = cli_json("diff", jax_dump, "fusion")["functions"]
    chosen = next(each for each in functions if each["status"] == "added")
    viewer = view(jax_dump)
    viewer[".pass-name"].get_by_text("fusion", exact=True).click()
    viewer.choose("#function", chosen["name"])
    assert viewer.texts("#diff .section strong") == [chosen["name"]]
    assert len(viewer.lines(".added")) == chosen["added"]
    viewer.select("1")
    assert f"There is no {chosen['name']}" in viewer.text("#messages")


@pytest.fixture(scope="module")
def swapped(tmp_path_factory):
    """`f` calls `one`. It is renamed to `g`, while the function that was `g` takes the name `f`."""

    def module(first, second, n):
        functions = function(first, "for i in range(4):", f"    T.one(a, {n})"), function(second, f"T.two(a, {n})")
        return "".join(f"@T.prim_func(private=True)\n{each}" for each in functions)

    steps = [("Edit", module("f", "g", 1)), ("Swap", module("g", "f", 1)), ("Again", module("g", "f", 2))]
    return write_dump(tmp_path_factory.mktemp("swapped") / "dump", module("f", "g", 0), *steps)


@pytest.mark.parametrize("mode", ["clean", "text", "structure", "ir"])
def test_the_filter_follows_its_function_past_a_renaming_that_is_never_shown(view, swapped, mode):
    viewer = view(swapped, at=1, mode=mode)
    viewer.choose("#function", "f")
    for move, name in ((lambda: viewer.press("]"), "g"), (lambda: viewer.select("0"), "f"), (viewer.back, "g")):
        move()
        assert viewer["#function"].input_value() == name
        assert "one(" in viewer.text("#diff") and "two" not in viewer.text("#diff")


def test_the_filter_follows_the_entry_from_the_frontend_to_the_end_and_back(view, jax_dump):
    last = cli_json("passes", jax_dump)["passes"][-1]["id"]
    viewer = view(jax_dump, at=0, mode="ir", function="main")
    for pass_id in (last, "1", pass_named(jax_dump, "spmd-partitioning")):
        viewer.select(pass_id)
        assert viewer.lines(".after")[0][1].startswith(f"ENTRY %{viewer['#function'].input_value()} (")
    viewer.select("0")
    assert viewer["#function"].input_value() == "main"


def test_a_link_may_name_the_function_as_another_pass_does(view, jax_dump):
    viewer = view(jax_dump, at=pass_named(jax_dump, "fusion"), mode="ir", function="main", aliases="main.1")
    assert viewer.lines(".after")[0][1].startswith("ENTRY")


def test_the_heading_and_the_summary_are_those_of_the_chosen_function(view, tmp_path):
    def module(first, second):
        return function("f", f"for i in range({first}):", "    T.one(i)") + function("g", *["T.two(a)"] * second)

    dump = write_dump(tmp_path / "dump", module(4, 1), ("Edit", module(8, 4)))
    viewer = view(dump)
    for name in "fg":
        viewer.visit(function=name)
        expected = cli_json("diff", dump, 1, "--function", name)
        assert viewer.counts == (expected["added"], expected["removed"]) and f"in {name}" in viewer.text("#pass-title")
        assert "in all functions" in viewer.text("#timeline")
        viewer.click("Structure")
        expected = cli_json("diff", dump, 1, "--function", name, "--mode", "structure")
        assert viewer.texts(".changes li") == expected["changes"] != []
