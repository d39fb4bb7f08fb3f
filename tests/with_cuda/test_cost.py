"""The cost of programs that XLA's real GPU compiler has compiled."""

import pytest

from described_gpu import run
from support import ROOT, cli, cli_json

pytestmark = pytest.mark.slow

PROGRAM = """
import warnings
from pallas_kernels import on_mosaic_gpu, on_triton

warnings.simplefilter("ignore", DeprecationWarning)

def precisions(a):
    asked = ["default", "highest", "BF16_BF16_F32"]
    return [jnp.dot(a + number, a, precision=precision) for number, precision in enumerate(asked)]

def kernels(a, b, x):
    return on_triton(a, b), on_mosaic_gpu(x)

with irlens.trace("precisions", level="final"):
    compiled(precisions, array((512, 512)))
with irlens.trace("kernels", level="final"), jax.sharding.use_abstract_mesh(array(()).sharding.mesh.abstract_mesh):
    compiled(kernels, array((256, 128)), array((128, 128)), array((256,)))
"""


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cost")
    run(PROGRAM, directory, PYTHONPATH=ROOT / "tests")
    return directory


def test_a_matmul_has_the_precision_that_its_code_multiplies_in(compiled):
    dump = compiled / "precisions"
    matmuls = {op["precision"]: op for op in cli_json("cost", dump)["ops"] if op["kind"] == "matmul"}
    assert set(matmuls) == {"tf32", "f32", "bf16"}
    assert matmuls["f32"]["floor_seconds"] == pytest.approx(2 * 512**3 / 66.9e12, rel=0.01)
    generated = {precision: op for precision, op in matmuls.items() if op["kernel"]}
    for precision, op in generated.items():
        code = cli("show", dump, op["name"], "--code").out
        assert (f".{precision}.{precision}" in code) if precision != "f32" else "mma" not in code
    assert generated


def test_a_pallas_call_costs_what_its_kernel_does_over_its_grid(compiled):
    dump = compiled / "kernels"
    found = cli_json("cost", dump)
    product, increment = found["ops"]
    assert (product["kind"], product["precision"]) == ("matmul", "tf32")
    assert (product["flops"], product["bytes"]) == (2 * 256 * 128 * 128, 4 * (2 * 256 + 128) * 128)
    # Each of its six blocks adds one to the whole array.
    assert (increment["flops"], increment["bytes"]) == (6 * 256, 2 * 256 * 4)
    child = cli_json("cost", dump, "--module", "product")
    assert (child["unit"], child["total"]["flops"]) == ("one launch of 4 programs", product["flops"])
    assert found["bounds"]["flops"] == child["bounds"]["flops"] == "exact"
    assert found["bounds"]["bytes"] == child["bounds"]["bytes"] == "at most"
    assert child["device"] == found["device"] and child["total"]["floor_seconds"]
    assert "is in a kernel of jit_kernels" in cli("why", dump, child["lines"][0]["source"]).out
