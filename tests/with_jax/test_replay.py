"""A replay against a full recording of the same program."""

import json
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import jax_gather_slice
import jax_hoisting
import jax_transformer
import numpy as np
import pytest

import irlens
from irlens_instrument.compilers.xla.protobuf import mapped
from releases import on_one_release_but
from support import cli, cli_json, manifest, python, refusal, script

X = np.linspace(0, 1, 256, dtype=np.float32).reshape(16, 16)


def step(x):
    return jnp.tanh(x @ x) * 2 + 1


def recorded(function=step, *args, path="d", level="final", **options):
    with irlens.trace(path, level=level) as recording:
        jax.jit(function).lower(*args or (X,)).compile(options or None)
    return recording.compiles[-1]


def statuses(compile):
    def walk(passes):
        return [(each.name.rstrip("0123456789"), each.status, walk(each.nested)) for each in passes]

    return walk(compile.passes)


def edit(compile, change):
    fields = manifest(compile)
    change(fields)
    (compile.path / "manifest.json").write_text(json.dumps(fields))


WORKLOADS = {
    "transformer": lambda: jax_transformer.lower("scan", 2, jax.devices()),
    "hoisting": lambda: jax_hoisting.build("inside", jax.devices()).lower(*jax_hoisting.arguments()),
    "gather": lambda: jax_gather_slice.build("table").lower(jax_gather_slice.argument()),
    # XLA splits this loop by the number of all devices, and not of those that the program uses.
    "one of eight devices": lambda: jax.jit(lambda x: jnp.exp(x).T).lower(
        jax.device_put(np.ones((2048, 2048), np.float32), jax.devices()[5])
    ),
    "callback and LAPACK": lambda: jax.jit(
        lambda x: jnp.linalg.inv(jax.pure_callback(np.sin, jax.ShapeDtypeStruct(x.shape, x.dtype), x))
    ).lower(X),
}


@pytest.mark.filterwarnings("error::irlens.IrlensWarning")
@pytest.mark.parametrize("workload", on_one_release_but(WORKLOADS, "hoisting", "callback and LAPACK"))
def test_the_replay_of_a_final_recording_has_the_passes_and_statuses_of_a_full_one(workload):
    compiles = {}
    for level in ("final", "all"):
        with irlens.trace(level, level=level) as recording:
            WORKLOADS[workload]().compile()
        compiles[level] = recording.compiles[-1]
    (again,) = irlens.replay(compiles["final"]).compiles
    assert statuses(again) == statuses(compiles["all"])
    assert (again.name, again.site) == (compiles["final"].name, compiles["final"].site)
    assert irlens.compare(compiles["final"], again).ir_differs is False


@pytest.mark.one_release
def test_it_needs_nothing_of_the_programs_environment_and_ignores_its_own(tmp_path):
    flags = "--xla_disable_hlo_passes=cse,fusion --xla_cpu_max_isa=SSE4_2 --xla_backend_extra_options=xla_cpu_mine"
    source = """
        import jax, os, numpy
        jax.config.update("jax_disable_most_optimizations", True)
        jax.devices()
        os.environ["XLA_FLAGS"] += " --xla_cpu_enable_fast_math=true"  # Too late to count.
        jax.jit(lambda x: jax.numpy.exp(x).T * 2)(numpy.ones((1024, 1024)))
    """
    variables = {"XLA_FLAGS": flags, "JAX_ENABLE_X64": 1, "JAX_NUM_CPU_DEVICES": 1, "NPROC": 5}
    script(source, tmp_path, IRLENS_DUMP="d", IRLENS_LEVEL="final", **variables)
    Path("program.py").unlink()
    archive = shutil.make_archive("bug", "zip", ".", "d")
    done = python("-m", "irlens", "replay", archive, "-o", "r", cwd=tmp_path, XLA_FLAGS="--xla_dump_to=mine")
    assert "Its final IR is the same as the recorded one." in done.out
    assert "not those of your XLA_FLAGS" in done.err and not Path("mine").exists()
    assert cli_json("compare", "d", "r")["same"] is True
    original, again = (manifest(irlens.load(path).compiles[0]) for path in "dr")
    assert (original["replay_of"], again["replay_of"]["path"]) == (None, archive)


