"""PyTorch's private interfaces that hold no graph. Checked on torch 2.11, 2.13 and 2.16, as are the adapter's hooks."""

from __future__ import annotations

import os
import re
import sys
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import torch

from irlens.plugin import concealed, find, frames

_ALWAYS_SHOWN = (
    *("max_autotune", "emulate_precision_casts", "fallback_random", "layout_optimization", "freezing", "cpp_wrapper"),
    *("pattern_matcher", "disabled_passes", "coordinate_descent_tuning", "triton.cudagraphs"),
)
"""A variable can set these, and PyTorch then takes that value for the default."""
_PROPERTIES = (
    *("name", "multi_processor_count", "clock_rate", "memory_clock_rate", "memory_bus_width", "L2_cache_size"),
    "total_memory",
)


def compile_id() -> object:
    """That of the function which Dynamo is compiling on this thread."""
    return torch._guards.CompileContext.current_compile_id()


def forbids_breaks() -> bool:
    """Whether that function has `fullgraph=True`."""
    return any(frame.f_code.co_name == "_compile" and frame.f_locals.get("one_graph") for frame in frames())


def current_lowering() -> Any:
    return find("torch._inductor.virtualized:V").graph


def rank_and_size() -> tuple[int, int]:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    rank, size = (os.environ.get(name, "") for name in ("RANK", "WORLD_SIZE"))
    return (int(rank), int(size)) if rank.isdecimal() and size.isdecimal() else (0, 1)


def is_restart(error: BaseException) -> bool:
    """Dynamo throws the graph away, and traces the function again."""
    return isinstance(error, find("torch._dynamo.exc:RestartAnalysis"))


def cause_of(error: BaseException) -> BaseException:
    inner = getattr(error, "inner_exception", None)
    return cause_of(inner) if isinstance(inner, BaseException) else error


def backend_name(output_graph: Any) -> str:
    backend = output_graph.compiler_fn
    return str(getattr(backend, "compiler_name", None) or getattr(backend, "__name__", type(backend).__name__))


def use_backend(output_graph: Any, name: str) -> None:
    output_graph.compiler_fn = torch._dynamo.lookup_backend(name)


def inductor_config() -> Any:
    return find("torch._inductor.config")


def configured(options: dict[str, object]) -> AbstractContextManager[object]:
    patch: AbstractContextManager[object] = inductor_config().patch(options)
    return patch


def options() -> dict[str, object]:
    config = inductor_config()
    changed = re.findall(r"(?m)^torch\._inductor\.config\.([\w.]++) = (.{1,200})$", config.codegen_config())
    # An option that was ever set is listed, whatever its value.
    defaults = {name: repr(entry.default) for name, entry in config._config.items()}
    found: dict[str, object] = {name: concealed(value, name) for name, value in changed if value != defaults.get(name)}
    found |= {name: find(f"torch._inductor.config:{name}") for name in _ALWAYS_SHOWN}
    return found | {"float32_matmul_precision": matmul_precision()}


def matmul_precision() -> str:
    """`get_float32_matmul_precision` raises in a program that uses the newer setting."""
    return "high" if torch.backends.cuda.matmul.fp32_precision == "tf32" else "highest"


def gpu_properties(index: int | None) -> dict[str, object] | None:
    """None if asking would start CUDA."""
    if not torch.cuda.is_initialized():
        return None
    gpu = torch.cuda.get_device_properties(index)
    architecture = gpu.gcnArchName.partition(":")[0] if torch.version.hip else f"sm_{gpu.major}{gpu.minor}"
    return {"architecture": architecture, **{name: getattr(gpu, name, None) for name in _PROPERTIES}}


def pass_name(slot: str, function: Any) -> str:
    """PyTorch names a custom pass after its config, and gives one of those names to a pass of its own too."""
    while isinstance(function, partial):
        function = function.func
    if "custom" not in slot:
        return slot
    name = str(getattr(function, "__name__", type(function).__name__))
    if str(getattr(function, "__module__", "")).startswith("torch.") and name == "group_batch_fusion_passes":
        return name
    return f"{slot}.{name}" if name.isidentifier() else slot
