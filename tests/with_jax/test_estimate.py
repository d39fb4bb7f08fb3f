"""Memory where XLA has assigned no buffers, and what *reserved* and *peak* mean where it has."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

import irlens
from memory_programs import ratios
from support import cli, cli_json, script

pytestmark = [pytest.mark.one_release, pytest.mark.slow]

MIB = 1 << 20


def recorded(function, *arguments, path="d", **options):
    with irlens.trace(path, level="final") as recording:
        jax.jit(function, **options).lower(*arguments).compile()
    return recording.compiles[0]


def test_the_estimate_is_within_a_factor_of_two_in_nine_cases_of_ten(tmp_path):
    final, unscheduled, first = zip(*(ratios(seed, tmp_path) for seed in range(100, 110)), strict=True)
    within = [sum(0.5 <= ratio <= 2 for ratio in stage) for stage in (final, unscheduled, first)]
    assert within[0] >= 9 and within[1] >= 9 and within[2] >= 7, (final, unscheduled, first)


def test_a_constant_stays_live_after_its_last_use():
    table = np.random.default_rng(0).normal(size=(16384, 128)).astype(np.float32)

    def lookup(tokens):
        x = jnp.asarray(table)[tokens]
        return (jnp.sort(x @ x.T, axis=1) @ x).sum()

    compile = recorded(lookup, jnp.zeros(1024, jnp.int32))
    Path("final.hlo").write_text(compile.final)
    for answer in (compile.memory(), irlens.load("final.hlo").memory()):
        assert round(answer.spaces[0].peak / MIB, 1) == 12.5


def test_a_cache_hit_gets_an_estimate_and_the_replay_that_it_names_gives_the_exact_figures(tmp_path):
    source = "import jax; jax.jit(lambda x: jax.numpy.sort(x @ x.T).sum())(jax.numpy.ones((512, 8)))"
    cache = {"JAX_COMPILATION_CACHE_DIR": "cache", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0}
    script(source, tmp_path, **cache)
    script(source, tmp_path, IRLENS_DUMP="d", IRLENS_RECOMPILE=0, **cache)
    estimate = cli_json("memory", "d")
    assert estimate["estimated"] and "came from a cache" in estimate["estimate"]["cause"]
    cli(*re.search(r"`irlens (replay .*?)`", estimate["estimate"]["advice"])[1].split(), "-o", "again")
    exact = cli_json("memory", "again")
    assert not exact["estimated"]
    assert estimate["spaces"][0]["peak"] == pytest.approx(exact["spaces"][0]["peak"], rel=0.05)


def test_a_compile_that_fails_at_level_final_keeps_the_hlo_for_an_estimate():
    def broken(x):
        wide = jnp.sort(x @ x.T)
        return jax.ffi.ffi_call("no_such_target", jax.ShapeDtypeStruct((), x.dtype))(wide)

    with irlens.trace("d", level="final"), pytest.raises(Exception, match="no_such_target"):
        jax.jit(broken).lower(jnp.ones((512, 8))).compile()
    answer = irlens.load("d").memory()
    assert MIB <= answer.spaces[0].peak < 2.1 * MIB


def test_a_module_that_is_not_yet_partitioned_says_that_its_arrays_are_whole():
    rows = NamedSharding(Mesh(np.array(jax.devices()), ("d",)), P("d"))
    Path("m.hlo").write_text(jax.jit(jnp.tanh, in_shardings=rows).lower(jnp.ones((1024, 256))).as_text("hlo"))
    told = cli("memory", "m.hlo")
    assert "needs about 2.0 MiB in whole arrays, since it is not yet partitioned" in told.out


def test_a_donated_argument_holds_the_estimates_output():
    def peak(**options):
        Path("m.hlo").write_text(jax.jit(jnp.tanh, **options).lower(jnp.ones((1024, 256))).as_text("hlo"))
        return irlens.load("m.hlo").memory().spaces[0].peak

    assert (peak(), peak(donate_argnums=0)) == (2 * MIB, MIB)


def test_slots_that_lie_idle_at_the_peak_are_told():
    def outputs_after_the_peak(x):
        total = jnp.sort(jnp.tanh(x @ x.T), 0).sum()
        return [jnp.full((512, 1024), total * n) for n in range(1, 5)]

    def chain(x):
        return jnp.tanh(x @ x)

    for function, shape, is_told in ((outputs_after_the_peak, (2048, 8), True), (chain, (512, 512), False)):
        space = recorded(function, jnp.ones(shape), path=function.__name__).memory().to_json()["spaces"][0]
        assert space["idle"] == space["total"] - space["peak"]
        assert ("lies idle at the peak" in cli("memory", function.__name__).out) == is_told
