"""Record the lowering of a pipelined GEMM for CUDA. No GPU is needed. Usage: tilelang_gemm.py [DIR]."""

import sys

import tilelang
import tilelang.language as T
from tilelang import tvm

import irlens

SHAPE = (256, 256)


@T.prim_func
def gemm(A: T.Tensor(SHAPE, "float16"), B: T.Tensor(SHAPE, "float16"), C: T.Tensor(SHAPE, "float16")) -> None:
    # Each parameter needs a T.Tensor of its own: one that is shared makes them one buffer.
    with T.Kernel(4, 4, threads=128) as (column, row):
        a_tile = T.alloc_shared((64, 32), "float16")
        b_tile = T.alloc_shared((32, 64), "float16")
        total = T.alloc_fragment((64, 64), "float32")
        T.clear(total)
        for k in T.Pipelined(8, num_stages=2):
            T.copy(A[row * 64, k * 32], a_tile)
            T.copy(B[k * 32, column * 64], b_tile)
            T.gemm(a_tile, b_tile, total)
        T.copy(total, C[row * 64, column * 64])


target = tvm.target.Target({"kind": "cuda", "arch": "sm_80"})
with irlens.trace(sys.argv[1] if len(sys.argv) > 1 else None) as recording, target:
    tilelang.lower(gemm, target=target)

for step in recording.compiles[0].passes:
    if step.status == "changed":
        print(f"{step.index:>3} {step.name}: {step.summary}")
