"""What a text says of where its buffers lie."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from irlens_instrument.ir.memory.model import Space, Unplaced
from irlens_instrument.ir.module import Module


class Memory:
    def spaces(self, earlier: Iterable[Memory]) -> Sequence[Space] | None:
        """None if the text does not say. `earlier` are of the snapshots before it, the last first."""
        return None

    def unplaced(self) -> Sequence[Unplaced]:
        """The memory that `spaces` leaves out."""
        return ()

    def has_transient_functions(self) -> bool:
        """Whether it has functions with memory of their own, which the compiler takes out before its last pass."""
        return False

    def on_chip(self) -> Iterable[tuple[str, str, int | None]]:
        """The function, the space and the bytes of what is reserved on the chip. It is cheaper than `spaces`."""
        return ()


def memory_of(module: Module) -> Memory:
    """A language without the trait says nothing of it."""
    return module.get(Memory) or Memory()
