"""A module's text, cut at its `PrimFunc`s so that they can be printed apart, and joined as TVM prints the whole."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from irlens_tvm.hidden import REFERENCE, Reference, Value

_PRIM_FUNC = re.compile(r"\n    @T\.prim_func.*+\n    def ([^(\n]++).*+(?>(?:\n++ {8}.*+)*)")
_HEADER = re.compile(r"((?>(?:#.*+\n|\n)*))@I\.ir_module")
_OMITTED = "\n# Metadata omitted. Use show_meta=True in script() method to show it.\n"


class Printed(NamedTuple):
    text: str
    hidden: Mapping[Reference, Value]
    sources: Mapping[int, str]
    """The user's `file:line`, by line of the text."""
    unplaced: Sequence[Value] = ()
    """The hidden values that could not be matched to a reference."""


class Piece(NamedTuple):
    function: str | None
    """None for what lies between two `PrimFunc`s."""
    printed: Printed
    imports: frozenset[str]
    """The header of the text that it was cut from."""


def cut(whole: Printed, functions: Collection[str]) -> list[Piece] | None:
    """Cut a module's text at its `PrimFunc`s. None if one function's text may depend on the others.

    That happens when the printer declares symbolic sizes above the module, since their names come from every function.
    """
    text = whole.text.removesuffix(_OMITTED)
    header, found = _HEADER.match(text), list(_PRIM_FUNC.finditer(text))
    if not header or whole.unplaced or sorted(match[1] for match in found) != sorted(functions):
        return None
    imports = frozenset(header[1].splitlines())
    bounds = [0, *(bound for match in found for bound in match.span()), len(text)]
    names = [None, *(name for match in found for name in (match[1], None))]
    pieces, line = [], 0
    for name, (start, stop) in zip(names, pairwise(bounds), strict=True):
        part = text[start:stop]
        hidden = {each: whole.hidden[each] for each in REFERENCE.findall(part)} if whole.hidden else {}
        # A piece begins with the end of the line before it.
        own = range(line + 1, line + 1 + part.count("\n"))
        sources = {at - line: whole.sources[at] for at in own if at in whole.sources} if whole.sources else {}
        pieces.append(Piece(name, Printed(part, hidden, sources), imports))
        line += len(own)
    return pieces


def join(pieces: Sequence[Piece]) -> Printed | None:
    """None if the first piece, which has the header, lacks an import that another needs."""
    if not all(piece.imports <= pieces[0].imports for piece in pieces):
        return None
    numbers: dict[str, dict[int, int]] = {}
    sources: dict[int, str] = {}
    texts, hidden, line = [], {}, 0
    for printed in (piece.printed for piece in pieces):
        # The printer numbers the hidden values of each type through the whole module.
        renumbered = {}
        for key, index in sorted(printed.hidden, key=lambda reference: int(reference[1])):
            value, known = printed.hidden[key, index], numbers.setdefault(key, {})
            renumbered[key, index] = key, str(known.setdefault(value.address, len(known)))
            hidden[renumbered[key, index]] = value
        texts.append(_with_references(printed.text, renumbered))
        sources |= {line + at: source for at, source in printed.sources.items()}
        line += printed.text.count("\n")
    return Printed("".join(texts) + (_OMITTED if hidden else ""), hidden, sources)


def _with_references(text: str, renumbered: Mapping[Reference, Reference]) -> str:
    if all(old == new for old, new in renumbered.items()):
        return text
    return REFERENCE.sub(lambda old: 'metadata["{}"][{}]'.format(*renumbered[old[1], old[2]]), text)
