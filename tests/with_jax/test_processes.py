"""Whole programs in fresh processes: the environment, caches on disk, crashes and jobs."""

import os
import re
import socket
import subprocess
import sys
import textwrap
import time

import pytest

import irlens
from releases import on_one_release_but
from support import WORKLOADS, cli, cli_json, environment, manifest, python, script

pytestmark = pytest.mark.slow

STEP = """
import jax, jax.numpy as jnp, numpy as np
@jax.jit
def step(x):
    return jnp.tanh(x @ x).sum() * 2
X = np.eye(4, dtype=np.float32)
"""
DIE = """
import os, jax.extend.xla as xla
xla.register_hlo_module_transformation(lambda _: os.kill(os.getpid(), 9), name="die", platforms="cpu")
step(X)
"""
CACHE = {
    "JAX_COMPILATION_CACHE_DIR": "cache",
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0,
    "JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES": -1,
}


@pytest.mark.parametrize(
    "workload", on_one_release_but(["jax_gather_slice.py", "jax_hoisting.py", "jax_transformer.py"], "jax_hoisting.py")
)
def test_the_variable_records_a_program_with_no_change_to_it(workload, tmp_path):
    python(WORKLOADS / workload, cwd=tmp_path, IRLENS_DUMP=1)
    result = cli("passes")
    changed, total = map(int, re.match(r"(\d+) of (\d+) passes changed the IR", result.out.splitlines()[-1]).groups())
    assert 5 < changed < 30 and 80 <= total <= 115
    assert result.err == ""


def test_a_warm_persistent_cache_is_bypassed_or_recorded_as_a_hit(tmp_path):
    expected = script(STEP + "print(step(X))", tmp_path, **CACHE).out
    entries = sorted(os.listdir("cache"))
    assert python("program.py", cwd=tmp_path, IRLENS_DUMP="d", IRLENS_CONSTANTS=1, **CACHE).out == expected
    assert python("program.py", cwd=tmp_path, IRLENS_DUMP="d", IRLENS_RECOMPILE="off", **CACHE).out == expected
    bypassed, hit = irlens.load("d").compiles
    assert (bypassed.status, manifest(bypassed)["cache_bypassed"], len(bypassed.passes) > 80) == (
        "complete",
        True,
        True,
    )
    assert (hit.status, manifest(hit)["cache_bypassed"]) == ("cached", False)
    assert "is_scheduled=true" in hit.final
    assert sorted(os.listdir("cache")) == entries


@pytest.mark.one_release
def test_a_disabled_pass_is_where_two_compiles_part(tmp_path):
    script(STEP + "step(X)", tmp_path, IRLENS_DUMP="a")
    python("program.py", cwd=tmp_path, IRLENS_DUMP="b", XLA_FLAGS="--xla_disable_hlo_passes=fusion")
    result = cli_json("compare", "a", "b", code=1)
    assert result["first_divergence"]["pass"] == "fusion"
    assert {"key": "xla_disable_hlo_passes", "values": [None, "fusion"]} in result["config"]


@pytest.mark.one_release
def test_child_processes_share_their_parents_recording(tmp_path):
    (tmp_path / "child.py").write_text(STEP + "step(X)")
    (tmp_path / "elsewhere").mkdir()
    parent = """
        import subprocess, sys
        children = [subprocess.Popen([sys.executable, "../child.py"], cwd="elsewhere") for _ in range(2)]
        assert not any(child.wait() for child in children)
    """
    script(parent, tmp_path, IRLENS_DUMP=1, IRLENS_LEVEL="final")
    compiles = irlens.load().compiles
    assert [(each.path.name, each.status) for each in compiles] == [
        ("passes_dump_001_jit_step", "complete"),
        ("passes_dump_002_jit_step", "complete"),
    ]


def test_a_process_that_dies_in_a_pass_leaves_a_dump_that_names_it(tmp_path):
    script(STEP + DIE, tmp_path, code=-9, IRLENS_DUMP="d")
    result = cli_json("passes", "d")
    assert result["status"] == "incomplete"
    assert [p["status"] == "failed" for p in result["passes"]] == [False] * (len(result["passes"]) - 1) + [True]
    assert result["passes"][-1]["name"].startswith("apply-xla-transforms")
    assert " fusion(" in cli("show", "d").out


def test_the_message_of_an_abort_reaches_the_user_and_the_running_pass(tmp_path):
    words = "F0131 12:00:00.000000 7 pass.cc:1] Check failed: x"
    abort = DIE.replace("os.kill(os.getpid(), 9)", f"(os.write(2, b{words!r}), os.abort())")
    assert words in script(STEP + abort, tmp_path, code=-6, IRLENS_DUMP="d").err
    assert cli_json("passes", "d")["passes"][-1]["error"] == "pass.cc:1: Check failed: x"


def test_a_process_that_dies_while_xla_dumps_to_stdout_blames_no_pass(tmp_path):
    script(STEP + DIE, tmp_path, code=-9, IRLENS_DUMP="d", XLA_FLAGS="--xla_dump_to=-")
    assert [(p["name"], p["status"]) for p in cli_json("passes", "d")["passes"]] == [("all-passes", "failed")]


