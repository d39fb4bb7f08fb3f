"""`irlens why` on recorded programs whose shardings and lines the test chose."""

import re

import jax
import jax.numpy as jnp
import jax_transformer
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

import irlens
from lineage_counts import collectives, lost_share
from support import cli, line_of, refusal

pytestmark = [pytest.mark.one_release, pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")]


def sharded(*axes):
    return NamedSharding(Mesh(np.array(jax.devices()[:4]).reshape(2, 2), ("rows", "columns")), P(*axes))


def recorded(function, *specs, path="d"):
    arguments = [jax.ShapeDtypeStruct((8, 8), "float32", sharding=sharded(*each)) for each in specs]
    with irlens.trace(path) as recording:
        jax.jit(function).lower(*arguments).compile()
    return recording.compiles[-1]


def spelled(axes):
    return f"P({', '.join(map(repr, axes))})" if any(axes) else "replicated"


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        (("rows", None), (None, None)),
        (("rows", None), (None, "rows")),
        (("rows", "columns"), ("columns", "rows")),
        ((("columns", "rows"), None), ("columns", None)),
        ((None, ("rows", "columns")), (("rows", "columns"), None)),
    ],
)
def test_a_reshard_has_the_two_shardings_and_the_two_lines_that_the_program_gave(given, wanted):
    def reshard(x):
        y = jax.lax.with_sharding_constraint(jnp.sin(x), sharded(*given))
        return jnp.cos(jax.lax.with_sharding_constraint(y, sharded(*wanted)))

    compile = recorded(reshard, given)
    answers = collectives(compile)
    assert answers
    for answer in answers:
        assert "spmd-partitioning" in (answer["introduced"]["pass"], answer["introduced"]["nested"])
        ((producer, consumer),) = (each.values() for each in answer["shardings"])
        assert (producer["sharding"], producer["source"]) == (spelled(given), line_of(reshard, "jnp.sin"))
        assert (consumer["sharding"], consumer["source"]) == (spelled(wanted), line_of(reshard, "jnp.cos"))


def test_a_sum_of_partial_results_names_the_operands_that_are_split():
    def product(x, w):
        return jnp.tanh(x @ w)

    (answer,) = collectives(recorded(product, (None, "rows"), ("rows", None)))
    (reason,) = answer["reasons"]
    assert "only a partial result" in reason
    assert "argument x as P(None, 'rows'), argument w as P('rows', None)" in reason


def test_a_collective_that_the_user_wrote_leads_to_the_program_and_has_no_reason():
    def local(x):
        return jax.lax.psum(jnp.sin(x), "rows")

    mapped = jax.shard_map(local, mesh=sharded().mesh, in_specs=P("rows"), out_specs=P())
    compile = recorded(mapped, ("rows",))
    (answer,) = collectives(compile)
    assert (answer["introduced"]["pass"], answer["source"]) == ("frontend", line_of(local, "psum"))
    assert answer["reasons"] == answer["shardings"] == []
    assert compile.why(line_of(local, "psum")).became == {"sine": 1, "all-reduce": 1}


@pytest.mark.slow
def test_every_collective_of_the_transformer_has_both_shardings_and_few_trails_are_lost():
    with irlens.trace("d") as recording:
        jax_transformer.lower("scan", 4, jax.devices()).compile()
    answers = collectives(recording.compiles[-1])
    assert len(answers) > 10 and lost_share(recording.path) < 0.02
    for answer in answers:
        assert "spmd-partitioning" in (answer["introduced"]["pass"], answer["introduced"]["nested"])
        assert answer["shardings"] and all(side["sharding"] for each in answer["shardings"] for side in each.values())


def test_a_copy_for_a_layout_has_both_layouts():
    def flipped(x):
        return jnp.linalg.cholesky(x)

    compile = recorded(flipped, ())
    reasons = [each for name in re.findall(r"%(\S+) = \S+ copy\(", compile.final) for each in compile.why(name).reasons]
    assert any(re.search(r"changes the layout of .* from \{1,0\} to \{0,1\}", each) for each in reasons)


def test_an_op_is_followed_out_of_a_call_and_into_a_fusion_within_its_loop():
    @jax.jit
    def inner(x):
        return jnp.sin(x) * x

    compile = recorded(lambda x: jax.lax.scan(lambda x, _: (inner(x) + 1, None), x, length=7)[0], ())
    (name,) = re.findall(r"%(\S+) = \S+ sine\(", compile.final)
    answer = compile.why(name)
    assert (answer.introduced.pass_name, answer.source) == ("frontend", line_of(inner, "jnp.sin"))
    assert [each.event for each in answer.history if each.event in ("inlined", "fused")][-2:] == ["inlined", "fused"]
    assert answer.to_json()["executions"] == 7
    (line,) = re.findall(r"on line (\d+) of the", answer.history[0].detail)
    assert "stablehlo.sine" in compile.frontend.splitlines()[int(line) - 1]


