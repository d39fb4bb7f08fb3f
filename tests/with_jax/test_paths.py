"""Less travelled ways to a compile: odd names and directories, exported programs, Pallas, profiles, and failures."""

import functools
import os
import shutil
import threading
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import jax_hoisting
import numpy as np
import pytest
from jax import export
from jax._src import compiler
from jax.experimental import pallas, serialize_executable

import irlens
from irlens_xla import internals
from support import cli, python, script

X = np.ones((8, 128), np.float32)


def named(name):
    def function(x):
        return jnp.tanh(x * 2 + 0) * 1

    function.__name__ = function.__qualname__ = name
    return jax.jit(function)


def outline(passes):
    return [(p.name.rstrip("0123456789"), p.status, outline(p.nested)) for p in passes]


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    with irlens.trace(tmp_path_factory.mktemp("usual")) as recording:
        named("step")(X)
    return outline(recording.compiles[0].passes)


@pytest.mark.parametrize(
    "name", ["SyncTensorsGraph.1234", "a.0001.b.after_c.before_d", "é" * 60, *("x" * n for n in (76, 120, 150, 300))]
)
def test_any_name_gives_the_same_passes_and_the_same_executable(name, usual, capfd):
    with irlens.trace() as recording:
        compiled = named(name).lower(X).compile()
    (compile,) = recording.compiles
    assert (compile.name, compile.status, outline(compile.passes)) == (f"jit_{name}", "complete", usual)
    assert compile.final.strip() == compiled.as_text().strip()
    assert "Could not write" not in capfd.readouterr().err


def test_a_directory_whose_name_is_not_utf_8(usual):
    with irlens.trace(os.fsdecode(b"caf\xe9")) as recording:
        named("step")(X)
    assert outline(recording.compiles[0].passes) == usual


def test_an_exported_function_is_recorded_when_it_is_called():
    with irlens.trace() as recording:
        exported = export.export(named("step"))(X)
        assert recording.compiles == []
        exported.call(X)
    assert [(each.name, "tanh" in each.final) for each in recording.compiles] == [("jit_call_exported", True)]


def test_a_deserialized_executable_runs_and_has_nothing_to_record():
    serialized = serialize_executable.serialize(named("step").lower(X).compile())
    with pytest.warns(irlens.IrlensWarning, match="already compiled"), irlens.trace():
        loaded = serialize_executable.deserialize_and_load(*serialized, execution_devices=jax.devices()[:1])
        assert loaded(X).shape == X.shape


def test_an_interpreted_pallas_kernel_is_recorded_as_hlo():
    def kernel(x, out):
        out[...] = jnp.exp(x[...])

    with irlens.trace() as recording:
        pallas.pallas_call(kernel, out_shape=jax.ShapeDtypeStruct(X.shape, X.dtype), interpret=True)(X)
    assert [(each.status, "exponential(" in each.final) for each in recording.compiles] == [("complete", True)]


if jax.__version_info__ >= (0, 12):

    def test_a_compile_for_a_topology_without_devices_is_recorded(usual):
        from jax._src.lib import xla_client

        device = xla_client.get_topology_for_devices(jax.devices())._make_compile_only_devices()[0]
        shape = jax.ShapeDtypeStruct(X.shape, X.dtype, sharding=jax.sharding.SingleDeviceSharding(device))
        with irlens.trace() as recording:
            named("step").lower(shape).compile()
        assert [(each.status, len(each.passes)) for each in recording.compiles] == [("complete", len(usual))]


def test_a_dispensable_option_that_jaxlib_lacks_costs_no_pass(monkeypatch, usual):
    monkeypatch.setattr(internals, "HIDES_TUPLE_ELEMENTS", True)
    with irlens.trace() as recording:
        named("step")(X)
    assert outline(recording.compiles[0].passes) == usual


# Later releases fold no constant this large.
if jax.__version_info__ < (0, 11):

    @pytest.mark.slow
    def test_slow_constant_folding_is_a_warning_of_that_pass(capfd):
        for rows in (500 << n for n in range(8)):
            table = np.random.default_rng(0).integers(9, size=(rows, 200), dtype=np.int32)
            with irlens.trace(str(rows)) as recording:
                jax.jit(lambda x, table=table: x + jnp.argmax(table, 1))(1)
            if "Constant folding an instruction is taking" in capfd.readouterr().err:
                break
        (compile,) = recording.compiles
        warned = [inner for p in compile.passes for inner in (p, *p.nested) if inner.warnings]
        assert ([p.name for p in warned], compile.warnings) == (["constant_folding"], [])
        assert "constant_folding: warning: slow_operation_alarm.cc" in cli("passes", compile.path, "--changed").out


