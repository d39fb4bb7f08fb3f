"""JAX's versions, devices and variables, for the manifest."""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import Any

import jax
import jaxlib

from irlens.plugin import Header, environment
from irlens_xla import internals

GPU_PLATFORMS = ("gpu", "cuda", "rocm")

_VARIABLES = (
    "XLA_FLAGS",
    "LIBTPU_INIT_ARGS",
    "JAX_DEFAULT_MATMUL_PRECISION",
    "JAX_DISABLE_MOST_OPTIMIZATIONS",
    "JAX_ENABLE_PGLE",
    "JAX_ENABLE_X64",
    "JAX_OPTIMIZATION_LEVEL",
    "JAX_USE_SHARDY_PARTITIONER",
    "NVIDIA_TF32_OVERRIDE",
)
_PLUGINS = [f"jax-{kind}-{part}" for kind in ("cuda12", "cuda13", "rocm7") for part in ("plugin", "pjrt")]
_DEVICE_COMPILERS = ["libtpu", "nvidia-cuda-nvcc", "nvidia-cuda-nvcc-cu12"]


def describe_backend(header: Header, backend: Any, devices: Any) -> None:
    """`backend` or `devices` is None if JAX has renamed that argument."""
    header.environment = environment(*_VARIABLES)
    header.versions = {"jax": jax.__version__, "jaxlib": jaxlib.__version__}
    if backend is not None and backend.platform != "cpu":
        header.versions |= _plugins()
        # With no device there is no driver whose version this could be.
        if not internals.only_compiles(backend):
            header.versions["platform"] = " ".join(backend.platform_version.split())
    if backend is not None and devices:
        header.target = f"{backend.platform}: {len(devices)} x {devices[0].device_kind}"


def is_gpu(backend: Any) -> bool:
    return backend is not None and backend.platform in GPU_PLATFORMS


@cache
def _plugins() -> dict[str, str]:
    versions = {}
    for package in _PLUGINS + _DEVICE_COMPILERS:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
