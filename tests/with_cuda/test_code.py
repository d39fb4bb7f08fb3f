"""The registers of XLA's kernels against what an H100's profiler saw, and the code of a fresh compile."""

import re
import shutil
from pathlib import Path

import pytest

import irlens
from described_gpu import run
from h100_profiles import launches_in, unpacked
from support import ROOT, cli, cli_json

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")]

FEWEST_SHOWN = 16
"""The profiler never shows fewer registers."""


def test_the_registers_and_the_shared_memory_are_those_of_the_profile(dump, tmp_path):
    recording = irlens.load(dump("h100_mixed"))
    thunks = recording.compiles[0].artifacts["thunk_sequence.txt"].read_text()
    launches = launches_in(unpacked(tmp_path) / "mixed/no_graphs_profile")
    own = {launch.kernel: launch for launch in launches if f" {launch.kernel} grid:" in thunks}
    for ran in own.values():
        (kernel,) = recording.why(ran.op).to_json()["code"]["kernels"]
        assert max(kernel["registers"], FEWEST_SHOWN) == ran.registers, ran
        assert kernel["shared_bytes"] == ran.static_shared_bytes + ran.dynamic_shared_bytes, ran
    assert len(own) > 25 and any(launch.static_shared_bytes for launch in own.values())


def test_code_that_ptxas_refuses_has_no_registers(dump):
    for path in Path(shutil.copytree(dump("h100_scan"), "d")).glob("*/artifacts/*.ptx"):
        path.write_text(path.read_text().replace(".version 9.0", ".version 99.0"))
    assert re.search(
        r"registers +unknown, since this machine's ptxas is too old: .*99\.0", cli("why", "d", "loop_add_fusion").out
    )


def test_a_fresh_compile_gives_each_kernel_as_ptx_and_as_llvm_ir(tmp_path):
    run("compiled(lambda x: (jnp.tanh(x).sum(0), jnp.cumsum(x, 1)), array((256, 256)))", tmp_path, IRLENS_DUMP="d")
    fusions = re.findall(r"%(\S+) = .* fusion\(", cli("show", "d").out)
    for name in fusions:
        (kernel,) = cli_json("why", "d", name)["code"]["kernels"]
        assert kernel["registers"] > 0
        assert re.findall(r"\.entry (\w+)", cli("show", "d", name, "--code").out) == [kernel["name"]]
        assert re.findall(r"define .*?@(\w+)", cli("show", "d", name, "--code", "llvm").out) == [kernel["name"]]
    assert len(fusions) > 1


def test_registers_are_unknown_if_an_option_changed_the_assembler(tmp_path):
    program = "compiled(jnp.tanh, array((256, 256)), xla_gpu_disable_gpuasm_optimizations=True)"
    run(program, tmp_path, IRLENS_DUMP="d")
    name = re.search(r"%(\S+) = .* fusion\(", cli("show", "d").out)[1]
    assert "unknown, since it was assembled with xla_gpu_disable_gpuasm_optimizations" in cli("why", "d", name).out


def test_a_pallas_kernel_and_its_call_point_to_the_one_that_has_the_code(tmp_path):
    program = """
        from pallas_kernels import on_mosaic_gpu, on_triton
        with jax.sharding.use_abstract_mesh(array(()).sharding.mesh.abstract_mesh):
            step = lambda a, b, x: (on_triton(a, b), on_mosaic_gpu(x))
            compiled(step, array((256, 128)), array((128, 128)), array((256,)))
    """
    run(program, tmp_path, PYTHONPATH=ROOT / "tests", IRLENS_DUMP="d", IRLENS_KERNELS="add_one")
    call = re.search(r"%(\S+) = .* custom-call\(.*mosaic_gpu", cli("show", "d").out)[1]
    advice = re.search(r"ask with `(.*)`", cli("show", "d", call, "--code").out)[1]
    assert ".entry add_one" in cli("show", "d", *advice.split()).out
    advice = re.search(r"`irlens (.*)`", cli("show", "d", "--module", "product", "--code", code=2).err)[1]
    assert ".entry product(" in cli(*advice.split()).out