def test_a_name_in_another_compile_says_which():
    recorded(lambda x: jnp.tanh(x @ x) @ x, ())
    (name,) = re.findall(r"%(\S+) = \S+ sine\(", recorded(jnp.sin, ()).final)
    assert "Another compile has it, which --module picks: 2" in refusal("why", "d", name, "--module", 1)
    assert name in cli("why", "d", name, "--module", 2).out


def ends(compile):
    """The producer and the consumer of each reshard, without repeats."""
    found = (each for answer in collectives(compile) for each in answer["shardings"])
    return {tuple((side["sharding"], side["source"]) for side in each.values()) for each in found}


def test_a_reshard_for_the_only_result_ends_at_the_result():
    x = jax.ShapeDtypeStruct((8, 8), "float32", sharding=sharded("rows", "columns"))
    with irlens.trace("d") as recording:
        jax.jit(lambda x: x, out_shardings=sharded()).lower(x).compile()
    assert ends(recording.compiles[-1]) == {(("P('rows', 'columns')", None), ("replicated", None))}


def test_a_reshard_after_a_shard_map_starts_at_its_global_result():
    def mapped(x):
        y = jax.shard_map(jnp.sin, mesh=sharded().mesh, in_specs=P("rows"), out_specs=P("rows"))(x)
        return jax.lax.with_sharding_constraint(y, sharded(None, "rows"))

    assert ends(recorded(mapped, ("rows",))) == {
        (("P('rows', None)", line_of(mapped, "shard_map")), ("P(None, 'rows')", line_of(mapped, "constraint")))
    }


def test_a_reshard_of_a_loops_state_has_the_sharding_of_its_own_element():
    def body(x, _):
        x = jax.lax.with_sharding_constraint(x, sharded("rows", None))
        return jax.lax.with_sharding_constraint(jnp.sin(x).T.reshape(8, 16), sharded(None, "columns")), None

    compile = recorded(lambda x: jax.lax.scan(body, jnp.tile(x, 2), length=5)[0], ("rows",))
    sides = [side for each in ends(compile) for side in each]
    assert sides and all(re.fullmatch(r"P\(.*\)", sharding) for sharding, _ in sides)


def needing(reason):
    """The name of the op that is said to need other devices' elements."""
    said = re.search(r"part of the (producer)|so the (consumer)", reason)
    return said and re.search(rf"The {said[1] or said[2]}, [^%]*%([a-z]+)", reason)[1]


@pytest.mark.parametrize(
    ("function", "op"),
    [
        (lambda x: jnp.sort(x, axis=0), "sort"),
        (lambda x: jnp.argmax(x, axis=0), "reduce"),
        (lambda x: x[::-1], "rev"),
        (lambda x: x @ jnp.tanh(x), "dot"),
        (lambda x: x @ x.reshape(2, 4, 8).swapaxes(1, 2).reshape(8, 8), "dot"),
        # Either of two products might be the one.
        (lambda x: x @ (x @ np.arange(64, dtype="f4").reshape(8, 8)), None),
    ],
)
def test_an_op_along_a_sharded_dimension_is_named_and_not_the_one_beside_it(function, op):
    answers = collectives(recorded(lambda x: jnp.cos(function(jnp.sin(x))), ("rows",)))
    # With an idle mesh axis, XLA also splits a product's sum, and that all-reduce has a reason of its own.
    moves = [each["reasons"][0] for each in answers if "only a partial result" not in each["reasons"][0]]
    assert set(map(needing, moves)) == {op}
    assert all("needs elements that other devices hold" in each for each in moves)


def test_each_line_of_a_combined_collective_has_it_and_only_its_own_reason():
    def totals(x, y):
        first = x.sum(0)
        return first, (y * y).sum(0)

    compile = recorded(totals, ("rows",), ("rows",))
    assert len(collectives(compile)) == 1
    for line in (line_of(totals, "x.sum"), line_of(totals, "y * y")):
        answer = compile.why(line)
        (reason,) = answer.reasons
        assert answer.became["all-reduce"] == 1 and f"test_why.py:{line.rpartition(':')[2]}" in reason


def test_a_constraint_is_not_said_to_cost_nothing():
    def reshard(x):
        y = jax.lax.with_sharding_constraint(x, sharded("rows"))
        z = jnp.tanh(y)
        z = jax.lax.with_sharding_constraint(z, sharded(None, "rows"))
        return z * 2

    compile = recorded(reshard, ("rows",))
    (collective,) = collectives(compile)
    assert collective["source"] == line_of(reshard, "jnp.tanh")
    (before,), (after,) = (compile.why(line_of(reshard, text)).reasons for text in ("(x, sharded", "(z, sharded"))
    assert before == f"%{collective['subject']} has another line, and one end here. {collective['reasons'][0]}"
    assert after.startswith("It only asks for a sharding")
    assert not compile.why(line_of(reshard, "z * 2")).reasons


def test_an_op_in_a_branch_is_not_said_to_run():
    compile = recorded(lambda x: jax.lax.cond(x[0, 0] > 0, jnp.sin, jnp.cos, x), ())
    (name,) = re.findall(r"%(\S+) = \S+ sine\(", compile.final)
    assert "1 execution if its branch is always taken" in str(compile.why(name))
