"""Snapshots of a module.

Printing is the cost of recording. So a module that is untouched is not printed again, nor is a `PrimFunc`, and
the others are shared out between the cores. Each share is printed as a module with stubs for the other functions,
which keeps calls between them as they are.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from irlens.plugin import PYTHON, Snapshot
from irlens_tvm import fingerprints, spans, threads
from irlens_tvm.fingerprints import Fingerprint
from irlens_tvm.hidden import HiddenValues, comments
from irlens_tvm.internals import tvm
from irlens_tvm.pieces import Piece, Printed, cut, join

_REMEMBERED = 4
_SMALLEST_SHARE = 10_000
_LARGEST_SHARE = 200_000
"""In characters. The printer slows down as its text grows."""

_Functions = Mapping[str, tuple[Any, Any]]
"""Each function's global variable, and the function."""


class _State(NamedTuple):
    """All that a module's text depends on."""

    functions: Mapping[str, Fingerprint]
    infos: Fingerprint
    attributes: Fingerprint


class _Cut(NamedTuple):
    """The `PrimFunc`s of a text, and the module that it shows."""

    state: _State
    pieces: Mapping[str, Piece]

    def untouched(self, now: _State) -> dict[str, Piece]:
        """The pieces that can be reused. A call prints differently once its callee has left the module."""
        then = self.state
        if then.functions.keys() != now.functions.keys() or then.infos != now.infos:
            return {}
        return {name: piece for name, piece in self.pieces.items() if then.functions[name] == now.functions[name]}

    def share_count(self, functions: int) -> int:
        """How many threads should share the printing of so many functions."""
        size = functions * sum(len(piece.printed.text) for piece in self.pieces.values()) // len(self.pieces)
        count = threads.cores() * min(size // (threads.cores() * _LARGEST_SHARE) + 1, 4)
        return max(min(count, functions, size // _SMALLEST_SHARE), 1)


class Printer:
    def __init__(self, *, with_sources: bool, conceal: Callable[[str], str] = str) -> None:
        """`conceal` takes out of a snapshot what is not to be stored, and keeps its lines."""
        self._conceal = conceal
        self._with_sources = with_sources
        self._hidden = HiddenValues()
        self._recent: list[tuple[_State, Snapshot]] = []
        self._cut: _Cut | None = None
        """The pieces of the last module with several functions, if its text could be cut."""
        self._can_join = True
        self._sources: dict[str, dict[int, str]] = {}
        """The source lines of the texts that were printed last."""

    def text(self, mod: Any) -> str:
        """The printed form of a module, or of a single function."""
        return _with_comments(self._print([mod])[0])

    def snapshot(self, mod: Any) -> Snapshot:
        """The module as it is now. TVM mutates in place, so this cannot be put off."""
        functions = {str(name.name_hint): (name, function) for name, function in mod.functions.items()}
        is_large = any(len(snapshot.text()) > _LARGEST_SHARE for _, snapshot in self._recent)
        state = _State(
            fingerprints.of_functions({name: each for name, (_, each) in functions.items()}, is_large=is_large),
            fingerprints.of_values(*(info for each in mod.global_infos.values() for info in each)),
            fingerprints.of_values(*(part for item in (mod.attrs or {}).items() for part in item)),
        )
        snapshot = next((snapshot for known, snapshot in self._recent if known == state), None)
        if snapshot is None:
            self._hidden.drop_unused()
            if self._with_sources and not self._recent:
                spans.find_callers(mod)
            printed = self._in_shares(mod, functions, state) or self._at_once(mod, functions, state)
            text = self._conceal(_with_comments(printed))
            snapshot = next((each for _, each in self._recent if each.text() == text), None)
            snapshot = snapshot or Snapshot("snapshot", text, dict(printed.sources), language=PYTHON)
            # No pass invents positions for a program that came without any.
            self._with_sources &= bool(self._recent or printed.sources)
            self._recent = [(state, snapshot), *self._recent[: _REMEMBERED - 1]]
        return snapshot

    def _at_once(self, mod: Any, functions: _Functions, state: _State) -> Printed:
        (whole,) = self._print([mod])
        if len(functions) > 1:
            pieces = (self._can_join and cut(whole, _prim_funcs(functions))) or []
            # A printer that writes something unforeseen is left to print whole modules.
            joined = join(pieces) if len(pieces) > 1 else None
            self._cut = _Cut(state, _by_function(pieces)) if joined and joined.text == whole.text else None
        return whole

    def _in_shares(self, mod: Any, functions: _Functions, state: _State) -> Printed | None:
        """Print groups of functions on several threads. None if that is no faster, or might change the text."""
        if self._cut is None:
            return None
        prim_funcs, kept = _prim_funcs(functions), self._cut.untouched(state)
        touched = sorted(prim_funcs - kept.keys())
        count = self._cut.share_count(len(touched))
        if count == 1 and not kept:
            return None
        # The first share also has all that is no `PrimFunc`, and so gives the order of the pieces.
        shares = [set(touched[n::count]) for n in range(count)]
        shares[0] |= functions.keys() - prim_funcs
        modules = [_with_stubs(mod, functions, share) for share in shares]
        if mod.attrs:
            modules[0] = modules[0].with_attrs(mod.attrs)
        cuts = [
            cut(printed, prim_funcs | (functions.keys() - share))
            for printed, share in zip(self._print(modules), shares, strict=True)
        ]
        if None in cuts:
            return None
        for pieces, share in zip(cuts, shares, strict=True):
            kept |= {name: piece for name, piece in _by_function(pieces or ()).items() if name in share}
        joined = join([kept[piece.function] if piece.function else piece for piece in cuts[0] or ()])
        self._cut, self._can_join = _Cut(state, kept), joined is not None
        return joined

    def _print(self, modules: Sequence[Any]) -> list[Printed]:
        printed = []
        with threads.started([partial(_plain_text, mod) for mod in modules]) as texts:
            for mod, result in zip(modules, texts, strict=True):
                text = result()
                hidden, unplaced = self._hidden.find(mod, text)
                printed.append(Printed(text, hidden, {}, unplaced))
        if self._with_sources:
            self._find_sources({part.text: mod for part, mod in zip(printed, modules, strict=True)})
            return [part._replace(sources=self._sources[part.text]) for part in printed]
        return printed

    def _find_sources(self, modules: Mapping[str, Any]) -> None:
        """`modules` is by text. It takes a second printing, and many a pass rebuilds a module only to the same text."""
        new = [text for text in modules if text not in self._sources]
        self._sources = {text: sources for text, sources in self._sources.items() if text in modules}
        with threads.started([partial(spans.marked_text, modules[text]) for text in new]) as marked:
            for text, result in zip(new, marked, strict=True):
                self._sources[text] = spans.source_lines(result(), text)


def _plain_text(mod: Any) -> str:
    return str(mod.script()).rstrip("\n") + "\n"


def _with_comments(printed: Printed) -> str:
    return printed.text + comments(printed.hidden, printed.unplaced)


def _prim_funcs(functions: _Functions) -> set[str]:
    return {name for name, (_, function) in functions.items() if isinstance(function, tvm.tirx.PrimFunc)}


def _by_function(pieces: Sequence[Piece]) -> dict[str, Piece]:
    return {piece.function: piece for piece in pieces if piece.function}


def _with_stubs(mod: Any, functions: _Functions, share: Collection[str]) -> Any:
    chosen = {variable: function if name in share else _stub() for name, (variable, function) in functions.items()}
    return tvm.IRModule(chosen, global_infos=mod.global_infos)


@cache
def _stub() -> Any:
    return tvm.tirx.PrimFunc([], tvm.tirx.Evaluate(0))
