"""`irlens memory` against `memory_analysis()`, and against XLA's live-range report as a test reads it."""

import inspect
import random
import re

import jax
import jax.numpy as jnp
import jax_transformer
import numpy as np
import pytest
from jax import lax

import irlens
from support import DATA, cli, cli_json, python, refusal, sized

pytestmark = pytest.mark.filterwarnings("ignore::irlens.IrlensWarning", "ignore:Some donated buffers")


def recorded(lowered, path="d"):
    with irlens.trace(path, level="final") as recording:
        compiled = lowered().compile()
    return recording.compiles[-1], compiled.memory_analysis()


def layer(generator, depth):
    kind = generator.choice(["dot", "outer", "sort", "update", "half", *(["scan", "cond", "remat"] * 2 * bool(depth))])
    inner = [layer(generator, depth - 1) for _ in range(2)] if kind in ("scan", "cond", "remat") else []
    trips = generator.randint(2, 5)
    return {
        "dot": lambda x, w: jnp.tanh(x @ w),
        "outer": lambda x, w: jnp.sin(x[:, :, None] * w[None]).sum(1),
        "sort": lambda x, w: jnp.sort(x, axis=1) + jnp.cumsum(x, 0),
        "update": lambda x, w: x.at[trips].set(w[0]),
        "half": lambda x, w: (x.astype(jnp.bfloat16) @ w.T.astype(jnp.bfloat16)).astype(x.dtype),
        "scan": lambda x, w: lax.scan(lambda x, _: (inner[0](inner[1](x, w), w), None), x, length=trips)[0],
        "cond": lambda x, w: lax.cond(x.sum() > 0, *inner, x, w),
        "remat": lambda x, w: jax.checkpoint(lambda x, w: inner[0](inner[1](x, w), w))(x, w),
    }[kind]


def program(seed):
    generator = random.Random(seed)
    layers = [layer(generator, 2) for _ in range(3)]

    def loss(w, x):
        for each in layers:
            x = each(x, w)
        return (x * x).sum()

    def step(w, x):
        value, gradient = jax.value_and_grad(loss)(w, x)
        return value, w - gradient, x * value

    donated = generator.choice([(), (0,), (0, 1)])
    return lambda: jax.jit(step, donate_argnums=donated).lower(np.ones((16, 16), "f4"), np.ones((24, 16), "f4"))


def assert_agrees(compile, analysis):
    found = cli_json("memory", compile.path)
    assert found["totals"] == {
        "arguments": analysis.argument_size_in_bytes,
        "outputs": analysis.output_size_in_bytes,
        "aliased": analysis.alias_size_in_bytes,
        "temporaries": analysis.temp_size_in_bytes,
    }
    text = "".join(path.read_text() for name, path in compile.artifacts.items() if re.search("assignment|range", name))
    (space,) = found["spaces"]
    assert (space["total"], space["conflicts"]) == (int(re.search(r"Total bytes used: (\d+)", text)[1]), [])
    assert found["scope"]["complete"] and sum(row["bytes"] for row in space["sources"]) == space["peak"]

    buffers = {each["name"]: each for each in space["buffers"] if each["live"]}
    assert {each["kind"] for each in space["buffers"] if not each["live"]} <= {"constant"}
    step, report = re.search(r"Live ranges at (\d+) \(peak\):\n((?:    \S+: \d+ bytes.*\n)+)", text).groups()
    theirs = {name.removesuffix("{}") for name in re.findall(r"(\S+\}): \d+ bytes", report)}
    # XLA's report ends a constant's life at its last use.
    constants = {name for name, buffer in buffers.items() if buffer["kind"] == "constant"}
    live = {name for name, buffer in buffers.items() if buffer["live"][0] <= int(step) <= buffer["live"][1]}
    assert live == theirs | constants

    def live_bytes(step):
        live = [each for each in buffers.values() if each["live"][0] <= step <= each["live"][1]]
        ends, total = {}, 0
        for each in sorted(live, key=lambda each: each["offset"]):
            start = max(each["offset"], ends.get(each["allocation"], 0))
            ends[each["allocation"]] = max(start, each["offset"] + each["bytes"])
            total += ends[each["allocation"]] - start
        return total

    steps = int(re.search(r"HloLiveRange \(max (\d+)\)", text)[1])
    assert space["peak"] == max(map(live_bytes, range(steps + 1))) == live_bytes(space["peak_at"]) <= space["total"]
    assert all(each["at_peak"] == (each["live"][0] <= space["peak_at"] <= each["live"][1]) for each in buffers.values())
    assert all(each["made_by"] and each["lines"] for each in buffers.values() if each["kind"] != "constant")
    return found


