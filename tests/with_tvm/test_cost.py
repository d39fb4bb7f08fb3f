"""The cost of Relax and TIR, against formulas, at each stage of their lowering."""

from pathlib import Path

import pytest
import tvm
from tvm import relax, te
from tvm.relax.frontend import nn

import irlens
from support import cli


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


def test_a_size_that_is_known_only_at_run_time_is_named_and_counts_as_one():
    cost = cost_of(tvm.IRModule({"main": matmul(te.var("n"))}))
    assert cost.total[:2] == (2 * 128 * 32, 4 * (32 + 32 * 128 + 128))
    assert cost.bounds["flops"] == cost.bounds["bytes"] == "at least if its loops run"
    assert "the extent `n`" in str(cost) and "unknown" not in str(cost)


def test_a_condition_on_a_loop_of_unknown_extent_leaves_the_flops_unknown():
    a = te.placeholder((te.var("n"),), name="a")
    b = te.compute(a.shape, lambda i: te.if_then_else(i > 0, a[i] * a[i], 0.0))
    assert cost_of(tvm.IRModule({"main": te.create_prim_func([a, b])})).bounds["flops"] == "unknown"


def test_a_ragged_split_costs_only_the_iterations_that_run():
    schedule = tvm.s_tir.Schedule(matmul(100))
    schedule.split(schedule.get_loops(schedule.get_sblock("c"))[0], [None, 16])
    with irlens.trace("dump") as recording:
        tvm.compile(schedule.mod, target="llvm")
    for at in ("final", "FlattenBuffer"):
        cost = recording.cost(at=at)
        assert cost.exact and cost.total[:2] == (2 * 100 * 128 * 32, 4 * (100 * 32 + 32 * 128 + 100 * 128)), at
    assert "M=100 N=128 K=32" in str(recording.cost())
    assert recording.check(max_flops=2 * 100 * 128 * 32).passed is True


def computed(element, count=64):
    a, rows = te.placeholder((256,), name="a"), te.placeholder((64,), "int32", name="rows")
    return cost_of(
        tvm.IRModule({"main": te.create_prim_func([a, rows, te.compute((count,), lambda i: element(a, rows, i))])})
    )


@pytest.mark.parametrize(
    ("element", "read", "bound"),
    [
        (lambda a, rows, i: a[i] + a[i + 1], 65, "exact"),
        (lambda a, rows, i: a[i // 8] * a[4 * i], 64 + 6, "exact"),
        (lambda a, rows, i: a[0] + a[0], 1, "exact"),
        (lambda a, rows, i: te.if_then_else(i < 10, a[i], 0.0), 10, "exact"),
        (lambda a, rows, i: a[rows[i]], 2 * 64, "at most"),
        (lambda a, rows, i: a[i * i % 7], 64, "at most"),
    ],
)
def test_the_bytes_are_those_of_the_elements_that_the_indices_reach(element, read, bound):
    cost = computed(element)
    assert (cost.total.bytes, cost.bounds["bytes"], cost.bounds["flops"]) == (4 * (read + 64), bound, "exact")


def test_a_choice_computes_one_of_its_arms():
    by_index = computed(lambda a, rows, i: te.if_then_else(i < 16, a[i] * a[i] + 1, a[i] - 1))
    assert (by_index.total.flops, by_index.bounds["flops"]) == (16 * 2 + 48, "exact")
    by_data = computed(lambda a, rows, i: te.if_then_else(a[i] < 0, a[i] * a[i] + 1, a[i] - 1))
    assert (by_data.total.flops, by_data.bounds["flops"], by_data.bounds["bytes"]) == (64 * 4, "at most", "exact")


class Convolved(nn.Module):
    def __init__(self, **settings):
        self.convolution = nn.Conv2D(16, 32, bias=False, **settings)

    def forward(self, x):
        return nn.relu(self.convolution(x))


@pytest.mark.parametrize(
    ("settings", "rows", "depth"),
    [({"kernel_size": 1, "stride": 2}, 16, 16), ({"kernel_size": 3, "padding": 1}, 64, 144)],
)
def test_a_convolution_has_the_same_sizes_and_once_fused_no_temporaries(settings, rows, depth):
    module, _ = Convolved(**settings).export_tvm({"forward": {"x": nn.spec.Tensor((1, 16, 8, 8), "float32")}})
    stages = [cost_of(module)]
    for name in ("LegalizeOps", "AnnotateTIROpPattern", "FuseOps", "FuseTIR"):
        module = getattr(relax.transform, name)()(module)
        stages.append(cost_of(module))
    for cost in stages:
        assert [op.work.product.sizes for op in cost.ops if op.precision] == [(1, rows, 32, depth)]
        assert cost.exact and cost.total.flops == 2 * rows * 32 * depth + rows * 32
    assert stages[3].total.bytes == stages[4].total.bytes == 4 * (16 * 64 + 32 * depth + rows * 32)


def test_the_casts_of_a_matmul_of_integers_are_no_flops():
    a, b, k = te.placeholder((8, 16), "int8"), te.placeholder((16, 32), "int8"), te.reduce_axis((0, 16))
    c = te.compute((8, 32), lambda i, j: te.sum(a[i, k].astype("int32") * b[k, j].astype("int32"), k))
    cost = cost_of(tvm.IRModule({"main": te.create_prim_func([a, b, c])}))
    assert cost.total.flops == 2 * 8 * 32 * 16 and "M=8 N=32 K=16 in s8" in str(cost)


def test_it_is_said_when_an_earlier_ir_than_the_final_one_is_counted():
    with irlens.trace("dump"):
        tvm.compile(tvm.IRModule({"main": matmul(64)}), target="llvm")
    assert "counted as with --at frontend" in cli("cost", "dump", "--at", "final").out
