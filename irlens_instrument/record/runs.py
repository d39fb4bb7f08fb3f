"""Telling apart the runs and the blocks that record into one directory."""

from __future__ import annotations

import itertools
import os
import threading
from functools import cache
from weakref import WeakKeyDictionary

from irlens_instrument.record.blocks import OPEN, Block

_numbers: WeakKeyDictionary[Block, int] = WeakKeyDictionary()
_counter = itertools.count(1)


def this_run() -> dict[str, object]:
    """The keys `run` and `block` of a signature. The block is this thread's innermost, or else the newest."""
    own = [block for block in OPEN if block.thread == threading.get_ident()]
    block = next(reversed(own or OPEN), None)
    if block is not None and block not in _numbers:
        _numbers[block] = next(_counter)
    return {"run": _run(os.getpid()), "block": block and _numbers[block]}


@cache
def _run(process_id: int) -> str:
    """Drawn anew in a forked child. A process's id alone would be the same in each run of a container."""
    return os.urandom(6).hex()
