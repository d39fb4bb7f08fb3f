"""The dialect of Mosaic, which compiles Pallas kernels for TPUs.

`tpu.all_reduce` works on the lanes of one vector, and so is no collective.
"""

from irlens_instrument.ir.core.roles import Roles

DIALECTS = (Roles({"once": "region trace", "allocation": "sem_alloc"}, ("tpu.",)),)

REMOTE_COPY = r"tpu\.enqueue_dma\b.*(?: device_id\(|operandSegmentSizes = array<i32: (?:\d, ){4}1)"
"""A DMA to another device, which counts as a `send`."""

MOSAIC_GPU = "mosaic_gpu.arch_major"
"""An attribute of each module of its sibling for GPUs."""
