"""Generated programs, whose skeletons are checked against a profile of a run, and in each of XLA's printings."""

import gzip
import json
import random
import re
from collections import Counter
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, PartitionSpec as P
from jaxlib import _hlo

import irlens
from support import DATA, cli_json

pytestmark = pytest.mark.one_release

DEVICES = 4
COLLECTIVES = [
    lambda x: lax.psum(x, "x") / DEVICES,
    lambda x: lax.all_gather(x, "x").mean(0),
    lambda x: jnp.tile(lax.psum_scatter(x, "x", tiled=True), (DEVICES, 1)),
    lambda x: lax.all_to_all(x, "x", 0, 0, tiled=True),
    lambda x: lax.ppermute(x, "x", [(i, (i + 1) % DEVICES) for i in range(DEVICES)]),
]


def statement(generator, depth):
    kind = generator.choice(["scan", "while", "tested", "open", "cond"] if depth else ["collective"])
    if kind == "collective":
        return generator.choice(COLLECTIVES)
    trips, first, second = generator.randint(2, 4), block(generator, depth - 1), block(generator, depth - 1)
    if kind == "scan":
        return lambda x: lax.scan(lambda x, _: (first(x), None), x, length=trips)[0]
    if kind == "cond":
        return lambda x: lax.cond(lax.pmax(x.max(), "x") > trips - 3, first, second, x)
    bounds = {
        "while": lambda x: trips,
        # A sine is below 9, but the compiler cannot know that.
        "open": lambda x: trips + (x.max() > 9),
        "tested": lambda x: trips + (lax.pmax(x.max(), "x") > 9),
    }

    def step(state):
        return state[0] + 1, jnp.sin(first(state[1]))

    return lambda x: lax.while_loop(lambda state: state[0] < bounds[kind](state[1]), step, (0, x))[1]


def block(generator, depth):
    steps = [statement(generator, generator.randint(0, depth)) for _ in range(generator.randint(1, 2))]

    def run(x):
        for step in steps:
            x = step(jnp.sin(x))
        return x

    return run


def program(seed):
    generator = random.Random(seed)
    first, rest = statement(generator, 2), block(generator, 2)
    mesh = Mesh(np.array(jax.devices("cpu")[:DEVICES]), ("x",))
    mapped = jax.shard_map(
        lambda x: rest(first(jnp.sin(x))), mesh=mesh, in_specs=P("x"), out_specs=P("x"), check_vma=False
    )
    return jax.jit(mapped), np.linspace(0, 1, 16 * DEVICES, dtype=np.float32).reshape(-1, 4)


def profiled(compiled, argument):
    """How often each instruction ran on one device."""
    with jax.profiler.trace("profile"):
        compiled(argument).block_until_ready()
    events = json.loads(gzip.decompress(next(Path("profile").rglob("*.trace.json.gz")).read_bytes()))["traceEvents"]
    own = [event["args"] for event in events if "hlo_op" in event.get("args", {})]
    return Counter(args["hlo_op"] for args in own if int(args["device_ordinal"]) == 0)


def collectives(nodes, is_exact=True, may_be_skipped=False):
    for node in nodes:
        if node["kind"] == "communication":
            yield node, is_exact, may_be_skipped
        is_known = node["kind"] != "loop" or node["trips"] is not None
        yield from collectives(
            node.get("children", ()), is_exact and is_known, may_be_skipped or node["kind"] == "branch"
        )


@pytest.mark.parametrize("seed", range(12))
def test_the_executions_of_each_collective_are_those_of_a_profile(seed):
    function, argument = program(seed)
    compiled = function.lower(argument).compile()
    Path("m.hlo").write_text(compiled.as_text())
    skeleton, events = cli_json("skeleton", "m.hlo"), profiled(compiled, argument)
    found = list(collectives(skeleton["tree"]))
    in_text = re.findall(r"%(\S+) = .*? (?:all-\w+|all-to-all|reduce-scatter|collective-permute)\(", compiled.as_text())
    assert {node["name"] for node, _, _ in found} == set(in_text) != set()
    for node, is_exact, may_be_skipped in found:
        ran = events[node["name"]]
        assert ran >= node["executions"] or (may_be_skipped and skeleton["every_branch"]), node
        assert ran <= node["executions"] or (not is_exact and skeleton["lower_bound"]), node


def test_a_condition_runs_once_more_than_its_body():
    def local(x):
        def test(state):
            jax.debug.callback(lambda _: calls.append(1), state[0])
            return state[0] < 5

        return lax.while_loop(test, lambda state: (state[0] + 1, jnp.sin(state[1])), (0, x))[1]

    calls = []
    # The CPU's runtime skips the condition of a loop that is annotated with its trips.
    compiled = jax.jit(local).lower(1.0).compile({"xla_disable_hlo_passes": "while-loop-trip-count-annotator"})
    compiled(1.0).block_until_ready()
    jax.effects_barrier()
    Path("m.hlo").write_text(compiled.as_text())
    assert cli_json("blame", "m.hlo", "--op", "custom-call")["final_count"] == len(calls) == 6


def printings(text):
    module = _hlo.hlo_module_from_text(text)
    yield module.to_string()
    yield module.to_string(_hlo.HloPrintOptions.short_parsable())
    options = _hlo.HloPrintOptions()
    options.print_operand_shape, options.print_percent, options.print_program_shape = True, False, False
    yield module.to_string(options)


def totals(text):
    Path("m.hlo").write_text(text)
    result = cli_json("skeleton", "m.hlo")
    return result["communication"], result["computation"], result["lower_bound"], result["scope"]["complete"]


@pytest.mark.parametrize(
    "path",
    [
        # A parser knows only the attributes of its own and earlier releases.
        *sorted((DATA / "hlo").glob("*0.1[02].hlo" if jax.__version_info__ >= (0, 12) else "*0.10.hlo")),
        *(DATA / "answers" / f"{name}.hlo" for name in ("async_all_reduce", "buffer_in_loop", "ragged")),
    ],
    ids=lambda path: path.stem,
)
def test_every_printing_of_a_module_has_the_same_totals(path):
    expected = totals(path.read_text())
    assert expected[0]["bytes"] and expected[-1]
    assert [totals(text) for text in printings(path.read_text())] == [expected] * 3


@pytest.mark.parametrize("seed", range(3))
def test_a_recording_its_frontend_and_as_text_agree(seed):
    function, argument = program(seed)
    with irlens.trace("d", level="final") as recording:
        text = function.lower(argument).compile().as_text()
    expected = totals(recording.compiles[0].final)
    assert [totals(each) for each in (text, *printings(text))] == [expected] * 4
    Path("as_text.hlo").write_text(text)
    assert cli_json("compare", "d", "as_text.hlo")["ir_differs"] is False
    frontend = cli_json("skeleton", "d", "--at", "frontend")
    assert frontend["scope"]["complete"] and frontend["communication"]["by_op"].keys() == expected[0]["by_op"].keys()