def test_a_flag_is_tried_and_compared_down_to_the_pass():
    recorded()
    out = cli("replay", "d", "--flag=--xla_disable_hlo_passes=fusion", "--flag", "xla_cpu_enable_fast_math=1").out
    assert "Its final IR differs from the recorded one." in out and "without the flags too" not in out
    assert "xla_disable_hlo_passes: A (unset), B fusion" in out and "xla_cpu_enable_fast_math: A (unset), B true" in out
    assert ", fusion" in out.partition("The IR first differs at pass ")[2]
    assert "No such compile option: 'xla_nonsense'" in refusal("replay", "d", "--flag", "xla_nonsense=1", "-o", "r")
    assert "NAME=VALUE" in refusal("replay", "d", "--flag", "fast")
    assert not Path("r").exists()


@pytest.mark.one_release
def test_a_replay_that_ends_elsewhere_says_so_then_and_in_every_later_answer():
    compile = recorded()
    (final,) = compile.path.glob("01_*")
    text = final.read_text().replace("tanh(", "sine(")
    final.unlink()
    final.write_text(text)
    with pytest.warns(irlens.IrlensWarning, match="replay-differs"):
        irlens.replay("d", output="r")
    assert "Its final IR differs from the recorded one." in cli("passes", "r").err
    assert "It differs without the flags too" in cli("replay", "d", "--flag", "xla_cpu_enable_fast_math=true").out


