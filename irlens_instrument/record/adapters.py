"""The adapter protocol, and keeping adapters attached for as long as a block is open."""

from __future__ import annotations

import sys
import threading
from contextlib import ExitStack
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Protocol

from irlens_instrument.record import blocks, imports, problems
from irlens_instrument.record.blocks import Block
from irlens_instrument.record.patching import HookMoved

GROUP = "irlens.adapters"


class Adapter(Protocol):
    """A class under the entry-point group `irlens.adapters`, named after its compiler's module.

    It is loaded only once the user's program has imported that module.
    """

    def attach(self, hooks: ExitStack) -> None:
        """Hook into the compiler until `hooks` unwinds, which is when the last block ends.

        A hook asks `blocks.block_for` where a compile goes, and writes it with a `CompileWriter`.
        """

    def forget(self, block: Block) -> None:
        """Make the compiler's caches in memory miss, if the block's settings say so, until it ends."""


_lock = threading.RLock()
_hooks = ExitStack()
_attached: dict[str, Adapter | None] = {}


@cache
def registered() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=GROUP)}


def open_block(block: Block) -> None:
    with _lock:
        if not blocks.OPEN:
            _hooks.enter_context(imports.watching(registered(), _attach))
        blocks.OPEN.append(block)
        for name in registered():
            # A compiler that is imported later has nothing in its caches.
            if sys.modules.get(name) and (adapter := _attach(name)) and not block.is_process_wide:
                with problems.guarded(f"bypass the caches of {name}"):
                    adapter.forget(block)


def close_block(block: Block) -> None:
    with _lock:
        with problems.guarded("end the block"):
            block.cleanup.close()
        blocks.OPEN.remove(block)
        if not blocks.OPEN:
            _attached.clear()
            _hooks.close()


def unattached() -> list[str]:
    """The compilers whose hook has moved."""
    return [name for name, adapter in _attached.items() if adapter is None]


def _attach(name: str) -> Adapter | None:
    with _lock:
        if name not in _attached and blocks.OPEN:
            _attached[name] = None
            try:
                with ExitStack() as hooks:
                    adapter: Adapter = registered()[name].load()()
                    adapter.attach(hooks)
                    _hooks.push(hooks.pop_all())
                _attached[name] = adapter
            except Exception as error:
                version = getattr(sys.modules[name], "__version__", "(unknown version)")
                reason = error if isinstance(error, HookMoved) else problems.describe(error)
                message = f"cannot record {name} {version}: {reason}. The program runs unrecorded."
                problems.warn("hook-moved", message, about=name)
        return _attached.get(name)
