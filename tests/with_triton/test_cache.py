"""`list` on Triton's own cache, which has no signatures."""

import os

import triton
import triton_no_driver

from support import cli_json, line_of


def test_the_block_the_options_and_the_divisibility_are_named(tmp_path):
    triton.runtime.driver.set_active(triton_no_driver.Driver("sm_90"))
    double = triton.jit(triton_no_driver.double.fn)
    dated = set()
    for time, (count, block, warps) in enumerate([(16, 64, 4), (16, 128, 4), (16, 128, 2), (17, 128, 2)]):
        double[(1,)](triton_no_driver.Tensor(), count, BLOCK=block, num_warps=warps)
        # Only the times give their order, and a file system's clock may be coarse.
        (folder,) = {path.parent for path in tmp_path.glob("cache/*/*.ttir")} - dated
        os.utime(folder, (time, time))
        dated.add(folder)
    line = os.path.basename(line_of(double.fn, "tl.arange"))
    assert [compile["recompiled_because"] for compile in cli_json("list", "cache")["compiles"]] == [
        [],
        [f"block at {line}: 64 -> 128"],
        ["num_warps: 4 -> 2"],
        ["count: i32 {tt.divisibility = 16 : i32} -> i32"],
    ]
