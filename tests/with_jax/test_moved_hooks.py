"""A copy of JAX in which the functions that irlens wraps have other names."""

import re
import shutil
from pathlib import Path

import jax
import pytest

import irlens
from support import WORKLOADS, cli_json, python, script

pytestmark = pytest.mark.slow

XLA, CACHE, OUTER = "backend_compile_and_load", "_cache_read", "compile_or_get_cached"
STEP = "import jax\nprint(jax.jit(lambda x: x * x + 1)(2.0))\n"
PERSISTENT = {"JAX_COMPILATION_CACHE_DIR": "cache", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0}


def moved(*names, afterwards=""):
    """The variables under which Python imports that copy."""
    home = shutil.copytree(Path(jax.__file__).parent, Path("site/jax").absolute())
    for path in home.rglob("*.py"):
        text, count = re.subn(rf"\b({'|'.join(names)})\b", r"\1_v2", path.read_text())
        if count:
            path.write_text(text)
    with (home / "_src/compiler.py").open("a") as compiler:
        compiler.write(afterwards)
    return {"PYTHONPATH": home.parent}


@pytest.mark.one_release
def test_with_every_hook_moved_run_still_shows_the_passes(tmp_path):
    variables = moved(XLA, CACHE, OUTER, "_init_backend")
    result = python("-m", "irlens", "run", WORKLOADS / "jax_transformer.py", cwd=tmp_path, **variables)
    assert f"{XLA} is gone" in result.err and "loses the StableHLO" in result.err
    assert result.err.splitlines()[-1].startswith("irlens: recorded.")
    listed = cli_json("passes")
    assert (listed["name"], listed["status"], len(listed["passes"]) > 70) == ("jit_train_step", "complete", True)


@pytest.mark.one_release
def test_the_flags_keep_the_programs_own_and_each_process_has_a_folder(tmp_path):
    program = """
        import os, subprocess, sys, jax
        os.environ.setdefault("XLA_FLAGS", "--xla_disable_hlo_passes=fusion")
        jax.jit(lambda x: x * x + 1)(2.0)
        if len(sys.argv) == 1:
            subprocess.run([sys.executable, "program.py", "child"], check=True)
    """
    variables = moved(XLA, afterwards=f"\n{XLA} = {XLA}_v2\n")
    assert "is no longer called" in script(program, tmp_path, IRLENS_DUMP='a "b"', **variables, **PERSISTENT).err
    compiles = irlens.load('a "b"').compiles
    assert len({each.path for each in compiles}) == len(compiles) == 2
    for compile in compiles:
        names = [p.name for p in compile.passes]
        assert len(names) > 70 and "fusion" not in names


@pytest.mark.one_release
def test_the_flags_leave_the_users_own_dump_alone(tmp_path):
    result = script(STEP, tmp_path, IRLENS_DUMP="d", XLA_FLAGS="--xla_dump_to=own", **moved(XLA))
    assert "leaves it alone" in result.err and list(Path("own").glob("*after_optimizations.txt"))


@pytest.mark.parametrize(("names", "passes"), [([XLA], [["all-passes"]]), ([XLA, OUTER], [])])
@pytest.mark.one_release
def test_a_block_keeps_what_it_can_and_says_how_to_get_the_passes(names, passes, tmp_path):
    program = """
        import irlens, jax
        with irlens.trace("d") as recording:
            jax.jit(lambda x: x * x + 1)(2.0)
        print([[p.name for p in each.passes] for each in recording.compiles])
    """
    result = script(program, tmp_path, **moved(*names))
    assert result.out == f"{passes}\n"
    assert "`irlens run` and IRLENS_DUMP still can" in result.err and "nothing-recorded" not in result.err


@pytest.mark.parametrize(("name", "second"), [(OUTER, "complete"), (CACHE, "cached")])
def test_any_other_hook_fails_alone(name, second, tmp_path):
    variables = moved(name) | PERSISTENT
    for _ in range(2):
        result = script(STEP, tmp_path, IRLENS_DUMP="d", **variables)
        assert (result.out, result.err.count("[hook-moved]"), name in result.err) == ("5.0\n", 1, True)
    first, later = irlens.load("d").compiles
    assert (first.status, len(first.passes) > 70, later.status) == ("complete", True, second)
