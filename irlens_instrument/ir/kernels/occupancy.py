"""How many blocks of a kernel fit on one SM, or on one of AMD's compute units, by the rules of their drivers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from irlens_instrument.ir.kernels.activity import Survey
from irlens_instrument.ir.memory.model import Kernel
from irlens_instrument.ir.memory.targets import of_target, shared_limit, tensor_limit

_SLOTS = {
    r"sm_(?:7[02]|80|90|10[03])": (64, 32),
    r"sm_75": (32, 16),
    r"sm_8[678]": (48, 16),
    r"sm_(?:89|101|110|12[01])": (48, 24),
}
"""The warps and the blocks that an SM has room for."""
_QUARTERS = 4
"""An SM has four partitions, and a compute unit four SIMDs, each with its own registers."""
_REGISTERS_OF_A_QUARTER = 16_384
_WARP, _WAVE = 32, 64
_MOST_WAVES = 8


class Occupancy(NamedTuple):
    blocks: int
    """0 for a kernel that is too large to run."""
    limited_by: str
    """`registers`, or `registers and shared memory` where both allow no more."""


def occupancy(architecture: str | None, survey: Survey, usage: Kernel) -> Occupancy | None:
    """None unless all that it depends on is known."""
    name, threads, shared = architecture or "", survey.threads, survey.shared_bytes
    most_shared = shared_limit(name, is_dynamic=True)
    if not threads or shared is None or most_shared is None:
        return None
    if shared > most_shared:
        return Occupancy(0, "shared memory")
    if name.startswith("gfx9") and usage.waves:
        waves = _units(threads, _WAVE)
        limits = {"registers" if usage.waves < _MOST_WAVES else "threads": usage.waves * _QUARTERS // waves}
        return _least(limits | ({"shared memory": most_shared // shared} if shared else {}))
    slots = of_target(_SLOTS, name)
    if slots is None or not usage.registers:
        return None
    warps = _units(threads, _WARP)
    reserved, unit = (0, 256) if name.startswith("sm_7") else (1024, 128)
    limits = {
        "registers": _REGISTERS_OF_A_QUARTER // (_units(usage.registers * _WARP, 256) * 256) * _QUARTERS // warps,
        "threads": slots[0] // warps,
        "the number of blocks": slots[1],
    }
    if shared + reserved:
        limits["shared memory"] = (most_shared + reserved) // (_units(shared + reserved, unit) * unit)
    if survey.tensor_columns and (columns := tensor_limit(name)):
        limits["tensor memory"] = columns // survey.tensor_columns
    return _least(limits)


def _least(limits: Mapping[str, int]) -> Occupancy:
    blocks = min(limits.values())
    return Occupancy(blocks, " and ".join(name for name in limits if limits[name] == blocks))


def _units(amount: int, unit: int) -> int:
    return -(-amount // unit)
