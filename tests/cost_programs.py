"""Generated JAX programs for the cost model: chains of steps, each from one matrix to another of its shape."""

import random

import jax
import jax.numpy as jnp
from jax import lax

SIZE = 48


def _pool(x):
    pooled = lax.reduce_window(x, -jnp.inf, lax.max, (2, 2), (2, 2), "VALID")
    return jnp.repeat(jnp.repeat(pooled, 2, 0), 2, 1)


def _convolve(x, w, stride, dilation, groups):
    image, kernel = x.reshape(2, 12, 12, 8), w.reshape(-1)[: 9 * 64 // groups].reshape(3, 3, 8 // groups, 8)
    numbers = ("NHWC", "HWIO", "NHWC")
    out = lax.conv_general_dilated(image, kernel, (stride, stride), "SAME", None, (dilation, dilation), numbers, groups)
    return jnp.tile(out, (1, stride, stride, 1)).reshape(x.shape)


STEPS = {
    "matmul": lambda x, w: x @ w,
    "transposed": lambda x, w: x.T @ w.T,
    "batched": lambda x, w: jnp.einsum("bik,bjk->bij", x.reshape(4, 24, 24), w.reshape(4, 24, 24)).reshape(x.shape),
    "arithmetic": lambda x, w: jnp.where(x > w, x * 2 + w, jnp.abs(x) / (1 + w * w)),
    "gelu": lambda x, w: jax.nn.gelu(x),
    "softmax": lambda x, w: jax.nn.softmax(x),
    "norm": lambda x, w: (x - x.mean(0)) * lax.rsqrt(x.var(0) + 1),
    "argmax": lambda x, w: x + jnp.argmax(x, 1)[:, None],
    "cast": lambda x, w: (x.astype(jnp.bfloat16) * 3).astype(x.dtype),
    "concatenate": lambda x, w: jnp.concatenate([x[:16], w[16:]]),
    "pad": lambda x, w: x + jnp.pad(w[:40], ((4, 4), (0, 0))),
    "update": lambda x, w: lax.dynamic_update_slice(x, w[:8], (jnp.argmin(w[0]), 0)),
    "gather": lambda x, w: x[jnp.argsort(w[0])],
    "cumsum": lambda x, w: jnp.cumsum(x, 1),
    "pool": lambda x, w: _pool(x),
    "convolution": lambda x, w: _convolve(x, w, 1, 1, 1),
    "strided": lambda x, w: _convolve(x, w, 2, 1, 1),
    "dilated": lambda x, w: _convolve(x, w, 1, 2, 1),
}
PARTIAL = {"concatenate", "pad", "update", "pool", "cumsum"}
"""They, or their gradients, use or rewrite a part of what the step before them computes."""
DIFFERENTIABLE = [name for name in STEPS if name not in ("argmax", "update", "gather")]


def chain(names):
    def program(x, w):
        for name in names:
            x = STEPS[name](x, w)
        return x

    return program


def generated(seed):
    """Its steps, and the program. Every third is a gradient."""
    rng = random.Random(seed)
    is_gradient = seed % 3 == 2
    names = rng.choices(DIFFERENTIABLE if is_gradient else list(STEPS), k=rng.randint(2, 6))
    program = chain(names)
    return names, jax.grad(lambda x, w: jnp.sum(program(x, w) ** 2), (0, 1)) if is_gradient else program


def arguments():
    return jnp.ones((SIZE, SIZE)), jnp.ones((SIZE, SIZE))
