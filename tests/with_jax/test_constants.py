"""A large constant is in no file of a recording, and a replay does without it."""

import json
import os
import struct
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

import irlens
from leaks import everything_shown
from support import cli, cli_json, environment, manifest, script

pytestmark = pytest.mark.filterwarnings("ignore:.*only a digest is kept")

WEIGHTS = (np.random.default_rng(0).random(120) * 1000 + 31337).astype(np.float32)
X = np.ones(120, np.float32)
PROGRAMS = {
    "plain": lambda x: x * WEIGHTS,
    # XLA's CPU backend builds the constants of a small loop into its code.
    "loop": lambda x: jax.lax.fori_loop(0, 5, lambda _, value: jnp.sin(value) * WEIGHTS[:68], x[:68]),
    "scan": lambda x: jax.lax.scan(lambda total, weight: (total * weight + 1, None), x[0], WEIGHTS[:68])[0],
    "composite": lambda x: jax.lax.composite(lambda x, w: x * w, "own.op")(constrained(x), w=WEIGHTS),
    "sharded": lambda x: (constrained(x) * WEIGHTS).sum(),
}


def constrained(x):
    return jax.lax.with_sharding_constraint(x, NamedSharding(Mesh(np.array(jax.devices()[:2]), ("d",)), P("d")))


def spellings(value):
    """As bytes, and as MLIR, LLVM, PTX and HLO print it."""
    data = value.tobytes()
    escaped = "".join(chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in data)
    texts = [data.hex().upper(), data[::-1].hex().upper(), struct.pack(">d", value).hex().upper(), escaped]
    return [data, *(text.encode() for text in [*texts, ", ".join(map(str, data)), f"{value:.9g}", f"{value:.6e}"])]


def weights_in(content):
    return sum(any(spelling in content for spelling in spellings(value)) for value in WEIGHTS[:20])


def files_of(directory):
    return b"".join({path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()})


def recorded(function, path="d", **settings):
    with irlens.trace(path, **settings) as recording:
        jax.jit(lambda x: function(x)).lower(X).compile()
    return recording.compiles[0]


@pytest.mark.parametrize("level", ["all", "final"])
def test_weights_are_in_no_file_and_not_in_the_viewer(level):
    for function in PROGRAMS.values():
        compile = recorded(function, level=level)
        assert "sha256=" in compile.frontend and compile.code
    assert weights_in(everything_shown("d")) == 0


def test_nor_are_those_in_the_attributes_of_a_custom_call():
    with pytest.raises(jax.errors.JaxRuntimeError, match="unregistered"):
        recorded(lambda x: jax.ffi.ffi_call("unregistered", x)(x, few=WEIGHTS[:70], many=WEIGHTS))
    assert 'custom_call_target="unregistered"' in cli("show", "d", "stablehlo-to-hlo").out
    assert weights_in(files_of("d")) == 0


@pytest.mark.parametrize("program", PROGRAMS)
def test_with_constants_they_are_kept(program):
    compile = recorded(PROGRAMS[program], level="final", constants=True)
    assert weights_in(files_of("d")) > 15
    assert not any(b"Left out" in path.read_bytes() for path in compile.path.glob("artifacts/*.*"))


def test_the_users_own_dump_has_them_and_the_recording_has_not(tmp_path):
    np.save("weights.npy", WEIGHTS)
    program = "import jax, numpy; jax.jit(lambda x: x * numpy.load('weights.npy'))(numpy.ones(120, 'f4'))"
    flags = "--xla_dump_to=own --xla_dump_hlo_as_proto --xla_dump_hlo_as_text --xla_dump_large_constants"
    script(program, tmp_path, IRLENS_DUMP="d", XLA_FLAGS=flags)
    assert (weights_in(files_of("own")), weights_in(files_of("d"))) == (20, 0)
    assert cli_json("passes", "d")["scope"]["complete"]


