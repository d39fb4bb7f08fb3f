"""The buffer assignment and the profile of a twin: the same function and names, for another batch size."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from support import cli, cli_json, refusal, script

PROGRAM = """
    import irlens, jax, jax.numpy as jnp, numpy as np

    def layer(w, x):
        return jnp.tanh(x @ w) @ w.T

    step, w = jax.jit(layer), np.ones((64, 64), "f4")
    small, large = np.ones((32, 64), "f4"), np.ones((256, 64), "f4")
    for name, x in (("small", small), ("large", large)):
        with irlens.trace(name, level="final"):
            step(w, x).block_until_ready()
    with irlens.trace("donating", level="final"):
        jax.jit(layer, donate_argnums=1).lower(w, large).compile()
    for name, batches in (("small_profile", [small]), ("both_profile", [small, large, small])):
        with jax.profiler.trace(name):
            jax.block_until_ready([step(w, x) for x in batches])
"""
PARTS = ("buffer-assignment", "buffer-assignment-values", "live-range", "memory-usage-report")


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    directory = tmp_path_factory.mktemp("twins")
    script(PROGRAM, directory)
    return directory


def with_files_of(twins, other, parts):
    """A copy of the large recording, and the files in it that are now another's."""
    shutil.copytree(twins / "large", "d", copy_function=shutil.copyfile)
    (artifacts,) = Path("d").glob("*/artifacts")
    files = (path for part in parts for path in (twins / other).glob(f"*/artifacts/*{part}.txt"))
    return [shutil.copyfile(path, artifacts / path.name) for path in files]


@pytest.mark.parametrize(
    ("other", "parts"), [("small", PARTS), *(("small", [part]) for part in PARTS), ("donating", PARTS)]
)
def test_no_figure_comes_from_a_twins_file(twins, other, parts):
    first, *_ = with_files_of(twins, other, parts)
    message = refusal("memory", "d")
    assert f"{first}: this is about another compile" in message
    assert refusal("check", "d", "--max-memory", "1GB") == message
    total = cli_json("memory", twins / "large")["total"]
    assert cli_json("compare", "d", twins / "large")["reserved_memory"] == [None, total]


def test_a_compile_with_a_twins_files_is_not_passed_over_for_a_smaller_one(twins):
    with_files_of(twins, "small", PARTS)
    shutil.copytree(next((twins / "small").glob("passes_dump_*")), "d/passes_dump_002_jit_layer")
    assert "about another compile" in cli("memory", "d", code=2).err


def test_compare_has_no_figure_from_a_cut_assignment(twins):
    (path,) = with_files_of(twins, "large", PARTS[:1])
    path.write_text(path.read_text().rpartition("allocation")[0])
    assert cli_json("compare", "d", "d")["peak_memory"] == [None, None]


def test_a_twins_profile_is_refused_and_its_runs_are_left_out(twins):
    assert cli_json("skeleton", twins / "small", "--profile", twins / "small_profile")["profile_warnings"] == []
    message = refusal("skeleton", twins / "large", "--profile", twins / "small_profile")
    assert "is f32[32,64] there, and f32[256,64] here" in message
    for name, runs in (("small", 2), ("large", 1)):
        answer = cli_json("skeleton", twins / name, "--profile", twins / "both_profile")
        assert answer["profile_totals"]["runs"] == runs and "left out" in answer["profile_warnings"][0]


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_profile_without_its_hlo_warns_that_it_cannot_be_told(twins, kept):
    (xplane,) = shutil.copytree(twins / "small_profile", Path("p")).rglob("*.xplane.pb")
    xplane.write_bytes(xplane.read_bytes()[: int(xplane.stat().st_size * kept)])
    assert "same names and other shapes" in cli("skeleton", twins / "large", "--profile", "p").err


def test_events_with_no_duration_are_not_taken_for_fast_ones(twins):
    trace = json.loads(gzip.decompress(next((twins / "small_profile").rglob("*.trace.json.gz")).read_bytes()))
    first, *rest = (event for event in trace["traceEvents"] if "hlo_op" in event.get("args", {}))
    del first["dur"]
    Path("trace.json").write_text(json.dumps(trace))
    assert "no duration for 1 of" in cli("skeleton", twins / "small", "--profile", "trace.json").err
    for event in rest:
        del event["dur"]
    Path("trace.json").write_text(json.dumps(trace))
    assert "have no duration" in refusal("skeleton", twins / "small", "--profile", "trace.json")
