"""Triton's dialects. `triton_gpu` and `triton_nvidia_gpu` are older names of two of them."""

from irlens_instrument.ir.mlir.dialects.table import Dialect

DIALECTS = (
    Dialect(("tt",), {"function": "func", "call": "call", "combiner": "reduce scan map_elementwise"}),
    Dialect(
        ("ttg", "triton_gpu"),
        {
            "once": "warp_specialize warp_specialize.partitions",
            "branch": "mask",
            "allocation": "local_alloc global_scratch_alloc",
        },
    ),
    Dialect(("ttng", "triton_nvidia_gpu"), {"allocation": "tmem_alloc"}),
)
