"""Where each hint speaks, and the programs like those for which it stays silent."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

import irlens
from hinted import compiled, rules
from support import cli, cli_json, line_of

BF16, F32 = jnp.bfloat16, jnp.float32


def array(*shape, dtype=F32):
    return jax.ShapeDtypeStruct(shape, dtype)


def test_only_a_large_state_that_comes_back_is_worth_donating():
    assert rules(lambda w: w * 0.9, array(512, 512)) == ["not-donated"]
    assert rules(lambda w: w * 0.9, array(511, 512)) == []
    assert rules(lambda ws: [w * 0.9 for w in ws], [array(256, 256 + n) for n in range(4)]) == ["not-donated"]
    assert rules(lambda a, b: a @ b, array(512, 512), array(512, 512)) == []
    assert rules(lambda w: (w * 0.9).astype(BF16), array(1024, 512)) == []
    assert rules(jax.grad(lambda w: jnp.sum(jnp.sin(w))), array(512, 512)) == []
    assert rules(lambda w, g: w - g, array(512, 512), array(512, 512), donate_argnums=1) == []


def test_an_argument_that_comes_back_sharded_in_another_way_cannot_be_donated():
    mesh = Mesh(np.array(jax.devices("cpu")), ("d",))
    rows, columns = NamedSharding(mesh, P("d")), NamedSharding(mesh, P(None, "d"))
    alike = compiled(lambda w: w + 1, array(512, 512), runs=False, in_shardings=rows, out_shardings=rows)
    assert alike.only("not-donated").bytes == 512 * 512 * 4 // 8
    assert rules(lambda w: w + 1, array(512, 512), in_shardings=rows, out_shardings=columns) == []


def norm(x):
    wide = x.astype(F32)
    return wide * lax.rsqrt(jnp.mean(wide**2, -1, keepdims=True) + 1e-6)


def loss_of(logits):
    return -jax.nn.log_softmax(logits)[:, 0].mean()


DELIBERATE = {
    "norm": lambda x, w: (norm(x @ w).astype(BF16) @ w).sum(),
    "softmax": lambda x, w: (jax.nn.softmax((x @ w).astype(F32) * np.float32(0.1)).astype(BF16) @ w).sum(),
    "loss": lambda x, w: loss_of((x @ w @ w).astype(F32)),
    "wide logits": lambda x, w: loss_of(norm(x @ w) @ w.astype(F32)),
    "wide sum": lambda x, w: (jnp.dot(x, w, preferred_element_type=F32).astype(BF16) @ w).sum(),
    "highest precision": lambda x, w: jnp.dot((x @ w).astype(F32), w.astype(F32), precision="highest").sum(),
    "wide residual": lambda x, w: ((x.astype(F32) + x @ w).astype(BF16) @ w).sum(),
    "small router": lambda x, w: ((x @ w).astype(F32) @ w[:, :8].astype(F32)).sum(),
}


@pytest.mark.parametrize("name", DELIBERATE)
def test_deliberate_f32_is_no_upcast(name):
    step = jax.value_and_grad(DELIBERATE[name], 1)
    assert "upcast" not in rules(step, array(1024, 512, dtype=BF16), array(512, 512, dtype=BF16))


def test_an_upcast_has_the_line_that_first_promoted_and_counts_the_backward_pass():
    def forgetful(x, w):
        x = jnp.tanh(x @ w)
        x = x + jnp.sin(jnp.arange(512.0))
        x = jnp.tanh(x @ w)
        return (x @ w).sum()

    def wide_weights(x, w, v):
        return (jnp.tanh(x @ w) @ v).sum()

    x, w = array(1024, 512, dtype=BF16), array(512, 512, dtype=BF16)
    hint = compiled(jax.value_and_grad(forgetful, 1), x, w, runs=False).only("upcast")
    assert hint.source == line_of(forgetful, "jnp.sin")
    assert hint.share > 0.6
    assert compiled(wide_weights, x, w, array(512, 512), runs=False).only("upcast").source == line_of(
        wide_weights, "@ v"
    )
    assert (
        rules(
            lambda x, w: ((x @ w) * np.float32(2) @ w).sum(), array(256, 256, dtype=BF16), array(256, 256, dtype=BF16)
        )
        == []
    )


def test_a_program_that_computes_in_f32_or_wholly_in_f16_has_no_upcast():
    assert rules(lambda x, w: (x @ w @ w).sum(), array(256, 1024, dtype=BF16), array(1024, 1024)) == []
    assert (
        rules(
            lambda x, w: (x @ w @ w).sum(), array(1024, 1024, dtype=jnp.float16), array(1024, 1024, dtype=jnp.float16)
        )
        == []
    )


def test_a_constant_counts_from_one_mib_and_not_if_it_is_one_number():
    noise = np.random.default_rng(0).normal(size=(512, 512)).astype(np.float32)
    assert rules(lambda x: x @ noise, array(4, 512)) == ["large-constant"]
    thrice = compiled(lambda x: [x @ (2 * noise) + n for n in range(3)], array(4, 512), runs=False)
    assert thrice.only("large-constant").bytes == (3 if "jax.const" in thrice.lowered.as_text() else 1) * noise.nbytes
    assert rules(lambda x: x @ noise[:, :511], array(4, 512)) == []
    assert rules(lambda x: x @ jnp.ones((512, 512)), array(4, 512)) == []


def test_a_hidden_layer_a_convolution_and_a_large_result_are_no_large_intermediate():
    def convolutions(image, first, second):
        return lax.conv(jax.nn.relu(lax.conv(image, first, (1, 1), "SAME")), second, (1, 1), "SAME").sum()

    assert (
        rules(lambda x, up, down: (jax.nn.gelu(x @ up) @ down).sum(), array(4096, 64), array(64, 256), array(256, 64))
        == []
    )
    assert rules(convolutions, array(8, 1, 64, 64), array(32, 1, 3, 3), array(1, 32, 3, 3)) == []
    assert rules(lambda x: jnp.exp(x @ x.T), array(2048, 16)) == []


def test_scores_that_a_scan_keeps_for_the_backward_pass_count_at_the_peak():
    def layer(x, w):
        q = x @ w
        return x + jax.nn.softmax(q @ x.T) @ x, None

    found = compiled(
        jax.grad(lambda ws, x: lax.scan(layer, x, ws)[0].sum()), array(4, 16, 16), array(1024, 16), runs=False
    )
    hint = found.only("large-intermediate")
    assert hint.source == line_of(layer, "softmax") and hint.share > 0.8


def test_batched_attention_has_its_scores_in_the_backward_pass_also_in_chunks_that_are_kept():
    def attend(q, k, v):
        return jax.nn.softmax(jnp.einsum("...hqd,hkd->...hqk", q, k)) @ v

    def in_chunks(q, k, v):
        return lax.map(lambda chunk: attend(chunk, k, v), q.reshape(4, 4, 256, 32))

    for function in (attend, in_chunks):
        step = jax.grad(lambda *qkv, function=function: (function(*qkv) ** 2).sum(), (0, 1, 2))
        hint = compiled(step, *[array(4, 1024, 32)] * 3, runs=False).only("large-intermediate")
        assert hint.source == line_of(attend, "softmax") and "jax.checkpoint" in hint.advice


def chain(times):
    def run(x, w):
        x = x + 1
        for _ in range(times):
            y = x @ w
            x = x + jax.nn.relu(y)
        return x

    return run


def test_a_loop_counts_from_eight_trips_and_has_its_own_lines():
    arguments = array(4, 16), array(16, 16)
    assert rules(chain(7), *arguments) == rules(jax.grad(lambda *arrays: chain(7)(*arrays).sum()), *arguments) == []
    hint = compiled(chain(8), *arguments, runs=False).only("unrolled-loop")
    assert (hint.source, hint.executions) == (line_of(chain, "y = x @ w"), 8)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit, jax.checkpoint])
def test_a_loop_over_layers_has_the_line_that_calls_them(wrap):
    @wrap
    def layer(x, w):
        q, k, v = (x @ w[part] for part in range(3))
        return x + jax.nn.softmax(q @ k.T) @ v

    def model(ws, x):
        for w in ws:
            x = layer(x, w)
        return x.sum()

    def found(layers):
        return compiled(jax.value_and_grad(model), [array(3, 8, 8)] * layers, array(4, 8), runs=False)

    hint = found(12).only("unrolled-loop")
    assert (hint.source, hint.executions) == (line_of(model, "x = layer"), 12)
    assert found(4).rules == []


def test_a_map_over_a_tree_and_a_scan_that_was_told_to_unroll_are_no_unrolled_loop():
    def descend(ws, gs):
        length = jnp.sqrt(sum(jnp.sum(g**2) for g in gs))
        return jax.tree.map(lambda w, g: w - 0.1 * g / length, ws, gs)

    assert rules(descend, [array(8, 8)] * 20, [array(8, 8)] * 20) == []
    assert (
        rules(lambda key: [jax.random.normal(own, (8, 8)) for own in jax.random.split(key, 12)], jax.random.key(0))
        == []
    )
    for unroll in (8, True):

        def scanned(x, ws, unroll=unroll):
            return lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, ws, unroll=unroll)[0]

        assert rules(scanned, array(4, 8), array(32, 8, 8)) == []


def test_an_op_that_one_function_has_several_times_is_no_trip():
    def model(x, ws):
        for w in ws:
            x = jax.nn.gelu(x @ w)
        return x + 1

    assert rules(model, array(4, 8), [array(8, 8)] * 4) == []


def test_a_loop_inside_a_scan_is_still_unrolled():
    def outer(x, w):
        return lax.scan(lambda x, _: (chain(9)(x, w), None), x, length=3)[0]

    assert compiled(outer, array(4, 16), array(16, 16), runs=False).only("unrolled-loop").executions == 9


def test_a_loop_over_layers_that_each_scan_is_unrolled():
    def stacked(xs, ws):
        for w in ws:
            _, xs = lax.scan(lambda h, x, w=w: (jnp.tanh(h @ w + x),) * 2, xs[0], xs)
        return xs + 1

    hint = compiled(stacked, array(5, 4, 8), [array(8, 8)] * 8, runs=False).only("unrolled-loop")
    assert (hint.source, hint.executions) == (line_of(stacked, "lax.scan"), 8)


def test_four_compiles_are_no_hint_but_the_summary_has_their_cause():
    double = jax.jit(lambda x: x * 2)
    with irlens.trace(level="final") as recording:
        for length in range(1, 5):
            double(np.ones(length))
        assert recording.summary().hints == ()
        assert "4 times at test_hint_limits.py:" in str(recording.summary())
        assert "x: f32[1] -> f32[2]" in str(recording.summary())
        double(np.ones(5))
    assert "Pad" in recording.summary().hints[0].advice


def test_each_kind_of_callback_is_a_round_trip():
    def pure(x):
        return jax.pure_callback(np.sin, x, x)

    def printing(x):
        jax.debug.print("{}", x)
        return x + 1

    assert rules(pure, array(4)) == rules(printing, array(4)) == ["host-callback"]


def test_a_cheap_or_unbatched_cond_is_not_both_branches():
    def gate(matrix, is_on):
        return lax.cond(is_on, lambda m: m @ m, jnp.sin, matrix)

    assert rules(jax.vmap(lambda x: lax.cond(x[0] > 0, jnp.sin, jnp.cos, x)), array(64, 1024)) == []
    assert rules(jax.vmap(gate, (0, None)), array(8, 32, 32), array(dtype=bool)) == []
    assert rules(jax.vmap(gate), array(8, 32, 32), array(8, dtype=bool)) == ["both-branches"]
    assert rules(lambda m, is_on: jnp.where(is_on, m @ m, m), array(64, 64), array(dtype=bool)) == []


def test_a_switch_over_experts_can_spare_all_but_one_and_is_the_cause_of_its_copies_of_weights():
    def expert(x, number, ws):
        return lax.switch(number, [lambda x, w=w: jnp.tanh(x @ w) for w in ws], x)

    weights = [array(256, 256)] * 4
    found = compiled(jax.vmap(expert, (0, 0, None)), array(64, 256), array(64, dtype=int), weights, runs=False)
    assert found.rules == ["both-branches"]
    assert found.only("both-branches").share == pytest.approx(0.75, abs=0.02)


def test_each_scanned_cache_has_the_line_of_its_own_scan():
    def layer(x, own):
        return x, own.at[:, 3].set(x)

    def first(cache, x):
        return lax.scan(layer, x, cache)

    def second(cache, x):
        return lax.scan(layer, x + 1, cache)

    for function in (first, second):
        found = compiled(function, array(4, 4, 1024, 32), array(4, 32), runs=False)
        assert found.only("copy-in-loop").source == line_of(function, "scan")
        assert "gains nothing until the loop carries it" in found.only("not-donated").advice


def test_gathering_again_under_a_checkpoint_is_asked_for():
    mesh = Mesh(np.array(jax.devices("cpu")).reshape(4, 2), ("data", "model"))
    step = jax.value_and_grad(lambda w, x: jax.checkpoint(lambda w, x: jnp.tanh(x @ w))(w, x).sum(), 1)
    shardings = NamedSharding(mesh, P("data", "model")), NamedSharding(mesh, P("data"))
    found = compiled(step, array(512, 512), array(8192, 512), runs=False, in_shardings=shardings)
    assert found.executable.as_text().count(" all-gather(") == 2
    assert found.rules == []


def test_a_function_that_only_transposes_has_no_layout_copies():
    assert rules(lambda x: x.T, array(1024, 512)) == []


def test_a_hint_changes_the_exit_status_of_check_only_if_it_is_named():
    path = compiled(lambda w: w * 0.9, array(512, 512), runs=False).recording.path
    plain = cli_json("check", path)
    assert (plain["findings"], [hint["rule"] for hint in plain["hints"]]) == ([], ["not-donated"])
    assert cli("check", path).out.endswith("No findings. 1 hint.\n")
    assert cli_json("check", path, "--rule", "not-donated", code=1)["findings"] == plain["hints"]
    assert cli_json("check", path, "--rule", "upcast,recompiled")["passed"] is True


def test_the_hints_read_stablehlo_and_hlo_alike(tmp_path):
    noise = np.random.default_rng(0).normal(size=(512, 512)).astype(np.float32)

    def step(x, w):
        jax.debug.print("{}", x[0, 0])
        for _ in range(8):
            x = jnp.tanh(x @ w) * np.float32(2)
        return w * 0.5, x @ noise

    with irlens.trace() as recording:
        executable = jax.jit(step).lower(array(512, 512, dtype=BF16), array(512, 512, dtype=BF16)).compile()
    (compile,) = recording.compiles
    texts = {"first.mlir": compile.frontend, "first.hlo": compile.passes[0].after, "final.hlo": executable.as_text()}
    found = {}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
        found[name] = {(hint["rule"], hint["source"]) for hint in cli_json("summary", name)["hints"]}
    always = {("host-callback", line_of(step, "print")), ("large-constant", line_of(step, "@ noise"))}
    as_written = {("upcast", line_of(step, "tanh")), ("unrolled-loop", line_of(step, "tanh"))}
    # From 0.12 on, JAX passes the array as a hidden argument, which HLO does not mark.
    if "jax.const" in compile.frontend:
        for name in ("first.hlo", "final.hlo"):
            found[name].add(("large-constant", line_of(step, "@ noise")))
    assert found == {"first.mlir": always | as_written, "first.hlo": always | as_written, "final.hlo": always}
    assert (
        "Not looked for, since the dump does not have the program as it was written" in cli("summary", "final.hlo").out
    )
    assert cli_json("check", "first.hlo", "--rule", "both-branches", code=2)["passed"] is None
    assert cli_json("check", "final.hlo", "--rule", "upcast", code=2)["passed"] is None
