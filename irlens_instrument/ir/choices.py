"""What a compiler's own autotuner chose for an op, and what else it tried."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Config(NamedTuple):
    backend: str
    """Who runs the op: `Triton`, `cuBLAS`."""
    settings: str = ""

    def __str__(self) -> str:
        return f"{self.backend} ({self.settings})" if self.settings else self.backend


class Choice(NamedTuple):
    """An instruction that runs in one of several ways."""

    instruction: str
    op: str
    """What it does: a `dot`, also as a library call or a fusion."""
    op_name: str | None
    source: str | None
    config: Config


class Candidate(NamedTuple):
    config: Config
    seconds: float | None
    error: str | None = None
    scratch_bytes: int = 0


class Contest(NamedTuple):
    """How one instruction got its config."""

    chosen: Config
    candidates: Sequence[Candidate] = ()
    """The fastest first, and those that failed last."""
    untimed_because: str = ""
    """If there are no candidates."""

    @property
    def winner(self) -> Candidate | None:
        return next((candidate for candidate in self.candidates if candidate.config == self.chosen), None)

    @property
    def rivals(self) -> list[Candidate]:
        """The others that ran."""
        return [other for other in self.candidates if other.config != self.chosen and other.seconds is not None]

    @property
    def margin(self) -> float | None:
        """How much longer the best rival took, as a share of the winner's time. Negative if it was faster."""
        own = self.winner.seconds if self.winner else None
        return (self.rivals[0].seconds or 0) / own - 1 if own and self.rivals else None
