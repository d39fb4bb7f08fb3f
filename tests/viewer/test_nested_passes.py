"""A pass does work of its own around its nested passes, and that is in no pass's diff."""

import re

import pytest

from support import cli, cli_json, pass_named


@pytest.fixture(scope="module")
def partitioner(transformer_dump):
    return pass_named(transformer_dump, "spmd-partitioning")


def entry_at(dump, pass_id):
    return re.search(r"^ENTRY %(\S+)", cli("show", dump, pass_id).out, re.MULTILINE)[1]


def test_the_pass_that_introduced_a_collective_opens_on_it(view, transformer_dump, partitioner):
    viewer = view(transformer_dump)
    last = cli_json("passes", transformer_dump)["passes"][-1]["id"]
    for row in range(3):
        viewer.visit(at=last, tab="search", query=" all-gather(")
        viewer["#matches .row"].nth(row).click()
        viewer["#diff .cursor .name"].first.click()
        entry = viewer["#follow .history .entry"].filter(has_text="introduced").first
        channel = re.search(r"channel_id=\d+,", entry.text_content())[0]
        entry.click()
        (line,) = viewer.in_sight("#diff .cursor .after")
        assert viewer.selected == partitioner and " all-gather(" in line and channel in line


def test_the_pass_of_a_finding_opens_on_its_instruction(view, transformer_dump, partitioner):
    viewer = view(transformer_dump, tab="findings")
    viewer[".finding"].filter(has_text="reduce-then-slice").get_by_role("button", name="spmd-partitioning").click()
    viewer["#diff .cursor"].wait_for()
    assert viewer.selected == partitioner and " all-reduce(" in viewer.in_sight("#diff .cursor .added")[0]


def test_a_function_is_followed_into_a_nested_pass_and_out_again(view, transformer_dump, partitioner):
    earlier = str(int(partitioner) - 1)
    old, new = entry_at(transformer_dump, earlier), entry_at(transformer_dump, partitioner)
    viewer = view(transformer_dump, at=earlier, mode="ir", function=old, unfolded=partitioner)
    assert old != new
    for pass_id, name in ((f"{partitioner}.4", new), (earlier, old), (f"{partitioner}.1", new), (partitioner, new)):
        viewer.select(pass_id)
        assert viewer.lines(".after")[0][1].startswith(f"ENTRY %{name} (")


@pytest.mark.parametrize("mode", ["clean", "text"])
def test_a_renamed_function_stands_beside_its_old_self(view, transformer_dump, partitioner, mode):
    earlier, nested = str(int(partitioner) - 1), f"{partitioner}.1"
    old, new = entry_at(transformer_dump, earlier), entry_at(transformer_dump, partitioner)
    viewer = view(transformer_dump)
    for state, heading in (
        ({"at": partitioner}, f"{old} → {new}"),
        ({"at": nested, "since": earlier}, f"{old} → {new}"),
        ({"at": earlier, "since": nested}, f"{new} → {old}"),
    ):
        viewer.visit(mode=mode, function=old, **state)
        assert viewer.texts("#diff .section strong") == [heading] and not viewer["#diff .badge"].count()
        assert all(viewer.lines(side)[0][1].startswith("ENTRY") for side in (".before", ".after"))


def test_a_search_counts_nested_passes_and_says_where_their_matches_go(view, transformer_dump, partitioner):
    """The partitioner's own last step drops the shardings, which its nested passes still have."""
    query = "use_global_device_ids=true, sharding="
    viewer = view(transformer_dump, tab="search", query=query, at=partitioner)
    assert re.match(r"0 lines at this pass. Found in [1-9]", viewer.text("#search-summary"))
    first, *_, last = viewer.texts("#search-places button")
    assert first.startswith(f"{partitioner} itself, before {partitioner}.1" + "0 → ")
    assert last.startswith(f"{partitioner} itself, after {partitioner}.") and last.endswith(" → 0")
    viewer["#matches .before"].first.click()
    assert viewer.selected == partitioner and query in viewer.text("#diff .cursor .removed")
