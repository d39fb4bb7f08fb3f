"""Is my all-reduce inside the loop, and who put it there? Usage: all_reduce_in_loop.py [DIR].

The program accumulates gradients over 6 microbatches, and never mentions a collective.
"""

import subprocess
import sys

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import irlens

jax.config.update("jax_num_cpu_devices", 8)


@jax.jit
def accumulate(w: jax.Array, batches: jax.Array) -> jax.Array:
    def step(total: jax.Array, x: jax.Array) -> tuple[jax.Array, None]:
        return total + jax.grad(lambda w: jnp.sum(jnp.tanh(x @ w)))(w), None

    return jax.lax.scan(step, jnp.zeros_like(w), batches)[0]


by_examples = NamedSharding(Mesh(jax.devices("cpu"), ("data",)), PartitionSpec(None, "data"))
with irlens.trace(sys.argv[1] if len(sys.argv) > 1 else None) as recording:
    accumulate(jnp.eye(32), jax.device_put(jnp.ones((6, 16, 32)), by_examples))

for command, *flags in (["skeleton", "--op", "communication"], ["blame", "--op", "all-reduce"]):
    print(f"\n$ irlens {command} {recording.path.name} {' '.join(flags)}", flush=True)
    subprocess.run([sys.executable, "-m", "irlens", command, str(recording.path), *flags], check=True)
