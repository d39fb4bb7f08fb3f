"""A click lands on the op that matters."""

from collections import Counter
from pathlib import Path

import pytest

from h100_profiles import unpacked
from support import cli, cli_json


@pytest.fixture(scope="module")
def gpt(tmp_path_factory):
    directory = unpacked(tmp_path_factory.mktemp("landing")) / "gpt"
    arguments = [directory / "dump", "--profile", directory / "profile"]
    cli("view", *arguments, "-o", directory / "page.html", "--no-open")
    return directory / "page.html", cli_json("cost", *arguments)["ops"]


def test_the_centre_of_each_of_the_largest_dots_opens_its_own_op(gpt, open_page):
    viewer = open_page(gpt[0], tab="cost")
    for number in range(2):
        dot = viewer["#roofline .dot"].nth(number)
        name, box = dot.text_content().split()[0], dot.bounding_box()
        viewer.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        assert f"{name} = " in viewer.text("#source-ir .cursor")
        viewer.back()


def test_the_kernels_of_a_line_are_in_the_order_of_their_time(gpt, open_page):
    page, ops = gpt
    seconds = Counter()
    for op in ops:
        if op["kernel"] and Path(op["source"] or "").name == "gpt.py:28":
            seconds[op["kernel"]] += op["seconds"]
    menu = open_page(page, tab="source", source="gpt.py:28").texts("#kernel option")
    slowest = [kernel for kernel, _ in seconds.most_common(5)]
    assert [kernel for kernel in menu if kernel in slowest] == slowest


def test_a_line_with_no_ops_leaves_no_op_under_the_cursor(gpt, open_page):
    viewer = open_page(gpt[0], tab="source", source="gpt.py:28")
    assert viewer.texts("#source-ir .cursor")
    viewer.visit(tab="source", source="gpt.py:46")
    assert (viewer.text("#source-ir-status"), viewer.texts("#source-ir .cursor")) == ("No op from gpt.py:46", [])


def test_a_kernel_opens_on_its_matmul_in_the_graph_and_on_that_line(view, tuned_recording):
    path = tuned_recording / "passes_dump_002_product"
    assert "tt.dot" in view(path, tab="graph", at="0").text("#graph-op")
    source = next(op["source"] for op in cli_json("cost", path, "--by", "op")["ops"] if op["kind"] == "matmul")
    assert "dot" in view(path, tab="source", source=source, at="0").text("#source-ir .cursor")


def test_the_graph_does_not_take_an_op_of_the_same_name_for_the_followed_one(view, tuned_recording):
    path = tuned_recording / "passes_dump_002_product"
    assert "%total_54 = llvm.select" in (path / "01_all-passes.mlir").read_text()
    viewer = view(path, tab="graph", follow="0:after:67:%total_54", at="1")
    assert "%total_54 = tt.dot" in viewer.text("#graph-op")


def test_an_op_finds_the_file_of_a_kernel_that_is_named_after_another(view, dump):
    path = dump("h100_twice") / "first"
    ops = cli_json("cost", path)["ops"]
    op = next(op for op in ops if op["kernel"] and op["kernel"] != op["name"].replace(".", "_"))
    labels = view(path, tab="artifacts", files=f"%{op['name']}").texts("#artifacts .label")
    assert f"{op['kernel']}.ptx" in labels
