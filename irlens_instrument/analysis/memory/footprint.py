"""The memory of a compile in three figures."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from irlens_instrument.analysis.memory.plans import Plans, final_need
from irlens_instrument.analysis.memory.usage import pools, together
from irlens_instrument.dumps.model import Compile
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
