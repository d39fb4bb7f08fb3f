import os
import re
import threading
import warnings
from itertools import pairwise

import jax
import jax.numpy as jnp
import jax_hoisting
import numpy as np
import pytest
from jax._src import compiler

import irlens
from irlens_xla.session import Session
from support import cli, manifest

X = np.arange(16, dtype=np.float32).reshape(4, 4)


def jitted(name="step", factor=2.0):
    def function(x):
        return jnp.tanh(x @ x) * factor + 1

    function.__name__ = name
    return jax.jit(function)


def names(recording):
    return [compile.name for compile in recording.compiles]


@pytest.fixture(scope="module")
def hoisting(tmp_path_factory):
    accumulate = jax_hoisting.build("inside", jax.devices("cpu"))
    with irlens.trace(tmp_path_factory.mktemp("hoisting")) as recording:
        accumulate(*jax_hoisting.arguments())
    return recording.compiles[0]


def test_the_whole_pipeline_is_recorded(hoisting):
    passes = hoisting.passes
    assert (hoisting.name, hoisting.compiler, hoisting.status) == ("jit_accumulate", "xla", "complete")
    assert "stablehlo.all_reduce" in hoisting.frontend
    assert passes[0].name == "stablehlo-to-hlo"
    assert 80 <= len(passes) <= 115
    assert sum(p.status == "no-op" for p in passes) > len(passes) / 2
    assert "algsimp" in [inner.name for inner in hoisting.find("simplification").nested]
    assert "define " in cli("show", hoisting.path, "code").out
    assert any(name.endswith("buffer-assignment.txt") for name in hoisting.artifacts)


def test_no_change_goes_unattributed():
    with irlens.trace() as recording:
        compiled = jitted().lower(X).compile()
    passes = recording.compiles[0].passes
    assert all(earlier.after == later.before for earlier, later in pairwise(passes))
    assert passes[-1].after.strip() == compiled.as_text().strip()
    scheduling = next(p for p in passes if "is_scheduled=true" in p.after)
    assert (scheduling.name, scheduling.status) == ("scheduling", "changed")


def test_snapshots_are_numbered_read_only_and_stored_once(hoisting):
    files = sorted(hoisting.path.glob("*.hlo"), key=lambda path: int(path.name.split("_")[0]))
    assert [int(path.name.split("_")[0]) for path in files] == [p.index for p in hoisting.passes]
    assert all(re.fullmatch(r"\d{2,}_[\w-]+\.hlo", path.name) and not path.stat().st_mode & 0o222 for path in files)
    assert len({path.stat().st_ino for path in files}) == len({path.read_bytes() for path in files})
    assert not (hoisting.path / "raw").exists()


def test_the_manifest_says_what_could_explain_a_difference(monkeypatch):
    monkeypatch.setenv("JAX_SECRET_TOKEN", "hunter2")
    with irlens.trace(label="try-1") as recording:
        jitted().lower(X).compile({"xla_cpu_enable_fast_math": True})
    fields = manifest(recording.compiles[0])
    assert (fields["format"], fields["label"], fields["name"]) == (1, "try-1", "jit_step_try-1")
    assert fields["versions"]["jax"] == jax.__version__
    assert fields["options"]["xla_cpu_enable_fast_math"] == "true"
    assert "hunter2" not in str(fields)


@pytest.mark.parametrize("level", ["all", "changed", "final"])
def test_recording_changes_neither_the_program_nor_its_result(level):
    def run():
        compiled = jax_hoisting.build("auto", jax.devices("cpu")).lower(*jax_hoisting.arguments()).compile()
        text = re.sub(r"(?s)FileNames.*?\n\n\n| ?stack_frame_id=\d+", "", compiled.as_text())
        return text, np.asarray(compiled(*jax_hoisting.arguments())).tobytes()

    plain = run()
    with irlens.trace(level=level, constants=True) as recording:
        assert run() == plain
    assert recording.compiles[0].status == "complete"


def test_cheaper_levels_miss_no_change():
    compiles = {}
    for level in ("all", "changed", "final"):
        with irlens.trace(level=level) as recording:
            jitted()(X)
        compiles[level] = recording.compiles[0]

    def changed(level):
        return [(p.name, p.after) for p in compiles[level].passes if p.status != "no-op"]

    assert changed("changed") == changed("all")
    assert len(compiles["changed"].passes) < len(compiles["all"].passes) / 2
    assert "were mostly not dumped" in cli("passes", compiles["changed"].path).out
    assert [p.after for p in compiles["final"].passes] == [compiles["all"].final]
    dropped = compiles["changed"].artifacts.keys() - compiles["final"].artifacts.keys()
    assert any(name.endswith("ir-no-opt.ll") for name in dropped)
    assert compiles["final"].code.keys() == compiles["changed"].code.keys() != set()


def test_eager_operations_are_left_out_and_whatever_the_user_jitted_is_not():
    with irlens.trace() as recording:
        x = jnp.sin(jnp.ones(3) + 1)
        jax.lax.cond(x[0] > 0, jnp.exp, jnp.log, x)
        jax.grad(lambda x: jnp.cos(x).sum())(x)
        jitted("add")(X)
        jax.jit(jnp.cos)(x)
        jax.jit(jnp.mean)(x)
        jax.jit(jax.vmap(jnp.tan))(x)
    assert names(recording) == ["jit_add", "jit_cos", "jit_mean", "jit_tan"]


