"""The diff that the page itself makes, from the output of one pass to that of another."""

import random
from itertools import permutations

import pytest

from support import cli, cli_json, write_dump
from tvm_script import function


def test_two_passes_are_compared_without_the_renaming_between_them(view, tmp_path):
    def module(name, first, second):
        return function("f", f"{name} = T.load(a)", f"T.one({name}, {first})", "T.keep(a)", f"T.two(a, {second})")

    steps = [("A", module("x", 1, 0)), ("Rename", module("y", 1, 0)), ("B", module("y", 1, 2))]
    viewer = view(write_dump(tmp_path / "dump", module("x", 0, 0), *steps), at="3")
    viewer.choose("#from", "0")
    assert viewer.lines(".removed") == [(3, "    T.one(x, 0)"), (5, "    T.two(a, 0)")]
    assert viewer.lines(".added") == [(3, "    T.one(y, 1)"), (5, "    T.two(a, 2)")]
    viewer.click("Text")
    assert [number for number, _ in viewer.lines(".added")] == [2, 3, 5]
    assert "plain comparison" in viewer.text("#messages")
    viewer.press("b", "b", "k", "k")
    viewer.click("Clean")
    assert (viewer.lines(".removed"), viewer.lines(".added")) == ([(5, "    T.two(a, 2)")], [(5, "    T.two(a, 0)")])


def test_a_text_comparison_of_any_two_passes_holds_every_line_of_both(view, any_dump):
    last = cli_json("passes", any_dump)["passes"][-1]["id"]
    viewer = view(any_dump, since="3", at=last, mode="text", open="all", wrap="off", tall=True)
    for side, pass_id in (("before", "3"), ("after", last)):
        assert sorted(viewer.lines(f".{side}")) == list(enumerate(cli("show", any_dump, pass_id).out.splitlines(), 1))
    assert [text for _, text in viewer.lines(".same.before")] == [text for _, text in viewer.lines(".same.after")]


def test_comparing_a_pass_with_the_one_before_gives_its_own_counts(view, any_dump):
    step = [each for each in cli_json("passes", any_dump)["passes"] if each["status"] == "changed"][3]
    viewer = view(any_dump, since=step["index"] - 1, at=step["id"], tall=True, wrap="off")
    added, removed = len(viewer.lines(".added")), len(viewer.lines(".removed"))
    assert added - removed == step["added"] - step["removed"] and 0 < added + removed <= step["added"] + step["removed"]
    viewer.choose("#from", "0")
    viewer.click("Structure")
    assert viewer.lines(".added") and "skeletons" in viewer.text("#messages")


def test_a_statement_that_only_moved_is_a_change_and_each_side_keeps_its_order(view, tmp_path):
    load, barrier = "x = T.load(a)", "T.barrier()"
    steps = [
        ("Hoist", function("f", load, barrier, "T.use(x, 1)")),
        ("Edit", function("f", load, barrier, "T.use(x, 2)")),
    ]
    dump = write_dump(tmp_path / "dump", function("f", barrier, load, "T.use(x, 1)"), *steps)
    viewer = view(dump)
    for first, second in ((0, 1), (0, 2), (2, 0)):
        viewer.visit(since=first, at=second)
        expected = cli_json("diff", dump, first, second)
        assert viewer.counts == (expected["added"], expected["removed"]) != (0, 0)
        for side, pass_id in (("before", first), ("after", second)):
            assert [text for _, text in viewer.lines(f".{side}")] == cli("show", dump, pass_id).out.strip().split("\n")


@pytest.mark.parametrize("name", ["jax_dump", "tvm_dump", "forked_dump"])
def test_no_fewer_lines_are_marked_than_irlens_diff_finds(view, request, name):
    dump = request.getfixturevalue(name)
    ids = ["0", *(each["id"] for each in cli_json("passes", dump, "--changed")["passes"])]
    viewer = view(dump)
    for n, (first, second) in enumerate(random.Random(0).sample(list(permutations(ids, 2)), 12)):
        mode = "clean" if n % 3 else "text"
        viewer.visit(since=first, at=second, mode=mode)
        expected, (added, removed) = cli_json("diff", dump, first, second, "--mode", mode), viewer.counts
        assert added >= expected["added"] and removed >= expected["removed"], (first, second, mode)


def test_instructions_whose_order_is_free_stay_in_each_sides_order_and_are_no_change(view, tmp_path):
    def module(*lines):
        return "HloModule m\n\nENTRY %main () -> s32[] {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"

    one, two = "%a = s32[] constant(1)", "%b = s32[] constant(2)"
    last = module(two, one, "ROOT %c = s32[] multiply(%a, %b)")
    dump = write_dump(tmp_path / "dump", module(one, two, "ROOT %c = s32[] add(%a, %b)"), ("A", last), suffix=".hlo")
    viewer = view(dump)
    for state in ({"at": 1}, {"since": 1, "at": 0}):
        viewer.visit(**state)
        assert viewer.counts == (1, 1) and viewer.texts("#diff .sign.dim") == ["↕", "↕"]
        assert [number for number, _ in viewer.lines(".before")] == [number for number, _ in viewer.lines(".after")]


def test_across_a_fork_the_function_of_the_other_branch_differs(view, forked_dump):
    passes = cli_json("passes", forked_dump)["passes"]
    host = next(each["index"] for each in passes if each["branch"] == "host")
    viewer = view(forked_dump)
    for first, second in ((host - 1, host), (host, len(passes)), (len(passes), host - 1)):
        viewer.visit(since=first, at=second)
        # Forwards, the command names that function and counts none of its lines.
        expected = cli_json("diff", forked_dump, *((second, first) if second == host else (first, second)))
        assert sorted(viewer.counts) == sorted((expected["added"], expected["removed"])) != [0, 0]
        assert "In another branch" in viewer.text("#messages")


def test_only_equal_outputs_are_said_not_to_differ(view, tmp_path):
    x, y = (function("f", f"{name} = T.load(a)", f"T.use({name})") for name in "xy")
    viewer = view(write_dump(tmp_path / "dump", x, ("Rename", y), ("Back", x)), since=0, at=1)
    assert viewer.text("#messages").startswith("Only names")
    viewer.visit(since=0, at=2)
    assert viewer.text("#messages") == "The two outputs do not differ."


def test_the_heading_and_the_timeline_describe_the_two_passes(view, tmp_path):
    one, two, three = (function("f", *["T.call(a)"] * count) for count in (1, 3, 7))
    viewer = view(write_dump(tmp_path / "dump", one, ("A", two), ("B", three)), at=2)
    viewer.choose("#from", "0")
    assert viewer.text("#pass-title").startswith("0 frontend → 2 B") and viewer.counts == (6, 0)
    assert viewer.text("#timeline .values") == "3 → 9"
    viewer.click("Skeleton", "tab")
    assert viewer.counts == (4, 0) and viewer.text("#timeline .values") == "5 → 9"
