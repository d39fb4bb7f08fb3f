"""The cost of Triton's kernels, against formulas."""

import pytest
import triton
import triton.language as tl
import triton_no_driver
from triton_no_driver import Tensor

import irlens
from triton_kernels import build, softmax


@triton.jit
def product(x, y, count, PRECISION: tl.constexpr = "tf32"):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros((64, 64), tl.float32)
    for step in range(5):
        left = tl.load(x + tile + step * 4096).to(tl.float32)
        total = tl.dot(left, tl.load(y + tile + step * 4096).to(tl.float32), total, input_precision=PRECISION)
    tl.store(y + tile, total)


@pytest.mark.parametrize(("asked", "precision"), [("tf32", "tf32"), ("ieee", "f32")])
def test_a_launch_costs_what_its_programs_do(asked, precision):
    triton.runtime.driver.set_active(triton_no_driver.Driver("sm_90"))
    with irlens.trace("dump") as recording:
        triton.jit(product.fn)[(3, 2)](Tensor(), Tensor(), 0, PRECISION=asked, num_stages=1)
    in_ttgir = [step for step in recording.compiles[0].passes if step.stage == "ttgir"][-1]
    for at in ("final", "frontend", in_ttgir):
        found = recording.cost(at=at).to_json()
        (matmul,) = [op for op in found["ops"] if op["kind"] == "matmul"]
        assert (matmul["flops"], matmul["precision"], matmul["executions"]) == (30 * 2 * 64**3, precision, 30)
    loads = [op for op in recording.cost().ops if op.work.op == "tt.load"]
    assert [op.bytes // op.work.array.bytes for op in loads] == [30, 30]
    assert recording.check(max_flops=1e9).passed is True


@triton.jit
def summed(x, y, count):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros((64, 64), tl.float32)
    for step in range(count):
        left = tl.load(x + tile + step * 4096, mask=tile < count).to(tl.float32)
        total = tl.dot(left, left, total)
    tl.store(y + tile, total)


def launched(kernel, **options):
    triton.runtime.driver.set_active(triton_no_driver.Driver("sm_90"))
    with irlens.trace("dump") as recording:
        triton.jit(kernel.fn)[(3, 2)](Tensor(), Tensor(), 7, num_stages=1, **options)
    return recording


def test_a_doubt_about_the_bytes_leaves_the_flops_exact():
    cost = launched(product).cost(peak_flops=1e9, peak_bandwidth=2e8)
    assert cost.bounds == {"flops": "exact", "bytes": "at most", "floor_seconds": "at most"}
    assert cost.total.floor_seconds == pytest.approx(max(cost.total.flops / 1e9, cost.total.bytes / 2e8))


def test_a_loop_to_an_argument_makes_the_flops_a_lower_bound():
    bounds = launched(summed).cost().bounds
    assert (bounds["flops"], bounds["bytes"]) == ("at least if its loops run", "unknown")


def test_without_a_grid_one_program_is_counted_and_a_budget_stays_open(recorded):
    _, compile = recorded(build, softmax)
    cost = compile.cost()
    assert cost.unit == "one program of its grid" and not cost.to_json()["unknown"]
    assert {op.kind for op in cost.ops} == {"copy", "reduction", "elementwise"}
    assert compile.check(max_flops=1e9).passed is None
