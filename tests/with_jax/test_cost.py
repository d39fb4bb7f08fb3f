"""The cost model against XLA's own figures, unrolled loops and formulas."""

import importlib
import itertools
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from jax import lax

import cost_programs as programs
import irlens
from support import cli, cli_json, line_of, sized

_NUMBERS = itertools.count()


def cost_of(text, suffix=".hlo", **keywords):
    path = Path(f"{next(_NUMBERS)}{suffix}")
    path.write_text(text)
    return irlens.load(path).cost(**keywords)


def each_form(function, *arguments):
    """Its cost as StableHLO, as HLO, and once it is compiled."""
    lowered = jax.jit(function).lower(*arguments)
    texts = (lowered.as_text(), ".mlir"), (lowered.as_text("hlo"), ".hlo"), (lowered.compile().as_text(), ".hlo")
    return [cost_of(*text) for text in texts]


def matmul_flops(cost):
    return cost.to_json()["matmul_flops"]


@pytest.mark.fuzz
@pytest.mark.parametrize("seed", range(sized(12, 300)))
def test_generated_programs_cost_what_xla_says(seed):
    names, program = programs.generated(seed)
    lowered = jax.jit(program).lower(*programs.arguments())
    compiled = lowered.compile()
    for text, oracle in ((lowered.as_text("hlo"), lowered), (compiled.as_text(), compiled)):
        found, told = cost_of(text), oracle.cost_analysis()
        if " while(" in text or "custom-call" in text:
            continue
        # On CPU, XLA counts all the bytes of what a fusion computes a part of, and only the update of what it rewrites.
        is_partial = oracle is compiled and programs.PARTIAL.intersection(names)
        assert found.total.flops == pytest.approx(told.get("flops", 0), rel=0.02), names
        slack = 0.1 if not is_partial else 1 if "update" in names else 0.3
        assert found.total.bytes == pytest.approx(told["bytes accessed"], rel=slack), names
        assert found.exact or (is_partial and not found.lower_bound), names
    assert matmul_flops(cost_of(lowered.as_text(), ".mlir")) == matmul_flops(cost_of(lowered.as_text("hlo")))


@pytest.mark.one_release
@pytest.mark.parametrize("name", programs.STEPS)
def test_each_kind_of_op_costs_what_xla_says(name):
    lowered = jax.jit(programs.chain([name])).lower(*programs.arguments())
    compiled = lowered.compile()
    found, told = cost_of(compiled.as_text()), compiled.cost_analysis()
    assert found.total.flops == pytest.approx(told.get("flops", 0), rel=0.001)
    assert found.total.bytes == pytest.approx(told["bytes accessed"], rel=0.04)
    assert found.to_json()["transcendentals"] == told.get("transcendentals", 0)
    before = cost_of(lowered.as_text(), ".mlir")
    assert before.exact and before.total.flops == pytest.approx(lowered.cost_analysis().get("flops", 0), rel=0.005)


@pytest.mark.one_release
@pytest.mark.parametrize("seed", range(4))
def test_loops_cost_what_their_unrolled_twins_do(seed):
    body = programs.chain(["matmul", *programs.generated(3 * seed)[0]])

    def looped(x, w):
        def outer(x, _):
            return lax.fori_loop(0, 2 + seed, lambda _, x: body(x, w), x) @ w, None

        return lax.scan(outer, x, None, length=3)[0]

    def unrolled(x, w):
        for _ in range(3):
            for _ in range(2 + seed):
                x = body(x, w)
            x = x @ w
        return x

    loops, twins = (each_form(function, *programs.arguments()) for function in (looped, unrolled))
    assert all(cost.exact for cost in loops)
    assert list(map(matmul_flops, loops)) == list(map(matmul_flops, twins))
    # The loops also count and compare.
    assert loops[0].total.flops == pytest.approx(twins[0].total.flops, rel=0.001)


