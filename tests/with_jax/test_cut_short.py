"""A recording that stops, at its size limit or on a full disk, costs one warning and passes for nothing more."""

import pytest

import irlens
from support import cli, cli_json, refusal, script

CAPPED = """
    import jax, numpy as np
    jax.jit(lambda x: x + 1)(np.ones(4, np.float32))
    @jax.jit
    def step(x):
        return (x[:, None] * x[None, :]).cumsum(0)
    for size in (8, 16, 32):
        step(np.ones(size, np.float32))
"""
BUDGET = ("--rule", "budget", "--max-compiles", 1)


def size_of(compile):
    return sum(path.stat().st_size for path in compile.path.rglob("*") if path.is_file() and path.suffix != ".json")


@pytest.mark.one_release
def test_a_recording_that_stops_between_two_compiles_says_so_to_every_question(tmp_path):
    script(CAPPED, tmp_path, IRLENS_DUMP="whole", IRLENS_LEVEL="final")
    limit = size_of(irlens.load("whole").compiles[0]) + 200
    result = script(CAPPED, tmp_path, IRLENS_DUMP="d", IRLENS_LEVEL="final", IRLENS_MAX_BYTES=limit)
    assert result.err.count("IrlensWarning") == 1
    assert [compile.status for compile in irlens.load("d").compiles] == ["complete"]
    cli("check", "whole", *BUDGET, code=1)
    checked = cli_json("check", "d", *BUDGET, code=2)
    assert (checked["passed"], checked["scope"]["complete"]) == (None, False)
    assert "stopped at IRLENS_MAX_BYTES, so it lacks 3 compiles of jit_step" in cli("list", "d").out
    assert irlens.compare("d", "whole").same is irlens.compare("d", "d").same is None
    assert cli("compare", "d", "d").out.startswith("Unknown")
    with pytest.raises(AssertionError, match="IRLENS_MAX_BYTES"), pytest.warns(irlens.IrlensWarning):
        irlens.load("d").check(max_compiles=1).raise_for_findings()
    assert "so it lacks 3 compiles" in cli("view", "d", "--no-open").err
    # What was lost has no bearing on another function, and may on any that a glob picks.
    cli("check", "d", *BUDGET, "--module", "*lambda*")
    cli("check", "d", *BUDGET, "--module", "jit_*", code=2)
    assert "IRLENS_MAX_BYTES" in cli("check", "d", "--module", "step", code=2).err


@pytest.mark.one_release
def test_a_recording_that_stopped_before_its_first_compile_is_refused_with_the_cause(tmp_path):
    script(CAPPED, tmp_path, IRLENS_DUMP="d", IRLENS_MAX_BYTES=10)
    assert "recording stopped at IRLENS_MAX_BYTES, so it lacks 4 compiles" in refusal("check", "d")


@pytest.mark.one_release
def test_the_recorders_own_lines_cannot_drive_the_terminal(tmp_path):
    result = script(CAPPED, tmp_path, IRLENS_DUMP="my dump;\x1b[2J", IRLENS_LEVEL="final", IRLENS_MAX_BYTES=30_000)
    assert "[size-limit]" in result.err and "\x1b" not in result.err
    assert result.err.endswith("Next: irlens summary $'my dump;\\033[2J'\n")


FULL = """
    import resource, sys, jax, numpy as np
    rows = jax.NamedSharding(jax.sharding.Mesh(np.array(jax.devices()), ("d",)), jax.sharding.PartitionSpec("d"))
    x = np.ones((8, 8), np.float32)
    x = jax.device_put(x, rows) if sys.argv[1] == "sharded" else x
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
    print([float(jax.jit(lambda x: jax.numpy.sort(x @ x).sum() * n)(x)) for n in (1, 2)])
"""


@pytest.mark.parametrize(("layout", "limit"), [("whole", 0), ("whole", 3000), ("sharded", 2800)])
@pytest.mark.one_release
def test_writes_that_fail_cost_the_job_one_warning_and_nothing_else(layout, limit, tmp_path):
    result = script(FULL, tmp_path, layout, limit, IRLENS_DUMP="d", PYTHONDONTWRITEBYTECODE=1)
    assert result.out == "[512.0, 1024.0]\n"
    (warning,) = [line for line in result.err.splitlines() if not line.startswith("irlens: recorded.")]
    assert "File too large" in warning and warning.endswith("[write-failed]")
    cli("check", "d", *BUDGET, code=2)
