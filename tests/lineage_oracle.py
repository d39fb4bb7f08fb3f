"""Random JAX programs in which every op has a name of its own, and a check of the lineage against those names."""

import itertools
import random
import re
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

from irlens_instrument.dumps.inputs import open_recording
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.history import branches
from irlens_instrument.history.hops import FRONTEND, hops
from irlens_instrument.history.trails import trails

UNARY = [jnp.tanh, jnp.sin, jnp.exp, jnp.transpose, jax.jit(jnp.cos), lambda x: x - x.sum(0), lambda x: x * 3]
BINARY = [jnp.add, jnp.multiply, jnp.subtract, jnp.maximum, jnp.dot, jax.jit(lambda x, y: jnp.where(x > 0, x, y))]
SPECS = [P("a", "b"), P("b", "a"), P("a"), P(None, "b"), P()]


def program(seed):
    """Look-alike ops in loops, branches and shared calls. Odd seeds are sharded, and every third has a gradient."""
    mesh = Mesh(np.array(jax.devices()[:4]).reshape(2, 2), ("a", "b"))

    def run(*arguments):
        rng, numbers = random.Random(seed), itertools.count()

        def block(values, count, depth):
            values = list(values)
            for _ in range(count):
                x, y, kind = values[-1], rng.choice(values), rng.random()
                if kind < 0.15 and depth < 2:
                    values.append(jax.lax.scan(lambda c, _, y=y: (block([y, c], 5, depth + 1), None), x, length=3)[0])
                elif kind < 0.2 and depth < 2:
                    sides = [lambda c, y=y: block([y, c], 3, depth + 1) for _ in range(2)]
                    values.append(jax.lax.cond(x[0, 0] > 0, *sides, x))
                else:
                    with jax.named_scope(f"op{next(numbers)}_"):
                        values.append(rng.choice(UNARY)(x) if kind < 0.55 else rng.choice(BINARY)(x, y))
            return values[-1]

        return block(arguments, 25, 0).sum()

    rng = random.Random(seed)
    arguments = [np.ones((8, 8), "f4")] * 3
    if seed % 2:
        arguments = [jax.device_put(each, NamedSharding(mesh, rng.choice(SPECS[:4]))) for each in arguments]
    return jax.jit(run if seed % 3 else jax.value_and_grad(run, (0, 1, 2))), arguments


def verdicts(path):
    """Follows every final instruction with all metadata hidden, and holds each link against the hidden names."""
    compile = open_recording(path).listings[-1].open()
    blind, real, real_lines = {}, {}, {}

    def hidden(snapshot):
        if snapshot not in blind:
            text = re.sub(r", metadata=\{[^{}]*\}", "", snapshot.text())
            blind[snapshot] = Snapshot(snapshot.origin, text, language=snapshot.language)
            real[blind[snapshot]] = snapshot.text().split("\n")
            real_lines[blind[snapshot]] = set(real[blind[snapshot]])
        return blind[snapshot]

    def scope(snapshot, line):
        return re.findall(r"op\d+_", real[snapshot][line].partition("metadata=")[2])[-1:]

    way = [hop._replace(before=hidden(hop.before), after=hidden(hop.after)) for hop in hops(compile)]
    module = module_of(branches.final(compile))
    lines = [op.line for name in module.ops.names() for op in module.ops.named(name)]
    counts, wrong = Counter(), []
    for trail in trails(compile, way, lines):
        counts["lost" if trail.origin is None else "own" if trail.origin == FRONTEND else "made"] += 1
        for hop, line, link in trail.touches:
            new = scope(hop.after, line)
            olds = [scope(hop.before, each) for each in link.earlier]
            # Two ops may become one: a dot takes the name of the transpose after it, and equal constants are merged.
            is_folded = re.search(r' dot\(.*/transpose"| broadcast\(%constant', real[hop.after][line])
            if new and olds and all(olds) and not is_folded and real[hop.after][line] not in real_lines[hop.before]:
                counts["checked"] += 1
                if new not in olds:
                    wrong.append((hop.step.name, real[hop.after][line], real[hop.before][link.earlier[0]]))
    return counts, wrong
