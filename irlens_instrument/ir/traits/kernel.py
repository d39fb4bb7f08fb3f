"""An IR that shows how the hardware carries out each op of a kernel."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from irlens_instrument.ir.kernels.activity import Survey
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.traits.assembly import Instruction


class Evidence(NamedTuple):
    """What else the compile has. For a file of IR alone, both modules are that file."""

    frontend: Module
    laid_out: Module
    """One in which its memory is placed, if the compile has that."""
    instructions: Callable[[str], Sequence[Instruction]]
    """Those of a kernel, by its name."""
    options: Mapping[str, str]
    arguments: Sequence[str]
    """Their names in the program, without the constants."""


class Surveyed:
    def survey(self, evidence: Evidence) -> Survey | None:
        """None for an IR that is from too early or too late a pass."""
        raise NotImplementedError
