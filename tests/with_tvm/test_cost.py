"""The cost of Relax and TIR, against formulas, at each stage of their lowering."""

from pathlib import Path

import pytest
import tvm
from tvm import relax, te
from tvm.relax.frontend import nn

import irlens


def cost_of(module):
    Path("module.py").write_text(module.script())
    return irlens.load("module.py").cost()


class Net(nn.Module):
    def __init__(self):
        self.convolution = nn.Conv2D(3, 8, 3, stride=2, bias=False)
        self.dense = nn.Linear(8 * 7 * 7, 10)

    def forward(self, x):
        return nn.softmax(self.dense(nn.relu(self.convolution(x)).reshape(2, 8 * 7 * 7)))


def test_a_model_has_the_same_matmuls_as_operators_as_functions_and_fused():
    module, _ = Net().export_tvm({"forward": {"x": nn.spec.Tensor((2, 3, 15, 15), "float32")}})
    expected = {"convolution": 2 * (2 * 7 * 7) * 8 * (3 * 3 * 3), "matmul": 2 * 2 * 10 * (8 * 7 * 7)}
    stages = [cost_of(module)]
    for name in ("LegalizeOps", "AnnotateTIROpPattern", "FuseOps", "FuseTIR"):
        module = getattr(relax.transform, name)()(module)
        stages.append(cost_of(module))
    for cost in stages:
        assert {op.kind: op.work.product_flops for op in cost.ops if op.precision} == expected
        assert cost.exact and cost.total.flops == pytest.approx(stages[0].total.flops, rel=0.002)
    assert stages[3].total.bytes < stages[2].total.bytes
    with irlens.trace("dump") as recording:
        tvm.compile(module, target="llvm")
    assert recording.cost().exact and recording.cost().total.flops == stages[-1].total.flops


def matmul(rows):
    a, b, k = te.placeholder((rows, 32), name="a"), te.placeholder((32, 128), name="b"), te.reduce_axis((0, 32))
    return te.create_prim_func([a, b, te.compute((rows, 128), lambda i, j: te.sum(a[i, k] * b[k, j], k), name="c")])


def test_a_schedule_and_its_lowering_leave_the_cost_as_it_is():
    schedule = tvm.s_tir.Schedule(matmul(64))
    rows, columns, depth = schedule.get_loops(schedule.get_sblock("c"))
    outer, inner = schedule.split(columns, [None, 8])
    schedule.reorder(rows, outer, depth, inner)
    schedule.vectorize(inner)
    schedule.decompose_reduction(schedule.get_sblock("c"), depth)
    with irlens.trace("dump") as recording:
        tvm.compile(schedule.mod, target="llvm")
    for at in ("final", "FlattenBuffer", "VectorizeLoop"):
        cost = recording.cost(at=at)
        assert cost.exact and cost.total[:2] == (2 * 64 * 128 * 32, 4 * (64 * 32 + 32 * 128 + 64 * 128)), at
    assert "matmul M=64 N=128 K=32 in f32" in str(recording.cost())


def test_a_size_that_is_known_only_at_run_time_makes_a_lower_bound():
    cost = cost_of(tvm.IRModule({"main": matmul(te.var("n"))}))
    assert cost.lower_bound and "unknown extent" in str(cost)
