"""The life of a block: its directory, its adapters, and a word if it recorded nothing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from irlens_instrument.record import adapters, directories, problems
from irlens_instrument.record.blocks import Block
from irlens_instrument.record.settings import Settings


@contextmanager
def recording(path: Path | None, settings: Settings) -> Iterator[Block]:
    path, made = directories.prepare(path)
    block = Block(path, settings)
    problems.reset()
    adapters.open_block(block)
    try:
        yield block
        # An exception in the block says enough.
        warn_if_empty(block)
    finally:
        adapters.close_block(block)
        directories.remove_if_empty(made)


def warn_if_empty(block: Block) -> None:
    if block.attempted or adapters.unattached():
        return
    names = ", ".join(sorted(block.left_out)[:5]) + ", ..." * (len(block.left_out) > 5)
    if block.settings.only is not None and block.left_out:
        cause = f"No compile matched only={block.settings.only!r}: there were {names}."
    else:
        eager = f"JAX compiled only for eager operations ({names}), which only='*' records. " * bool(block.left_out)
        cause = (
            f"{eager}Likely causes: nothing was jitted or built here; an already compiled object was only run; "
            "a cache answered, with recompile off; or the compile ran in another process, which only IRLENS_DUMP "
            "reaches."
        )
    problems.warn("nothing-recorded", f"nothing was compiled, so no dump was written. {cause}", about=str(id(block)))
