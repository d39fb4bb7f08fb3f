"""The memory of a compile in a few figures, for a row of `compare` or `list`."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from irlens_instrument.analysis.memory.plans import Plans, final_need
from irlens_instrument.analysis.memory.usage import pools, together
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile, Listing
from irlens_instrument.errors import InputError
from irlens_instrument.ir.memory.model import HOST


class Footprint(NamedTuple):
    """Of one device, or of the fullest kernel. None is unknown."""

    reserved: int | None = None
    peak: int | None = None
    """The most that is live at once."""
    host: int | None = None
    """Reserved."""


def footprint(compile: Compile) -> Footprint:
    reserved = final_need(compile)
    with suppress(InputError):
        if reserved is not None and (found := Plans(compile).at("final")):
            all_pools = pools(found[0].spaces)
            fullest = max((pool for pool in all_pools if pool.name != HOST), key=lambda pool: pool.least, default=None)
            host = sum(pool.least for pool in all_pools if pool.name == HOST)
            return Footprint(reserved, together(fullest).peak if fullest else None, host)
    return Footprint(reserved)


class Resources(NamedTuple):
    """Of the fullest kernel. None where that is not known."""

    shared_bytes: int | None = None
    registers: int | None = None
    spill_bytes: int | None = None
    notes: tuple[str, ...] = ()
    registers_unknown_because: str | None = None


def resources(listing: Listing, *, may_compile: bool) -> Resources:
    with suppress(InputError):
        compile = listing.open()
        kernels, notes = compiler_of(compile).kernels(compile, may_compile)
        # A kernel whose registers are unknown may be the fullest.
        unknown = next((kernel for kernel in kernels if kernel.registers is None), None)
        fullest = unknown or max(kernels, key=lambda kernel: kernel.registers or 0, default=None)
        counts = (fullest.registers, fullest.spill_bytes) if fullest else (None, None)
        return Resources(final_need(compile), *counts, tuple(notes), fullest.unknown_because if fullest else None)
    return Resources()
