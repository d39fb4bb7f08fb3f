"""Snapshots of a module. Printing is the cost of recording, so a module that is untouched is not printed again."""

from __future__ import annotations

from typing import Any

from irlens_instrument.dumps.snapshot import Snapshot
from irlens_tvm.hidden import HiddenValues
from irlens_tvm.internals import address, ffi, fields
from irlens_tvm.spans import source_lines

_REMEMBERED = 4


class Printer:
    def __init__(self, *, with_sources: bool) -> None:
        self._with_sources = with_sources
        self._hidden = HiddenValues()
        self._recent: list[tuple[object, list[Any], Snapshot]] = []

    def text(self, mod: Any) -> str:
        text = str(mod.script()).rstrip("\n") + "\n"
        return text + self._hidden.comments(mod, text)

    def snapshot(self, mod: Any) -> Snapshot:
        """TVM mutates in place, so this must be called at the moment that it is to show."""
        held: list[Any] = []
        # The hash is blind to renaming, and addresses to mutation in place. Together they miss neither.
        try:
            key = ffi.structural_hash(mod, skip_tensor_content=True), _outline(mod, held)
        except Exception:  # Some attributes, such as compiled modules, cannot be hashed.
            key = None
        snapshot = next((snapshot for known, _, snapshot in self._recent if key and known == key), None)
        if snapshot is None:
            text = self.text(mod)
            snapshot = next((each for _, _, each in self._recent if each.text() == text), None)
            snapshot = snapshot or Snapshot("snapshot", text, source_lines(mod, text) if self._with_sources else None)
            # No pass invents positions for a program that came without any.
            self._with_sources &= bool(self._recent or snapshot.sources())
            self._recent = [(key, held, snapshot), *self._recent[: _REMEMBERED - 1]]
        return snapshot


def _outline(mod: Any, held: list[Any]) -> object:
    """The addresses of what the functions are made of: most passes copy a function even to leave it alone.

    The objects go into `held`, which keeps their addresses from being used again.
    """

    def identify(node: Any) -> object:
        if isinstance(node, str) or not isinstance(node, ffi.Object):
            return repr(node)
        held.append(node)
        return address(node)

    return {
        name.name_hint: [identify(field.getter(function)) for field in fields(function).values()]
        for name, function in mod.functions.items()
    }
