"""Making the compiles of one compiler the children of another's, whose adapter alone knows that they are."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from irlens_instrument.dumps.passes import Level
from irlens_instrument.record.patching import PerThread


class Adoption(NamedTuple):
    """It can be sent to a worker process."""

    directory: Path
    name: str
    process: int
    level: Level
    """The first four are the parent's, and the children take the last two from it."""
    op: str | None


CURRENT: PerThread[Adoption | None] = PerThread(None)


def adopting(adoption: Adoption | None) -> AbstractContextManager[None]:
    """For the length of a `with`, each compile that this thread starts is such a child."""
    return CURRENT.set_to(adoption)
