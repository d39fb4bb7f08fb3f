"""A language's own clean diff, for what its `bodies` cannot express."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from irlens_instrument.ir.protocol import Alignment


class CleanDiff:
    def align(self, after: Self) -> Sequence[Alignment] | None:
        """Every real change, and no renaming that can be proven to be one. None asks for the text diff."""
        return None
