"""What a compile says of its kernels, by which those of a profile find their instructions."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple, Protocol

from irlens_instrument.compilers.xla.profiles.events import Count, Dimensions, Kernel


class Placed(NamedTuple):
    """The kernels of one CUDA graph. One that could be of two instructions is left out."""

    owners: Mapping[Kernel, str]
    calls: Mapping[str, int]
    """Of each instruction among the owners."""
    suspects: Collection[str]
    """The instructions that the other kernels may be of."""
    problem: str | None = None
    """Why the graph is not as the compile describes it."""
    is_foreign: bool = False
    """Whether it is certain that another compile made the graph."""


class DeviceCode(Protocol):
    @property
    def kernels(self) -> Mapping[str, Mapping[str, Dimensions | None]]:
        """For each instruction that may launch something, the kernels that the compiler knows, by their names."""

    @property
    def launching(self) -> Collection[str]:
        """The instructions that are certain to launch something."""

    def place(self, buffer: str, nodes: Mapping[Kernel, Count]) -> Placed | None:
        """None if the compile has no such command buffer."""
