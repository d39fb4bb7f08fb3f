"""`trace` and `load`. The analyses are imported only for reading, so that recording does not pay for them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from irlens_instrument.dumps.model import Level
from irlens_instrument.record.settings import Settings
from irlens_instrument.record.trace import recording

if TYPE_CHECKING:
    from irlens_instrument.api.compiles import Compile


class Recording:
    """The compiles in a directory, in the order in which they began."""

    def __init__(self, path: Path, compiles: Sequence[Compile] | None = None) -> None:
        self.path = path
        self._compiles = compiles
        self._is_open = compiles is None

    @property
    def compiles(self) -> Sequence[Compile]:
        """While the block is open, those so far."""
        from irlens_instrument.api.compiles import read

        if self._compiles is not None:
            return self._compiles
        found = read(self.path)[1] if any(self.path.glob("passes_dump_*")) else []
        self._compiles = None if self._is_open else found
        return found

    def __repr__(self) -> str:
        return f"<Recording {self.path}>"

    def _repr_html_(self) -> str | None:
        from irlens_instrument.api.compiles import notebook_view

        return notebook_view(self.compiles)


def load(path: str | os.PathLike[str] | None = None) -> Recording:
    """Read a recording, one compile, a foreign dump or a file. By default, the newest `passes_dump*` here.

    It needs no compiler, and raises `InputError` for what it cannot read.
    """
    from irlens_instrument.api.compiles import read

    return Recording(*read(None if path is None else Path(path)))


@contextmanager
def trace(
    path: str | os.PathLike[str] | None = None,
    *,
    only: str | None = None,
    level: Level = "all",
    recompile: bool | None = None,
    label: str | None = None,
    constants: bool = False,
) -> Iterator[Recording]:
    """Record every JAX, TVM and TileLang compile in the block, on any thread, pass by pass.

    Args:
        path: The recording's directory. By default a new `passes_dump_<time>` here. If it cannot be
            written, entering the block raises `OSError`.
        only: A glob on the compile's name. What JAX compiles for eager operations is left out unless it matches.
        level: `"all"`; `"changed"`, which is cheaper on XLA, whose no-ops then go unlisted; or `"final"`.
            `"timed"` lists every pass with its duration at the price of `"changed"`, but needs XLA's profiler.
        recompile: Bypass the compilers' caches. A warm function is then traced again, so its side effects
            run again. On by default, except in a job of several processes.
        label: Added to the names of the block's compiles.
        constants: Print XLA's large constants in full.
    """
    settings = Settings(only=only, level=level, recompile=recompile, label=label, constants=constants)
    with recording(None if path is None else Path(path), settings) as block:
        result = Recording(block.path)
        try:
            yield result
        finally:
            result._is_open = False
