"""Recordings from a real H100, replayed with no GPU, and what only a compile for several GPUs shows."""

import shutil
from pathlib import Path

import pytest

import irlens
from described_gpu import DESCRIPTION, run
from support import cli, cli_json, refusal

pytestmark = pytest.mark.slow

CHOICES, TIMES = "autotune_results.pbtxt", "autotune_logs.pbtxt"


def test_a_replay_makes_the_recorded_choices_and_hands_them_on(dump):
    told = cli("replay", dump("h100_mixed"), "-o", "first")
    assert "The versions differ" not in told.out and "The replay had no GPU" in told.err
    original, again = dump("h100_mixed"), "first"
    assert (
        cli_json("why", again, "gemm_fusion_dot.7")["autotuning"]
        == cli_json("why", original, "gemm_fusion_dot.7")["autotuning"]
    )
    assert cli_json("blame", again, "--op", "dot")["forms"] == cli_json("blame", original, "--op", "dot")["forms"]
    assert cli_json("replay", "first", "-o", "second")["compiles"][0]["same_ir"]

    (Path(next(Path("first").iterdir())) / "artifacts" / CHOICES).write_text("version: 3\n")
    told = cli("replay", "first", "-o", "third")
    assert (
        "They differ only because the autotuner chose differently" in told.out and "lacks the autotuner's" in told.err
    )


def test_choices_that_cannot_be_loaded_are_told_and_fail_nothing(dump):
    shutil.copytree(dump("h100_scan"), "d")
    next(Path("d").glob(f"*/artifacts/{CHOICES}")).write_text("entries {\n  nonsense: 1\n}\n")
    told = cli("replay", "d", "--level", "final")
    assert "cannot load the autotuner's choices" in told.err and "stopped early" not in told.out


def test_an_older_dump_without_the_description_takes_it_from_a_flag_or_from_another_compile(dump):
    untuned = ["--flag", "xla_gpu_autotune_level=0", "--level", "final"]
    assert "--flag xla_gpu_target_config_filename=FILE" in refusal("replay", dump("h100_oom"), *untuned)
    cli("replay", dump("h100_oom"), *untuned, "--flag", f"xla_gpu_target_config_filename={DESCRIPTION}", "-o", "given")
    shutil.copytree(dump("h100_scan"), "both")
    shutil.copytree(next(dump("h100_oom").iterdir()), "both/passes_dump_002_jit_nearest")
    cli("replay", "both", "--module", "2", *untuned, "-o", "found")
    for name in ("given", "found"):
        answer = cli_json("memory", name)
        assert not answer["estimated"] and answer["total"] >= 190 << 30


def test_the_files_that_the_user_asked_for_stay_theirs(dump, tmp_path):
    """With no GPU XLA writes neither, so the program does, as XLA would during the compile."""
    artifacts = next(dump("h100_mixed").glob("*/artifacts"))
    Path("logs.pbtxt").write_text('device: "of an earlier compile"\n')
    source = f"""
        from jax._src import compiler
        real = compiler.backend_compile_and_load
        def writing(backend, module, executable_devices, options, host_callbacks):
            open("mine.pbtxt", "w").write(open({str(artifacts / CHOICES)!r}).read())
            open("logs.pbtxt", "a").write('device: "of this one"')
            return real(backend, module, executable_devices, options, host_callbacks)
        compiler.backend_compile_and_load = writing
        with irlens.trace("d"):
            compiled(lambda x: jnp.tanh(x).sum(0), array((256, 256)), xla_gpu_dump_autotune_logs_to="logs.pbtxt")
    """
    run(source, tmp_path, XLA_FLAGS="--xla_gpu_dump_autotune_results_to=mine.pbtxt")
    kept = irlens.load("d").compiles[0].artifacts
    assert kept[CHOICES].read_text() == Path("mine.pbtxt").read_text()
    assert kept[TIMES].read_text() == 'device: "of this one"'
    assert '"mine.pbtxt"' in kept["debug_options"].read_text() and '"logs.pbtxt"' in kept["debug_options"].read_text()


def test_nccls_user_buffers_lie_in_collective_memory_and_the_hosts_apart(tmp_path):
    source = """
        def step(w, x):
            return w - jax.grad(lambda w: jnp.tanh(jnp.tanh(x @ w) @ w).sum())(w)
        arrays = array((512, 512), "d", count=4), array((1024, 512), "d", count=4)
        with irlens.trace("nccl", level="final"):
            stats = compiled(step, *arrays, xla_gpu_enable_nccl_user_buffers=True).memory_analysis()
        print(stats.temp_size_in_bytes)

        def offloaded(w, x):
            policy = jax.checkpoint_policies.offload_dot_with_no_batch_dims("device", "pinned_host")
            layer = jax.checkpoint(lambda x: jnp.sin(x @ w), policy=policy)
            return jax.grad(lambda x: layer(layer(layer(x))).sum())(x)
        with irlens.trace("host", level="final"):
            stats = compiled(offloaded, array((512, 512)), array((1024, 512))).memory_analysis()
        print(stats.host_temp_size_in_bytes)
    """
    temporaries, on_host = map(int, run(source, tmp_path).out.split())
    assert "a different color" in next(Path("nccl").glob("*/artifacts/*buffer-assignment.txt")).read_text()
    answer = cli_json("memory", "nccl")
    assert [space["space"] for space in answer["spaces"]] == ["default", "collective"]
    assert answer["totals"]["temporaries"] == temporaries and answer["scope"]["complete"]
    both = cli_json("compare", "nccl", "host", code=1)
    assert both["host_memory"] == [0, on_host] and on_host > 0
    assert [space["space"] for space in cli_json("memory", "host")["spaces"]] == ["default", "host"]
    assert both["reserved_memory"][1] == cli_json("memory", "host")["total"]


def test_a_bias_that_cublas_takes_in_and_a_merged_dot_lead_to_the_call_that_runs_them(tmp_path):
    source = """
        def layers(x, w, bias, left, right):
            h = x @ w
            h = h + bias
            q = h @ left
            k = h @ right
            return q, k
        shapes = (256, 512), (512, 512), (512,), (512, 128), (512, 128)
        with irlens.trace("d"):
            compiled(layers, *map(array, shapes), xla_gpu_enable_triton_gemm=False)
    """
    run(source, tmp_path)
    lines = [line.strip() for line in Path("program.py").read_text().splitlines()]
    cases = [("h = h + bias", "cublas-gemm-rewriter", "h = x @ w"), ("k = h @ right", "dot-merger", "q = h @ left")]
    for code, culprit, holder in cases:
        answer = cli_json("why", "d", f"program.py:{lines.index(code) + 1}")
        assert answer["absorbed"] and culprit in answer["reasons"][0]
        assert answer["reasons"][0].endswith(f"(dot, program.py:{lines.index(holder) + 1}).")
