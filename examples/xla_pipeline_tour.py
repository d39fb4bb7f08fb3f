"""A tour of XLA: six classic optimizations, each caught in the act, and then the LLVM IR.

Usage: xla_pipeline_tour.py [DIR]
"""

import re
import subprocess
import sys
from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np

import irlens


@jax.jit
def tour(x: jax.Array) -> jax.Array:
    scaled = x / 4  # Multiplying is cheaper.
    twice = jnp.sin(scaled) + jnp.sin(scaled)  # One value, computed twice.
    table = jnp.sum(np.arange(12, dtype=np.float32).reshape(3, 4), axis=0)  # No input is involved.
    kept = jax.lax.cond(table[0] > 0, jnp.negative, jnp.cos, twice + table)  # One branch can never run.
    return jnp.tanh(kept).T  # The result must end up in row-major order.


# What to look for in each pass: its name, and a pattern whose number of matches it changes.
STOPS = [
    ("Algebraic simplification: x / 4 becomes x * 0.25", "algsimp", r" divide\("),
    ("Constant folding: the table is computed now", "constant_folding", r" reduce\("),
    ("Dead code elimination: the branch that cannot run goes", "dce", r" cosine\("),
    ("Common subexpression elimination: one sine serves both uses", "cse", r" sine\("),
    ("Layout assignment: each array gets an order in memory, and a copy changes it", "layout-assignment", r" copy\("),
    ("Fusion: a chain of ops becomes one kernel", "fusion", r" fusion\("),
]


def every(passes: Sequence[irlens.Pass]) -> Iterator[irlens.Pass]:
    for step in passes:
        yield step
        yield from every(step.nested)


with irlens.trace(sys.argv[1] if len(sys.argv) > 1 else None) as recording:
    tour(jnp.ones((8, 4)))
compiled = recording.compiles[0]

for title, name, pattern in STOPS:
    caught = next(
        step
        for step in every(compiled.passes)
        if step.name == name and len(re.findall(pattern, step.before)) != len(re.findall(pattern, step.after or ""))
    )
    print(f"\n=== {title}\n$ irlens diff {recording.path.name} {caught.id}", flush=True)
    command = [sys.executable, "-m", "irlens", "diff", str(compiled.path), caught.id, "--context", "0"]
    shown = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    print("\n".join(line.partition(", metadata=")[0] for line in shown.splitlines() if line[:1] not in ("?", "@", "")))

kernel = max(compiled.code.values(), key=lambda path: path.stat().st_size)
print(f"\n=== Code generation: each fusion becomes an LLVM function\n$ irlens show {recording.path.name} code")
print("\n".join(kernel.read_text().splitlines()[:25]))
