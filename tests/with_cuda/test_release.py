"""What irlens asks of XLA's GPU compiler, on each release."""

import re

import pytest

import irlens
from described_gpu import run
from irlens_xla import settings
from support import cli_json, manifest

pytestmark = pytest.mark.slow

SMALL = "compiled(lambda x: jnp.tanh(x).sum(0), array((256, 256)), **{})"


def asked_for(compile):
    return set(re.findall(r"xla_\w+_(results|cache|logs)_to: ", compile.artifacts["debug_options"].read_text()))


@pytest.mark.parametrize("level", ["all", "final"])
def test_the_options_for_the_autotuners_files_are_accepted(level, tmp_path):
    told = run(SMALL.format({}), tmp_path, IRLENS_DUMP="d", IRLENS_LEVEL=level)
    (compile,) = irlens.load("d").compiles
    assert (compile.status, manifest(compile)["level"]) == ("complete", level) and "IrlensWarning" not in told.err
    assert asked_for(compile) - {"cache", "results"} == ({"logs"} if level == "all" else set())
    assert asked_for(compile) & {"cache", "results"}
    assert "platform" not in manifest(compile)["versions"]


def test_an_option_that_a_release_refuses_fails_no_compile(tmp_path):
    source = f"""
        from irlens_xla import autotuning, internals
        internals.HAS_RENAMED_AUTOTUNE_FLAGS = not internals.HAS_RENAMED_AUTOTUNE_FLAGS
        with irlens.trace("d"):
            {SMALL.format({})}
    """
    run(source, tmp_path)
    (compile,) = irlens.load("d").compiles
    assert (compile.status, manifest(compile)["level"]) == ("complete", "all") and "logs" not in asked_for(compile)


def test_the_settings_that_bisect_tries_are_accepted_as_options_and_as_flags(tmp_path):
    flags = " ".join(
        setting.additions.get("XLA_FLAGS", "") for setting in (settings.SETTINGS | settings.EXACT_ROUNDING).values()
    )
    options = {name: value for own in settings.FLAGS.values() for name, value in own.items()}
    run(SMALL.format(options), tmp_path, XLA_FLAGS=flags.strip(), IRLENS_DUMP="d")
    assert irlens.load("d").compiles[0].status == "complete"


def test_a_compile_that_fails_early_keeps_the_gpus_description_and_its_replay_gives_exact_figures(tmp_path):
    source = """
        try:
            compiled(lambda x: jnp.tanh(x @ x.T), array((4096, 64)), xla_gpu_require_complete_aot_autotune_results=True)
        except jax.errors.JaxRuntimeError:
            pass
    """
    run(source, tmp_path, IRLENS_DUMP="d", IRLENS_LEVEL="final")
    (compile,) = irlens.load("d").compiles
    assert compile.status == "failed" and "H100" in compile.artifacts["gpu_target_config.pbtxt"].read_text()
    estimate = cli_json("memory", "d")
    assert estimate["estimated"] and "--flag xla_gpu_autotune_level=0" in estimate["estimate"]["advice"]
    flags = {"xla_gpu_autotune_level": 0, "xla_gpu_require_complete_aot_autotune_results": False}
    exact = irlens.replay("d", flags=flags, level="final").memory()
    assert not exact.estimated and 0.5 <= estimate["spaces"][0]["peak"] / exact.spaces[0].peak <= 2
