"""What the summary says of a GPU, held against XLA's real GPU compiler."""

import pytest

from described_gpu import run
from support import cli_json

pytestmark = pytest.mark.slow

PROGRAM = """
def descend(w, x):
    return w - jax.grad(lambda w: jnp.tanh(x @ w).sum())(w)

def along_columns(x):
    return jnp.fft.irfft(jnp.fft.rfft(x, axis=0) ** 2, axis=0)

def along_rows(x):
    return jnp.fft.irfft(jnp.fft.rfft(x, axis=1) ** 2, axis=1)

for name, devices in [("cpu", jax.devices("cpu")[:4]), ("gpu", gpus)]:
    rows = NamedSharding(Mesh(np.array(devices), ("d",)), P("d"))
    arguments = [jax.ShapeDtypeStruct((size, 256), jnp.float32, sharding=rows) for size in (256, 8192)]
    with irlens.trace(name, level="final"):
        jax.jit(descend, out_shardings=rows).lower(*arguments).compile()
for function in (along_columns, along_rows):
    with irlens.trace(function.__name__, level="final"):
        compiled(function, array((1024, 1024)))
"""


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    directory = tmp_path_factory.mktemp("hints")
    run(PROGRAM, directory)
    return directory


def test_the_all_reduce_that_is_called_an_artefact_is_a_reduce_scatter_on_a_gpu(compiled):
    on_cpu, on_gpu = (cli_json("summary", compiled / name) for name in ("cpu", "gpu"))
    assert "reduce-scatter" in on_cpu["findings"][0]["caveat"]
    assert on_gpu["findings"] == []
    assert "reduce-scatter" in [line["op"] for line in on_gpu["compiles"][0]["communication"]["lines"]]


def test_the_copies_that_a_gpu_adds_for_a_layout_go_with_the_other_order_of_axes(compiled):
    before, after = (cli_json("summary", compiled / name) for name in ("along_columns", "along_rows"))
    (hint,) = before["hints"]
    assert (hint["rule"], hint["caveat"], after["hints"]) == ("layout-copies", None, [])
    assert before["compiles"][0]["cost"]["bytes"] - after["compiles"][0]["cost"]["bytes"] > hint["bytes"] / 2
