"""Each rule's advice is followed, and both programs are run."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

import irlens
from irlens_instrument.analysis.check.rules import RULES
from support import DATA, cli_json, python

pytestmark = pytest.mark.one_release

DEVICES, ROWS = 4, 8
PART = ROWS // DEVICES


def own_part(x):
    return lax.dynamic_slice_in_dim(x, lax.axis_index("x") * PART, PART)


def gathers(x):
    return lax.dynamic_slice_in_dim(
        lax.all_gather(x, "x", tiled=True), (lax.axis_index("x") + 1) % DEVICES * ROWS, ROWS
    )


def sums_in_loop(x):
    return lax.scan(lambda total, row: (total + lax.psum(jnp.sin(row), "x") / 4, None), jnp.zeros(3), x)[0]


def sums_after_loop(x, finding):
    return lax.psum(lax.scan(lambda total, row: (total + jnp.sin(row) / 4, None), jnp.zeros(3), x)[0], "x")


def gathers_in_loop(x):
    return lax.scan(lambda y, _: (jnp.sin(y + lax.all_gather(x, "x").sum(0)), None), x, length=3)[0]


def gathers_before_loop(x, finding):
    gathered = lax.all_gather(x, "x")
    return lax.scan(lambda y, _: (jnp.sin(y + gathered.sum(0)), None), x, length=3)[0]


def stacks_sums(x):
    return lax.scan(lambda _, row: (None, lax.psum(jnp.sin(row), "x")), None, x)[1]


def sums_the_stack(x, finding):
    return lax.psum(lax.scan(lambda _, row: (None, jnp.sin(row)), None, x)[1], "x")


def sets_rows_to_sums(x):
    return lax.fori_loop(0, ROWS, lambda i, stack: stack.at[i].set(lax.psum(jnp.sin(x[i]), "x")), jnp.ones_like(x))


def stacks_sums_unrolled(x):
    return lax.scan(lambda _, row: (None, lax.psum(jnp.sin(row), "x")), None, x, unroll=2)[1]


def keeps_part_of_each_shard(x):
    whole = lax.all_gather(x, "x")
    return lax.dynamic_slice_in_dim(whole, lax.axis_index("x") * PART, PART, axis=1)


def exchanged(x):
    return lax.all_to_all(x.reshape(DEVICES, PART, 3), "x", 0, 0)


def transforms_all(x):
    return lax.dynamic_slice_in_dim(jnp.sort(lax.all_gather(x, "x", tiled=True)), lax.axis_index("x") * ROWS, ROWS)


CASES = [
    ("replicated-op", "nothing needs to be sent", transforms_all, lambda x, finding: jnp.sort(x)),
    ("gather-then-slice", "ppermute", gathers, lambda x, finding: lax.ppermute(x, "x", finding.pairs)),
    ("reduce-in-loop", "once after the loop", sums_in_loop, sums_after_loop),
    ("invariant-collective", "once before the loop", gathers_in_loop, gathers_before_loop),
    (
        "reduce-then-slice",
        "psum_scatter",
        lambda x: own_part(lax.psum(x, "x")),
        lambda x, _: lax.psum_scatter(x, "x", tiled=True),
    ),
    ("reduce-then-slice", "all_to_all", lambda x: own_part(lax.pmax(x, "x")), lambda x, _: exchanged(x).max(0)),
    ("reduce-then-slice", "all_to_all", lambda x: own_part(lax.pmin(x, "x")), lambda x, _: exchanged(x).min(0)),
    ("stacked-reduce", "reduce the stack once", stacks_sums, sums_the_stack),
    ("stacked-reduce", "reduce the stack once", sets_rows_to_sums, sums_the_stack),
    ("stacked-reduce", "reduce the stack once", stacks_sums_unrolled, sums_the_stack),
    ("full-replication", "all_to_all", keeps_part_of_each_shard, lambda x, _: exchanged(x)),
]


def run(local, directory):
    mesh = Mesh(np.array(jax.devices("cpu")[:DEVICES]), ("x",))
    function = jax.jit(jax.shard_map(local, mesh=mesh, in_specs=P("x"), out_specs=P("x"), check_vma=False))
    x = np.random.default_rng(0).normal(size=(DEVICES * ROWS, 3)).astype(np.float32)
    # XLA would itself move the invariant gather out of its loop.
    options = {"xla_disable_hlo_passes": "while-loop-invariant-code-motion"}
    with irlens.trace(directory, level="final") as recording:
        compiled = function.lower(x).compile(options)
    return np.asarray(compiled(x)), recording.check().findings


def test_every_rule_has_a_case():
    assert {"copy-in-loop", *(rule for rule, *_ in CASES)} == {rule.name for rule in RULES.built_in}


@pytest.mark.parametrize(("rule", "advice", "written", "advised"), CASES)
def test_following_the_advice_keeps_the_result_and_ends_the_finding(rule, advice, written, advised):
    expected, (finding,) = run(written, "written")
    assert finding.rule == rule and advice in finding.advice
    assert ("psum_scatter" in finding.advice) == (advice == "psum_scatter")
    result, findings = run(lambda x: advised(x, finding), "advised")
    np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-6)
    assert not findings


def on_mesh(*axes):
    return NamedSharding(Mesh(np.array(jax.devices("cpu")).reshape(4, 2), ("a", "b")), P(*axes))


def constrained(x, *axes):
    return lax.with_sharding_constraint(x, on_mesh(*axes))


def checked(function, argument, directory):
    with irlens.trace(directory) as recording:
        compiled = jax.jit(function).lower(argument).compile()
    return compiled(argument), recording.check().findings, recording.compiles[-1]


def reshards_at_once(x):
    return jnp.cos(constrained(jnp.sin(x), None, None, ("b", "a")))


def reshards_in_steps(x):
    return jnp.cos(constrained(constrained(jnp.sin(x), "a", None, "b"), None, None, ("b", "a")))


def stacks_totals(x):
    return lax.scan(lambda x, _: (jnp.tanh(x), x.sum(0)), x, length=12)[1]


def stacks_partial_totals(x):
    return lax.scan(lambda x, _: (jnp.tanh(x), x.reshape(4, 2, 8, 8).sum(1)), x, length=12)[1].sum(1)


@pytest.mark.parametrize(
    ("rule", "advice", "written", "advised"),
    [
        ("full-replication", "with_sharding_constraint between", reshards_at_once, reshards_in_steps),
        ("stacked-reduce", "one partial result for each shard", stacks_totals, stacks_partial_totals),
    ],
)
def test_advice_for_the_partitioners_collectives_is_about_shardings_and_works(rule, advice, written, advised):
    x = jax.device_put(np.random.default_rng(0).normal(size=(8, 8, 8)).astype("f4"), on_mesh("a", "b"))
    expected, (finding,), compile = checked(written, x, "written")
    assert finding.rule == rule and advice in finding.advice and "jax.lax." not in finding.advice
    answer = compile.why(finding.instruction)
    assert answer.introduced == finding.introduced_by
    assert any("XLA warned" in each for each in answer.reasons) == (rule == "full-replication")
    result, findings, _ = checked(advised, x, "advised")
    np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-5)
    assert not findings


def test_the_case_of_stacked_sums_has_twelve(tmp_path):
    python(DATA / "questions" / "stacked_reduce.py", cwd=tmp_path, IRLENS_DUMP="d")
    (finding,) = cli_json("check", "d", code=1)["findings"]
    assert (finding["rule"], finding["executions"]) == ("stacked-reduce", 12)


def popped(queue, at):
    return lax.dynamic_update_slice(queue, lax.dynamic_slice(queue, (at + 1,), (4,)), (at,))


def reads_the_old_queue(queue):
    return lax.scan(lambda queue, at: (popped(queue, at), queue[at]), queue, jnp.arange(50))


def carries_the_next_head(queue):
    def step(state, at):
        queue = popped(state[0], at)
        return (queue, queue[at + 1]), state[1]

    (queue, _), heads = lax.scan(step, (queue, queue[0]), jnp.arange(50))
    return queue, heads


def test_a_loop_that_copies_its_buffer_stops_when_it_carries_the_old_value():
    """Some versions of XLA order the read before the write by themselves, and then nothing may be found."""
    queue = np.arange(100_000, dtype="f4")
    expected, findings, compile = checked(reads_the_old_queue, queue, "written")
    body = compile.final.partition("\nENTRY ")[0]
    assert {each.instruction for each in findings} == set(re.findall(r"%(\S+) = f32\[100000\]\S* copy\(", body))
    assert findings or jax.__version__ != "0.10.2"
    for each in findings:
        assert (each.rule, each.executions, each.bytes) == ("copy-in-loop", 50, 400_000) and "carry it" in each.advice
        answer = compile.why(each.instruction)
        assert answer.introduced.pass_name == "copy-insertion" and "its old value is read by" in answer.reasons[0]
    result, findings, _ = checked(carries_the_next_head, queue, "advised")
    jax.tree.map(np.testing.assert_array_equal, result, expected)
    assert not findings


@pytest.mark.parametrize(
    ("row", "is_found"),
    [
        (lambda i, x: ROWS - 1 - i, True),
        (lambda i, x: i + 2, False),
        (lambda i, x: i // 2, False),
        (lambda i, x: (i + lax.axis_index("x")) % ROWS, False),
        (lambda i, x: x[i, 0].astype(int), False),
    ],
)
def test_a_stack_counts_only_if_every_device_writes_each_row_once(row, is_found):
    def local(x):
        def write(i, stack):
            return lax.dynamic_update_slice_in_dim(stack, lax.pmean(x[i], "x")[None], row(i, x), 0)

        return lax.fori_loop(0, ROWS, write, jnp.ones_like(x))

    assert [each.rule for each in run(local, "d")[1]] == ["stacked-reduce"] * is_found


@pytest.mark.parametrize(
    "write",
    [
        # The last row is out of bounds and dropped, although its clamped offset would be the one that is left.
        lambda i, total, stack: stack.at[i + (i == ROWS - 1)].set(total),
        lambda i, total, stack: stack.at[i].set(jnp.where(i % 2 == 0, total, stack[i])),
        lambda i, total, stack: stack.at[i].set(jnp.where(i < 0, total, stack[i])),
        lambda i, total, stack: stack.at[i].add(total),
        lambda i, total, stack: stack.at[i].set(jnp.concatenate([total[:2], jnp.sin(jnp.float32(i))[None]])),
    ],
)
def test_a_stack_that_also_holds_something_else_cannot_be_reduced_later(write):
    def local(x):
        return lax.fori_loop(0, ROWS, lambda i, stack: write(i, lax.psum(x[i], "x"), stack), jnp.cos(x))

    assert "stacked-reduce" not in [each.rule for each in run(local, "d")[1]]


def test_a_sum_that_is_stacked_beside_a_local_value_is_not_reported():
    def local(x):
        return lax.scan(lambda _, row: (None, jnp.concatenate([lax.psum(row, "x"), jnp.sin(row)])), None, x)[1]

    assert not run(local, "d")[1]


def test_full_replication_is_found_on_a_mesh_with_an_idle_axis():
    x = jax.device_put(np.ones((32, 64), "f4"), on_mesh("a"))
    _, findings, compile = checked(lambda x: constrained(x.reshape(2, 16, 64) * 2, None, None, "a"), x, "d")
    is_warned = any("Involuntary full rematerialization" in each for step in compile.passes for each in step.warnings)
    assert [each.rule for each in findings] == ["full-replication"] * is_warned
    assert is_warned or jax.__version__ != "0.10.2"


def test_a_gather_over_one_mesh_axis_of_what_is_then_cut_by_another_is_found():
    x = jax.device_put(np.arange(64 * 64, dtype="f4").reshape(64, 64), on_mesh("a"))
    expected, findings, compile = checked(lambda x: jnp.cos(constrained(jnp.sin(x), None, "b")), x, "written")
    is_warned = any("Involuntary full rematerialization" in each for step in compile.passes for each in step.warnings)
    assert [each.rule for each in findings] == ["full-replication"] * is_warned
    assert is_warned or jax.__version__ != "0.10.2"
    result, findings, _ = checked(
        lambda x: jnp.cos(constrained(constrained(jnp.sin(x), "a", "b"), None, "b")), x, "advised"
    )
    np.testing.assert_array_equal(result, expected)
    assert not findings


def test_a_part_that_a_whole_group_keeps_is_cut_before_the_gather():
    def gather(x):
        return lax.all_gather(x, "a", tiled=True)

    def cut(x, axis=1):
        return lax.dynamic_slice_in_dim(x, lax.axis_index("b") * 8, 8, axis)

    def outcome(local, directory):
        mapped = jax.shard_map(local, mesh=on_mesh().mesh, in_specs=P("a"), out_specs=P("a", "b"), check_vma=False)
        return checked(mapped, np.arange(16 * 16, dtype="f4").reshape(16, 16), directory)[:2]

    expected, (finding,) = outcome(lambda x: cut(gather(x)), "written")
    assert finding.rule == "full-replication" and "cut it out first" in finding.advice
    result, findings = outcome(lambda x: gather(cut(x)), "advised")
    np.testing.assert_array_equal(result, expected)
    assert not findings
    # Along the gathered dimension, no device could cut first.
    assert not outcome(lambda x: cut(gather(x), axis=0), "along")[1]


def test_a_loop_that_keeps_both_the_old_and_the_new_buffer_gets_no_advice():
    def both(queue):
        return lax.fori_loop(0, 50, lambda at, state: (popped(state[0], at), state[0]), (queue, queue * 2))

    assert not checked(both, np.arange(100_000, dtype="f4"), "d")[1]
