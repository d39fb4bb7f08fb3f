import re

import pytest

from support import DATA, cli, cli_json, write_dump

CASE = DATA / "memory" / "pypto_memory"
# The colours of one pixel, and of a variable of the theme.
COLOURS = """(canvas, [across, down, name]) => {
    const probe = document.createElement("canvas").getContext("2d");
    probe.drawImage(canvas, across * canvas.width, down * canvas.height, 1, 1, 1, 0, 1, 1);
    probe.fillStyle = getComputedStyle(canvas).getPropertyValue(name);
    probe.fillRect(0, 0, 1, 1);
    const { data } = probe.getImageData(0, 0, 2, 1);
    return [[...data.slice(4)], [...data.slice(0, 4)]];
}"""


def listed(viewer):
    return viewer.texts("#buffers .buffer-name")


def span(viewer):
    return tuple(map(int, viewer["#memory-plot"].get_attribute("data-view").split()))


def click_plot(viewer, across, down):
    box = viewer["#memory-plot"].bounding_box()
    viewer["#memory-plot"].click(position={"x": across * box["width"], "y": down * box["height"]})


def test_it_opens_on_the_peak_and_lists_what_is_live_at_any_step(view, dump):
    path = dump("gpu_transformer_changed_passes")
    space = cli_json("memory", path)["spaces"][1]
    viewer = view(path, tab="memory", tall=True)
    viewer.choose("#space", "1")
    for keys, step in (([], 0), (["ArrowLeft"] * 3, -3), (["ArrowRight"], -2), (["x"], 0)):
        viewer.press("Escape", *keys)
        at = space["peak_at"] + step
        assert set(listed(viewer)) == {
            each["name"] for each in space["buffers"] if each["live"][0] <= at <= each["live"][1]
        }
        assert viewer.text("#memory-point").startswith(f"Step {at}, %")
        assert ("(the peak): 1.5 MiB" in viewer.text("#memory-point")) == (step == 0)


def test_a_buffer_leads_to_its_source_line_and_its_lines_in_the_ir(view, jax_dump):
    viewer = view(jax_dump)
    viewer.click("Memory", "tab")
    viewer["#buffers .row"].filter(has_text="jax_hoisting.py").first.click()
    name = viewer.text("#buffer h3 code")
    (buffer,) = [each for each in cli_json("memory", jax_dump)["spaces"][0]["buffers"] if each["name"] == name]
    assert viewer["#buffer .source"].get_attribute("title") == buffer["source"]
    viewer["#buffer .entry"].first.click()
    assert f"%{name.partition('{')[0]} = " in viewer.text("#diff .cursor")
    viewer.back()
    assert viewer.text("#buffer h3 code") == name


def test_the_lines_of_a_triton_kernel_are_those_before_its_conversion_to_llvm(view, dump):
    viewer = view(dump("format_1_later_triton"), tab="memory")
    assert "of the IR after pass 61" in viewer.text("#memory-point")
    viewer.press("n")
    viewer["#buffer .entry"].first.click()
    assert "tt.reduce" in viewer.text("#diff .cursor")


def test_the_lines_of_a_kernel_are_found_in_its_own_branch(view, forked_dump):
    viewer = view(forked_dump, tab="memory")
    viewer.press("n")
    name, quoted = viewer.text("#buffer h3 code"), viewer.texts("#buffer .entry code")
    assert name == listed(viewer)[0] and "handle_add_byte_offset" in quoted[0] and all(name in each for each in quoted)
    viewer["#buffer .entry"].last.click()
    assert quoted[-1][:40] in viewer.text("#diff .cursor")


def test_it_zooms_by_key_button_and_wheel_and_is_dragged(view, dump):
    viewer = view(dump("cpu_transformer_changed_passes"), tab="memory")
    viewer.press("0")
    whole = span(viewer)
    viewer.press("+")
    viewer.click("Zoom in")
    left, right = span(viewer)
    assert right - left == pytest.approx(whole[1] / 4, abs=1)
    viewer["#memory-plot"].hover()
    mouse, box = viewer.page.mouse, viewer["#memory-plot"].bounding_box()
    mouse.down()
    mouse.move(box["x"] + box["width"] - 20, box["y"] + 50)
    mouse.up()
    assert span(viewer)[0] < left - 20 and "(the peak)" in viewer.text("#memory-point")
    click_plot(viewer, 0.5, 0.5)
    assert span(viewer)[0] < int(viewer.text("#memory-point").split()[1].rstrip(",")) < span(viewer)[1]
    mouse.wheel(0, 2000)
    viewer.page.wait_for_selector(f"#memory-plot[data-view='{whole[0]} {whole[1]}']")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_conflict_is_painted_named_and_a_finding(view, scheme):
    viewer = view(CASE, tab="findings", scheme=scheme)
    viewer.click("on the map")
    assert "narrow overwrites kept" in viewer.text("#memory-messages") and "BadReuse" in viewer.text("#memory-messages")
    for _ in range(2):
        painted, wanted = viewer["#memory-plot"].evaluate(COLOURS, [0.3, 0.62, "--buffer-faulty"])
        assert painted == wanted
        viewer["#theme"].click()
    click_plot(viewer, 0.3, 0.62)
    assert viewer.text("#buffer h3 code") == "kept"
    viewer["#buffer"].get_by_role("button", name="narrow", exact=True).click()
    assert viewer.text("#buffer h3 code") == "narrow"


