"""The rules on what JAX really compiles, before and after optimization."""

from pathlib import Path

import jax
import jax.numpy as jnp
import jax_hoisting
import numpy as np
from jax import lax
from jax.sharding import Mesh, PartitionSpec as P

import irlens
from support import cli_json


def findings(function, *arguments):
    """Those in the first HLO, and those in the final one."""
    with irlens.trace() as recording:
        function.lower(*arguments).compile()
    Path("first.hlo").write_text(recording.compiles[0].passes[0].after)
    return [cli_json("check", path, code=None)["findings"] for path in ("first.hlo", recording.path)]


def rules(function):
    mesh = Mesh(np.array(jax.devices("cpu")), ("x",))
    sharded = jax.jit(jax.shard_map(function, mesh=mesh, in_specs=P("x"), out_specs=P("x"), check_vma=False))
    return [[each["rule"] for each in found] for found in findings(sharded, np.ones((64, 16), np.float32))]


def test_gradient_accumulation_is_reported_only_with_the_sum_inside_the_loop():
    inside, outside = (jax_hoisting.build(placement, jax.devices("cpu")) for placement in ("inside", "outside"))
    (first,), (final,) = findings(inside, *jax_hoisting.arguments())
    assert first["rule"] == final["rule"] == "reduce-in-loop"
    assert (final["executions"], final["introduced_by"]["pass"]) == (6, "frontend")
    assert "jax_hoisting.py:" in final["source"]
    assert findings(outside, *jax_hoisting.arguments()) == [[], []]


def repeat(step, x):
    return lax.fori_loop(0, 4, step, x)


def test_a_mean_can_wait_for_the_end_of_the_loop_but_a_step_of_descent_cannot():
    assert rules(lambda x: repeat(lambda i, y: y + lax.pmean(jnp.sin(x * i), "x"), x)) == [["reduce-in-loop"]] * 2
    assert rules(lambda x: repeat(lambda i, w: w - 0.1 * lax.psum(jnp.sin(w), "x"), x)) == [[], []]


def test_gathering_the_same_weights_on_each_trip_is_reported_until_xla_hoists_it():
    def layer(y, weights):
        return jnp.tanh(y @ lax.all_gather(weights, "x", tiled=True)[8:24])

    assert rules(lambda x: repeat(lambda i, y: layer(y, x), x)) == [["invariant-collective"], []]
    assert rules(lambda x: repeat(lambda i, y: layer(x, y), x)) == [[], []]


def test_keeping_one_s_own_row_of_a_sum_is_reported_unless_the_rest_is_needed():
    def own_row(x):
        return lax.dynamic_slice_in_dim(x, lax.axis_index("x"), 1)

    def normalized(total):
        return own_row(total) / total.max()

    assert rules(lambda x: own_row(lax.psum(x, "x")) * 2) == [["reduce-then-slice"]] * 2
    assert rules(lambda x: normalized(lax.psum(x, "x"))) == [[], []]