def test_a_process_that_dies_leaves_none_in_its_raw_files(tmp_path):
    np.save("weights.npy", WEIGHTS)
    program = """
        import jax, numpy
        rows = jax.NamedSharding(jax.sharding.Mesh(numpy.array(jax.devices()), ("d",)), jax.sharding.PartitionSpec("d"))
        def step(x):
            for _ in range(300):
                x = jax.numpy.sin(x * weights).cumsum()
            return x
        weights = numpy.load("weights.npy")
        jax.jit(step, in_shardings=rows)(numpy.ones(120, "f4"))
    """
    (tmp_path / "program.py").write_text(textwrap.dedent(program))
    variables = environment(IRLENS_DUMP="d", JAX_USE_SHARDY_PARTITIONER=1)
    with subprocess.Popen([sys.executable, "program.py"], env=variables, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not list(tmp_path.glob("d/*/raw/shardy/*/*.mlir")):
            time.sleep(0.005)
        process.kill()
        process.stderr.read()
    assert cli_json("passes", "d")["status"] == "incomplete"
    assert weights_in(files_of("d")) == 0
    # So it is left if the whole job is killed, and irlens's helper with it.
    (raw,) = tmp_path.glob("d/*/raw")
    (raw / "module_0000.jit_step.ir-no-opt.ll").write_text(WEIGHTS.tobytes().hex().upper())
    assert "Delete them before you share" in cli("passes", "d").err
    assert "ir-no-opt.ll" not in irlens.load("d").compiles[0].artifacts


def test_a_replay_has_stand_ins_of_every_type_and_says_so():
    dtypes = ["float32", "bfloat16", "float16", "float8_e4m3fn", "complex64", "bool", "int4", "uint8", "int32"]
    tables = [np.random.default_rng(n).integers(0, 3, (8, 16)).astype(dtype) for n, dtype in enumerate(dtypes)]
    twins = [WEIGHTS, WEIGHTS.copy(), WEIGHTS + 1]
    recorded(lambda x: [*(jnp.where(x[:16] > 0, t, jnp.zeros_like(t)) for t in tables), *(x * w for w in twins)])
    result = cli("replay", "d", "-o", "r", "--level", "final", "--json")
    assert result.json["compiles"][0]["same_ir"] is True
    assert "The replay has stand-ins for" in result.err and "stand-ins" in cli("passes", "r").err


@pytest.mark.one_release
def test_a_replay_says_when_the_stand_ins_changed_its_result():
    recorded(lambda x: x[:4] * jnp.asarray(WEIGHTS)[:4], level="final")
    result = cli("replay", "d", "--level", "final")
    assert "Its final IR differs from the recorded one." in result.out and "record with --constants" in result.err


@pytest.mark.one_release
def test_the_constants_in_an_older_dump_are_still_replayed():
    function = jax.jit(lambda x: x[:4] * jnp.asarray(WEIGHTS)[:4])
    with irlens.trace("d", level="final") as recording:
        lowered = function.lower(X)
        lowered.compile()
    (compile,), fields = recording.compiles, manifest(recording.compiles[0])
    fields["reproducer"]["files"].append("module.mlir")
    (compile.path / "manifest.json").write_text(json.dumps(fields))
    (compile.path / "reproducer/module.mlir").write_text(lowered.as_text(debug_info=True))
    result = cli("replay", "d", "--level", "final", "--json")
    assert (result.json["compiles"][0]["same_ir"], "stand-ins" in result.err) == (True, False)


@pytest.mark.parametrize(("mask", "modes"), [(0o077, {0o400, 0o600, 0o700}), (0o027, {0o440, 0o640, 0o750})])
def test_files_honour_the_umask(mask, modes):
    earlier = os.umask(mask)
    try:
        compile = recorded(lambda x: PROGRAMS["loop"](x) + PROGRAMS["sharded"](x))
    finally:
        os.umask(earlier)
    assert {path.stat().st_mode & 0o777 for path in Path("d").rglob("*")} == modes
    assert {path.stat().st_mode & 0o777 for path in compile.path.glob("*.hlo")} == {min(modes)}
