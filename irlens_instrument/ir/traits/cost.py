"""What a text's ops compute and move."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from irlens_instrument.ir.cost.blocks import Block


class Costs:
    """A language without the trait is costed by its ops alone, as far as their opcodes are HLO's."""

    def work(self) -> Block:
        """That of one run."""
        raise NotImplementedError

    def is_lowered(self) -> bool:
        """Whether passes have spelled its ops out so far that an earlier text tells their cost better."""
        return False

    def basis(self) -> str:
        """What counts as one kernel, in a language where that changes. Two texts compare only if they agree on it."""
        return ""

    def entries(self) -> Sequence[str]:
        """The functions that `work` runs once each, in a language where there may be several."""
        return ()

    def is_one_of_a_grid(self) -> bool:
        """Whether it is a kernel, and `work` is that of one of the programs that a launch starts."""
        return False
