"""`trace` and `load`. The analyses are imported on use, so that recording does not pay for them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from irlens_instrument.api.questions import Questions
from irlens_instrument.dumps import locations
from irlens_instrument.dumps.passes import Level
from irlens_instrument.errors import InputError
from irlens_instrument.phrases import printable
from irlens_instrument.record.problems import warn
from irlens_instrument.record.settings import Settings
from irlens_instrument.record.trace import recording

if TYPE_CHECKING:
    from irlens_instrument.api.compiles import Compile
    from irlens_instrument.dumps import model


class Recording(Questions):
    """The compiles in a directory, in the order in which they began.

    `summary`, `check` and `compare` cover them all. The others take the largest, unless `module` or `rank`
    picks another. The configs that an autotuner discarded are passed over.
    """

    def __init__(self, path: Path, compiles: Sequence[Compile] | None = None) -> None:
        self.path = path
        self._compiles = compiles
        self._is_open = compiles is None
        self._opened: model.Recording | None = None
        self._earlier = set(os.listdir(path)) if self._is_open and path.is_dir() else set()

    @property
    def compiles(self) -> Sequence[Compile]:
        """While the block is open, those so far."""
        if self._compiles is not None:
            return self._compiles
        found = self._read() if any(self.path.glob("passes_dump_*")) else []
        self._compiles = None if self._is_open else found
        return found

    def _read(self) -> list[Compile]:
        from irlens_instrument.api.compiles import Compile
        from irlens_instrument.dumps.inputs import open_recording

        opened = self._opened = open_recording(self.path)
        for note in opened.notes:
            warn("unreadable-compile", note, about=note)
        compiles = {listing: Compile(listing) for listing in opened.listings}
        for listing, compile in compiles.items():
            if parent := opened.parent_of(listing):
                compile.parent = compiles[parent]
        return list(compiles.values())

    def _recording(self) -> model.Recording:
        listings = tuple(compile._listing for compile in self.compiles)
        if self._opened is None or all(listing.path.name in self._earlier for listing in listings):
            raise InputError(f"{self.path}: nothing was recorded, so there is no compile to ask about.")
        return replace(self._opened, listings=listings)

    def __repr__(self) -> str:
        return printable(f"<Recording {self.path}>")

    def _repr_html_(self) -> str | None:
        from irlens_instrument.report.notebook import HtmlPen, as_html

        if not self.compiles:
            return None
        try:
            return self.summary()._repr_html_()
        except InputError as error:
            return as_html([HtmlPen()(str(error))], ())


def load(path: str | os.PathLike[str] | None = None) -> Recording:
    """Read a recording, one compile, a foreign dump or a file. By default, the newest `passes_dump*` here.

    A string may be a URL. It needs no compiler, and raises `InputError` for what it cannot read.
    """
    opened = Recording(locations.newest(Path()) if path is None else locations.input_path(path), ())
    opened._compiles = opened._read()
    return opened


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
    """Record every JAX, Triton, TVM and TileLang compile in the block, on any thread, pass by pass.

    Args:
        path: The recording's directory. By default a new `passes_dump_<time>` here. If it cannot be
            written, entering the block raises `OSError`.
        only: A glob on the compile's name. JAX's eager operations on one device and with no loop are left out
            unless it matches.
        level: `"all"`; `"changed"`, which is cheaper on XLA, whose no-ops then go unlisted; or `"final"`.
            `"timed"` lists every pass with its duration at the price of `"changed"`, but needs XLA's profiler.
        recompile: Compile again what a cache would answer, only to record it. No function is traced again.
            On by default, except in a job of several processes.
        label: Added to the names of the block's compiles.
        constants: Keep constants of more than 64 elements in full, and not as digests.
    """
    settings = Settings(only=only, level=level, recompile=recompile, label=label, constants=constants)
    with recording(None if path is None else Path(path), settings) as block:
        result = Recording(block.path)
        try:
            yield result
        finally:
            result._is_open = False
