"""The Source tab leads from a line to its ops and its code, and back, and agrees with the commands."""

import re
import shutil

import pytest

import irlens
from irlens_instrument.phrases import metric, size
from leaks import everything_shown
from support import ROOT, WORKLOADS, cli, cli_json, pass_named, python, script

PROGRAM = """\
import irlens, jax, jax.numpy as jnp

def layer(x, w):
    return jnp.tanh(x @ w)  # <img src=x onerror=alert(1)> </script> top secret

@jax.jit
def step(x, w):
    h = layer(x, w)
    return jnp.exp(h).sum(axis=0)

with irlens.trace("recording"):
    step(jnp.ones((64, 32)), jnp.ones((32, 16)))
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """A directory with `model.py` and its recording."""
    directory = tmp_path_factory.mktemp("program")
    (directory / "model.py").write_text(PROGRAM)
    python("model.py", cwd=directory)
    return directory


def margin(viewer):
    return dict(
        zip(viewer.texts("#source-headings .figure"), viewer.texts("#source-lines .marked .figure"), strict=True)
    )


def chosen_line(viewer):
    return int(viewer.text("#source-lines .marked .number-of-line"))


def choose_line(viewer, line):
    viewer["#source-lines .number-of-line"].get_by_text(str(line), exact=True).click()


def kernels_in_menu(viewer):
    values = viewer["#kernel option"].evaluate_all("options => options.map((option) => option.value)")
    return {value for value in values if not value.startswith("%")}


def test_the_text_is_in_the_page_only_on_request_and_stays_text(program, open_page, view, tmp_path):
    assert b"top secret" not in everything_shown(program / "recording")
    viewer = view(program / "recording", tab="source")
    assert {"4", "8", "9"} <= set(viewer.texts("#source-lines .number-of-line"))
    assert set(viewer.texts("#source-lines .text")) == {""} and "--sources" in viewer.text("#source-lines .section")

    said = cli("view", program / "recording", "--sources", "-o", "page.html", "--no-open").err
    assert re.search(r"the page has the text of \S*model.py\.", said)
    viewer = open_page(tmp_path / "page.html", tab="source", tall=True)
    assert viewer.texts("#source-lines .text") == PROGRAM.splitlines() and not viewer["img"].count()


def test_a_file_that_has_changed_is_left_out(open_page, tmp_path):
    (tmp_path / "model.py").write_text(PROGRAM)
    python("model.py", cwd=tmp_path)
    assert set(irlens.load("recording").view(sources=True).to_json()["sources"].values()) == {"checked"}
    (tmp_path / "model.py").write_text(PROGRAM.replace("tanh", "sinh"))
    assert "has changed since the recording" in cli("view", "recording", "--sources", "--no-open").err
    viewer = open_page(tmp_path / "recording.html", tab="source", source="model.py:4")
    assert "has changed since the recording" in viewer.text("#source-lines .section")
    assert set(viewer.texts("#source-lines .text")) == {""} and viewer["#source-ir .marked"].count()


def test_without_a_digest_the_text_is_marked_unchecked_and_too_short_a_file_is_another(dump, open_page, tmp_path):
    shutil.copytree(dump("h100_scan"), "scan")
    (tmp_path / "others.py").write_text("pass\n" * 200)
    with pytest.warns(irlens.IrlensWarning, match="unchecked"):
        irlens.load("scan").view(sources=True).save("page.html")
    assert open_page(tmp_path / "page.html", tab="source").text("#source-headings .badge") == "unchecked"
    (tmp_path / "others.py").write_text("pass\n")
    assert "has changed" in cli("view", "scan", "--sources", "--no-open").err


def test_a_line_marks_its_ops_at_any_pass_with_those_of_what_it_calls(program, view):
    recording = program / "recording"
    viewer = view(recording, tab="source", only="on", at="1")
    for line in (4, 8):
        choose_line(viewer, line)
        assert viewer.texts("#source-ir .op") == ["dot", "tanh"]
    viewer.select("0")
    assert viewer.texts("#source-ir .op") == ["stablehlo.dot_general", "stablehlo.tanh"] and chosen_line(viewer) == 8
    viewer.select(pass_named(recording, "fusion"))
    choose_line(viewer, 9)
    assert "exponential" in viewer.texts("#source-ir .op") and "tanh" not in viewer.texts("#source-ir .op")
    viewer.back()
    assert chosen_line(viewer) == 8


@pytest.mark.parametrize("name", ["h100_scan", "h100_mixed"])
def test_each_line_has_the_figures_of_cost_and_memory_and_the_kernels_of_show(view, dump, name):
    recording = irlens.load(dump(name))
    held = {row.source: row.bytes for row in recording.memory(registers=False).usages[0].by_source}
    viewer = view(dump(name), tab="source")
    lines = [line for line in recording.cost().to_json()["lines"] if line["source"]]
    assert lines
    for line in lines:
        viewer.visit(tab="source", source=line["source"])
        cells = {heading: text.strip("<>=?") for heading, text in margin(viewer).items()}
        assert (cells["flops"], cells["bytes"]) == (metric(line["flops"]), size(line["bytes"]))
        assert cells["memory"] == (size(held[line["source"]]) if line["source"] in held else "")
        shown = cli("show", dump(name), line["source"], "--code", "--json", code=None)
        assert kernels_in_menu(viewer) == set(shown.json["kernels"] if shown.code == 0 else ())


def test_a_combiner_that_many_kernels_share_does_not_give_them_all_its_line(view, dump):
    first = dump("h100_twice") / "first"
    viewer = view(first, tab="source", source="gpt.py:24")
    assert kernels_in_menu(viewer) == set(cli_json("show", first, "gpt.py:24", "--code")["kernels"])


def test_an_op_leads_to_its_line_and_its_kernel_and_an_instruction_leads_back(view, dump):
    path = dump("h100_scan")
    ops = [op for op in cli_json("cost", path)["ops"] if op["source"]]
    fusion, call = (next(op for op in ops if bool(op["kernel"]) == has_kernel) for has_kernel in (True, False))
    viewer = view(path, tab="source", tall=True)
    viewer["#source-ir .row"].filter(has_text=f"%{fusion['name']} = ").click()
    assert fusion["source"].endswith(f":{chosen_line(viewer)}")
    assert f".entry {fusion['kernel']}(" in viewer.text("#source-code .cursor")

    viewer.visit(tab="source", source=fusion["source"], kernel=fusion["kernel"], at="0")
    viewer["#source-code .row"].filter(has_text=".param").first.click()
    assert f"%{fusion['name']} = " in viewer.text("#source-ir .cursor")

    viewer["#source-ir .row"].filter(has_text=f"%{call['name']} = ").click()
    assert f"%{call['name']} is run by cuBLAS" in viewer.text("#source-code-status")
    assert not viewer["#source-code .row"].count()


@pytest.mark.parametrize("name", ["format_2_triton", "format_1_later_tilelang"])
def test_a_line_of_a_kernel_marks_its_own_code_and_each_leads_back(view, dump, name):
    path = dump(name)
    viewer = view(path, tab="source", tall=True)
    sources = [line["source"] for line in cli_json("cost", path, "--no-registers")["lines"] if line["accesses"]]
    sources = list(filter(None, sources))
    assert sources[1:]
    for source in sources:
        viewer.visit(tab="source", source=source)
        printed = re.sub(
            r"(?m)  // line \d+$|^// (in a loop|outside any).*\n", "", cli("show", path, source, "--code").out
        )
        assert viewer.texts("#source-code .marked .text") == printed.splitlines()
    number = viewer.texts("#source-code .marked .number-of-line")[-1]
    viewer.visit(tab="source", source=sources[0])
    viewer["#source-code .number-of-line"].get_by_text(number, exact=True).click()
    assert (
        sources[-1].endswith(f":{chosen_line(viewer)}")
        and viewer.text("#source-code .cursor .number-of-line") == number
    )


def test_a_call_in_a_program_with_no_lines_leads_to_its_function_and_to_the_code_of_that(view, tmp_path):
    python(WORKLOADS / "tvm_relax_mlp.py", cwd=tmp_path, IRLENS_DUMP="relax")
    viewer = view(tmp_path / "relax", tab="summary")
    name = viewer.texts("#summary-tab .op")[0]
    viewer.click(name)
    assert [viewer["#kernel"].input_value()] == cli_json("show", "relax", name[1:], "--code")["kernels"]
    assert viewer.text("#source-code .cursor .text").startswith(("define", "; Function Attrs"))
    viewer["#op-graph"].click()
    viewer.click(f"Into {name[1:]}")
    assert viewer["#graph .node"].filter(has_text="argument").count()


def test_a_pallas_call_leads_to_the_compile_of_its_kernel(view, tmp_path):
    program = """
        import contextlib, irlens, jax
        from irlens_xla import internals
        from pallas_kernels import on_tpu

        arguments = [jax.ShapeDtypeStruct((rows, 128), "float32") for rows in (256, 128)]
        text = jax.jit(on_tpu).trace(*arguments).lower(lowering_platforms=("tpu",)).as_text(debug_info=True)
        with irlens.trace("pallas", only="*"), contextlib.suppress(jax.errors.JaxRuntimeError):
            internals.compile_text(text, {}, jax.devices()[0])
    """
    script(program, tmp_path, PYTHONPATH=ROOT / "tests")
    viewer = view(tmp_path / "pallas", tab="source", compile="1")
    viewer.click("Its own compile")
    assert viewer["#compile"].input_value() == "2" and viewer["#source-ir .marked"].count()


def test_code_that_names_no_lines_is_not_marked_as_a_lines_own(view, dump):
    viewer = view(dump("format_2_triton"), tab="source")
    viewer.click("LLVM IR")
    assert "Which part of the LLVM IR" in viewer.text("#source-code-status")
    assert not viewer["#source-code .marked"].count()


def test_a_dump_with_no_lines_or_no_code_says_so(view, bare_dump, dump):
    assert "names no source lines" in view(bare_dump, tab="source").text("#source-notes")
    viewer = view(dump("gpu_hoisting_auto_every_pass"), tab="source")
    assert "no generated code" in viewer.text("#source-code-status")
    viewer.visit(tab="source", source="absent.py:3", line="after:99999999", kernel="constructor", code="constructor")
    assert "absent.py:3 is in none of the files" in viewer.text("#source-notes")


def test_the_keys_choose_a_line_an_op_and_only_what_is_marked(program, view):
    viewer = view(program / "recording", tab="source", source="model.py:4", at="1")
    viewer.press("n")
    assert chosen_line(viewer) == 8
    viewer.press("n", "e")
    assert chosen_line(viewer) == 9 and "dot" not in viewer.texts("#source-ir .op")
    viewer.press("e", "p", "o", "J", "Enter")
    assert "tanh(" in viewer.text("#source-ir .cursor") and chosen_line(viewer) == 4


def test_a_line_leads_here_from_every_tab_that_names_it(view, jax_recording):
    viewer = view(jax_recording, compile="3")
    last = viewer.listed[-1]
    for tab in ("summary", "cost", "memory", "graph", "skeleton", "findings", "about"):
        viewer.visit(compile="3", tab=tab, at=last)
        link = viewer[f"#{tab}-tab button.source"].first
        source = link.get_attribute("title")
        link.click()
        assert source.endswith(f":{chosen_line(viewer)}"), tab
