"""What PyTorch 2.11 wrote for `torch_gpt.py` on an H100, read without PyTorch."""

import gzip
import json
import random
import re
import shutil
from pathlib import Path

import pytest

from mutations import mutated
from support import cli, cli_json, refusal, rounds

TOKENS, WIDTH, WORDS, LAYERS = 8 * 1024, 768, 8192, 2
INPUTS = [("torch_trace", "profile.json.gz"), ("torch_compile_debug", "debug_profile.json.gz")]


@pytest.fixture(scope="module")
def h100(dump):
    return dump("h100_torch")


@pytest.fixture(scope="module")
def log(h100):
    return next((h100 / "torch_trace").iterdir())


@pytest.fixture(scope="module")
def forward(h100):
    return next(h100.glob("torch_compile_debug/*/*/*forward*"))


def kernel_seconds(profile):
    """Of the kernels that a compiled graph launched, by the runtime's own events."""
    events = json.loads(gzip.decompress(profile.read_bytes()))["traceEvents"]
    runs = [each for each in events if each.get("cat") == "cpu_op" and "CompiledFxGraph" in each["name"]]
    inside = {
        each["args"]["correlation"]
        for each in events
        if each.get("cat") in ("cuda_runtime", "cuda_driver")
        if any(run["tid"] == each["tid"] and 0 <= each["ts"] - run["ts"] < run["dur"] for run in runs)
    }
    on_device = (each for each in events if each.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset"))
    return sum(each["dur"] for each in on_device if each["args"]["correlation"] in inside) / 1e6


@pytest.mark.parametrize(("dump_name", "profile"), INPUTS)
def test_the_time_in_compiled_graphs_is_put_down_to_lines(h100, dump_name, profile):
    cost = cli_json("cost", h100 / dump_name, "--profile", h100 / profile)
    whole = kernel_seconds(h100 / profile) / 3
    assert cost["runs"] == 3 and cost["total"]["seconds"] == pytest.approx(whole, rel=1e-3)
    assert sum(line["seconds"] for line in cost["lines"] if "torch_gpt.py" in (line["source"] or "")) > 0.99 * whole
    attention = [op for op in cost["ops"] if op["kind"] == "attention"]
    assert len(attention) == 2 * LAYERS and all(op["source"].endswith("torch_gpt.py:29") for op in attention)


@pytest.mark.parametrize(("dump_name", "_"), INPUTS)
def test_matmuls_have_the_flops_of_the_weights_and_the_scope_says_what_lacks(h100, dump_name, _):
    cost = cli_json("cost", h100 / dump_name)
    weights = LAYERS * 12 * WIDTH**2 + WIDTH * WORDS
    assert sum(op["flops"] for op in cost["ops"] if op["kind"] == "matmul") == 6 * TOKENS * weights
    scope = cli_json("passes", h100 / dump_name)["scope"]
    assert not scope["complete"] and "`irlens run` records those" in scope["missing"][0]


def test_the_log_and_the_directory_agree_on_what_is_saved(h100):
    one, other = (cli_json("memory", h100 / name)["saved"] for name, _ in INPUTS)
    assert one["bytes"] == other["bytes"]
    largest = one["buffers"][0]
    assert (largest["shape"], largest["source"][-15:]) == (f"bf16[{TOKENS},{WORDS}]", "torch_gpt.py:44")
    unplaced = (each for each in one["buffers"] if each["kind"] != "argument" and not each["source"])
    assert sum(each["bytes"] for each in unplaced) < one["bytes"] / 1000


def test_breaks_and_guards(h100):
    compiles = cli_json("list", h100 / "torch_trace_breaks")["compiles"]
    assert [each["name"] for each in compiles] == ["forward", "resume_in_forward_at_42"] * 2
    assert compiles[0]["breaks"][0]["source"].endswith("torch_gpt.py:42")
    assert compiles[2]["guards"][0]["reason"] == "tokens: size 1024 -> 512 in dimension 1"


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode(), 1),
    ],
)
def test_a_log_as_people_save_it(log, saved):
    Path("trace.txt").write_bytes(saved(log.read_text()))
    assert cli("show", "trace.txt").out == cli("show", log).out


def test_a_log_that_is_cut_short_is_incomplete(log):
    text = log.read_text()
    for end in (text.index("aot_joint_graph") + 3000, text.rindex("inductor_output_code") + 9000):
        Path("cut.log").write_text(text[:end])
        cost = cli("cost", "cut.log", "--json", code=None)
        assert cli_json("list", "cut.log")["compiles"][0]["status"] == "incomplete"
        assert cost.code == 2 or not cost.json["exact"]


def test_a_profile_that_is_cut_short_or_of_another_program_is_refused(h100, dump):
    Path("cut.json").write_bytes(gzip.decompress((h100 / "profile.json.gz").read_bytes())[:90_000])
    assert "cut short" in cli("cost", h100 / "torch_trace", "--profile", "cut.json", code=2).err
    other = next(dump("format_of_0.2_torch").glob("*lambda*"))
    assert "none of its 6 runs" in refusal("cost", other, "--profile", h100 / "profile.json.gz")


