"""What `irlens bisect` tries on XLA that is no pass."""

from __future__ import annotations

import platform
from typing import Any

from irlens.plugin import Setting, command

PRECISION = "jax_default_matmul_precision"
ROUNDING = "xla_allow_excess_precision"

_PRECISION_VARIABLE = "JAX_DEFAULT_MATMUL_PRECISION"
# An x86 without FMA instructions cannot fuse a multiplication into an addition.
_NO_FMA = {"xla_cpu_max_isa": "AVX"} if platform.machine().lower() in ("x86_64", "amd64") else {}
FLAGS: dict[str, dict[str, Any]] = {
    "xla_gpu_autotune_level": {"xla_gpu_autotune_level": 0},
    "xla_gpu_enable_command_buffer": {"xla_gpu_enable_command_buffer": ""},
    "xla_gpu_deterministic_ops": {"xla_gpu_deterministic_ops": True},
    ROUNDING: {ROUNDING: False, **_NO_FMA},
}


def _words(name: str) -> str:
    flags = FLAGS[name].items()
    return " ".join(f"--{flag}={str(value).lower() if isinstance(value, bool) else value}" for flag, value in flags)


def _of_flags(name: str, title: str, meaning: str) -> dict[str, Setting]:
    return {name: Setting(title, meaning, additions={"XLA_FLAGS": _words(name)})}


SETTINGS = {
    PRECISION: Setting(
        "the highest matmul precision",
        "By default a GPU multiplies f32 matrices in TF32, which keeps 10 bits of each mantissa.",
        variables={_PRECISION_VARIABLE: "highest"},
        ops=("dot", "convolution"),
    ),
    **_of_flags(
        "xla_gpu_autotune_level",
        "autotuning off",
        "The autotuner picks kernels by their speed, and they round differently.",
    ),
    **_of_flags("xla_gpu_enable_command_buffer", "command buffers off", "They run the same kernels as CUDA graphs."),
    **_of_flags(
        "xla_gpu_deterministic_ops",
        "deterministic ops",
        "Otherwise a scatter may add in any order, and the autotuner may choose other kernels in each compile.",
    ),
}
EXACT_ROUNDING = _of_flags(
    ROUNDING,
    "each op rounded by itself",
    "A fused kernel keeps more bits between its ops, and may multiply and add in one step.",
)


def workaround(name: str) -> str:
    if name == PRECISION:
        return f"set {_PRECISION_VARIABLE}=highest, or pass precision='highest' to the ops that need it."
    return f"add {command(*_words(name).split())} to XLA_FLAGS, or pass compiler_options={FLAGS[name]!r} to jax.jit."
