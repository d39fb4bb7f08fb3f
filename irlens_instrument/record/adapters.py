"""The adapter protocol, and keeping adapters attached for as long as a block is open."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from importlib.metadata import EntryPoint, distributions
from typing import TYPE_CHECKING, Any, Protocol

from irlens_instrument.errors import describe
from irlens_instrument.record import blocks, callers, imports, problems, signals, stderr
from irlens_instrument.record.blocks import Block
from irlens_instrument.record.patching import HookMoved

if TYPE_CHECKING:
    from irlens_instrument.dumps.model import Compile

GROUP = "irlens.adapters"


class Adapter(Protocol):
    """A class under the entry-point group `irlens.adapters`, named after its compiler's module.

    It is loaded only once the user's program has imported that module.
    """

    def attach(self, hooks: ExitStack) -> None:
        """Hook into the compiler until `hooks` unwinds, which is when the last block ends.

        A hook asks `blocks.block_for` where a compile goes, and writes it with a `CompileWriter`.
        """

    def bypass_caches(self, block: Block) -> None:
        """Make the compiler's caches in memory miss, if the block's settings say so, until it ends. Optional."""


class Replayer(Protocol):
    """An adapter that calls `CompileWriter.keep_for_replay` has this method too."""

    def prepare_replay(
        self, compile: Compile, flags: Mapping[str, Any], note: Callable[[str], None]
    ) -> Callable[[], object]:
        """Gives the function that compiles it again, which the hooks then record. It runs in a process of its own.

        Raise `InputError` for what is missing. `note` takes a sentence on how the replay departs from the original.
        """


_lock = threading.RLock()
_hooks = ExitStack()
_attached: dict[str, Adapter | None] = {}
_unrecordable: dict[str, str] = {}
"""For each compiler that lacks a hook which recording needs, the warning."""


@cache
def registered() -> dict[str, EntryPoint]:
    """`entry_points` would parse those of every package, which takes three times as long."""
    ours = (each for each in distributions() if GROUP in (each.read_text("entry_points.txt") or ""))
    found = [entry for each in ours for entry in each.entry_points.select(group=GROUP)]
    # Of two with one name, the first on the path is the one that gets imported.
    return {entry.name: next(each for each in found if each.name == entry.name) for entry in found}


@signals.deferred()
def open_block(block: Block) -> None:
    with _lock:
        if not blocks.OPEN:
            _hooks.callback(stderr.release)
            _hooks.enter_context(imports.watching(registered(), _attach))
        blocks.OPEN.append(block)
        for name in registered():
            # A compiler that is imported later has nothing in its caches.
            adapter = _attach(name) if sys.modules.get(name) else None
            if adapter and hasattr(adapter, "bypass_caches") and not block.is_process_wide:
                with problems.guarded(f"bypass the caches of {name}"):
                    adapter.bypass_caches(block)
        for name, message in _unrecordable.items():
            problems.warn("hook-moved", message, about=name)


def unwind(block: Block) -> None:
    """End what the adapters began for it. That waits for any thread that is recording a warm function."""
    with problems.guarded("end the block"), _lock:
        block.cleanup.close()


@signals.deferred()
def close_block(block: Block) -> None:
    with _lock:
        unwind(block)
        block.omissions.close(block.path)
        if block in blocks.OPEN:
            blocks.OPEN.remove(block)
        for outer in blocks.OPEN if block.recorded else ():
            outer.reasons.add(f"An inner trace() block took the compiles, into {block.path}.")
        if not blocks.OPEN:
            _attached.clear()
            _unrecordable.clear()
            _hooks.close()


@contextmanager
def recording_into(block: Block) -> Iterator[Block]:
    """Record into a block that no `trace()` made, as in a worker process."""
    try:
        open_block(block)
        yield block
    finally:
        close_block(block)


def unattached() -> list[str]:
    """The compilers whose hook has moved."""
    return list(_unrecordable)


def attach_optional(hooks: ExitStack, name: str, hook: Callable[[], AbstractContextManager[object]], loss: str) -> bool:
    """Enter a hook that recording can do without. If it has moved, warn of the `loss`, and return False."""
    try:
        hooks.enter_context(hook())
    except Exception as error:
        problems.warn("hook-moved", f"in {_versioned(name)}, {_reason(error)}. {loss}.", about=loss)
        return False
    return True


def cannot_record(name: str, error: Exception, consequence: str = "The program runs unrecorded") -> None:
    """Warn of a hook that recording needs, now and in each block that opens later."""
    _unrecordable[name] = f"cannot record {_versioned(name)}: {_reason(error)}. {consequence}."
    problems.warn("hook-moved", _unrecordable[name], about=name)


def _versioned(name: str) -> str:
    return f"{name} {getattr(sys.modules.get(name), '__version__', '(unknown version)')}"


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, HookMoved) else describe(error)


@signals.deferred()
def _attach(name: str) -> Adapter | None:
    with _lock:
        if name not in _attached and blocks.OPEN:
            _attached[name] = None
            callers.LIBRARIES.add(name)
            try:
                with ExitStack() as hooks:
                    adapter: Adapter = registered()[name].load()()
                    adapter.attach(hooks)
                    _hooks.push(hooks.pop_all())
                _attached[name] = adapter
            except Exception as error:
                cannot_record(name, error)
        return _attached.get(name)
