"""What each of an autotuner's configs takes of the chip."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from irlens_instrument.analysis.memory.plans import final_need
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Listing
from irlens_instrument.errors import InputError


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
