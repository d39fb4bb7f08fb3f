"""The peak rates of a GPU, from XLA's description of it."""

from __future__ import annotations

import re
from contextlib import suppress

from irlens_instrument.compilers.xla import textproto
from irlens_instrument.compilers.xla.textproto import Message
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.text import read_text
from irlens_instrument.errors import InputError
from irlens_instrument.ir.cost.device import F8, IN_F32, IN_TF32, Device, matrix_rates, named

# By XLA's PrimitiveType. On NVIDIA's matrix units, f32 stands for TF32.
_TYPES = {2: "s8", 6: "u8", 10: "f16", 11: "tf32", 12: "f64", 16: "bf16", 21: "s4", 22: "u4", 32: "f4e2m1fn"}
_TYPES |= dict(zip((19, 28, 20, 23, 29, 24, 25), F8.split(), strict=True))
_ON_GPU = ("__cublas$", "__cudnn$", "__triton")


def device(compile: Compile) -> Device | None:
    found = _described(compile) or named(compile.configuration.target) or _implied(compile)
    if found and compile.configuration.environment.get("NVIDIA_TF32_OVERRIDE") == "0":
        # It switches TF32 off in NVIDIA's libraries, but not in Triton's kernels.
        return found._replace(without_tf32=("cuBLAS", "cuDNN"))
    return found


def _described(compile: Compile) -> Device | None:
    files = (path for name, path in compile.artifacts.items() if "gpu_target_config.pbtxt" in name)
    with suppress(InputError, LookupError, ValueError, TypeError, AttributeError):
        if path := next(files, None):
            return _device(textproto.parse(read_text(path)))
    return None


def _device(description: Message) -> Device:
    gpu: Message = description["gpu_device_info"][0]
    cores, clock = _number(gpu, "core_count"), _number(gpu, "clock_rate_ghz") * 1e9
    architecture = _architecture(gpu)
    rates = matrix_rates(architecture, cores * clock)
    is_amd = architecture.startswith("gfx")
    for entry in gpu.get("matrix_unit_description", [{}])[0].get("rate_infos", ()):
        unit, precision = entry["value"][0], _TYPES.get(int(entry["key"][0]))
        per_clock = _number(unit, "units_per_core") * _number(unit, "ops_per_clock")
        if precision and (precision != "tf32" or not is_amd):
            rates[precision] = 2 * cores * per_clock * _number(unit, "clock_rate_ghz") * 1e9
    names = description.get("device_description_str", ())
    return Device(
        next((textproto.string_bytes(name).decode(errors="replace") for name in names), architecture),
        {precision: rate for precision, rate in rates.items() if rate},
        2 * cores * _number(gpu, "fpus_per_core") * clock or None,
        _number(gpu, "memory_bandwidth") or None,
        int(_number(gpu, "l2_cache_size")) or None,
        IN_TF32 if "tf32" in rates or re.fullmatch(r"sm_(?:[89]\d|\d\d\d)", architecture) else IN_F32,
        memory_bytes=int(_number(gpu, "device_memory_size")) or None,
    )


def _architecture(gpu: Message) -> str:
    if "rocm_compute_capability" in gpu:
        return str(gpu["rocm_compute_capability"][0]["gcn_arch_name"][0]).strip('"').partition(":")[0]
    capability = gpu.get("cuda_compute_capability", [{}])[0]
    return f"sm_{_number(capability, 'major'):.0f}{_number(capability, 'minor'):.0f}" if capability else ""


def _number(fields: Message, name: str) -> float:
    """0 if it is missing or out of all reason."""
    number = float(fields.get(name, [0])[0])
    return number if 1e-3 < number < 1e18 else 0


def _implied(compile: Compile) -> Device | None:
    """HLO alone does not name its device, but shows whether that is a GPU. Nearly all that XLA supports have TF32."""
    last = next((step.after for step in reversed(compile.passes) if step.after), compile.frontend)
    return Device(f32_modes=IN_TF32) if any(mark in module_of(last).text for mark in _ON_GPU) else None
