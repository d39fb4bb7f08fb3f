"""Following each hint's advice removes it, keeps the results, and gains what it claims by XLA's own figures."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

import irlens
from hinted import MIB, assert_close, compiled, normal
from support import line_of


def test_donating_the_state_frees_its_bytes():
    def step(weights, moments, x):
        grads = jax.grad(lambda w: jnp.sum(jnp.tanh(x @ w["in"]) @ w["out"]))(weights)
        moments = jax.tree.map(lambda m, g: 0.9 * m + g, moments, grads)
        return jax.tree.map(lambda w, m: w - 0.1 * m, weights, moments), moments

    weights = {"in": normal(256, 512), "out": normal(512, 256)}
    arguments = weights, weights, normal(4, 256)
    before = compiled(step, *arguments)
    hint = before.only("not-donated")
    assert hint.bytes == 2 * MIB
    assert "donate_argnames=('weights', 'moments')" in hint.advice
    after = compiled(step, *arguments, donate_argnames=("weights", "moments"))
    assert after.rules == []
    assert_close(before, after)
    assert after.executable.memory_analysis().alias_size_in_bytes == hint.bytes
    assert hint.bytes / 3 <= before.memory - after.memory <= hint.bytes
    assert compiled(step, *arguments, donate_argnames="moments").only("not-donated").bytes == MIB


def test_a_python_number_in_place_of_a_numpy_scalar_keeps_the_matmul_narrow():
    def block(x, up, down, scale):
        hidden = jax.nn.gelu(x @ up)
        hidden = hidden * scale
        return (hidden @ down).astype(x.dtype)

    def dots(found):
        return re.findall(r"dot_general.*: \(tensor<\d+x\d+x(\w+)>", found.lowered.as_text())

    arguments = [normal(*shape, dtype=jnp.bfloat16, scale=0.1) for shape in [(512, 256), (256, 512), (512, 128)]]
    before = compiled(lambda *arrays: block(*arrays, np.float32(0.5)), *arguments)
    hint = before.only("upcast")
    assert hint.source == line_of(block, "* scale")
    assert hint.share == pytest.approx(1 / 3)
    after = compiled(lambda *arrays: block(*arrays, 0.5), *arguments)
    assert after.rules == []
    assert_close(before, after, 2e-2)
    assert (dots(before), dots(after)) == (["bf16", "f32"], ["bf16", "bf16"])


def test_a_result_that_was_promoted_takes_half_the_bytes_once_it_is_not():
    def scaled(x, scale):
        return jnp.tanh(x) * scale

    x = normal(1024, 512, dtype=jnp.bfloat16)
    before, after = (compiled(lambda x, scale=scale: scaled(x, scale).T, x) for scale in (np.float32(3), 3.0))
    assert "upcast" not in after.rules
    assert_close(before, after, 2e-2)
    sizes = [found.executable.memory_analysis().output_size_in_bytes for found in (before, after)]
    assert sizes[0] - sizes[1] == before.only("upcast").bytes == MIB


def test_passing_a_table_takes_it_and_what_was_folded_from_it_out_of_the_executable():
    table = np.asarray(normal(4096, 128))

    def nearest(table, tokens):
        x = jnp.take(table, tokens, axis=0)
        return x @ (table / jnp.linalg.norm(table, axis=-1, keepdims=True)).T

    tokens = jnp.arange(4)
    before, after = compiled(lambda tokens: nearest(table, tokens), tokens), compiled(nearest, table, tokens)
    hint = before.only("large-constant")
    assert (hint.bytes, hint.source) == (2 * MIB, line_of(nearest, "jnp.take"))
    assert "large-constant" not in after.rules
    assert_close(before, after)

    def constants(found):
        shapes = re.findall(r"= f32\[(\d+),(\d+)\]\S* constant", found.executable.as_text())
        return sum(4 * int(rows) * int(columns) for rows, columns in shapes)

    assert constants(after) == 0
    if "jax.const" in before.lowered.as_text():
        # From 0.12 on, JAX makes it a hidden argument, and nothing is folded.
        assert "captured" in hint.message and "Each run computes f32[4096,128]" in hint.message
    else:
        assert hint.size == f"{constants(before) / MIB:.1f} MiB in each executable" == "4.0 MiB in each executable"
        assert "Folding made 2.0 MiB more" in hint.message


def attention(q, k, v):
    scores = q @ k.T
    return jax.nn.softmax(scores / 8) @ v


def distances(q, k, v):
    gaps = jnp.sum(q * q, -1)[..., None] - 2 * q @ k.T
    return jnp.sort(gaps, axis=-1)[..., :4]


@pytest.mark.parametrize(("function", "text"), [(attention, "scores ="), (distances, "gaps =")])
def test_a_few_rows_at_a_time_never_hold_the_large_intermediate(function, text):
    def in_chunks(q, k, v):
        return lax.map(jax.checkpoint(lambda row: function(row, k, v)), q, batch_size=256)

    arguments = [normal(2048, 16, scale=scale) for scale in (1, 2, 3)]
    before, after = (
        compiled(jax.grad(lambda *qkv, own=own: (own(*qkv) ** 2).sum()), *arguments) for own in (function, in_chunks)
    )
    hint = before.only("large-intermediate")
    assert (hint.bytes, hint.source) == (16 * MIB, line_of(function, text))
    assert ("attention" in hint.message) == (function is attention)
    assert after.rules == []
    assert_close(before, after, 1e-3)
    assert (before.memory - after.memory) / before.memory > hint.share - 0.2 > 0.3


def test_a_scan_takes_the_copies_of_its_body_out_of_the_program():
    def cell(h, x, w):
        return jnp.tanh(h @ w + x)

    def unrolled(w, xs):
        h = jnp.ones(16)
        for x in xs:
            h = cell(h, x, w)
        return h.sum()

    def scanned(w, xs):
        return lax.scan(lambda h, x: (cell(h, x, w), None), jnp.ones(16), xs)[0].sum()

    arguments = normal(16, 16, scale=0.2), normal(24, 16)
    before, after = (compiled(jax.grad(function), *arguments) for function in (unrolled, scanned))
    hint = before.only("unrolled-loop")
    assert (hint.executions, hint.source) == (24, line_of(unrolled, "h = cell"))
    assert "lax.scan" in hint.advice
    assert after.rules == []
    assert_close(before, after)
    lines = [found.lowered.as_text().count("\n") for found in (before, after)]
    assert hint.share > 0.9 and lines[1] < lines[0] / 3


def test_vmap_takes_the_place_of_a_loop_whose_trips_are_independent():
    def head(x, w):
        return jnp.tanh(x @ w)

    arguments = normal(4, 16), normal(8, 16, 16)
    before = compiled(lambda x, ws: jnp.stack([head(x, w) for w in ws]), *arguments)
    after = compiled(lambda x, ws: jax.vmap(head, (None, 0))(x, ws), *arguments)
    assert "vmap" in before.only("unrolled-loop").advice
    assert after.rules == []
    assert_close(before, after)
    assert [found.lowered.as_text().count("dot_general") for found in (before, after)] == [8, 1]


def test_passing_the_value_as_an_array_leaves_one_compile():
    def sweep(**options):
        decay = jax.jit(lambda x, rate: x * (1 - rate), **options)
        with irlens.trace(level="final") as recording:
            results = [decay(np.ones(4, np.float32), 0.1 * step) for step in range(5)]
        return recording, results

    (before, slow), (after, fast) = sweep(static_argnames="rate"), sweep()
    (hint,) = before.summary().hints
    assert (hint.rule, hint.executions, hint.source) == ("recompiled", 5, line_of(sweep, "results ="))
    assert "rate: 0.0 -> 0.1" in hint.message and "as an array" in hint.advice
    assert hint.seconds == pytest.approx(
        sum(row["seconds"] for row in before.compile_table().to_json()["compiles"][1:])
    )
    assert (len(after.compiles), after.summary().hints) == (1, ())
    np.testing.assert_allclose(slow, fast, rtol=1e-6)


def test_returning_a_value_or_calling_back_in_a_branch_spares_the_round_trips():
    seen = []

    def train(x, report):
        def step(x, number):
            report(number, x.sum())
            return x / 2, x.sum()

        return lax.scan(step, x, jnp.arange(6))

    def always(number, loss):
        jax.debug.callback(seen.append, loss)

    def seldom(number, loss):
        lax.cond(number == 5, lambda: always(number, loss), lambda: None)

    trips, found = [], []
    for report in (always, seldom, lambda *_: None):
        found.append(compiled(lambda x, report=report: train(x, report), normal(8)))
        jax.block_until_ready(found[-1].result)
        jax.effects_barrier()
        trips.append(len(seen) - sum(trips))
        assert_close(found[0], found[-1])
    hint = found[0].only("host-callback")
    assert (hint.source, [hint.executions, 1, 0]) == (line_of(always, "callback"), trips)
    assert found[1].rules == found[2].rules == []


def test_storing_an_array_in_the_order_that_it_is_used_in_spares_the_transpose():
    def score(keys, query):
        keys = keys.transpose(1, 0, 2)
        return jnp.einsum("hsd,hd->hs", keys, query)

    keys, query = normal(1024, 8, 64), normal(8, 64)
    before = compiled(score, keys, query)
    after = compiled(lambda keys, query: jnp.einsum("hsd,hd->hs", keys, query), keys.transpose(1, 0, 2), query)
    hint = before.only("layout-copies")
    assert hint.source == line_of(score, "transpose")
    assert "CPU" in hint.caveat
    assert after.rules == []
    assert_close(before, after)
    assert before.cost("bytes accessed") - after.cost("bytes accessed") == pytest.approx(hint.bytes, rel=0.05)


def test_resharding_the_weights_once_leaves_one_all_gather_for_each():
    mesh = Mesh(np.array(jax.devices("cpu")).reshape(4, 2), ("data", "model"))

    def placed(array, *axes):
        return jax.device_put(array, NamedSharding(mesh, P(*axes)))

    def loss(up, down, x):
        hidden = jnp.tanh(jnp.einsum("btd,df->btf", x, up))
        return jnp.sum(jnp.einsum("btf,fd->btd", hidden, down) ** 2)

    def gathered_first(up, down, x):
        up = lax.with_sharding_constraint(up, NamedSharding(mesh, P(None, "model")))
        return loss(up, lax.with_sharding_constraint(down, NamedSharding(mesh, P("model"))), x)

    weights = placed(normal(256, 1024, scale=0.05), "data", "model"), placed(normal(1024, 256), "model", "data")
    arguments = *weights, placed(normal(8, 64, 256), "data")
    shardings = None, tuple(array.sharding for array in arguments)
    before, after = (
        compiled(jax.value_and_grad(function, (0, 1, 2)), *arguments, out_shardings=shardings)
        for function in (loss, gathered_first)
    )
    assert [found.executable.as_text().count(" all-gather(") for found in (before, after)] == [4, 2]
    assert before.only("repeated-collective").bytes == MIB
    assert "repeated-collective" not in after.rules
    assert_close(before, after, 1e-3)
    assert "artefact of compiling for a CPU" in next(
        fault.caveat for fault in before.found if fault.rule == "reduce-then-slice"
    )


def test_a_map_runs_only_the_branch_that_an_element_needs():
    def repair(matrix):
        return lax.cond(matrix[0, 0] > 9, lambda m: m @ m @ m, lambda m: m + 1, matrix)

    def on_any(matrices):
        return lax.cond((matrices[:, 0, 0] > 9).any(), jax.vmap(repair), lambda m: m + 1, matrices)

    matrices = normal(8, 32, 32)
    before = compiled(jax.vmap(repair), matrices)
    hint = before.only("both-branches")
    assert hint.source == line_of(repair, "lax.cond")
    assert hint.share * before.cost("flops") == pytest.approx(2 * 8 * 2 * 32**3, rel=0.05)
    assert " conditional(" not in before.executable.as_text()
    for cured in (lambda matrices: lax.map(repair, matrices), on_any):
        after = compiled(cured, matrices)
        assert after.rules == []
        assert " conditional(" in after.executable.as_text()
        assert_close(before, after)


@pytest.mark.parametrize("is_ragged", [False, True])
def test_carrying_a_cache_through_the_scan_spares_copying_each_layer_of_it(is_ragged):
    def where(position):
        return (jnp.arange(4), position + jnp.arange(4)) if is_ragged else (slice(None), position)

    def scanned(cache, x, position):
        def layer(x, own):
            own = own.at[where(position)].set(x)
            return jnp.tanh(x + own[:, 0]), own

        return lax.scan(layer, x, cache)

    def carried(cache, x, position):
        def layer(state, number):
            x, cache = state
            cache = cache.at[(number, *where(position))].set(x)
            return (jnp.tanh(x + cache[number, :, 0]), cache), None

        return lax.scan(layer, (x, cache), jnp.arange(len(cache)))[0]

    arguments = normal(6, 4, 512, 32), normal(4, 32), jnp.int32(7)
    before, after = (compiled(function, *arguments, donate_argnums=0) for function in (scanned, carried))
    finding = before.only("copy-in-loop")
    assert (finding.source, finding.executions, finding.bytes) == (line_of(scanned, "lax.scan"), 6, MIB // 4)
    assert before.recording.check().passed is False
    assert after.rules == []
    assert_close(before, after)
    # XLA counts one trip.
    assert before.cost("bytes accessed") - after.cost("bytes accessed") >= 2 * finding.bytes
