"""What must hold on every release of PyTorch."""

import re

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import irlens
from support import DATA, cli, cli_json, walk
from torch_programs import Net, saved_bytes

pytestmark = pytest.mark.filterwarnings("error::irlens.IrlensWarning")


def lines_of(reasons):
    return [int(each["source"].rpartition(":")[2]) for each in reasons]


def test_each_break_has_its_line(case):
    compiles = cli_json("list", case("breaks"))["compiles"]
    assert [lines_of(each["breaks"]) for each in compiles] == [[9], [11], []]
    printing, branching = (each["breaks"][0]["reason"] for each in compiles[:2])
    assert "print" in printing and "Data-dependent branching" in branching
    hints = cli_json("summary", case("breaks"))["hints"]
    assert {each["rule"] for each in hints} == {"graph-break"} and sorted(lines_of(hints)) == [9, 11]


def test_each_recompile_has_its_guard(case):
    first, second, third = cli_json("list", case("guards"))["compiles"]
    assert first["guards"] == []
    assert "self.factor == 2" in second["guards"][0]["reason"] and lines_of(second["guards"]) == [12]
    assert third["guards"][0]["reason"] == "x: size 8 -> 12 in dimension 0" and lines_of(third["guards"]) == [20]


def test_a_rounding_that_is_skipped_is_named(case):
    assert "emulate_precision_casts" in cli("why", case("cast"), "cast.py:9").out
    assert "emulate_precision_casts" not in cli("why", case("cast"), "cast.py:10").out


def test_a_custom_pass_has_its_own_name_and_its_diff(case):
    changed = cli("diff", case("bad_pass"), "sort_operands").out
    assert re.findall(r"(?m)^([-+]).*aten\.sub\.Tensor\((\w+), ", changed) == [("-", "sin"), ("+", "cos")]


def test_the_scores_are_kept_for_backward(case):
    largest = cli_json("memory", case("saved"))["saved"]["buffers"][0]
    assert (largest["shape"], largest["bytes"]) == ("f32[1024,1024]", 4 << 20)
    assert largest["source"] == f"{DATA / 'torch' / 'saved.py'}:14"


def test_every_stage_is_recorded_and_no_change_lacks_a_pass(case):
    (compile,) = irlens.load(case("saved")).compiles
    assert (compile.compiler, compile.status) == ("torch", "complete")
    assert {"aot_autograd", "partition"} <= {each.name for each in compile.passes}
    for half in ("forward", "backward"):
        names = [each.name for each in compile.passes if each.branch == half]
        assert {"lowering", "fuse_nodes", "reorder_for_peak_memory"} <= set(names) and names[-1] == "codegen"
        assert "def call(" in compile.artifacts[f"{half}.py"].read_text()
    assert {each.stage for each in compile.passes} >= {"joint_graph", "post_grad", "scheduler"}
    assert all(each.status != "unknown" for each in walk(compile.passes))


def test_flops_and_saved_bytes_are_pytorchs_own():
    model, x = Net(), torch.randn(2, 3, 8, 8)
    with FlopCounterMode(display=False) as counter:
        model(x).backward()
    with irlens.trace("d") as recording:
        saved = saved_bytes(torch.compile(model), x)
    memory = recording.memory().to_json()["saved"]
    assert sorted(each["bytes"] for each in memory["buffers"]) == saved
    assert recording.cost().to_json()["matmul_flops"] == counter.get_total_flops()
