"""A budget for a loop whose length is an argument."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec as P

import irlens
from support import cli

pytestmark = pytest.mark.one_release


def test_the_budget_is_unknown_unless_it_is_exceeded_or_the_loop_cannot_affect_it():
    def settle(x, trips):
        return jax.lax.fori_loop(0, trips, lambda _, v: jnp.tanh(v + jax.lax.psum(v, "d")), x)

    mesh = Mesh(np.array(jax.devices()[:4]), ("d",))
    step = jax.jit(jax.shard_map(settle, mesh=mesh, in_specs=(P("d"), P()), out_specs=P("d")))
    with irlens.trace("d", level="final") as recording:
        step.lower(np.ones(1024, np.float32), 1000).compile()
    for limit, code in (("all-reduce=1", 2), ("all-reduce=0", 1), ("all-gather=0", 0)):
        cli("check", "d", "--rule", "budget", "--max-count", limit, code=code)
    with pytest.warns(irlens.IrlensWarning, match="may still be over"), pytest.raises(AssertionError):
        recording.check(rule="budget", max_bytes="1MB").raise_for_findings()
