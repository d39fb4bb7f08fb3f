"""A kernel language whose statements keep no source line in the generated code. Lines count from 0."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from irlens_instrument.ir.kernels.activity import Survey
from irlens_instrument.ir.module import Module


class Origins(NamedTuple):
    """What else the compile knows of its final IR."""

    program: Module
    """The frontend or, where a pass of the compile schedules that, its output."""
    owners: Mapping[int, str]
    """The line of the user's program that each statement stands for."""
    options: Mapping[str, str]


class Generated(NamedTuple):
    """A line of the generated code."""

    line: int
    source: str
    callee: str | None = None
    """The function that it calls, if that call is a statement of the IR."""


class Statements:
    def has_threads(self) -> bool:
        """Whether its work has been given to a GPU's threads."""
        raise NotImplementedError

    def surveys(self, origins: Origins) -> Sequence[Survey]:
        """One for each GPU kernel."""
        raise NotImplementedError

    def generated(self, origins: Origins, code: str) -> Sequence[Generated]:
        """The lines of a file of CUDA, HIP or C that are known to come from a source line."""
        raise NotImplementedError
