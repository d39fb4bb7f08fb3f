"""The record that declares a language. Nothing outside `ir` knows a language in any other way."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from irlens_instrument.lazy import imported_on_use

if TYPE_CHECKING:
    from irlens_instrument.ir.module import Module

Parser = Callable[[str, str, Mapping[int, str]], "Module"]
"""Takes the arguments of `Module`, and so can be a subclass of it."""
# JavaScript regexes that the highlighting of several languages shares.
STRING = r'"(?:[^"\\]|\\.)*"'
NUMBER = r"(?<![\w.])-?\d[\w.]*"


class TreeStyle(NamedTuple):
    """How a language's structure is printed and compared."""

    is_ordered: bool
    """True for statements, which are compared in their order. False for ops, which are counted for each loop."""
    totals: tuple[str, ...] = ()
    """The kinds of node, `communication` and `computation`, whose totals follow the tree."""
    watched: tuple[str, ...] = ()
    """The ops besides collectives for which `compare` finds the pass from which their counts differ."""


@dataclass(frozen=True, eq=False)
class Language:
    """`docs/plugins.md` describes each field."""

    name: str
    """As a manifest stores it."""
    title: str
    """As messages spell it."""
    suffixes: tuple[str, ...]
    """With the dot. Snapshots are written with the first."""
    signature: str | None = None
    """A regex for the start of a line, after its indentation, that only this language has."""
    parse: Parser = field(default=imported_on_use("irlens_instrument.ir.module", "Module"), repr=False)
    tree: TreeStyle | None = None
    """None if its modules have no `structure`."""
    highlighting: Mapping[str, str] = field(default_factory=dict, repr=False)
    """For the viewer: a JavaScript regex for each class of token. The first that matches at a position wins."""
    metadata: str | None = None
    """A JavaScript regex for the part of a line that the viewer hides until it is asked for."""
    comment: str = "//"
    opening: str | None = None
    """A regex for the start of a module, by which it is found in a log or in prose."""
    has_footnotes: bool = False
    """Whether the lines outside its functions are mostly notes, which the viewer then shows last."""
    takes_budgets: bool = False
    """Whether its structure has every collective that will run, so that `check` can hold it to a budget."""
    is_refused: bool = False
    """Whether it is declared only to tell the user that irlens does not read it."""
    split: Callable[[str], Sequence[tuple[str, str]]] = field(default=lambda text: [("", text)], repr=False)
    """The name and the text of each module in a file."""
    compiler_of: Callable[[str], str] = field(default=lambda text: "unknown", repr=False)
    """The compiler that a lone file is for."""
    normalize: Callable[[str], str] = field(default=str, repr=False)
    """Generated code without what differs between two builds of the same program."""
    elided: Callable[[str], int] = field(default=lambda text: 0, repr=False)
    """How many values the printer left out of a text with nothing, such as a digest, in their place."""
    positions: Callable[[str], Iterable[str]] = field(default=lambda text: (), repr=False)
    """Each `file:line` of the user's program that a text names. It runs while recording, and so parses nothing."""
    includes: Language | None = field(default=None, repr=False)
    """Another language that its parser reads too, so that one text may have functions in both."""

    def validate(self) -> None:
        """Raise a `ValueError` for a mistake that would otherwise show only on a file in another language."""
        for name, pattern in (("signature", self.signature), ("opening", self.opening)):
            try:
                re.compile(f"(?:{pattern or ''})")
            except re.error as error:
                raise ValueError(f"the {name} of {self.name} is no valid regex: {error.msg}") from error
        if isinstance(self.suffixes, str) or not self.suffixes or not all(s.startswith(".") for s in self.suffixes):
            raise ValueError(f'the suffixes of {self.name} must be a tuple such as (".ir",), not {self.suffixes!r}')
