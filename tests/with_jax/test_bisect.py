"""`bisect` on XLA. The passes that cure each of `jax_numerics.py` were found by disabling one at a time."""

import re
import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

import irlens
from irlens_xla import internals
from irlens_xla.function_child import difference
from support import DATA, line_of, python, sized

pytestmark = pytest.mark.slow

NUMERICS = DATA / "questions" / "jax_numerics.py"
# Later releases have mended the loop, and no longer simplify the other two.
CURES = {"fma": ["fusion"]} | (
    {"loop": ["simplify-while-loops"], "logexp": ["algsimp"]} if jax.__version__ == "0.10.2" else {}
)
X = jnp.linspace(0.5, 2, 8)


def bisect(tmp_path, *command, code=0, **variables):
    return python("-m", "irlens", "bisect", "--json", "-o", "d", *command, cwd=tmp_path, code=code, **variables).json


def names(result):
    return [each["nested"] or each["pass"] for each in result["culprits"]]


@pytest.mark.fuzz
@pytest.mark.parametrize("case", sized(list(CURES)[:2], CURES))
@pytest.mark.one_release
def test_the_pass_that_changes_the_numbers_is_named_and_its_workaround_works_and_no_cache_is_poisoned(case, tmp_path):
    cache = {"JAX_COMPILATION_CACHE_DIR": "cache", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0}
    result = bisect(tmp_path, "--", sys.executable, NUMERICS, case, **cache)
    assert (result["outcome"], names(result), result["runs"] <= 20) == ("found", CURES[case], True)
    (culprit,) = result["culprits"]
    assert culprit["only_rounds"] == (case == "fma")
    assert irlens.load("d").compiles[0].find(culprit["id"]).name == CURES[case][0]
    assert NUMERICS.read_text().splitlines()[int(culprit["sources"][0].rpartition(":")[2]) - 2] == f"def {case}(x):"
    assert list(Path("cache").glob(f"jit_{case}*")) == []
    python(NUMERICS, case, cwd=tmp_path, code=1, **cache)
    assert list(Path("cache").glob(f"jit_{case}*"))
    python(NUMERICS, case, cwd=tmp_path, XLA_FLAGS=re.search(r"XLA_FLAGS=(\S+),", culprit["workaround"])[1])


def test_the_run_of_a_pass_is_told_from_its_others_where_xla_can_and_otherwise_all_are_named(tmp_path):
    """The command fails once algsimp has made the second of two changes, for which the loop must go first."""
    source = """if True:
        import sys, jax
        def other(x):
            return x / 4
        def f(x):
            return jax.lax.fori_loop(0, 1, lambda _, c: (c[0] / c[1], c[1]), (x * 1, 4.0))[0]
        jax.jit(other)(1.0)
        jitted = jax.jit(f, compiler_options={"xla_disable_hlo_passes": "cse"})
        sys.exit(" divide(" not in jitted.lower(1.0).compile().as_text())
    """
    result = bisect(tmp_path, "--all", "--only", "[fo]*", sys.executable, "-c", source)
    culprit = result["culprits"][names(result).index("algsimp")]
    assert "compiler_options={'xla_disable_hlo_passes': 'cse,algsimp'}" in culprit["workaround"]
    compile = irlens.load(culprit["path"]).compiles[0]
    blamed = [compile.find(each) for each in (culprit["id"], *culprit["other_runs"])]
    assert compile.name == "jit_f" and (len(blamed) == 1) == internals.DISABLES_SINGLE_RUNS
    assert sum(" divide(" in each.before and " divide(" not in each.after for each in blamed) == 1


@pytest.mark.one_release
def test_a_function_keeps_its_shardings_static_arguments_keys_and_unused_arguments():
    def fma(x, unused, key, count, scale):
        wrong = x * x * 1.1 - x * 1.3
        return {"right": (key[None], jnp.full(count, scale, jnp.bfloat16), x.sum() > 0), "wrong": wrong}

    x = jax.device_put(X, NamedSharding(Mesh(np.array(jax.devices()[4:]), ("x",)), P("x")))
    jitted, args = jax.jit(fma, static_argnums=3, donate_argnums=0), (x, np.ones(2), jax.random.key(0), 3, 2.0)
    result = irlens.bisect(jitted, *args)
    assert (result.outcome, [each.name for each in result.culprits]) == ("found", ["fusion"])
    assert line_of(fma, "wrong =") in result.culprits[0].sources
    assert "Its last line: result['wrong'][" in str(result)
    assert not x.is_deleted()
    assert irlens.bisect(jitted, *args, rtol=1e-5).outcome == "not-reproduced"


@pytest.mark.one_release
def test_a_reference_is_a_value_or_a_function():
    assert irlens.bisect(jnp.negative, X, reference=lambda x: -np.asarray(x)).outcome == "not-reproduced"
    result = irlens.bisect(lambda x: x, X, reference=np.where(X > 1.9, np.nan, X), atol=9)
    assert result.outcome == "no-pass" and "result[7] is 2.0, and should be nan (1 of 8 " in str(result)


def test_the_eager_result_is_jaxs_also_for_numpys_arrays_and_pythons_numbers():
    result = irlens.bisect(lambda x, rate: (x * 2, rate + rate), np.linspace(0.1, 1, 4), 0.1)
    assert result.outcome == "not-reproduced"


