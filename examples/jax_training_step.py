"""Record one data-parallel training step on 8 CPU devices. Usage: jax_training_step.py [DIR]."""

import sys

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import irlens

jax.config.update("jax_num_cpu_devices", 8)


def loss(weights: jax.Array, batch: jax.Array) -> jax.Array:
    hidden, _ = jax.lax.scan(lambda x, w: (jnp.tanh(x @ w), None), batch, weights)
    return jnp.mean(hidden**2)


@jax.jit
def train_step(weights: jax.Array, batch: jax.Array) -> jax.Array:
    return weights - 0.01 * jax.grad(loss)(weights, batch)


by_rows = NamedSharding(Mesh(jax.devices("cpu"), ("data",)), PartitionSpec("data"))
weights, batch = jnp.ones((4, 256, 256)), jax.device_put(jnp.ones((16, 256)), by_rows)

with irlens.trace(sys.argv[1] if len(sys.argv) > 1 else None) as recording:
    train_step(weights, batch)

print(f"Recorded {len(recording.compiles[0].passes)} passes into {recording.path.name}")
