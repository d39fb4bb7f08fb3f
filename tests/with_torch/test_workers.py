"""The worker processes of `torch.compile`. Inductor writes no kernel without a GPU, so one is handed to its pool."""

from pathlib import Path

from support import cli_json, script

KERNEL = """
import triton
import triton.language as tl
from torch._inductor.runtime import triton_helpers, triton_heuristics
from torch._inductor.runtime.hints import DeviceProperties

triton_helpers.set_driver_to_gpu = lambda: None
H100 = DeviceProperties("cuda", 0, 132, 90, major=9, warp_size=32)
TYPES = {"x": "*fp32", "xnumel": "i32", "XBLOCK": "constexpr"}

@triton_heuristics.pointwise(
    size_hints={"x": 4096},
    filename=__file__,
    triton_meta={"signature": TYPES, "device": H100, "constants": {}, "configs": [{}]},
    inductor_meta={"grid_type": "Grid1D", "kernel_name": "relu", "backend_hash": "test"},
)
@triton.jit
def relu(x, xnumel, XBLOCK: tl.constexpr):
    at = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)
    tl.store(x + at, tl.maximum(tl.load(x + at, at < xnumel), 0), at < xnumel)
"""
PROGRAM = """
from functools import partial
from torch._inductor.async_compile import AsyncCompile, _load_triton_kernel_from_source, _worker_compile_triton

load = partial(_load_triton_kernel_from_source, "relu", open("kernel.txt").read())
kernel, _ = AsyncCompile.process_pool().submit(_worker_compile_triton, load, {}, {}).result()
print(*(each.config.kwargs["XBLOCK"] for each in kernel.compile_results))
"""


def test_a_worker_records_each_config_of_a_kernel(tmp_path):
    Path("kernel.txt").write_text(KERNEL)
    settings = {"TORCHINDUCTOR_CACHE_DIR": tmp_path / "inductor", "TORCHINDUCTOR_COMPILE_THREADS": 2}
    sizes = script(PROGRAM, tmp_path, IRLENS_DUMP="d", **settings).out.split()
    compiles = cli_json("list", "d")["compiles"]
    assert [str(each["config"]["XBLOCK"]) for each in compiles] == sizes and len(sizes) > 1
    assert {(each["name"], each["status"], each["site"]) for each in compiles} == {("relu", "complete", None)}
    assert len(cli_json("passes", "d")["passes"]) > 50
