"""What a program says of the order in which a runtime launches its instructions, which have lasting names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.module import Module


class Schedule:
    def program_name(self) -> str | None:
        """As a profile has it."""
        return None

    def is_fixed(self) -> bool:
        """Whether its ops run in the order of the text, and each is as synchronous as it will be."""
        return False

    def completion(self, line: int) -> int | None:
        """The line that waits for an asynchronous op. None unless both are in one function, whose order is fixed."""
        return None

    def arrays(self) -> Mapping[str, Sequence[ArrayType]]:
        """What each instruction that is launched by itself gives."""
        return {}

    def around(self, name: str) -> Sequence[str]:
        """The loops, calls and conditionals that run an instruction, the innermost first."""
        return ()

    def readers(self, name: str) -> frozenset[str]:
        """The instructions of its function that wait for its result."""
        return frozenset()

    def written_bytes(self) -> Mapping[int, int]:
        """By line, for the ops of `structure` that only move data, or that are whole kernels."""
        return {}


def schedule_of(module: Module) -> Schedule:
    """A language without the trait has no fixed order."""
    return module.get(Schedule) or Schedule()