@pytest.mark.parametrize("name", ["fx_graph_readable.py", "fx_graph_runnable.py", "ir_post_fusion.txt"])
def test_one_file_alone(forward, name):
    Path("alone.txt").write_text((forward / name).read_text().replace("\n", "  \n"))
    found = cli_json("blame", "alone.txt", "--op", "addmm" if name.startswith("fx") else "extern")
    # Each layer also calls attention.
    assert found["final_count"] == 4 * LAYERS + 1 + (0 if name.startswith("fx") else LAYERS)


@pytest.mark.parametrize("name", ["fx_graph_readable.py", "output_code.py", "ir_post_fusion.txt"])
def test_a_constant_in_a_kernel_shows_in_the_diff(forward, name):
    Path(name).write_text((forward / name).read_text().replace("1e-05", "1e-06"))
    assert re.search(r"(?m)^\+.*1e-06", cli("diff", forward / name, name, code=None).out)


def test_colours_are_no_part_of_a_graph_and_a_node_without_a_type_has_no_cost():
    Path("graph.txt").write_text(
        "class GraphModule(torch.nn.Module):\n    def forward(self, x):\n"
        "        \x1b[2m# File: model.py:5 in f, code: y = x.sin()\x1b[0m\n"
        "        y = x.sin();  \x1b[2mx = None\x1b[0m\n        return (y,)\n"
    )
    (op,) = cli_json("cost", "graph.txt")["ops"]
    assert (op["source"], op["flops"]) == ("model.py:5", None)


def test_the_clean_diff_ignores_the_names_of_nodes(forward):
    text = (forward / "fx_graph_readable.py").read_text()
    Path("a.py").write_text(text)
    Path("b.py").write_text(re.sub(r"\bview_(\d+)", r"view_9\1", text).replace("aten.erf.", "aten.tanh.", 1))
    changed = cli_json("diff", "a.py", "b.py", code=None)
    assert (changed["added"], changed["removed"]) == (1, 1)


@pytest.mark.fuzz
@pytest.mark.parametrize("suffix", ["fx", "inductor"])
def test_damaged_graphs_get_an_answer_or_one_message(dump, suffix):
    text = max(dump("format_of_0.2_torch").glob(f"*002*/*.{suffix}")).read_text()
    codes = []
    for seed in range(rounds(25)):
        Path(f"{seed}.{suffix}").write_text(mutated(text, random.Random(seed)), errors="replace")
        for question in (["skeleton"], ["cost"], ["memory"], ["check"], ["why", "torch_training_step.py:15"]):
            result = cli(question[0], f"{seed}.{suffix}", *question[1:], code=None)
            assert result.code in (0, 1, 2) and "Traceback" not in result.err and "internal" not in result.err
            codes.append(result.code)
    assert codes.count(0) > len(codes) / 4


def test_a_schedule_that_is_cut_between_two_kernels_is_incomplete(forward):
    text = (forward / "ir_post_fusion.txt").read_text()
    Path("cut.txt").write_text(text[: text.index("\n\n\nop", len(text) // 2)])
    assert cli_json("skeleton", forward / "ir_post_fusion.txt")["scope"]["complete"]
    assert not cli_json("skeleton", "cut.txt")["scope"]["complete"]


def test_a_cpus_buffers_count_although_only_the_code_names_their_device(forward):
    for file in shutil.copytree(forward.parent, Path("cpu")).glob("*/*"):
        file.write_text(re.sub(r"cuda(?::0)?", "cpu", file.read_text()))
    assert cli_json("memory", "cpu")["total"] == cli_json("memory", forward.parent)["total"]


def test_a_graph_in_a_bug_report_is_whole_and_a_stray_node_is_unread(forward):
    graph = forward / "fx_graph_readable.py"
    Path("issue.md").write_text(f"Look at this:\n\n```python\n{graph.read_text()}```\nWhy is it slow?\n")
    pasted = cli_json("cost", "issue.md")
    assert pasted["scope"]["complete"] and pasted["total"] == cli_json("cost", graph)["total"]
    Path("stray.py").write_text(graph.read_text() + '        mm: "f32[8, 8]" = torch.ops.aten.mm.default(a, b)\n')
    assert not cli_json("cost", "stray.py")["scope"]["complete"]


def test_a_reduce_scatter_has_the_bytes_of_its_operand():
    Path("a.fx").write_text(
        'graph forward:\n    x: "f32[1024, 256]" = placeholder()\n'
        """    y: "f32[128, 256]" = torch.ops._c10d_functional.reduce_scatter_tensor.default(x, 'sum', 8, '0')\n"""
        "    return (y,)\n"
    )
    assert cli_json("skeleton", "a.fx")["communication"]["bytes"] == 1 << 20
