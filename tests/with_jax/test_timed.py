"""Level `timed`: every pass with its duration, from a dump of the changes and XLA's profiler."""

import re
import threading

import jax
import jax.numpy as jnp
import jax_hoisting
import jax_transformer
import numpy as np
import pytest

import irlens
from irlens_xla.profile import Profile
from support import cli, cli_json, manifest, script, walk

X = np.eye(4, dtype=np.float32)


def step():
    return jax.jit(lambda x: jnp.tanh(x @ x) + 1)


def name(each):
    """jaxlib 0.12 numbers `apply-xla-transforms` anew in every compile."""
    return each.name.rstrip("0123456789") if each.name.startswith("apply-xla-transforms") else each.name


def tree(passes):
    return [(each.id, name(each), each.pipeline, hash(each.before), hash(each.after)) for each in walk(passes)]


def how(compile):
    return manifest(compile)["level"], manifest(compile)["lists_no_ops"], compile.status


LOWERINGS = {
    "loop": lambda: jax_hoisting.build("auto", jax.devices("cpu")).lower(*jax_hoisting.arguments()),
    "transformer": lambda: jax_transformer.lower("scan", 2, jax.devices("cpu")),
}


@pytest.mark.slow
@pytest.mark.parametrize("program", LOWERINGS)
def test_it_gives_the_same_passes_as_printing_after_each(program):
    compiles = {}
    for level in ("all", "timed"):
        with irlens.trace(level, level=level) as recording:
            LOWERINGS[program]().compile()
        compiles[level] = recording.compiles[-1]
    assert how(compiles["timed"]) == ("timed", True, "complete")
    assert tree(compiles["timed"].passes) == tree(compiles["all"].passes)


def test_a_disabled_pass_is_not_listed_as_a_no_op():
    with pytest.warns(irlens.IrlensWarning, match="disabled passes"), irlens.trace(level="timed") as recording:
        step().lower(X).compile({"xla_disable_hlo_passes": "cse,dce"})
    (compile,) = recording.compiles
    assert how(compile) == ("changed", False, "complete")
    assert "cse" not in {each.name for each in walk(compile.passes)}


def test_it_has_durations_which_passes_shows():
    with irlens.trace(level="timed") as recording:
        step()(X)
    (compile,) = recording.compiles
    assert how(compile) == ("timed", True, "complete")
    assert [p.name for p in compile.passes if p.seconds is None] == ["stablehlo-to-hlo", "scheduling"]
    outer = compile.find("simplification")
    assert outer.seconds > sum(inner.seconds for inner in outer.nested) > 0
    listed = cli("passes", compile.path).out
    assert " ms " in listed and "not dumped" not in listed
    assert re.search(r"took \S+ s in total: \S+ s in passes, \S+ s in code generation, and \S+ s unaccounted", listed)
    slowest_first = [p["seconds"] or 0 for p in cli_json("passes", compile.path, "--sort", "time")["passes"]]
    assert slowest_first == sorted((p.seconds or 0 for p in compile.passes), reverse=True)


def test_the_users_profiler_comes_first_and_works_afterwards(tmp_path):
    with irlens.trace(level="timed") as recording:
        with pytest.warns(irlens.IrlensWarning, match="not-timed"), jax.profiler.trace("during"):
            step()(X)
        step()(X)
        with jax.profiler.trace("after"):
            pass
    assert [how(each) for each in recording.compiles] == [("all", True, "complete"), ("timed", True, "complete")]
    assert b"algsimp" in next(tmp_path.glob("during/**/*.xplane.pb")).read_bytes()
    assert list(tmp_path.glob("after/**/*.xplane.pb"))


def test_a_profile_that_does_not_match_the_dump_is_not_used(monkeypatch):
    stop = Profile.stop
    monkeypatch.setattr(Profile, "stop", lambda *given: stop(*given)[1:])
    with pytest.warns(irlens.IrlensWarning, match="not-timed"), irlens.trace(level="timed") as recording:
        step()(X)
    assert how(recording.compiles[0]) == ("changed", False, "complete")
    assert {p.seconds for p in recording.compiles[0].passes} == {None}


@pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")
def test_compiles_of_one_name_on_two_threads_never_get_each_others_passes():
    with irlens.trace("alone") as alone:
        step()(X)
    with irlens.trace("together", level="timed") as together:
        threads = [threading.Thread(target=step(), args=(X,)) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    expected = [(name(p), p.status) for p in alone.compiles[0].passes]
    assert len(together.compiles) == 3
    for compile in together.compiles:
        found = [(name(p), p.status) for p in compile.passes]
        if not manifest(compile)["lists_no_ops"]:
            assert [each for each in found if each[1] != "no-op"] == [each for each in expected if each[1] != "no-op"]
        else:
            assert found == expected


@pytest.mark.slow
def test_a_process_that_dies_does_not_blame_a_pass(tmp_path):
    program = """
        import os, jax, jax.extend.xla as xla
        xla.register_hlo_module_transformation(lambda _: os.kill(os.getpid(), 9), name="die", platforms="cpu")
        jax.jit(lambda x: x * x + 1)(2.0)
    """
    script(program, tmp_path, code=-9, IRLENS_DUMP="d", IRLENS_LEVEL="timed")
    (compile,) = irlens.load("d").compiles
    assert how(compile) == ("timed", False, "incomplete")
    assert [p.name for p in compile.passes if p.status == "failed"] == ["unknown-pass"]