@pytest.mark.parametrize("files", [0, 40, 200])
@pytest.mark.one_release
def test_a_kill_at_any_moment_leaves_a_dump_that_tells_the_truth(files, tmp_path):
    command = [sys.executable, WORKLOADS / "jax_transformer.py"]
    with subprocess.Popen(command, env=environment(IRLENS_DUMP="d"), stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (
            list(tmp_path.glob("d/passes_dump_*")) and len(list(tmp_path.glob("d/*/raw/*"))) >= files
        ):
            time.sleep(0.002)
        process.kill()
    result = cli_json("passes", "d")
    assert result["status"] == ("complete" if process.returncode == 0 else "incomplete")
    assert "failed" not in [p["status"] for p in result["passes"][:-1]]


@pytest.mark.parametrize("limit", [3000, 40_000])
@pytest.mark.one_release
def test_when_writes_fail_the_compile_succeeds_and_the_dump_says_so(limit, tmp_path):
    program = f"""
        import resource
        import irlens, jax, numpy as np
        x = np.ones((32, 32), np.float32)
        lowered = jax.jit(lambda x: jax.lax.scan(lambda c, _: (jax.numpy.sort(c @ x), None), x, length=6)[0]).lower(x)
        with irlens.trace("d"):
            resource.setrlimit(resource.RLIMIT_FSIZE, ({limit} + len(lowered.as_text(debug_info=True)),) * 2)
            print(lowered.compile()(x).shape)
    """
    # The limit would also cut Python's cached bytecode short.
    result = script(program, tmp_path, IRLENS_MAX_BYTES="" if limit < 10_000 else limit, PYTHONDONTWRITEBYTECODE=1)
    assert result.out == "(32, 32)\n"
    assert result.err.count("IrlensWarning") == 1
    assert ("File too large" if limit < 10_000 else "IRLENS_MAX_BYTES") in result.err.partition("IrlensWarning")[2]
    listed = cli_json("passes", "d")
    assert listed["status"] == "incomplete"
    assert "failed" not in [p["status"] for p in listed["passes"]]


JOB = """
    import sys, jax
    rank, odd = int(sys.argv[2]), sys.argv[3] == "odd"
    jax.distributed.initialize("127.0.0.1:" + sys.argv[1], num_processes=2, process_id=rank,
                               coordinator_bind_address="127.0.0.1:" + sys.argv[1])
    import time, numpy as np, jax.numpy as jnp
    from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
    rows = NamedSharding(Mesh(np.array(jax.devices()), ("x",)), P("x"))
    @jax.jit
    def step(x):
        return (jnp.cos(x) if odd and rank else jnp.sin(x)).sum()
    x = jax.ShapeDtypeStruct((8, 4), jnp.float32, sharding=rows)
    if sys.argv[3] == "block":
        import irlens
        with irlens.trace("d"):
            step.lower(x).compile()
        with irlens.trace("warm"):
            step.lower(x).compile()
    else:
        step.lower(x).compile()
"""


def run_job(directory, mode, **variables):
    (directory / "job.py").write_text(textwrap.dedent(JOB))
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    variables = environment(JAX_NUM_CPU_DEVICES=1, JAX_CPU_COLLECTIVES_IMPLEMENTATION="gloo", **variables)
    ranks = []
    try:
        for rank in range(2):
            ranks.append(subprocess.Popen([sys.executable, "job.py", str(port), str(rank), mode], env=variables))
            # So that each rank would choose another name for the recording.
            time.sleep(1.1 * (rank == 0))
        assert [process.wait(120) for process in ranks] == [0, 0]
    finally:
        for process in ranks:
            process.kill()


def test_the_ranks_of_a_job_share_one_recording_and_agree(tmp_path):
    run_job(tmp_path, "same", IRLENS_DUMP=1, **CACHE)
    assert len(list(tmp_path.glob("passes_dump*"))) == 1
    by_rank = {each.process: manifest(each) for each in irlens.load().compiles}
    assert {rank: (each["level"], each["cache_bypassed"]) for rank, each in by_rank.items()} == {
        0: ("all", True),
        1: ("final", True),
    }
    assert "The 2 ranks agree" in cli("compare").out
    assert len(cli_json("passes")["passes"]) > 80
    assert len(cli_json("passes", "--rank", 1)["passes"]) == 1


@pytest.mark.one_release
def test_compare_names_the_rank_that_compiled_something_else(tmp_path):
    run_job(tmp_path, "odd", IRLENS_DUMP="d", IRLENS_RANKS="all")
    result = cli_json("compare", "d", code=1)
    assert (result["groups"], result["first_divergence"]["pass"]) == ([["rank 0"], ["rank 1"]], "frontend")
    assert {manifest(each)["level"] for each in irlens.load("d").compiles} == {"all"}


def test_in_a_job_a_block_leaves_the_caches_alone_by_default(tmp_path):
    run_job(tmp_path, "block", **CACHE)
    assert [manifest(each)["cache_bypassed"] for each in irlens.load("d").compiles] == [False, False]
    assert [compile.status for compile in irlens.load("warm").compiles] == ["cached", "cached"]
