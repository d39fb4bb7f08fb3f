"""The whole module, for each combination of its functions' versions."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from irlens_instrument.compilers.mlir.batches import Version, Versions, printed
from irlens_instrument.dumps.scratch import Spool
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.mlir.language import MLIR
from irlens_instrument.ir.mlir.parts import Anchor, normal_form

Frame = Callable[[Mapping[Anchor, Snapshot]], str]
"""Gives the text of the module around some versions of its functions."""


def frame_of(base: Snapshot, versions: Versions) -> Frame:
    """A function that is as it is in `base` keeps its text, which may use the module's aliases."""
    module = printed(base)
    places = {anchor: lines for anchor in versions if (lines := module.lines_of(anchor))}
    own = {anchor: normal_form(module.spelled_out(lines)) for anchor, lines in places.items()}

    def frame(parts: Mapping[Anchor, Snapshot]) -> str:
        texts = {anchor: part.text() for anchor, part in parts.items()}
        return module.with_parts({places[a]: text for a, text in texts.items() if normal_form(text) != own[a]})

    return frame


class Modules:
    """One snapshot for each combination of versions, so that a pass which changed no function is a no-op."""

    def __init__(self, frame: Frame, spool: Spool, origin: str) -> None:
        self._frame, self._spool, self._origin = frame, spool, origin
        self._known: dict[frozenset[tuple[Anchor, bytes]], Snapshot] = {}

    def know(self, module: Snapshot, versions: Mapping[Anchor, Version | None]) -> None:
        self._known[_key(versions)] = module

    def prefer(self, versions: Versions, dumped: Snapshot | None) -> None:
        """Take the compiler's own text, if it is the same module."""
        if dumped and _key(versions) not in self._known:
            rebuilt = self._frame({anchor: each.snapshot for anchor, each in versions.items()})
            if normal_form(rebuilt) == normal_form(dumped.text()):
                self.know(dumped, versions)

    def of(self, versions: Versions) -> Snapshot:
        if _key(versions) not in self._known:
            text = self._frame({anchor: each.snapshot for anchor, each in versions.items()})
            self.know(self._spool.snapshot(text, f"{self._origin}, rebuilt", MLIR), versions)
        return self._known[_key(versions)]


def _key(versions: Mapping[Anchor, Version | None]) -> frozenset[tuple[Anchor, bytes]]:
    return frozenset((anchor, version.digest) for anchor, version in versions.items() if version)
