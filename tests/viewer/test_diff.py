import pytest

from support import cli, cli_json, pass_named, write_dump
from tvm_script import calls, function


def printed(result, mark):
    """The lines with a mark in what `irlens diff --json` prints."""
    hunks = result.get("hunks") or [hunk for function in result["functions"] for hunk in function["hunks"]]
    lines = (line for hunk in hunks for line in hunk if line["mark"] == mark)
    return sorted((line["before"] or line["after"], line["text"]) for line in lines)


@pytest.fixture
def two_edits(tmp_path):
    edited = function("main", *calls(60, at20="T.call(a, 777)", at40="T.call(a, 888)"))
    other = function("other", "T.rest(a)")
    return write_dump(tmp_path / "dump", function("main", *calls(60)) + other, ("Edit", edited + other))


@pytest.mark.parametrize("mode", ["clean", "text", "structure"])
def test_the_marked_lines_are_those_that_irlens_diff_prints(view, any_dump, mode):
    viewer = view(any_dump, tall=True, mode=mode, wrap="off", metadata="on")
    changed = [each["id"] for each in cli_json("passes", any_dump, "--changed")["passes"] if each["added"] < 150]
    for pass_id in changed[:: len(changed) // 4]:
        viewer.select(pass_id)
        expected = cli_json("diff", any_dump, pass_id, "--mode", mode)
        expected = {"hunks": expected["hunks"], "functions": []} if mode == "structure" else expected
        assert sorted(viewer.lines(".removed")) == printed(expected, "-")
        assert sorted(viewer.lines(".added")) == printed(expected, "+")


@pytest.mark.parametrize("mode", ["clean", "text", "structure"])
def test_the_terminal_and_the_page_pair_the_same_lines_and_mark_the_same_words(view, tmp_path, mode):
    """The line that is most like `first` is not the one that assigns it."""
    before = function("main", "first = T.load(a, 1, 2, 3)", "T.keep(a)", "second = T.add(a, 5)", "T.use(first, second)")
    edits = ["other = T.load(a, 1, 2, 3, 4)", "first = T.fetch(a, 9, 2, 7)", "T.keep(a)", "second = T.add(a, 6)"]
    dump = write_dump(tmp_path / "dump", before, ("Edit", function("main", *edits, "T.use(first, second)")))
    result, viewer = cli_json("diff", dump, 1, "--mode", mode), view(dump, mode=mode, tall=True)
    lines = [line for hunk in result.get("hunks") or result["functions"][0]["hunks"] for line in hunk]
    for mark, side in (("-", "removed"), ("+", "added")):
        marked = ["".join(line["text"][a:b] for a, b in line["spans"]) for line in lines if line["mark"] == mark]
        cells = viewer[f"#diff .cell.{side}"].all()
        assert any(marked) and ["".join(cell.locator("mark").all_text_contents()) for cell in cells] == marked


def test_the_characters_that_differ_are_marked_and_the_rest_is_coloured(view, two_edits):
    viewer = view(two_edits)
    assert viewer.texts("#diff .removed mark") == ["20", "40"]
    assert viewer.texts("#diff .added mark") == ["777", "888"]
    assert viewer.texts("#diff .added .sign") == ["+", "+"]
    colours = {viewer[f"#diff .{kind}"].first.evaluate("n => getComputedStyle(n).color") for kind in ("op", "name")}
    assert len(colours) == 2


def test_an_edit_is_beside_its_original_or_stacked_under_it(view, two_edits):
    viewer = view(two_edits)
    old, new = (viewer[f"#diff .{kind}"].first.bounding_box() for kind in ("removed", "added"))
    assert old["y"] == new["y"] and old["x"] < new["x"]
    viewer.click("Stacked")
    old, new = (viewer[f"#diff .{kind}"].first.bounding_box() for kind in ("removed", "added"))
    assert old["y"] < new["y"] and old["x"] == new["x"]


def test_folds_open_one_by_one_or_all_at_once(view, two_edits):
    viewer = view(two_edits, tall=True)
    assert viewer.texts(".fold") == [f"⋯ {n} unchanged lines" for n in (18, 13, 16)] + ["⋯ 2 unchanged lines in other"]
    shown = len(viewer.lines(".after"))
    viewer[".fold"].nth(1).click()
    assert len(viewer.lines(".after")) == shown + 13 and viewer[".fold"].count() == 3
    viewer.click("Expand all")
    assert len(viewer.lines(".after")) == 63 and viewer[".fold"].count() == 0


def test_the_keys_reach_changes_and_folds(view, two_edits):
    viewer = view(two_edits)
    viewer.press("n", "n")
    assert "888" in viewer.text(".cursor")
    viewer.press("p", "K", "K", "K", "K", "Enter")
    assert viewer.lines(".after")[0] == (1, "def main(a):")


def test_a_long_line_wraps_whole_or_scrolls_on_both_sides_together(view, tmp_path):
    old, new = (function("f", f"T.call({', '.join(map(str, range(400)))}, {last})") for last in ("first", "second"))
    viewer = view(write_dump(tmp_path / "dump", old, ("Edit", new)))
    viewer["#diff .added .more"].click()
    assert viewer.texts("#diff .added mark") == ["second"]
    assert viewer["#diff .added code"].bounding_box()["height"] == viewer["#diff .added"].bounding_box()["height"]
    viewer.click("Wrap")
    viewer["#diff"].evaluate("n => new Promise(done => { n.onscroll = done; n.scrollLeft = 1e6; })")
    for kind in ("removed", "added"):
        cell, mark = (viewer[f"#diff .{kind}{inner}"].bounding_box() for inner in ("", " mark"))
        assert cell["x"] < mark["x"] < cell["x"] + cell["width"] - mark["width"]


def test_metadata_is_hidden_until_asked_for(view, jax_dump):
    viewer = view(jax_dump, at="9", mode="ir", tall=True, wrap="off")
    assert "metadata={" not in viewer.text("#diff")
    viewer.click("Metadata")
    assert [text for _, text in viewer.lines(".after")] == cli("show", jax_dump, "9").out.splitlines()


def test_only_the_visible_rows_exist_and_the_last_can_be_reached(view, tmp_path):
    (tmp_path / "long.txt").write_text("".join(f"line {n}\n" for n in range(1, 500_001)))
    viewer = view(tmp_path / "long.txt")
    viewer["#diff"].evaluate("n => new Promise(done => { n.onscroll = done; n.scrollTop = 1e9; })")
    assert viewer.lines(".after")[-1] == (500_000, "line 500000")
    assert viewer["#diff .row"].count() < 60
    assert viewer["#diff .row"].last.bounding_box()["y"] < 768


def test_a_function_that_went_to_the_other_branch_is_not_shown_as_removed(view, dump):
    recording = dump("format_1_tilelang")
    fork = next(each for each in cli_json("passes", recording)["passes"] if each["branch"] == "host")
    viewer = view(recording, at=fork["id"])
    assert "another branch" in viewer.text("#messages") and not viewer.lines(".removed")


def test_the_address_shows_the_same_thing_in_another_window(view, jax_recording):
    viewer = view(jax_recording)
    viewer.choose("#compile", "2")
    viewer.press("c", "j", "j", "v", "m", "e", "n", "Enter")
    viewer.click("Dark theme")
    other = viewer.page.context.new_page()
    other.set_viewport_size(viewer.page.viewport_size)
    other.goto(viewer["body"].page.url)
    twin = type(viewer)(other)
    assert twin["html"].get_attribute("data-theme") == "dark"
    for part in ("#passes", "#pass-title", "#follow", "#diff .cursor"):
        assert twin.text(part) == viewer.text(part) != ""


def test_a_fragment_that_makes_no_sense_shows_the_page_all_the_same(view, bare_dump):
    nonsense = dict.fromkeys(["compile", "at", "since", "tab", "mode", "line", "follow", "open"], "constructor")
    assert view(bare_dump, **nonsense).lines(".after")


def test_the_theme_follows_the_system_until_one_is_chosen(view, bare_dump):
    def brightness():
        return viewer["body"].evaluate("n => +getComputedStyle(n).backgroundColor.match(/\\d+/)[0]")

    viewer = view(bare_dump, scheme="dark")
    assert brightness() < 50
    viewer.click("Light theme")
    assert brightness() > 200


@pytest.mark.parametrize("width", [1366, 700])
def test_a_long_line_is_cut_around_what_changed(view, tmp_path, width):
    def module(middle, end):
        numbers = ", ".join(map(str, range(300)))
        return function("f", f"T.call({numbers}, {middle}, {numbers}{end})")

    viewer = view(write_dump(tmp_path / "dump", module("old", ""), ("Edit", module("new", ", extra"))), width=width)
    assert viewer.in_sight("#diff mark") == ["old", "new", ", ", "extra"]
    for text in viewer.texts("#diff :is(.removed, .added) code"):
        assert text.startswith("    T.call(0, 1") and "298, 299" in text[-40:] and text.count(" more…") == 2


def test_a_cut_that_has_no_room_for_every_change_says_so(view, tmp_path):
    old, new = (function("f", f"T.call({', '.join(f'{n}, a, a, {word}' for n in range(200))})") for word in "xy")
    viewer = view(write_dump(tmp_path / "dump", old, ("Edit", new)))
    (note,) = viewer.in_sight("#diff .added .more")
    assert "differs" in note
    viewer["#diff .added .more"].press("Enter")
    assert viewer.texts("#diff .added mark") == ["y"] * 200


def test_the_trip_count_that_a_pass_appends_to_a_long_line_is_in_sight(view, jax_dump):
    viewer = view(jax_dump, at=pass_named(jax_dump, "while-loop-trip-count-annotator"), metadata="on", width=700)
    viewer.press("n")
    assert "known_trip_count" in "".join(viewer.in_sight("#diff .added mark"))
