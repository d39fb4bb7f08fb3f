"""Small kernels for the tests of TileLang."""

import tilelang.language as T

SM_80 = {"kind": "cuda", "arch": "sm_80"}
ON_CPU = {"target": "c", "execution_backend": "cython"}


def increment(size=16):
    @T.prim_func
    def increment(A: T.Tensor((size,), "float32"), B: T.Tensor((size,), "float32")):
        with T.Kernel(1):
            for i in T.serial(size):
                B[i] = A[i] + 1

    return increment


def reverse(block=256, threads=64):
    @T.prim_func
    def reverse(A: T.Tensor((1024,), "float32"), B: T.Tensor((1024,), "float32")):
        with T.Kernel(1024 // block, threads=threads) as x:
            tile = T.alloc_shared((block,), "float32")
            T.copy(A[x * block], tile)
            for i in T.Parallel(block):
                B[x * block + i] = tile[block - 1 - i]

    return reverse


def rejected():
    @T.prim_func
    def bad(A: T.Tensor((16, 16), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(16):
                for j in T.Pipelined(16, num_stages=2):
                    A[i, j] = 0

    return bad