def test_only_picks_compiles_by_name_eager_ones_too():
    with irlens.trace(only="*sin") as recording:
        jitted()(X)
        jnp.sin(X)
    assert names(recording) == ["jit_sin"]


def test_a_warm_function_is_recorded_on_any_thread_and_once_for_each_block():
    step = jitted()
    step(X)
    for _ in range(2):
        with irlens.trace(level="final") as recording:
            worker = threading.Thread(target=step, args=(X,))
            worker.start()
            worker.join()
            step(X)
        assert names(recording) == ["jit_step"]


def test_without_recompile_a_warm_function_is_not_traced_again():
    traces = []
    step = jax.jit(lambda x: traces.append(1) or x + 1)
    step(X)
    with pytest.warns(irlens.IrlensWarning, match="nothing-recorded") as caught, irlens.trace("empty", recompile=False):
        step(X)
    assert (len(traces), len(caught), os.listdir()) == (1, 1, [])


def test_nested_blocks_each_get_their_own_compiles():
    with irlens.trace("outer", level="final") as outer:
        jitted("a")(X)
        with irlens.trace("inner", only="b", level="final") as inner:
            jitted("b")(X)
            jitted("c")(X)
        jitted("d")(X)
    assert (names(outer), names(inner)) == (["jit_a", "jit_c", "jit_d"], ["jit_b"])


def test_blocks_on_two_threads_are_not_mixed_up():
    both, found = threading.Barrier(2, timeout=60), {}

    def record(name):
        with irlens.trace(name, level="final") as recording:
            both.wait()
            jitted(name)(X)
            both.wait()
        found[name] = names(recording)

    threads = [threading.Thread(target=record, args=(name,)) for name in "ab"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == {"a": ["jit_a"], "b": ["jit_b"]}


def test_after_an_exception_the_dump_stays_and_jax_is_as_it_was():
    hooks = compiler.compile_or_get_cached, compiler.backend_compile_and_load, compiler._cache_read
    with pytest.raises(KeyError), irlens.trace(level="final") as recording:
        jitted()(X)
        raise KeyError
    jitted("later")(X)
    assert names(recording) == ["jit_step"]
    assert hooks == (compiler.compile_or_get_cached, compiler.backend_compile_and_load, compiler._cache_read)


def test_a_compile_that_raises_is_marked_failed_and_raises_as_ever():
    call = jax.ffi.ffi_call("no_such_target", jax.ShapeDtypeStruct(X.shape, X.dtype))
    with irlens.trace() as recording, pytest.raises(Exception, match="no_such_target"):
        jax.jit(call)(X)
    assert recording.compiles[0].status == "failed"
    assert "no_such_target" in cli("passes", recording.path).out


def test_a_dump_option_that_jaxlib_does_not_know_does_not_fail_the_compile(monkeypatch):
    dumping = Session.dumping

    def with_unknown_option(session, options):
        options = dumping(session, options)
        options.env_option_overrides = [*options.env_option_overrides, ("xla_dump_no_longer", True)]
        return options

    monkeypatch.setattr(Session, "dumping", with_unknown_option)
    with pytest.warns(irlens.IrlensWarning, match="xla_dump_no_longer"), irlens.trace() as recording:
        assert jitted()(X).shape == X.shape
    assert [p.name for p in recording.compiles[0].passes] == ["all-passes"]


def test_a_fault_in_irlens_does_not_fail_the_compile_even_when_warnings_are_errors(monkeypatch, capsys):
    monkeypatch.setattr("irlens.plugin.xla_dump.read_recorded", lambda *_: 1 / 0)
    with warnings.catch_warnings(), irlens.trace() as recording:
        warnings.simplefilter("error")
        jitted("a")(X)
        jitted("b")(X)
    assert capsys.readouterr().err.count("internal-error") == 1
    assert [compile.status for compile in recording.compiles] == ["incomplete", "incomplete"]


def test_large_constants_have_a_digest_or_are_printed_in_full():
    table = np.arange(128, dtype=np.float32) + 0.5
    with irlens.trace(level="final") as elided:
        jax.jit(lambda x: x + table + table.astype(jnp.bfloat16))(table)
    with irlens.trace(level="final", constants=True) as whole:
        jax.jit(lambda x: x + table)(table)
    frontend = elided.compiles[0].frontend
    assert frontend.count("sha256=") == frontend.count("__elided__") > 0
    assert "127.5" in whole.compiles[0].final


def test_the_call_stacks_in_the_ir_have_no_frame_of_irlens():
    def lowered():
        return jax.jit(lambda x: jnp.sin(x) * 2).lower(jnp.ones(4))

    with irlens.trace(level="final") as recording:
        lowered().compile()
    files = set(re.findall(r'loc\("([^"]+\.py)"', recording.compiles[0].frontend))
    assert __file__ in files
    assert not [file for file in files if re.search(r"irlens_(?:instrument|xla)/", file)]
