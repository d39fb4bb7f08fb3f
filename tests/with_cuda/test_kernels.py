"""The passes of Pallas kernels and of XLA's own, from XLA's real GPU compiler."""

import os

import pytest

import irlens
from described_gpu import run
from irlens_instrument.analysis.scope import of_text
from irlens_instrument.compilers.xla.pallas import kernel_ir
from irlens_instrument.dumps.inputs import open_recording
from pallas_kernels import add_one, product
from support import ROOT, cli, cli_json, line_of

pytestmark = pytest.mark.slow

PROGRAM = """
import hashlib, warnings
from pallas_kernels import on_mosaic_gpu, on_triton

warnings.simplefilter("ignore", DeprecationWarning)

def step(a, b, x):
    return jax.nn.softmax(on_triton(a, b)), on_mosaic_gpu(on_mosaic_gpu(x) * 2)

with jax.sharding.use_abstract_mesh(array(()).sharding.mesh.abstract_mesh):
    executable = compiled(step, array((256, 128)), array((128, 128)), array((256,)))
print(hashlib.sha256(executable.as_text().encode()).hexdigest())
"""


def run_step(directory, **variables):
    (directory / "mosaic").mkdir()
    flags = "--xla_dump_to=xla --xla_dump_emitter_re=xtile-to-triton"
    return run(PROGRAM, directory, PYTHONPATH=ROOT / "tests", XLA_FLAGS=flags, MOSAIC_GPU_DUMP_TO="mosaic", **variables)


@pytest.fixture(scope="module")
def asked(tmp_path_factory):
    directory = tmp_path_factory.mktemp("asked")
    return directory, run_step(directory, IRLENS_DUMP="d", IRLENS_KERNELS="*")


def test_each_kernel_has_its_op_its_passes_and_ir_that_is_read_whole(asked):
    recording = open_recording(asked[0] / "d")
    parent, *children = (listing.open() for listing in recording.listings)
    kinds = {child.name.split("_")[0]: child.compiler for child in children}
    assert kinds == {"product": "triton", "add": "mosaic-gpu", "triton": "triton", "loop": "xla-emitter"}
    assert len(children) == 4
    for child in children:
        assert child.status == "complete" and len(child.passes) > 20
        assert f"%{child.parent.op} = " in parent.passes[-1].after.text()
        assert all(of_text(step.after).complete for step in (*child.passes[::20], child.passes[-1]))
    # XLA's thunks are an oracle for the one grid. Mosaic GPU reverses the axes of the other.
    assert "product grid: [4, 1, 1]" in parent.artifacts["thunk_sequence.txt"].read_text()
    grids = [kernel_ir(parent, child.parent.op).grid for child in children[:2]]
    assert grids == [child.invocation.grid for child in children[:2]] == [(4, 1, 1), (2, 3, 1)]


def test_a_line_is_followed_through_the_passes_of_its_kernel(asked):
    dump = asked[0] / "d"
    assert "wgmma" in cli("why", dump, line_of(product, "tanh"), "--module", "product").out
    assert cli_json("why", dump, line_of(add_one, "+ 1"), "--module", "add_one")["became"]["llvm.fadd"] == 1
    assert "ttg.convert_layout" in cli("diff", dump, "tritongpu-coalesce", "--module", "product").out
    assert cli_json("check", dump, "--max-compiles", 1)["scope"]["compiles"] == ["jit_step"]


def test_the_program_and_its_own_dumps_are_as_without_irlens(asked, tmp_path):
    directory, told = asked
    for name in ("xla", "mosaic"):
        os.rename(directory / name, tmp_path / name)
    plain = run_step(directory)
    assert plain.out == told.out
    # Abseil varies the spaces in its messages on purpose.
    assert plain.err.split() == told.err.partition("irlens: recorded.")[0].split()
    # XLA writes that log whenever it dumps passes.
    assert {*os.listdir(directory / "xla"), "module_0001.jit_step.priority_fusion_dump.txt"} == {
        *os.listdir(tmp_path / "xla")
    }
    assert sorted(os.listdir(directory / "mosaic")) == sorted(os.listdir(tmp_path / "mosaic"))
    (child,) = (compile for compile in irlens.load(directory / "d").compiles if compile.name == "add_one")
    assert child.code["kernel.ptx"].read_text() in [path.read_text() for path in (directory / "mosaic").glob("*.ptx")]


def test_unasked_only_mosaic_gpu_has_passes_and_the_advice_gives_the_others(tmp_path, monkeypatch):
    run_step(tmp_path, IRLENS_DUMP="d")
    _, triton, mosaic = irlens.load("d").compiles
    assert not triton.passes and mosaic.passes
    assert "IRLENS_KERNELS=product" in cli("passes", "d", "--module", "product").err
    monkeypatch.setenv("IRLENS_KERNELS", "product")
    monkeypatch.delenv("JAX_PLATFORMS")
    cli("replay", "d", "-o", "again")
    _, triton, _ = irlens.load("again").compiles
    assert triton.passes and triton.parent.name == "jit_step"