@pytest.mark.one_release
@pytest.mark.parametrize(
    ("strides", "padding", "lhs_dilation", "rhs_dilation", "groups"),
    [
        ((1, 1), "VALID", (1, 1), (1, 1), 1),
        ((3, 2), ((2, 0), (1, 4)), (1, 1), (2, 3), 2),
        ((1, 1), ((2, 2), (3, 1)), (2, 3), (1, 1), 1),
        ((2, 3), ((-1, 2), (4, 4)), (3, 2), (2, 2), 4),
    ],
)
def test_a_convolution_and_its_gradients_count_no_padding(strides, padding, lhs_dilation, rhs_dilation, groups):
    def loss(x, w):
        return (lax.conv_general_dilated(x, w, strides, padding, lhs_dilation, rhs_dilation, None, groups) ** 2).sum()

    lowered = jax.jit(jax.grad(loss, (0, 1))).lower(jnp.ones((2, 8, 11, 13)), jnp.ones((4, 8 // groups, 3, 4)))
    found = cost_of(lowered.as_text("hlo"))
    assert found.total.flops == lowered.cost_analysis()["flops"]
    assert matmul_flops(cost_of(lowered.as_text(), ".mlir")) == matmul_flops(found)
    assert [op.kind for op in found.ops if op.precision] == ["convolution"] * 3


def test_a_lookup_reads_only_its_rows_also_through_a_cast():
    table, rows = jnp.ones((10_000, 64), jnp.int8), jnp.arange(8)
    cost = each_form(lambda table, rows: table.astype(jnp.float32)[rows], table, rows)[-1]
    assert cost.total.bytes == 8 * 64 * (1 + 4) + 8 * 4
    assert "never need" in str(cost)
    # The rest is arithmetic on the eight indices.
    assert 8 * 64 <= sum(op.work.flops - op.work.spared_flops for op in cost.ops) <= 8 * 64 + 3 * 8


@pytest.mark.one_release
@pytest.mark.parametrize("part", [lambda y: y[:5], lambda y: y[:8] * y[16:24], lambda y: y[::4, 3:9].T])
def test_a_fusion_reads_the_elements_that_its_result_depends_on(part):
    def program(x):
        return part(jnp.tanh(x) * x + 1)

    x = jnp.ones((32, 32))
    needed = jnp.count_nonzero(jax.grad(lambda x: program(x).sum())(x))
    assert each_form(program, x)[-1].total.bytes == 4 * (needed + program(x).size)


def test_an_update_of_a_donated_cache_moves_only_the_update():
    update = jax.jit(lambda cache, row, at: lax.dynamic_update_slice(cache, row, (at, 0)), donate_argnums=0)
    cost = cost_of(update.lower(jnp.ones((10_000, 64)), jnp.ones((1, 64)), 3).compile().as_text())
    assert cost.total.bytes == pytest.approx(2 * 64 * 4, abs=32)


def test_what_is_unknown_makes_a_lower_bound_and_is_named():
    def program(x):
        x = jax.pure_callback(lambda x: x, x, x @ x)
        return lax.while_loop(lambda x: x[0, 0] < 9, lambda x: x @ x, x)

    for cost in each_form(program, jnp.ones((32, 32))):
        found = cost.to_json()
        assert (found["exact"], found["lower_bound"], found["upper_bound"]) == (False, True, False)
        assert found["matmul_flops"] == 2 * 2 * 32**3 and "callback" in found["unknown"][0]
        assert "at least" in str(cost) and "callback" in str(cost) and "trip count is unknown" in str(cost)
        assert [op["bytes"] for op in found["ops"] if op["flops"] is None] == [None]


def test_of_a_conditional_the_costliest_branch_counts():
    def program(x):
        return lax.switch(x[0, 0].astype(int), [lambda: x @ x, lambda: x @ x @ x, lambda: -x])

    for cost in each_form(program, jnp.ones((32, 32))):
        assert (matmul_flops(cost), cost.upper_bound, cost.lower_bound) == (2 * 2 * 32**3, True, False)


@pytest.mark.one_release
def test_the_calls_of_lapack_are_known():
    def program(x):
        return jnp.linalg.cholesky(x), jax.scipy.linalg.solve_triangular(x, x), lax.linalg.lu(x)[0]

    ops = {op.work.op: op for op in each_form(program, jnp.ones((60, 60)))[-1].ops if op.runner == "LAPACK"}
    assert {name: op.flops for name, op in ops.items()} == {
        "cholesky": 60**3 // 3,
        "triangular-solve": 60**3,
        "lu": 2 * 60**3 // 3,
    }


def profiled(function, *arguments):
    step = jax.jit(function)
    with irlens.trace("dump") as recording:
        step(*arguments).block_until_ready()
    with jax.profiler.trace("profile"):
        for _ in range(2):
            step(*arguments).block_until_ready()
    return recording.cost(profile="profile")


@pytest.mark.one_release
@pytest.mark.parametrize("side", [4, 128])
def test_a_profile_settles_a_loop_unless_it_runs_as_one_call(side):
    cost = profiled(lambda x, n: lax.fori_loop(0, n, lambda _, x: jnp.tanh(x @ x), x), jnp.ones((side, side)), 7)
    trips, bound = (1, "at least if its loops run") if side == 4 else (7, "exact")
    assert (matmul_flops(cost), cost.bounds["flops"]) == (trips * 2 * side**3, bound)


@pytest.mark.one_release
def test_a_loop_that_runs_as_one_call_has_its_flops_beside_its_time():
    cost = profiled(lambda x: lax.fori_loop(0, 7, lambda _, x: jnp.tanh(x @ x), x), jnp.ones((4, 4)))
    (loop,) = [op for op in cost.ops if op.flops]
    assert cost.exact and loop.seconds and loop.work.product_flops == 7 * 2 * 4**3


@pytest.mark.one_release
def test_a_file_that_was_edited_after_the_recording_is_said_to_be(monkeypatch):
    path = Path("edited_model.py").absolute()
    path.write_text("def square(x):\n    return x @ x\n")
    monkeypatch.syspath_prepend(path.parent)
    with irlens.trace("dump"):
        jax.jit(importlib.import_module("edited_model").square)(jnp.ones((32, 32)))
    assert "Changed since" not in cli("cost", "dump", "--module", "square").out
    path.write_text("# Edited.\n" + path.read_text())
    assert "Changed since the recording" in cli("cost", "dump", "--module", "square").out


def layer(x, w):
    h = jnp.tanh(x @ w)
    return jnp.sin(h @ w)


def recorded(path, block):
    step = jax.jit(jax.grad(lambda w, x: block(block(x, w), w).sum()))
    arguments = jnp.ones((128, 128)), jnp.ones((256, 128))
    with irlens.trace(path):
        step(*arguments).block_until_ready()
    with jax.profiler.trace(f"{path}_profile"):
        for _ in range(2):
            step(*arguments).block_until_ready()


@pytest.mark.one_release
def test_a_recording_gives_lines_their_text_savings_budgets_and_differences():
    recorded("plain", layer)
    recorded("wider", lambda x, w: layer(x, w) @ w)
    one, first = 2 * 256 * 128 * 128, line_of(layer, "tanh")
    found = cli_json("cost", "plain")
    line = next(line for line in found["lines"] if line["source"].endswith(first))
    assert (line["text"], line["text_checked"], found["matmul_flops"]) == ("h = jnp.tanh(x @ w)", True, 11 * one)
    assert found["device"] is None and found["total"]["floor_seconds"] is None
    assert "  h = jnp.tanh(x @ w)" in cli("cost", "plain", "--by", "source").out

    fusion = next(step for step in cli_json("passes", "plain")["passes"] if step["name"] == "fusion")
    assert fusion["bytes"][1] < fusion["bytes"][0] and "; saves " in fusion["summary"]

    limit = found["total"]["flops"]
    assert cli_json("check", "plain", "--max-flops", limit)["passed"] is True
    assert cli_json("check", "wider", "--max-flops", limit, code=1)["budgets"][0]["what"] == "flops"

    profiles = "--profile", "plain_profile", "--profile", "wider_profile"
    cost = cli_json("compare", "plain", "wider", *profiles, code=1)["cost"]
    assert cost["totals"][1]["flops"] > cost["totals"][0]["flops"] + one
    for key, side in itertools.product(("flops", "seconds"), (0, 1)):
        lines = sum(line[key][side] or 0 for line in cost["lines"])
        assert lines == pytest.approx(cost["totals"][side][key], rel=0.01)
    assert "The lines that explain it" in cli("compare", "plain", "wider", code=1).out
