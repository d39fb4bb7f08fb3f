"""What did this flag change? Usage: what_a_flag_changed.py [DIR]."""

import subprocess
import sys

import jax
import jax.numpy as jnp

import irlens


def layer(x: jax.Array, w: jax.Array) -> jax.Array:
    return jax.nn.gelu(x @ w) * 2 + 1


x = jnp.ones((32, 32))
with irlens.trace(sys.argv[1] if len(sys.argv) > 1 else None) as recording:
    jax.jit(layer)(x, x)
    jax.jit(layer, compiler_options={"xla_disable_hlo_passes": "fusion"})(x, x)

names = [compiled.path.name for compiled in recording.compiles[-2:]]
print(f"$ irlens compare {' '.join(names)}", flush=True)
subprocess.run([sys.executable, "-m", "irlens", "compare", *names], cwd=recording.path, check=False)