def test_a_compile_with_nothing_to_draw_says_why(view, tvm_dump, tmp_path):
    assert "has no shared buffer" in view(tvm_dump, tab="memory").text("#memory-messages")
    viewer = view(DATA / "own_dumps" / "old_mhlo.mlir", tab="memory", space="9", point="x")
    viewer.press("x", "+", "ArrowRight", "n", "0")
    assert "reads no memory from MLIR" in viewer.text("#memory-messages") and not viewer["#memory-plot"].is_visible()


def test_only_the_rows_in_sight_exist_and_a_name_stays_text(view, tmp_path):
    tile = "    t{0}: pl.Tile[[<b>8], pl.FP32, pl.MemRef(m{0}, {1}, 32), pl.Mem.Vec] = pl.tile.load(src)\n"
    text = "def f(src):\n" + "".join(tile.format(n, 32 * n) for n in range(3000))
    viewer = view(write_dump(tmp_path / "d", text, ("Nothing", text)), tab="memory", buffer="t2999")
    assert "t2999" in listed(viewer) and len(listed(viewer)) < 40 and "FP32[<b>8]" in viewer.text("#buffer table")


def test_an_estimate_is_called_one(view, dump):
    assert view(dump("h100_oom"), tab="memory").text("#memory-figures").startswith("Estimated peak: 572.")


def test_a_kernels_lines_have_the_numbers_of_the_ir_that_they_open(view, forked_dump):
    viewer = view(forked_dump, tab="memory")
    viewer.press("n")
    numbers = viewer.texts("#buffer .entry .dim")
    peak, pass_id = re.match(r"Line (\d+) of the IR after pass (\d+)", viewer.text("#memory-point")).groups()
    first, last = re.search(r"lines (\d+) to (\d+)", viewer.text("#buffer table")).groups()
    assert first in numbers and int(first) <= int(peak) <= int(last)
    viewer["#buffer .entry"].last.click()
    assert (viewer.selected, viewer.texts("#diff .cursor .number-of-line")[-1]) == (pass_id, numbers[-1])


def test_a_conflict_leads_to_its_buffer_on_the_map_and_to_its_line_in_the_pass_that_made_it(view):
    viewer = view(CASE, tab="findings")
    written = re.search(r"written on line (\d+)", viewer.text(".finding"))[1]
    viewer.click("on the map")
    assert viewer.text("#buffer h3 code") == "narrow" and viewer.text("#memory-point").startswith(f"Line {written} ")
    viewer.back()
    viewer[".finding"].get_by_role("button", name="BadReuse").click()
    assert "narrow" in viewer.text("#diff .cursor .after")


def test_the_table_has_headings_and_shares_and_cuts_nothing_off(view, transformer_dump):
    viewer = view(transformer_dump, tab="memory", width=1280)
    assert viewer.in_sight(".buffer.headings > *") == ["Bytes", "Share", "Buffer", "Shape", "Source", "Made by"]
    viewer.press("n")
    cut = "cells => cells.filter(cell => cell.scrollWidth > cell.clientWidth).map(cell => cell.textContent)"
    assert viewer["#buffers .row > *"].evaluate_all(cut) == []
    space = cli_json("memory", transformer_dump)["spaces"][0]
    (size,) = (buffer["bytes"] for buffer in space["buffers"] if buffer["name"] == listed(viewer)[0])
    assert viewer.texts("#buffers .bytes")[1] == f"{size / space['peak']:.0%}"


def test_the_sums_by_line_are_those_of_irlens_memory(view, transformer_dump):
    printed = cli("memory", transformer_dump, "--by", "source").out
    expected = re.findall(r"^ *([\d.]+ \w+) +(\d+%) +(\d+) +(?:\S*/)?(\S+)", printed, re.MULTILINE)[:5]
    viewer = view(transformer_dump, tab="memory")
    viewer.press("n", "Escape")
    cells = viewer.texts("#buffer .sums td")
    assert [tuple(cells[4 * row : 4 * row + 4]) for row in range(5)] == expected


def test_a_kernel_far_below_its_limit_leaves_the_room_empty(view, forked_dump):
    viewer = view(forked_dump, tab="memory")
    share = int(re.search(r"\((\d+)%\)", viewer.text("#memory-figures"))[1])
    assert share < 40
    for down, is_filled in ((0.5, False), (0.88, True)):
        painted, wanted = viewer["#memory-plot"].evaluate(COLOURS, [0.6, down, "--buffer"])
        assert (painted == wanted) == is_filled
