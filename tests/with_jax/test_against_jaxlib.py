"""Generated programs, read by irlens and by XLA's own parser."""

import random
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, PartitionSpec as P
from jaxlib._hlo import hlo_module_from_text

import irlens
from irlens_instrument.ir.hlo.syntax.module import HloModule
from support import DATA, cli_json

pytestmark = pytest.mark.one_release

RING = [(i, (i + 1) % 8) for i in range(8)]
COLLECTIVES = {
    "all-reduce": lambda x: lax.psum(x, "x"),
    "all-gather": lambda x: lax.all_gather(x, "x").sum(0),
    "reduce-scatter": lambda x: jnp.tile(lax.psum_scatter(x, "x", tiled=True), (8, 1)),
    "all-to-all": lambda x: lax.all_to_all(x, "x", 0, 0, tiled=True),
    "collective-permute": lambda x: lax.ppermute(x, "x", RING),
}


class Program:
    """A random nest of loops, conditionals and collectives that knows its own trips and executions."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.trips, self.executions = [], Counter()
        steps = [self.block(3, 1), self.collective(sorted(COLLECTIVES)[seed % 5], 1)]
        mesh = Mesh(np.array(jax.devices("cpu")), ("x",))
        mapped = jax.shard_map(self.chain(steps), mesh=mesh, in_specs=P("x"), out_specs=P("x"), check_vma=False)
        self.function = jax.jit(mapped)

    def chain(self, steps):
        def run(x):
            for step in steps:
                x = step(jnp.sin(x))
            return x

        return run

    def collective(self, op, times):
        self.executions[op] += times
        return COLLECTIVES[op]

    def block(self, depth, times):
        return self.chain([self.statement(depth, times) for _ in range(self.random.randint(1, 2))])

    def statement(self, depth, times):
        kind = self.random.choice(["scan", "while", "cond", "open"] if depth else ["collective"])
        if kind == "collective":
            return self.collective(self.random.choice(sorted(COLLECTIVES)), times)
        if kind == "cond":
            branches = self.block(depth - 1, times), self.block(depth - 1, times)
            return lambda x: lax.cond(x.sum() > 0, *branches, x)
        trips = None if kind == "open" else self.random.randint(2, 9)
        self.trips.append(trips)
        body = self.block(depth - 1, times * (trips or 1))
        if kind == "scan":
            return lambda x: lax.scan(lambda x, _: (body(x), None), x, length=trips)[0]
        if kind == "open":
            return lambda x: lax.while_loop(lambda x: x.sum() < 3, body, x)
        start, step = self.random.randint(-9, 9), self.random.choice([1, 3, -1, -2])
        # jaxlib 0.10.2 annotates `for (i = -5; i < 2; i += 3)` with 2 trips, and so is no oracle there.
        start = abs(start) if step > 1 else start
        last = start + step * (trips - 1)
        tests = [lambda i: i != last + step]
        tests += (
            [lambda i: i <= last, lambda i: last + 1 > i] if step > 0 else [lambda i: i >= last, lambda i: i > last - 1]
        )
        test = self.random.choice(tests)
        return lambda x: lax.while_loop(lambda s: test(s[0]), lambda s: (s[0] + step, body(s[1])), (start, x))[1]


def assert_reads_like_xla(text):
    ours = HloModule(text).computations
    theirs = {each.name: each for each in hlo_module_from_text(text).computations()}
    assert set(ours) == set(theirs)
    for name, computation in theirs.items():
        if not hasattr(computation, "instructions"):
            continue
        read = {each.name: each for each in ours[name].instructions}
        for instruction in computation.instructions():
            opcode = instruction.opcode.name[1:].lower()
            if opcode == "gettupleelement" and instruction.name not in read:
                continue
            # XLA's parser adds a suffix to a name that another computation has too.
            mine = read.pop(instruction.name, None) or read.pop(instruction.name.rpartition(".")[0])
            assert f" {mine.opcode}(" in instruction.to_string() or opcode.startswith("async")
            operands = [each.name for each in instruction.operands()]
            assert len(mine.operands) == len(operands)
            assert all(a in (b, b.rpartition(".")[0]) or "#" in a for a, b in zip(mine.operands, operands, strict=True))
        assert not read


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 10))])
def test_generated_programs_are_read_and_counted_rightly(seed):
    program = Program(seed)
    with irlens.trace() as recording:
        program.function.lower(jax.ShapeDtypeStruct((64, 4), jnp.float32)).compile()
    (compile,) = recording.compiles
    for at, text in ((1, compile.passes[0].after), ("final", compile.final)):
        assert_reads_like_xla(text)
        skeleton = cli_json("skeleton", compile.path, "--at", at)
        assert Counter(loop["trips"] for loop in skeleton["loops"]) == Counter(program.trips)
        assert skeleton["communication"]["by_op"] == program.executions


def test_trip_counts_are_inferred_through_fusions_without_xlas_annotation():
    program = Program(3)
    lowered = program.function.lower(jax.ShapeDtypeStruct((64, 4), jnp.float32))
    text = lowered.compile({"xla_disable_hlo_passes": "while-loop-trip-count-annotator"}).as_text()
    assert "known_trip_count" not in text and "fusion(" in text
    with open("optimized.hlo", "w") as file:
        file.write(text)
    assert Counter(loop["trips"] for loop in cli_json("skeleton", "optimized.hlo")["loops"]) == Counter(program.trips)


@pytest.mark.parametrize("name", ["transformer_cpu_jax0.4.hlo", "transformer_cpu_jax0.10.hlo"])
def test_older_dialects_are_read_as_xla_reads_them(name):
    assert_reads_like_xla((DATA / "hlo" / name).read_text())


def test_the_frontend_has_a_skeleton_too():
    with irlens.trace(level="final") as recording:
        mesh = Mesh(np.array(jax.devices("cpu")), ("x",))

        def nested(x):
            return lax.fori_loop(2, 7, lambda _, x: lax.scan(lambda x, _: (lax.psum(x, "x"), None), x, length=3)[0], x)

        jax.jit(jax.shard_map(nested, mesh=mesh, in_specs=P("x"), out_specs=P("x"), check_vma=False))(np.ones(16, "f"))
    skeleton = cli_json("skeleton", recording.path, "--at", "frontend")
    assert [loop["trips"] for loop in skeleton["loops"]] == [5, 3]
    assert skeleton["communication"] == {
        "total": 15,
        "blocking": 15,
        "bytes": 120,
        "by_op": {"all-reduce": 15},
        "bytes_by_op": {"all-reduce": 120},
    }
