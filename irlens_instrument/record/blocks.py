"""The open `trace()` blocks, and which of them a compile belongs to."""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.dumps.unrecorded import Cause, Unrecorded
from irlens_instrument.record.omissions import Omissions
from irlens_instrument.record.settings import Settings
from irlens_instrument.record.writer import CompileWriter

OPEN: list[Block] = []
"""The open blocks, oldest first."""
_numbers: WeakKeyDictionary[Block, int] = WeakKeyDictionary()
_counter = itertools.count(1)


@dataclass(eq=False, repr=False)
class Block:
    """One `trace()`, and where its compiles go."""

    path: Path
    settings: Settings
    is_process_wide: bool = False
    """The block of `IRLENS_DUMP`. It never traces a function again, and so leaves the caches in memory alone."""
    is_provisional: bool = False
    """Whether the ranks of a job have yet to agree on `path`."""
    thread: int = field(default_factory=threading.get_ident)
    cleanup: ExitStack = field(default_factory=ExitStack)
    """Unwound when the block ends."""
    attempted: int = 0
    recorded: int = 0
    left_out: set[str] = field(default_factory=set)
    omissions: Omissions = field(default_factory=Omissions)
    reasons: set[str] = field(default_factory=set)
    """Reasons to give the user if the block records nothing."""
    inherited: dict[str, Any] = field(default_factory=dict)
    """Fields of the header that a replay takes from the original compile."""
    frontend: str | None = None
    """In a replay, the original's. Another release may print the same input differently."""
    dumps: WeakKeyDictionary[Any, CompileWriter | None] = field(default_factory=WeakKeyDictionary)
    """For an adapter to note the dump of each kernel. A program may launch or measure one long after its compile."""

    def agree_on_path(self, first_proposal: Callable[[str], str]) -> None:
        """Make all ranks use one directory.

        `first_proposal` takes this rank's name for it, and returns the first rank's.
        """
        if self.is_provisional:
            self.is_provisional = False
            self.path = self.path.with_name(Path(first_proposal(self.path.name)).name)

    def open(self, writer: CompileWriter, frontend: Snapshot) -> bool:
        """Start a compile's dump in this block's recording. False, after a warning, if that cannot be done."""
        self.attempted += 1
        vars(writer.header).update(deepcopy(self.inherited))
        opened = writer.open(self.path, frontend)
        self.recorded += opened
        if opened:
            self.omissions.keep_spare(self.path)
            self.omissions.write(self.path)
        else:
            cause: Cause = "size-limit" if writer.is_over_budget else "write-failed"
            self.omit(writer.header.name, cause, writer.header.process)
        return opened

    def omit(self, name: str, cause: Cause, process: int = 0) -> None:
        """Note in the recording that it lacks a compile."""
        self.omissions.add(Unrecorded(cause, name, process), self.path)


def block_for(name: str, *, eager: bool = False) -> Block | None:
    """The innermost block that wants the compile: this thread's own first, and then any thread's."""
    thread = threading.get_ident()
    own = [block for block in reversed(OPEN) if block.thread == thread and not block.is_process_wide]
    # A thread that has a block does not stray into another thread's.
    blocks = [*own, *(block for block in reversed(OPEN) if block.is_process_wide or not own)]
    for block in blocks:
        if block.settings.wants(name, eager=eager):
            return block
        block.left_out.add(name)
    return None


def process_wide_block() -> Block | None:
    """That of `IRLENS_DUMP`."""
    return next((block for block in OPEN if block.is_process_wide), None)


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
