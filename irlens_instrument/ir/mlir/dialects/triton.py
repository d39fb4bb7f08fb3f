"""Triton's dialects. `triton_gpu` and `triton_nvidia_gpu` are older names of two of them."""

from irlens_instrument.ir.core.roles import Roles

DIALECTS = (
    Roles(
        {
            "function": "func",
            "call": "call",
            "combiner": "reduce scan map_elementwise",
            "load": "load descriptor_load descriptor_gather experimental_descriptor_load",
            "store": "store descriptor_store descriptor_scatter experimental_descriptor_store",
            "matmul": "dot dot_scaled",
            "move": "bitcast broadcast expand_dims reshape splat trans",
        },
        ("tt.",),
    ),
    Roles(
        {
            "once": "warp_specialize warp_specialize.partitions",
            "branch": "mask",
            "allocation": "local_alloc global_scratch_alloc",
            "load": "async_copy_global_to_local",
            "move": "convert_layout local_load memdesc_reshape memdesc_trans",
        },
        ("ttg.", "triton_gpu."),
    ),
    Roles(
        {
            "allocation": "tmem_alloc",
            "load": "async_tma_copy_global_to_local async_tma_gather",
            "store": "async_tma_copy_local_to_global async_tma_scatter",
            "matmul": "warp_group_dot tc_gen5_mma tc_gen5_mma_scaled",
        },
        ("ttng.", "triton_nvidia_gpu."),
    ),
    Roles(
        {
            "load": "buffer_load buffer_load_to_local async_tdm_copy_global_to_local",
            "store": "buffer_store async_copy_local_to_global async_tdm_copy_local_to_global",
        },
        ("amdg.", "amdgpu."),
    ),
)