@pytest.mark.fuzz
@pytest.mark.parametrize("seed", range(sized(3, 8)))
def test_totals_and_live_ranges_are_xlas_on_generated_programs(seed):
    compile, analysis = recorded(program(seed))
    donated = assert_agrees(compile, analysis)["donated"]
    assert sum(each["bytes"] for each in donated if each["reused"]) == analysis.alias_size_in_bytes


@pytest.mark.parametrize("style", ["scan", "unrolled"])
def test_a_sharded_step_keeps_residuals_and_gathered_weights(style):
    compile, analysis = recorded(lambda: jax_transformer.lower(style, 2, jax.devices("cpu")))
    (space,) = assert_agrees(compile, analysis)["spaces"]
    gathers = [each for each in space["buffers"] if each["name"].startswith("all-gather")]
    named = {match[1] for each in gathers if (match := re.search(r"of argument weights.*\['(\w+)'", each["made_by"]))}
    assert named == set(jax_transformer.WEIGHTS)
    stacked = [each for each in space["buffers"] if each["at_peak"] and "stacked by a scan" in each["made_by"]]
    assert bool(stacked) == (style == "scan") and all(each["shape"].startswith("f32[2,") for each in stacked)


def rematerialized(is_on):
    def block(x, w):
        return jnp.tanh(jnp.exp(x @ w)), None

    def loss(weights, x):
        return lax.scan(jax.checkpoint(block) if is_on else block, x, weights)[0].sum()

    return lambda: jax.jit(jax.grad(loss)).lower(np.ones((16, 32, 32), "f4"), np.ones((256, 32), "f4"))


def test_the_difference_that_rematerialization_makes_is_the_residuals_of_one_line():
    (plain, before), (_, after) = recorded(rematerialized(False), "a"), recorded(rematerialized(True), "b")
    lines, first = inspect.getsourcelines(rematerialized)
    line = f"test_memory.py:{first + next(n for n, text in enumerate(lines) if 'jnp.exp' in text)}"
    found = cli_json("memory", "a", "b")
    (difference,) = found["difference"]
    assert found["other"]["totals"]["temporaries"] == after.temp_size_in_bytes < before.temp_size_in_bytes / 2
    for rows in (difference["buffers"], difference["sources"]):
        assert sum(b - a for a, b in (row["bytes"] for row in rows)) == difference["peak"][1] - difference["peak"][0]
    assert difference["sources"][0]["source"] == line
    assert re.fullmatch(r"f32\[16,256,32\] residual of \w+, stacked by a scan", difference["buffers"][0]["buffer"])
    assert str(plain.memory("b")) + "\n" == cli("memory", "a", "b").out.replace("A: a", f"A: {plain.path.parent}")
    assert "`irlens memory A B`" in cli("compare", "a", "b", code=1).out


def test_what_a_scan_only_returns_is_no_residual():
    def loss(x):
        _, rows = lax.scan(lambda carry, _: (carry + 1, jnp.sin(carry)), lax.stop_gradient(x), length=9)
        return x.sum(), rows

    compile, _ = recorded(lambda: jax.jit(jax.grad(loss, has_aux=True)).lower(np.ones(64, "f4")))
    made = {each.made_by for each in compile.memory().spaces[0].buffers if each.shape == "f32[9,64]"}
    assert "sine, stacked by a loop" in made and not any("residual" in each for each in made)


def test_a_budget_holds_to_the_byte():
    compile, _ = recorded(program(0))
    total = compile.memory().total
    assert ", within the budget of " in cli("check", "d", "--max-memory", total).out
    assert "irlens memory" in cli("check", "d", "--max-memory", total - 1, code=1).out
    with pytest.raises(AssertionError, match="over the budget"):
        compile.check(max_memory="1KiB").raise_for_findings()
    assert [each.rule for each in compile.memory(limit=total - 1).findings] == ["memory-limit"]


