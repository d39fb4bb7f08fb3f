"""Starting JAX with the devices that a recorded compile had, or with a description of them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from importlib import metadata
from typing import Any

import jax

from irlens.plugin import InputError, counted, describe, xla_dump
from irlens_xla.backend import GPU_PLATFORMS

DESCRIPTION_FLAG = "xla_gpu_target_config_filename"

_MOST = 1 << 14


def devices_for(facts: Mapping[str, Any], count: int, gpu_description: str | None) -> list[Any]:
    """`count` devices of the recorded platform. JAX must not have started."""
    platform, local, cores = facts.get("platform"), facts.get("local_devices"), facts.get("cores")
    if not all(isinstance(number, int) and 0 <= number <= _MOST for number in (count, local, cores)):
        raise InputError("its numbers of devices and cores are damaged. Copy or record the dump again.")
    if platform == "cpu":
        os.environ["PJRT_NPROC"] = os.environ["NPROC"] = str(cores)
        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_num_cpu_devices", max(count, facts["local_devices"]))
        return list(jax.devices()[:count])
    is_gpu = platform in GPU_PLATFORMS
    # A process that is training may hold the GPU, and a compile needs little of its memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # That check fails where there is no driver, and the plugin is then not loaded at all.
    os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
    jax.config.update("jax_platforms", ",".join([*(_gpu_plugins() if is_gpu else [str(platform)]), "cpu"]))
    present = _present("gpu" if is_gpu else str(platform))
    if len(present) >= count and (gpu_description is None or f'"{present[0].device_kind}"' in gpu_description):
        return present[:count]
    kind = "GPU" if is_gpu else f"{platform} device"
    found = f"{len(present)} x {present[0].device_kind}" if present else "none"
    lack = f"it was compiled for {counted(count, kind)}, and JAX finds {found} here"
    if not is_gpu or (gpu_description and 'platform_name: "CUDA"' not in gpu_description):
        raise InputError(f"{lack}. Replay it on such a machine.")
    return _described_gpus(count, gpu_description, lack)


def _gpu_plugins() -> list[str]:
    installed = " ".join(entry.name for entry in metadata.entry_points(group="jax_plugins"))
    return [platform for platform in ("cuda", "rocm") if platform in installed]


def _present(platform: str) -> list[Any]:
    try:
        return list(jax.local_devices(backend=platform))
    except RuntimeError:
        return []


def _described_gpus(count: int, description: str | None, lack: str) -> list[Any]:
    from jax.experimental import topologies

    if "cuda" not in _gpu_plugins():
        raise InputError(
            f"{lack}. JAX's CUDA plugin can compile without a GPU, and is missing: "
            f"pip install 'jax[cuda12]=={jax.__version__}'."
        )
    if description is None:
        raise InputError(
            f"{lack}. The dump lacks XLA's description of the GPU. Replay it on such a machine, or give the "
            f"{xla_dump.DESCRIPTION} of another recording with --flag {DESCRIPTION_FLAG}=FILE."
        )
    try:
        topology = topologies.get_topology_desc("", "cuda", topology=f"1x1x{count}", target_config=description)
    except (RuntimeError, NotImplementedError) as error:
        raise InputError(f"{lack}. The CUDA plugin cannot compile without one: {describe(error)}") from error
    return list(topology.devices)
