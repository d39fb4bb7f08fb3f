"""Seeded JAX programs, for holding the estimate of the peak against XLA's own buffer assignment.

Usage: memory_programs.py FIRST_SEED STOP prints the share of them that is within a factor of two.
"""

import random
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp

import irlens


def attention(x, w):
    return jax.nn.softmax((x @ w) @ x.T) @ x


def norm(x, w):
    return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * w[0]


def feed_forward(x, w):
    wide = jnp.concatenate([w, w * 2, w + 1, -w], 1)
    return x + jax.nn.gelu(x @ wide) @ wide.T


def pairwise(x, w):
    return x * jnp.sqrt(((x[:, None, :8] - x[None, :, :8]) ** 2).sum(-1) + 1).mean(1, keepdims=True)


def convolved(x, w):
    image = x.reshape(1, 8, -1, x.shape[1])
    return jax.lax.conv(image, jnp.resize(w, (8, 8, 3, 3)), (1, 1), "SAME").reshape(x.shape)


LAYERS = [
    attention,
    norm,
    feed_forward,
    pairwise,
    convolved,
    lambda x, w: jnp.tanh(x @ w),
    lambda x, w: jnp.sort(x @ w, axis=0),
    lambda x, w: jnp.cumsum(x, 0) * jnp.exp(-x * x),
    lambda x, w: x[jnp.argsort(x[:, 0])] + w[0],
    lambda x, w: x.at[:4].set(w[:4]),
    lambda x, w: jax.lax.cond(x[0, 0] > 0, lambda: x @ w, lambda: jnp.sin(x)),
]


def program(seed):
    """A jitted function, lowered: some layers, in a row or in a scan, perhaps as a step of training."""
    rng = random.Random(seed)
    rows, width, depth = rng.choice([64, 256, 1024]), rng.choice([32, 128, 512]), rng.randint(2, 6)
    layers = rng.choices(LAYERS, k=rng.randint(1, 4))
    is_scan, is_training, is_remat, donates = (rng.random() < share for share in (0.4, 0.6, 0.25, 0.5))

    def block(x, w):
        for layer in layers:
            x = layer(x, w)
        return x

    def forward(weights, x):
        step = jax.checkpoint(block) if is_remat else block
        if is_scan:
            return jax.lax.scan(lambda x, w: (step(x, w), None), x, weights)[0]
        for w in weights:
            x = step(x, w)
        return x

    def train(weights, x):
        return weights - 0.1 * jax.grad(lambda weights: (forward(weights, x) ** 2).mean())(weights)

    dtype = rng.choice([jnp.float32, jnp.float32, jnp.bfloat16])
    arguments = (jax.ShapeDtypeStruct(shape, dtype) for shape in ((depth, width, width), (rows, width)))
    return jax.jit(train if is_training else forward, donate_argnums=(0,) * (donates and is_training)).lower(*arguments)


STAGES = ("final HLO", "before scheduling", "before any pass")


def ratios(seed, directory):
    """The estimate over the real peak, at each of the `STAGES`."""
    with irlens.trace(Path(directory, str(seed)), level="changed") as recording:
        final = Path(directory, f"{seed}.hlo")
        final.write_text(program(seed).compile().as_text())
    (compile,) = recording.compiles
    unscheduled = [step for step in compile.passes if "is_scheduled=true" not in step.after[:300]]
    estimates = [irlens.load(final).memory(), compile.memory(at=unscheduled[-1].id), compile.memory(at="1")]
    assert all(estimate.estimated for estimate in estimates)
    return [estimate.spaces[0].peak / compile.memory().spaces[0].peak for estimate in estimates]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        results = [ratios(seed, scratch) for seed in range(*map(int, sys.argv[1:]))]
    for name, column in zip(STAGES, zip(*results, strict=True), strict=True):
        within, ordered = sum(0.5 <= ratio <= 2 for ratio in column), sorted(column)
        spread = ", ".join(f"{ordered[place]:.2f}" for place in (0, len(ordered) // 2, -1))
        print(f"{name}: {within} of {len(column)} within a factor of two; least, median and most ratio {spread}")