@pytest.mark.one_release
def test_a_cut_file_of_options_is_named():
    path = recorded(lambda x: x + 1).path / "reproducer/options.pb"
    whole = path.read_bytes()
    for size in (0, len(whole) // 2):
        path.unlink()
        path.write_bytes(whole[:size])
        assert "its options.pb is cut short or damaged" in refusal("replay", "d")


@pytest.mark.one_release
def test_a_hit_in_the_persistent_cache_is_replayed_with_its_flags(tmp_path):
    source = "import jax, numpy; jax.jit(lambda x: jax.numpy.tanh(x) * 2)(numpy.ones(4))"
    variables = {"JAX_COMPILATION_CACHE_DIR": "cache", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0}
    variables |= {"XLA_FLAGS": "--xla_disable_hlo_passes=fusion", "IRLENS_RECOMPILE": 0, "IRLENS_LEVEL": "final"}
    for dump in ("", "d"):
        python("-c", source, cwd=tmp_path, IRLENS_DUMP=dump, **variables)
    assert irlens.load("d").compiles[0].status == "cached"
    assert cli_json("replay", "d")["compiles"][0]["same_ir"] is True


def test_no_recorded_option_writes_outside_the_output(tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    flags = {
        "xla_dump_to": str(outside / "dump"),
        "xla_gpu_dump_autotune_results_to": str(outside / "tuned"),
        "xla_gpu_pgle_profile_file_or_directory_path": "profile",
        "xla_backend_extra_options": f"-stats,-info-output-file={outside}/stats,-print-after-all",
    }
    compile = recorded(xla_dump_to=flags["xla_dump_to"])
    shutil.rmtree(outside / "dump")
    (compile.path / "artifacts" / "debug_options").unlink()
    edit(compile, lambda fields: fields["reproducer"]["flags"].update(flags))
    # The same again, as the flags inside the options, where field 109 is `xla_dump_to`.
    path = compile.path / "reproducer" / "options.pb"
    field = b"\xea\x06" + mapped(memoryview(b"\n\0"), 1, lambda _: bytes(outside / "inner"))[1:]
    options = mapped(memoryview(path.read_bytes()), 3, lambda b: mapped(b, 3, lambda f: bytes(f) + field))
    path.unlink()
    path.write_bytes(options)
    done = cli("replay", "d", "-o", "r")
    assert "is the same" in done.out and "leaves out xla_backend_extra_options=-info-output-file" in done.err
    assert list(outside.iterdir()) == []
    assert sorted(each.name for each in tmp_path.iterdir()) == ["d", "outside", "r"]
    assert [each.name for each in Path("r").iterdir()] == [compile.path.name]


@pytest.mark.one_release
def test_a_module_that_holds_an_address_for_xla_to_call_is_refused_and_the_others_are_replayed():
    recorded()
    compile = recorded(lambda x: x + 1)
    frontend = compile.path / "00_frontend.mlir"
    call = 'stablehlo.custom_call @"Inspect\\53harding"(%arg0) {has_side_effect = true} : (tensor<16x16xf32>) -> ()\n'
    text = frontend.read_text().replace("    return", f"{call}    return")
    frontend.unlink()
    frontend.write_text(text)
    done = cli("replay", "d", "--json")
    assert ([each["name"] for each in done.json["compiles"]], done.json["scope"]["skipped"]) == (
        ["jit_step"],
        [compile.name],
    )
    assert "it uses inspect_array_sharding" in done.err


def test_a_compile_that_failed_fails_again_in_the_recording():
    with pytest.raises(Exception, match="no_such_target"), irlens.trace("d", level="final"):
        jax.jit(jax.ffi.ffi_call("no_such_target", jax.ShapeDtypeStruct(X.shape, X.dtype)))(X)
    assert "The replay stopped early, as did the original: " in cli("replay", "d", "-o", "r").out
    assert len(irlens.load("r").compiles[0].passes) > 50


def test_a_compile_for_a_gpu_says_what_is_missing():
    edit(recorded(), lambda fields: fields["reproducer"].update(platform="gpu"))
    message = refusal("replay", "d")
    assert "compiled for 1 GPU, and JAX finds none here" in message and "jax[cuda12]" in message


def test_a_dump_of_an_earlier_version_is_replayed(dump):
    (again,) = irlens.replay(dump("format_1_later_xla"), level="final").compiles
    assert again.status == "complete" and "all-reduce" in again.final


@pytest.mark.one_release
def test_a_replay_has_the_flag_that_gave_the_original_its_devices(tmp_path):
    variables = {"XLA_FLAGS": "--xla_force_host_platform_device_count=3", "JAX_NUM_CPU_DEVICES": -1}
    script("import jax; jax.jit(lambda x: x + 1)(1.0)", tmp_path, IRLENS_DUMP="d", **variables)
    assert irlens.compare("d", irlens.replay("d")).same is True


@pytest.mark.one_release
def test_a_replay_says_why_it_has_no_durations():
    recorded()
    told = cli("replay", "d", "--level", "timed", "--flag", "xla_disable_hlo_passes=algsimp")
    assert "[not-timed]" in told.err


def test_a_dump_that_keeps_no_input_is_refused(dump):
    for name in ("format_1_xla", "cpu_hoisting_inside_every_pass"):
        assert "does not keep the compiler's input" in refusal("replay", dump(name))


@pytest.mark.one_release
def test_a_question_that_needs_passes_names_the_replay_that_supplies_them():
    recorded(lambda x: x + 1, path="my dump")
    recorded(path="my dump")
    recorded(lambda x: x + 2, path="other")
    command = "`irlens replay 'my dump' --module 2`"
    questions = [["passes"], ["blame", "--op", "dot"], ["why", f"{__file__}:{step.__code__.co_firstlineno + 1}"]]
    for name, *words in questions:
        assert command in cli(name, "my dump", *words, "--module", "step").err
    for name, *words in (["diff", "fusion"], ["show", "57"], ["skeleton", "--at", "fusion"]):
        assert command in refusal(name, "my dump", *words, "--module", "step")
    assert "`irlens replay other`" in cli("compare", "other", "my dump/passes_dump_002_jit_step", code=1).err
    assert "replay" not in cli("skeleton", "other").err
