"""Compiling Mosaic GPU's kernels once more, in a process of their own, to see their passes.

Mosaic GPU logs them only under `MOSAIC_GPU_DUMP_TO`. In the program's process that would apply to all threads, change
the flags of ptxas that the executable holds, and print a complaint wherever `nvdisasm` is missing.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from irlens.plugin import xla_dump

_CALL = "call.mlir"
_MOST_SECONDS = 120
_NOT_INHERITED = ("IRLENS_", "_IRLENS_", "XLA_FLAGS", "MOSAIC_GPU_DUMP_", "JAX_DUMP_")


class MosaicPasses:
    """It runs beside the program's compile, and sees no GPU."""

    def __init__(self, configs: Sequence[str], gpu_description: str) -> None:
        """`configs` has the `backend_config` of each kernel's call."""
        self._temporary = tempfile.TemporaryDirectory(prefix="irlens-", ignore_cleanup_errors=True)
        root = Path(self._temporary.name)
        (root / xla_dump.DESCRIPTION).write_text(gpu_description)
        self.directories = [root / str(number) for number in range(len(configs))]
        for directory, config in zip(self.directories, configs, strict=True):
            directory.mkdir()
            (directory / _CALL).write_text(_module_calling(config))
        variables = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        variables |= {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        command = [sys.executable, "-P", "-m", __name__, str(root), *map(str, self.directories)]
        null = subprocess.DEVNULL
        self._process = subprocess.Popen(command, env=variables, stdin=null, stdout=null, stderr=null)

    def wait(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_MOST_SECONDS)
        self._stop()

    def close(self) -> None:
        self._stop()
        self._temporary.cleanup()

    def _stop(self) -> None:
        self._process.kill()
        self._process.wait()


def can_start() -> bool:
    """An application that embeds Python is its own `sys.executable`."""
    return not getattr(sys, "frozen", False) and Path(sys.executable or "").name.lower().startswith("py")


def is_compiled(directory: Path) -> bool:
    return not (directory / _CALL).exists()


def _module_calling(config: str) -> str:
    """The config holds all that Mosaic GPU compiles, so the call needs no operands."""
    attributes = f'backend_config = "", has_side_effect = true, mhlo.backend_config = {config}'
    call = f"%0 = stablehlo.custom_call @mosaic_gpu_v2() {{{attributes}}} : () -> tensor<1xf32>"
    return f"module @kernel {{ func.func @main() -> tensor<1xf32> {{ {call}\nreturn %0 : tensor<1xf32> }} }}"


def _main(root: Path, *directories: Path) -> None:
    from irlens_xla import devices, internals

    facts = {"platform": "cuda", "local_devices": 1, "cores": 1}
    gpus = devices.devices_for(facts, 1, (root / xla_dump.DESCRIPTION).read_text())
    for directory in directories:
        os.environ["MOSAIC_GPU_DUMP_TO"] = str(directory)
        with suppress(Exception):
            internals.compile_text((directory / _CALL).read_text(), {}, gpus[0])
            (directory / _CALL).unlink()


if __name__ == "__main__":
    _main(*map(Path, sys.argv[1:]))
