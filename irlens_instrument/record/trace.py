"""Opening and closing a block: its directory, its adapters, and a warning if it recorded nothing."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from irlens_instrument.record import adapters, directories, problems, trials
from irlens_instrument.record.blocks import OPEN, Block
from irlens_instrument.record.settings import Settings


@contextmanager
def recording(path: Path | None, settings: Settings) -> Iterator[Block]:
    if trials.is_bisecting() and OPEN:
        # The compiles belong to `irlens bisect`, which opened the first block.
        path, settings = OPEN[0].path, replace(OPEN[0].settings, constants=settings.constants, label=settings.label)
    path, made = directories.prepare(path)
    block = Block(path, settings)
    problems.reset_warnings()
    try:
        with adapters.recording_into(block):
            yield block
            adapters.unwind(block)
            # An exception in the block says enough.
            warn_if_empty(block)
    finally:
        directories.remove_if_empty(made)


def warn_if_empty(block: Block) -> None:
    # These have had their own warnings.
    if not (block.attempted or adapters.unattached() or problems.was_warned("internal-error")):
        problems.warn("nothing-recorded", f"no dump was written. {why_empty(block)}", about=str(id(block)))


def why_empty(block: Block) -> str:
    if block.attempted:
        return f"{block.path} could not be written: see the warning above."
    if moved := adapters.unattached():
        return f"irlens could not hook into {' or '.join(moved)}: see the warning above."
    if problems.was_warned("internal-error"):
        return "irlens itself failed: see the warning above."
    names = ", ".join(sorted(block.left_out)[:5]) + (", ..." if len(block.left_out) > 5 else "")
    if block.settings.only is not None and block.left_out:
        return f"No compile matched only={block.settings.only!r}: there were {names}."
    if block.reasons:
        return " ".join(sorted(block.reasons))
    if block.is_process_wide and hasattr(sys, "last_value"):
        return f"The program failed before it compiled anything{' but eager operations' if block.left_out else ''}."
    eager = f"JAX compiled only for eager operations ({names}), which only='*' records. " if block.left_out else ""
    causes = [
        "nothing was jitted or built here",
        "a function was only lowered or exported",
        "an already compiled object was only run",
    ]
    if block.settings.recompile is False:
        causes.append("a cache answered, since recompile is off")
    if not block.is_process_wide:
        causes.append("the compile ran in a child process, which IRLENS_DUMP would reach")
    return f"{eager}Likely causes: {'; '.join(causes)}."
