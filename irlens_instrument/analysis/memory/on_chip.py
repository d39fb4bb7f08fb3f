"""How a pass changes the bytes that are reserved on the chip, for its summary."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from irlens_instrument.analysis.selection import names_function
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.memory.model import known_sum
from irlens_instrument.ir.traits.memory import memory_of


def changes(
    before: Snapshot, after: Snapshot, function: str | None, in_other_branches: Collection[str]
) -> Iterator[str]:
    """`shared.dyn 57344 -> 49152 B`. Kernels are added up, so that splitting one off changes nothing."""
    if before.language is not after.language:
        return
    old, new = (_reserved(each, function, in_other_branches) for each in (before, after))
    for space in old | new:
        sizes = known_sum(old.get(space, ())), known_sum(new.get(space, ()))
        if None not in sizes and sizes[0] != sizes[1]:
            yield f"{space} {sizes[0]} -> {sizes[1]} B"


def _reserved(snapshot: Snapshot, pattern: str | None, left_out: Collection[str]) -> dict[str, list[int | None]]:
    sizes: dict[str, list[int | None]] = {}
    for function, space, size in memory_of(module_of(snapshot)).on_chip():
        if function not in left_out and (pattern is None or names_function(pattern, function)):
            sizes.setdefault(space, []).append(size)
    return sizes
