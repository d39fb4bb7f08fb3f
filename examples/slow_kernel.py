"""A Triton matmul that loses its asynchronous copies to one argument. It needs no GPU.

Run it, then: irlens cost, irlens check, irlens why slow_kernel.py:20 --module 2
"""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import irlens


@triton.jit
def matmul(a, b, out, depth, stride):
    rows, columns = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
    inner = tl.arange(0, 32)
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, depth, 32):
        left = tl.load(a + rows * stride + start + inner[None, :])
        right = tl.load(b + (start + inner[:, None]) * 64 + columns)
        total = tl.dot(left, right, total)
    tl.store(out + rows * 64 + columns, total)


types = {"a": "*fp16", "b": "*fp16", "out": "*fp32", "depth": "i32", "stride": "i32"}
with irlens.trace() as recording:
    # A launch finds out by itself which arguments are multiples of 16. The second time, the stride is none.
    for count in (5, 4):
        multiples = {(index,): [["tt.divisibility", 16]] for index in range(count)}
        triton.compile(ASTSource(matmul, types, {}, multiples), target=GPUTarget("cuda", 90, 32))

print(irlens.compare(*recording.compiles))