def test_a_warning_of_no_known_pass_is_the_compiles_and_the_programs_output_is_nobodys(monkeypatch):
    compile_and_load = compiler.backend_compile_and_load

    @functools.wraps(compile_and_load)
    def with_noise(*arguments, **keywords):
        os.write(2, b"epoch 3\n")
        os.write(2, time.strftime("W%m%d %H:%M:%S.000000 7 bfc_allocator.cc:9] low on memory\n").encode())
        return compile_and_load(*arguments, **keywords)

    monkeypatch.setattr(compiler, "backend_compile_and_load", with_noise)
    with irlens.trace() as recording:
        named("step")(X)
    (compile,) = recording.compiles
    assert (compile.warnings, any(p.warnings for p in compile.passes)) == (["bfc_allocator.cc:9: low on memory"], False)
    assert "from no known pass: bfc_allocator.cc:9" in cli("passes", compile.path).out


@pytest.mark.parametrize(("target", "cause"), [("gone", "deleted or moved"), ("gone/*/raw", "missing|No such")])
def test_a_dump_that_is_deleted_during_the_compile_is_incomplete_and_opens(target, cause):
    def delete():
        while not (done.is_set() or len(list(Path().glob("gone/*/raw/*"))) > 30):
            time.sleep(0.001)
        for path in Path().glob(target):
            path.rename("elsewhere")
        shutil.rmtree("elsewhere")

    lowered = jax_hoisting.build("auto", jax.devices("cpu")).lower(*jax_hoisting.arguments())
    done, thread = threading.Event(), threading.Thread(target=delete)
    with pytest.warns(irlens.IrlensWarning, match=f"({cause}).*write-failed") as caught, irlens.trace("gone"):
        thread.start()
        lowered.compile()
        done.set()
        thread.join()
    assert "disk" not in str(caught[0].message)
    assert "incomplete" in cli("passes", "gone").out


PROFILED = """
    import contextlib, sys
    import irlens, jax, numpy as np

    jax.config.update("jax_compilation_cache_dir", "cache")
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_enable_pgle", True)
    jax.monitoring.register_event_listener(lambda event, **_: event.endswith("cache_hits") and print("loaded"))
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, *_, **__: event.endswith("backend_compile_duration") and print("asked to compile")
    )
    step, x = jax.jit(lambda x: jax.numpy.tanh(x) @ x), np.ones((4, 4), np.float32)
    if sys.argv[1] == "fill":
        # This stands in for the second compile of a run on GPUs, which has a profile.
        step.lower(x).compile(compiler_options={"fdo_profile": b"a profile"})
        sys.exit()
    for directory in ("cold", "warm"):
        with irlens.trace(directory) if sys.argv[1] == "recorded" else contextlib.nullcontext():
            for _ in range(5):
                step(x).block_until_ready()
"""


@pytest.mark.slow
def test_a_program_that_is_optimized_with_a_profile_runs_the_same_executable(tmp_path):
    script(PROFILED, tmp_path, "fill")
    plain, recorded = (python("program.py", mode, cwd=tmp_path) for mode in ("plain", "recorded"))
    assert recorded.out == plain.out == "loaded\nasked to compile\n"
    for directory in ("cold", "warm"):
        listed = cli("passes", directory)
        assert "cached" in listed.out and "recompile=True" not in listed.out and "profile-guided" in listed.err


@pytest.mark.slow
@pytest.mark.one_release
def test_a_deadline_that_falls_anywhere_in_a_recorded_compile_reaches_the_program(tmp_path):
    program = """
        import re, signal, sys, time, traceback
        import irlens, jax

        def expire(*_):
            owners = re.findall(r"/(jax|irlens)[/_]", "".join(traceback.format_stack()))
            if owners[-1:] == ["jax"]:
                excused.append(owners)
            raise TimeoutError

        def compile(delay):
            excused.clear()
            lowered = jax.jit(lambda x: x * x + delay).lower(2.0)
            with irlens.trace("d", recompile=False):
                try:
                    signal.setitimer(signal.ITIMER_REAL, delay)
                    lowered.compile()
                    time.sleep(delay)
                except TimeoutError:
                    return True
            return bool(excused)

        # Python drops what is raised in a finalizer, and JAX may in its own code.
        excused = []
        sys.unraisablehook = excused.append
        signal.signal(signal.SIGALRM, expire)
        print([n for n in range(1, 40) if not compile(n / 200)])
    """
    result = script(program, tmp_path)
    assert result.out == "[]\n" and "write-failed" not in result.err and "internal-error" not in result.err
