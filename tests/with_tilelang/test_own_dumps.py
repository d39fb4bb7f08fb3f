"""What TileLang writes by itself gives the answers of irlens's own recording."""

import pytest
import tilelang
from tilelang import tvm
from tilelang.tools import lower_trace
from tilelang_gemm import kernel

import irlens
from own_dumps import FORMATS, assert_agree, write_own_dumps
from tilelang_kernels import ON_CPU, increment

pytestmark = pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")


def test_each_format_has_the_passes_and_the_blame_of_a_recording():
    target = tvm.target.Target({"kind": "cuda", "arch": "sm_80"})
    lower_trace.enable(mode="html", trace_dir="trace")
    try:
        with target:
            (recorded,) = write_own_dumps(tvm, lambda: tilelang.lower(kernel(3), target=target))
    finally:
        lower_trace.disable()
    for path, lacking in (FORMATS | {"trace": None}).items():
        (own,) = irlens.load(path).compiles
        assert (own.name, own.compiler) == ("gemm", "tilelang")
        assert_agree(own, recorded, ["gemm", "tvm_storage_sync"], lacking)
    assert "__global__" in own.code["device.cc"].read_text()


def test_the_pass_config_writes_a_dump_that_agrees_too():
    configs = {"tl.enable_dump_ir": True, "tl.dump_ir_path": "own"}
    with irlens.trace() as recording:
        tilelang.compile(increment(), **ON_CPU, pass_configs=configs)
    assert_agree(irlens.load("own").compiles[0], recording.compiles[0], ["store"], "input")
