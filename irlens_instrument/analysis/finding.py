"""What `check` and `summary` report: a fault, or a hint at a likely gain."""

from __future__ import annotations

import os
from dataclasses import dataclass

from irlens_instrument.history.hops import Culprit
from irlens_instrument.phrases import counted

MEMORY_RATE, LINK_RATE, FLOP_RATE, RUNS_PER_COMPILE = 1e12, 1e11, 1e14, 10_000
"""Round figures for an accelerator and a job. They put gains of different kinds in order, and are never shown."""


@dataclass(frozen=True)
class Finding:
    """The fields from `message` to `pairs` are those of `Problem`, but lines count from 1."""

    rule: str
    compile: str
    message: str
    advice: str
    instruction: str | None = None
    source: str | None = None
    line: int | None = None
    executions: int | None = None
    exact: bool = True
    bytes: int | None = None
    introduced_by: Culprit | None = None
    pairs: tuple[tuple[int, int], ...] | None = None
    size: str = ""
    """What it costs, in words."""
    share: float | None = None
    """Of the whole that `size` names, such as the peak."""
    seconds: float | None = None
    """Of compiling."""
    caveat: str | None = None
    """Why it may be an artefact of the target that it was compiled for."""
    more: tuple[str, ...] = ()
    """The command that tells more, without `irlens`, the path and `--module`."""
    gain: float = 0
    """Roughly the seconds of one run that it stands for."""


def executions(count: int, exact: bool) -> str:
    return ("" if exact else "at least ") + counted(count, "execution")


def why(source: str | None, otherwise: tuple[str, ...]) -> tuple[str, ...]:
    """The command that tells what a line became."""
    return ("why", os.path.basename(source)) if source else otherwise