def test_a_donation_that_is_not_reused_has_its_reason():
    def step(kept, twin, narrowed, unused):
        return kept + twin, narrowed.astype(jnp.bfloat16)

    square, row = np.ones((8, 8), "f4"), np.ones(32, "f4")
    with irlens.trace("d", level="final") as recording:
        jax.jit(step, donate_argnums=(0, 1, 2, 3))(square, square, row, row)
    assert {each.argument: each.reason or each.reused for each in recording.memory().donated} == {
        "kept": True,
        "twin": "every output that is f32[8,8] already reuses another argument",
        "narrowed": "it is f32[32], and no output is (there is bf16[32])",
        "unused": "the function does not use it, so JAX dropped it",
    }


@pytest.mark.one_release
def test_both_donations_of_one_recording_are_on_the_first_screen(tmp_path):
    python(DATA / "memory" / "jax_donation.py", cwd=tmp_path, IRLENS_DUMP="d")
    lines = cli("memory", "d").out.splitlines()
    assert len(lines) < 24 and any("not reused: w" in line and "bf16[512,512]" in line for line in lines)
    assert any(re.search(r"jit_update .* reused: w$", line) for line in lines)


def test_a_raw_dump_gives_the_line_of_a_pairwise_intermediate(tmp_path):
    printed = python(DATA / "memory" / "pairwise_temp.py", cwd=tmp_path, XLA_FLAGS="--xla_dump_to=raw").out
    found = cli_json("memory", "raw")
    assert f"temp bytes {found['totals']['temporaries']}\n" == printed
    if jax.__version__ == "0.10.2":
        assert re.search(
            r"Peak: 80.0 MiB.*\n.*\n48.0 MiB +60% +f32\[2048,2048,3\] +\S+.py:4 ", cli("memory", "raw").out
        )


@pytest.mark.one_release
def test_the_text_of_a_module_says_how_to_get_its_buffers(tmp_path):
    (tmp_path / "m.hlo").write_text(program(1)().compile().as_text())
    assert "--xla_dump_to" in cli("memory", "m.hlo").out
    assert "--xla_dump_to" in refusal("check", "m.hlo", "--max-memory", "1GB")


def test_the_skeleton_counts_what_copies_and_fusions_write():
    def step(x):
        return lax.scan(lambda carry, _: (jnp.sin(carry), carry), x, length=50)[1]

    compile, _ = recorded(lambda: jax.jit(step).lower(np.ones(1000, "f4")))
    text = str(compile.skeleton(bytes=True))
    (stacking,) = [line for line in text.splitlines() if "f32[50,1000]" in line and " x 50 = " in line]
    assert "| 4000 B x 50 = 200000 B |" in stacking
    total = sum(map(int, re.findall(r" = (\d+) B \|", text)))
    assert f"# Total bytes written by copies and fusions: {total}" in text


def test_of_several_compiles_it_takes_the_one_that_needs_the_most():
    with irlens.trace("d", level="final") as recording:
        program(0)().compile()
        jax.jit(lambda x: jnp.sin(x)).lower(jax.ShapeDtypeStruct((1 << 28,), "float32")).compile()
    found = recording.memory(limit="1GiB")
    assert (found.total, len(found.findings)) == (2 << 30, 1) and "needs the most memory" in found.notes[0]


def test_what_made_a_buffer_is_said_truly():
    def step(x, cache):
        cache = lax.fori_loop(0, 3, lambda n, cache: lax.dynamic_update_slice(cache, jnp.sin(x[:1]), (n, 0)), cache)
        return x.astype("int32"), cache, lax.while_loop(lambda y: y.sum() < 9, jnp.tanh, x), x @ cache.T

    arguments = np.ones((64, 64), "f4"), np.ones((512, 64), "f4")
    compile, _ = recorded(lambda: jax.jit(step, donate_argnums=(0, 1)).lower(*arguments))
    buffers = [each for each in compile.memory().spaces[0].buffers if each.live]
    assert {each.made_by for each in buffers if each.shape == "s32[64,64]"} <= {"convert", "copy of convert"}
    assert sum(each.made_by == "argument" for each in buffers) == 2
    made = {each.made_by for each in buffers}
    assert {"update of a slice", "tanh"} <= made and not any("stacked" in each or each == "parameter" for each in made)
