"""The peak rates of a GPU, from the properties that PyTorch reports."""

from __future__ import annotations

import json
from contextlib import suppress

from irlens_instrument.compilers.torch.steps import DEVICE
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.text import read_text
from irlens_instrument.errors import InputError
from irlens_instrument.ir.cost.device import IN_F32, IN_TF32, Device, matrix_rates

_FEWER_FPUS = ("sm_60", "sm_70", "sm_75", "sm_80")


def device(compile: Compile) -> Device | None:
    with suppress(InputError, LookupError, ValueError, TypeError):
        gpu = json.loads(read_text(compile.artifacts[DEVICE]))
        architecture = str(gpu["architecture"])
        # Both clocks are in kHz. The memory transfers on both edges of its clock.
        ticks = int(gpu["multi_processor_count"]) * float(gpu["clock_rate"] or 0) * 1e3
        bandwidth = 2 * float(gpu["memory_clock_rate"] or 0) * 1e3 * int(gpu["memory_bus_width"] or 0) / 8
        rates = matrix_rates(architecture, ticks) if ticks else {}
        return Device(
            str(gpu["name"]),
            rates,
            2 * ticks * (64 if architecture in _FEWER_FPUS else 128) or None,
            bandwidth or None,
            int(gpu["L2_cache_size"] or 0) or None,
            IN_TF32 if "tf32" in matrix_rates(architecture, 1) else IN_F32,
            memory_bytes=int(gpu["total_memory"] or 0) or None,
        )
    return None
