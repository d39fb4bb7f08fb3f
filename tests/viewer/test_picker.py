"""Telling compiles apart, and finding an artifact."""

import json
import shutil

import pytest

from support import cli_json, script


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """Five compiles of one function, and copies of the last with other shapes, up to 500."""
    directory = tmp_path_factory.mktemp("many")
    program = """
        import irlens, jax, numpy as np

        step = jax.jit(lambda x, w: x @ w)
        with irlens.trace("many", level="final"):
            for rows in range(1, 6):
                step(np.ones((rows, 8), "float32"), np.ones((8, 2), "float32"))
    """
    script(program, directory)
    last = max((directory / "many").glob("passes_dump_*"))
    for rows in range(6, 501):
        copy = shutil.copytree(last, last.with_name(last.name.replace("005", f"{rows:03}")))
        fields = json.loads((copy / "manifest.json").read_text())
        fields["signature"]["arguments"][0]["shape"][0] = rows
        fields["warnings"] = ["too odd"] if rows == 333 else []
        (copy / "manifest.json").write_text(json.dumps(fields))
    return directory / "many"


def column(viewer, heading):
    return viewer.texts(f'#picker td[data-column="{heading}"]')


def test_among_500_compiles_the_keys_find_one_by_what_tells_it_apart(view, many):
    viewer = view(many, tab="cost")
    assert viewer.texts("#compile option")[2].endswith(" · x: f32[3,8]")
    viewer.press("a", *"f32[41")
    assert column(viewer, "arguments") == [f"x: f32[{rows},8]" for rows in (41, *range(410, 420))]
    viewer.press("ArrowDown", "ArrowDown", "Enter")
    assert viewer["#compile"].input_value() == "410" and viewer["#cost-tab"].is_visible()
    viewer.press("a", *"warnings", "Enter")
    assert viewer["#compile"].input_value() == "333" and not viewer["#picker"].is_visible()


def test_the_hint_on_recompiles_leads_to_the_table(view, many):
    viewer = view(many, tab="")
    viewer.click("Its compiles")
    assert viewer.text("#picker-count") == "500 of 500 compiles"


def test_the_table_has_each_config_with_its_time_and_marks_the_winner(view, tuned_recording):
    viewer = view(tuned_recording)
    viewer.click("All 3")
    viewer.click("measured")
    assert column(viewer, "measured") == ["0.4 ms", "0.25 ms", ""]
    assert [config.split()[0] for config in column(viewer, "config")] == ["STAGES=1", "STAGES=2", "STAGES=40"]
    assert viewer.text('#picker .winner [data-column="#"]') == "2"


def test_a_numbered_file_has_the_name_of_its_kernel_and_an_ops_name_finds_it(view, dump):
    ops = [op for op in cli_json("cost", dump("h100_scan"))["ops"] if op["kernel"]]
    viewer = view(dump("h100_scan"), tab="artifacts", files="ptx")
    # One file has only constants.
    labels = [label for label in viewer.texts("#artifacts .label") if label != "13.ptx"]
    assert set(labels) == {f"{op['kernel']}.ptx" for op in ops} and labels == sorted(labels)
    op = next(op for op in ops if op["name"].replace(".", "_") == op["kernel"] != op["name"])
    viewer["#files"].fill(f"%{op['name']} ptx")
    viewer.press("Enter")
    assert viewer.texts("#artifacts .label") == [f"{op['kernel']}.ptx"]
    assert f".entry {op['kernel']}(" in viewer.text("#artifact")
    viewer["#files"].fill("nothing like it")
    assert viewer.text("#artifacts") == "No file has that in its name."
    viewer.click(f"%{op['name']}")
    assert f"%{op['name']} = " in viewer.text("#source-ir .cursor")


def test_a_kernel_stands_under_its_graph_and_its_line_leads_to_it(view, dump, tmp_path):
    recording = shutil.copytree(dump("format_of_0.2_torch"), tmp_path / "torch")
    shutil.copytree(recording / "passes_dump_001_loss", recording / "passes_dump_004_loss")
    (kernel,) = recording.glob("*triton*")
    kernel.rename(kernel.with_name(kernel.name.replace("004", "005")))
    viewer = view(recording, tab="source", compile=3)
    viewer.click("Its own compile")
    assert viewer["#compile"].input_value() == "5"
    viewer.press("a")
    assert column(viewer, "#") == ["1", "2", "3", "5", "4"]
    assert column(viewer, "name")[3] == "↳ triton_poi_fused_relu_0"
