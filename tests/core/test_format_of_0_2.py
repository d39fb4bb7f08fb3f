"""A dump of each compiler as irlens 0.2 wrote it. Every later version must open them whole: never regenerate them."""

import pytest

import irlens
from support import cli, cli_json


@pytest.mark.parametrize(
    ("compiler", "passes", "no_ops", "matmul_flops", "code"),
    [
        ("xla", [100], [87], None, "define "),
        ("tvm", [52], [40], None, "define "),
        ("tilelang", [73], [41], 2 * 256**3, "__global__"),
        ("triton", [72], [44], None, ".visible .entry matmul"),
        ("torch", [59, 59, 35, 65], [51, 48, 31, 49], 2 * 2 * 512 * 64 * 64, "def call("),
    ],
)
def test_it_opens_whole(dump, compiler, passes, no_ops, matmul_flops, code):
    path = dump(f"format_of_0.2_{compiler}")
    compiles = irlens.load(path).compiles
    assert compiles[0].compiler == compiler and {each.status for each in compiles} == {"complete"}
    assert [len(each.passes) for each in compiles] == passes
    assert [sum(step.status == "no-op" for step in each.passes) for each in compiles] == no_ops
    assert code in cli("show", compiles[0].path, "code").out
    assert matmul_flops in (None, cli_json("cost", compiles[0].path, "--no-registers")["matmul_flops"])
    assert cli_json("compare", path, path)["same"] is True
    assert cli_json("summary", path)["scope"]["complete"]
    cli("view", path, "-o", "report.html", "--no-open")


def test_torchs_breaks_branches_and_children_are_read(dump):
    path = dump("format_of_0.2_torch")
    first, _, graph, kernel = cli_json("list", path)["compiles"]
    assert first["breaks"][0]["source"].endswith("torch_training_step.py:13")
    assert (kernel["parent"], kernel["parent_op"]) == (graph["number"], kernel["name"])
    assert ".entry triton_poi_fused_relu_0" in cli("show", path, f"%{kernel['name']}", "--code", "--module", 3).out
    assert cli_json("memory", path, "--module", 2)["saved"]["buffers"][0]["shape"] == "f32[512,512]"
