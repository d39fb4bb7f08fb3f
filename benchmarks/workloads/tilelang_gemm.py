"""Lower a pipelined TileLang GEMM for CUDA; no GPU is needed. Prints the lowering time.

Usage: tilelang_gemm.py [STAGES] [ARCH], by default 3 and sm_80.
"""

import sys
import time

import tilelang
import tilelang.language as T
from tilelang import tvm

SIZE, TILE, DEPTH = 1024, 128, 32


def kernel(stages):
    @T.prim_func
    def gemm(
        A: T.Tensor((SIZE, SIZE), "float16"), B: T.Tensor((SIZE, SIZE), "float16"), C: T.Tensor((SIZE, SIZE), "float16")
    ):
        with T.Kernel(SIZE // TILE, SIZE // TILE, threads=128) as (column, row):
            a_tile = T.alloc_shared((TILE, DEPTH), "float16")
            b_tile = T.alloc_shared((DEPTH, TILE), "float16")
            total = T.alloc_fragment((TILE, TILE), "float32")
            T.clear(total)
            for k in T.Pipelined(SIZE // DEPTH, num_stages=stages):
                T.copy(A[row * TILE, k * DEPTH], a_tile)
                T.copy(B[k * DEPTH, column * TILE], b_tile)
                T.gemm(a_tile, b_tile, total)
            T.copy(total, C[row * TILE, column * TILE])

    return gemm


if __name__ == "__main__":
    function = kernel(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
    target = tvm.target.Target({"kind": "cuda", "arch": sys.argv[2] if len(sys.argv) > 2 else "sm_80"})
    start = time.perf_counter()
    with target:
        tilelang.lower(function, target=target)
    print(f"{time.perf_counter() - start:.3f}")