def test_lapack_a_gradient_of_an_integer_and_the_keywords_of_a_jitted_function_are_no_failure():
    def function(x, count, *, power):
        return jnp.linalg.inv(x) ** power, jax.grad(lambda n: (x * n).sum(), allow_int=True)(count)

    jitted = jax.jit(function, static_argnames="power", compiler_options={"xla_cpu_enable_fast_math": False})
    result = irlens.bisect(partial(jitted, power=2), jnp.eye(3) * 2, jnp.arange(3))
    assert (result.outcome, result.history[0].verdict) == ("not-reproduced", "good")


def test_a_custom_call_that_the_child_lacks_cannot_be_tested():
    call = jax.ffi.ffi_call("registered_elsewhere", jax.ShapeDtypeStruct((2,), "float32"))
    result = irlens.bisect(lambda x: call(x), jnp.ones(2), reference=np.ones(2))
    assert (result.outcome, result.history[0].verdict) == ("not-reproduced", "untestable")
    assert "registered_elsewhere" in result.history[0].log.read_text()


@pytest.mark.one_release
def test_an_abort_in_xla_does_not_take_the_process_with_it():
    options = {"xla_disable_hlo_passes": "cse", "xla_enable_hlo_passes_only": "dce"}
    result = irlens.bisect(jax.jit(lambda x: -x, compiler_options=options), X, reference=-X)
    assert (result.outcome, result.history[0].verdict) == ("no-pass", "bad")
    assert "killed by signal" in result.history[0].reason


@pytest.mark.parametrize(
    ("function", "keywords", "message"),
    [
        (lambda x: (x, x), {"reference": X}, "structure"),
        (lambda x: x, {"reference": X[:2]}, r"shape \(8,\), and in the reference \(2,\)"),
        (lambda x: jax.pure_callback(np.sin, X, x), {}, "calls back into Python"),
        (lambda x: x, {"rtol": -1}, "negative"),
    ],
)
def test_what_cannot_be_checked_is_refused(function, keywords, message):
    with pytest.raises(irlens.InputError, match=message):
        irlens.bisect(function, X, **keywords)


@pytest.mark.parametrize(
    ("actual", "expected", "tolerance", "differs"),
    [
        (np.nan, np.nan, 0, False),
        (np.nan, 1.0, 9, True),
        (np.inf, np.inf, 1, False),
        (1.0, np.inf, 1, True),
        (2**62 + 1, 2**62, 0, True),
        (1.05, 1.0, 0.1, False),
        (1j, -1j, 0.1, True),
        (jnp.bfloat16(1), jnp.bfloat16(1.5), 0.1, True),
        (True, False, 0, True),
    ],
)
def test_what_counts_as_a_difference(actual, expected, tolerance, differs):
    assert bool(difference(np.asarray(actual), np.asarray(expected), tolerance, tolerance)) == differs


READS_ITS_OPTIONS = """if True:
    import os, re, sys, jax
    x = jax.ShapeDtypeStruct((4, 4), "float32")
    text = jax.jit(lambda a: a @ a).lower(x).compile().as_text()
    sys.exit(not re.search(sys.argv[1], text + os.environ.get("XLA_FLAGS", "")))
"""


@pytest.mark.parametrize(
    ("needed", "option", "tried"),
    [
        ("operand_precision={highest", "jax_default_matmul_precision", 0),
        ("--xla_gpu_deterministic_ops=true", "xla_gpu_deterministic_ops", 3),
    ],
)
@pytest.mark.one_release
def test_where_no_pass_cures_it_a_setting_is_tried_and_its_workaround_works(needed, option, tried, tmp_path):
    program = ["-c", READS_ITS_OPTIONS, needed]
    result = bisect(tmp_path, sys.executable, *program)
    (culprit,) = result["culprits"]
    assert (result["outcome"], culprit["option"], culprit["id"]) == ("found", option, None)
    assert result["settings_tried"] == ["the highest matmul precision", "autotuning off", "command buffers off"][:tried]
    assert culprit["sources"] == ([] if tried else ["<string>:4"])
    advice = re.match(r"set (\w+)=(\w+)|add (\S+) to (XLA_FLAGS)", culprit["workaround"])
    python(*program, cwd=tmp_path, **{advice[1] or advice[4]: advice[2] or advice[3]})


def test_a_lowered_module_gets_the_precision_that_jax_would_have_given_it():
    def products(x):
        return x @ x, jnp.dot(x, x, precision="high"), jax.lax.conv(x[None, None], x[None, None], (1, 1), "SAME")

    module = jax.jit(products).lower(jnp.ones((4, 4))).compiler_ir()
    internals.raise_precision(module)
    with jax.default_matmul_precision("highest"):
        assert str(module) == str(jax.jit(products).lower(jnp.ones((4, 4))).compiler_ir())


@pytest.mark.one_release
def test_a_fusion_that_breaks_the_program_is_not_said_to_round(tmp_path):
    source = (
        "import sys, jax; sys.exit('fused_computation' in jax.jit(lambda x: x * x + 1).lower(1.0).compile().as_text())"
    )
    (culprit,) = bisect(tmp_path, sys.executable, "-c", source)["culprits"]
    assert (culprit["pass"], culprit["only_rounds"]) == ("fusion", False)
