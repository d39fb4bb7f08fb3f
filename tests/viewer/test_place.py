"""The reader is moved only by a jump, and can come back from it."""

import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from support import write_dump
from tvm_script import calls, function

TOP_OF_LINE = """(cells, line) => cells.find((cell) =>
    [...cell.querySelectorAll(".number-of-line")].at(-1).textContent === line)?.getBoundingClientRect().top"""


@pytest.fixture(scope="module")
def long_dump(tmp_path_factory):
    """One line in twenty changes, and one in seven is long."""

    def module(value):
        long = {f"at{n}": f"T.call(a, {n}{', a' * 90})" for n in range(0, 600, 7)}
        return function("f", *calls(600, **long | {f"at{n}": f"T.edit(a, {n}, {value})" for n in range(10, 600, 20)}))

    return write_dump(tmp_path_factory.mktemp("long") / "dump", module(0), ("A", module(1)), ("B", module(2)))


def first_line(viewer):
    return viewer.in_sight("#diff .after .number-of-line:nth-last-child(3)")[0]


def top_of(viewer, line):
    return viewer["#diff .cell.after"].evaluate_all(TOP_OF_LINE, line) - viewer["#diff"].bounding_box()["y"]


@pytest.mark.parametrize("width", [1366, 700])
def test_a_new_layout_leaves_the_line_that_is_being_read_where_it_is(view, long_dump, width):
    viewer = view(long_dump, width=width)
    viewer.scroll("#diff", 2000)
    line = first_line(viewer)
    top = top_of(viewer, line)
    for control in ("Expand all", "Wrap", "Stacked", "Wrap", "Side by side", "Fold all", "Text"):
        viewer.click(control)
        assert top_of(viewer, line) == top, control


def test_showing_the_metadata_leaves_the_line_where_it_is(view, jax_dump):
    viewer = view(jax_dump, at="9", mode="ir")
    viewer.scroll("#diff", 1300)
    line = first_line(viewer)
    top = top_of(viewer, line)
    viewer.click("Metadata")
    assert "metadata={" in viewer.text("#diff") and top_of(viewer, line) == top


def test_one_fold_closes_again_however_it_was_opened(view, long_dump):
    viewer = view(long_dump)
    folded = viewer.text("#diff")
    viewer[".fold"].nth(1).click()
    viewer[".unfolded"].click()
    assert viewer.text("#diff") == folded
    for state in ({"open": "all"}, {"line": "after:3"}):
        viewer.visit(at="0")
        viewer.visit(**state)
        viewer[".unfolded"].first.click()
        assert viewer.lines(".after")[0][0] == 9


def test_back_returns_to_the_pass_the_tab_and_the_line_that_were_left(view, long_dump):
    viewer = view(long_dump)
    viewer.scroll("#diff", 2000)
    line = first_line(viewer)
    viewer.select("2")
    viewer.press("w")
    viewer.click("Skeleton", "tab")
    viewer.back()
    assert (viewer.selected, viewer.text("#tab [aria-selected=true]")) == ("2", "Diff")
    viewer.back()
    assert (viewer.selected, first_line(viewer)) == ("1", line)


def test_a_link_to_a_line_works_every_time(view, long_dump):
    viewer = view(long_dump, mode="ir", tab="search", query="edit(a, 310")
    for _ in range(2):
        viewer["#matches .row"].click()
        assert "310" in viewer.in_sight("#diff .cursor")[0]
        viewer.scroll("#diff", 0)
        viewer.click("Search", "tab")
    viewer.visit(follow="1:after:2:a")
    for _ in range(2):
        viewer["#follow .uses .entry"].nth(101).click()
        assert "T.call(a, 100)" in viewer.in_sight("#diff .cursor")[0]
        viewer.scroll("#diff", 0)


def test_the_open_folds_and_the_line_in_them_outlast_a_change_of_mode(view, long_dump):
    viewer = view(long_dump, tab="diff", wrap="off")
    for _ in range(2):
        viewer[".fold"].first.click()
    viewer.scroll("#diff", 330)
    line = first_line(viewer)
    top = top_of(viewer, line)
    for modes in (["Text"], ["IR"], ["Clean"], ["Structure", "Text"], ["Structure", "IR", "Clean"]):
        for mode in modes:
            viewer.click(mode)
        assert top_of(viewer, line) == top, modes
    viewer.scroll("#diff", 0)
    assert viewer[".unfolded"].count() == 2
    viewer.click("Expand all")
    viewer.click("Text")
    assert viewer.text("#expand") == "Fold all"


def test_a_line_that_was_read_in_the_ir_is_unfolded_in_the_diff(view, long_dump):
    viewer = view(long_dump, mode="ir", line="after:302")
    viewer.click("Clean")
    assert "T.call(a, 300)" in viewer.in_sight("#diff .cursor")[0]


def test_a_click_on_a_use_keeps_the_function_and_the_comparison(view, tmp_path):
    def module(value):
        return function("f", "x = T.load(a)", *calls(90), f"T.use(x, {value})") + function("g", f"T.two(a, {value})")

    dump = write_dump(tmp_path / "dump", module(0), ("A", module(1)), ("B", module(2)))
    viewer = view(dump, at="2", since="0", function="f")
    for side in ("before", "after"):
        viewer[f"#diff .{side} .name"].get_by_text("x", exact=True).last.click()
        for entry, text in ((0, "T.load(a)"), (1, "T.use(x")):
            viewer["#follow .uses .entry"].nth(entry).click()
            assert text in viewer.in_sight("#diff .cursor")[0]
            assert [viewer[menu].input_value() for menu in ("#function", "#from")] == ["f", "0"]
            assert viewer.selected == "2"
    viewer.visit(at="2", function="f", line="after:96")
    assert "T.two" in viewer.text("#diff .cursor") and viewer["#function"].input_value() == ""


def reopened(view, dump, viewer, place):
    """What someone sees who is sent the address, once that has the place."""
    viewer.page.wait_for_url(re.compile(f"place={place}"))
    return view(dump, **dict(parse_qsl(urlsplit(viewer.page.url).fragment)))


def test_a_link_holds_the_place_that_was_reached_by_key_or_by_scrolling(view, long_dump):
    viewer = view(long_dump, tab="diff")
    viewer.press(*"n" * 9)
    cursor = viewer.in_sight("#diff .cursor")
    other = reopened(view, long_dump, viewer, r".*_before\.172$")
    assert other.in_sight("#diff .cursor") == cursor and first_line(other) == first_line(viewer)
    viewer.visit(mode="ir", line="after:3")
    viewer.scroll("#diff", 5000)
    line = first_line(viewer)
    other = reopened(view, long_dump, viewer, rf"after\.{line}_")
    assert top_of(other, line) == top_of(viewer, line)


def test_a_link_holds_the_place_in_any_list_and_an_edit_of_its_line_wins(view, long_dump):
    viewer = view(long_dump, tab="search", query="T.call", at="1")
    viewer.scroll("#matches", 19 * 200)
    other = reopened(view, long_dump, viewer, "200_0")
    assert other.in_sight("#matches .number-of-line") == viewer.in_sight("#matches .number-of-line")
    other.visit(mode="ir", line="after:400", place="200_0")
    assert other.in_sight("#diff .cursor .number-of-line") == ["400"]
