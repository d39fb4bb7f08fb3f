"""Recording a kernel that came from a cache: a jitted function's, an autotuner's, or TileLang's own.

The cache answers, so the program runs what it would have run. The `PrimFunc` that the kernel holds is then lowered
once more, only to be recorded. None of the program's Python runs for that.
"""

from __future__ import annotations

from typing import Any

from irlens.plugin import Block, was_warned
from irlens_tilelang import compiles, internals


def is_new(block: Block, kernel: Any) -> bool:
    """True the first time that a block sees a kernel."""
    is_first = kernel not in block.dumps
    block.dumps.setdefault(kernel, None)
    return is_first


def record(block: Block, kernel: Any, pass_configs: dict[str, Any] | None = None, func: Any = None) -> None:
    """`pass_configs` are added to the kernel's own. `func` equals its own, and has the caller's source lines."""
    func = kernel.prim_func if func is None else func
    count = compiles.Count()
    if block.settings.bypasses_caches():
        _lower_again(func, kernel, pass_configs)
    else:
        compiles.record_hit(block, func, kernel)
    block.dumps[kernel] = count.writer


def _lower_again(func: Any, kernel: Any, pass_configs: dict[str, Any] | None) -> None:
    pass_configs = {**(kernel.pass_configs or {}), **(pass_configs or {})}
    try:
        with compiles.known(cache_bypassed=True, source=kernel.get_kernel_source()):
            internals.lower_again(func, kernel, kernel.out_idx, pass_configs, kernel.compile_flags)
    except Exception:
        # A full disk fails the device's compiler too, and has had its warning.
        if not was_warned("write-failed"):
            raise
