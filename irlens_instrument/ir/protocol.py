"""The types in which a `Module` answers, whatever its language. Line numbers count from 0."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from irlens_instrument.ir.structure import Nest

MAX_NESTING = 100
"""The deepest nesting of calls, loops or indentation that is read. Real programs stay below 40."""
_BUILT_IN = re.compile(r"[/\\]triton[/\\](?:experimental[/\\]gluon[/\\])?language[/\\]")


class Function(NamedTuple):
    """A top-level function, a class method or an HLO computation, on lines `start` to `stop - 1`."""

    name: str
    start: int
    stop: int


class Gap(NamedTuple):
    """Part of a program that a parser did not get: lines that it could not read, or lines that are missing."""

    lines: range
    """The unread lines. It is empty where text is missing, and then says where that shows."""
    reason: str = ""
    """Why text is known to be missing."""


class Canonical(NamedTuple):
    lines: range
    parent: int
    """The enclosing statement's position, or -1."""
    template: str
    variables: tuple[int, ...]
    """Each use of a variable, by a number that is the same for one variable throughout its function."""
    defines: tuple[int, ...]
    functions: tuple[str, ...]
    """Each mention of a function of the module."""
    text: str = ""
    """As written. Among look-alikes, a statement is paired with the one that has its text."""


class Body(NamedTuple):
    function: Function
    statements: Sequence[Canonical]
    is_public: bool = False
    """Whether it is called by its name from outside, so that it stays the same function whatever its body becomes."""


class Segment(NamedTuple):
    """Lines of two texts that correspond. A segment that is `same` may still differ in names."""

    same: bool
    before: range
    after: range


class Alignment(NamedTuple):
    """A function and its counterpart, line by line. A missing side means that it was added or removed.

    With neither side, the segments cover what lies outside all functions, such as a module's header.
    """

    before: Function | None
    after: Function | None
    segments: Sequence[Segment]


@dataclass(frozen=True)
class Query:
    """What to look for. Exactly one of the first three fields is set."""

    op: str | None = None
    text: re.Pattern[str] | None = None
    source: str | None = None
    is_summed: bool = False
    """For an `op` that is only to be counted: one site may stand for all with a source line, one for the rest."""

    def names_source(self, location: str) -> bool:
        """Whether `location` is the wanted `FILE:LINE`. Either may be the tail of the other's path."""
        longer, shorter = sorted((location, (self.source or "").removeprefix("./")), key=len, reverse=True)
        return bool(shorter) and (longer == shorter or longer.endswith(("/" + shorter, "\\" + shorter)))


class Site(NamedTuple):
    """An instruction or statement that a query found, on `paths` call paths inside such a `nest`."""

    function: str
    line: int
    nest: Nest
    paths: int
    source: str | None
    op: str = ""
    entry: str = ""
    """The function that nothing calls, from which those paths start. Empty where a module has only one."""
    form: str = ""
    """What runs it, if the compiler's own code does not: `cuBLAS call`, `Triton fusion`."""

    @property
    def executions(self) -> int:
        """A lower bound, unless the nest is exact."""
        return self.paths * self.nest.trips


class Symbol(NamedTuple):
    """A name, where it is defined, and the lines that use it. `column` is that of the name, after any `%`."""

    name: str
    line: int
    column: int
    uses: list[int]

    def used_on(self, line: int) -> None:
        if line != self.line and self.uses[-1:] != [line]:
            self.uses.append(line)


@lru_cache(maxsize=2)
def lines_of(text: str) -> Sequence[str]:
    """Unlike `str.splitlines`, this breaks at newlines only, so line numbers agree with an editor's."""
    lines = text.split("\n")
    return lines if lines[-1] else lines[:-1]


def is_in_library(source: str) -> bool:
    """Whether a `file:line` lies in an installed package, and so is not the user's own."""
    return re.search(r"[/\\](?:site|dist)-packages[/\\]", source) is not None


@lru_cache(maxsize=4096)
def users_own(stack: tuple[str, ...]) -> str | None:
    """The innermost frame that is not in an installed package, or else not in a kernel language's own functions."""
    return min(stack, key=lambda source: (is_in_library(source), bool(_BUILT_IN.search(source))), default=None)


def unread(lines: Iterable[int]) -> list[Gap]:
    """One gap for each run of consecutive lines."""
    runs = groupby(enumerate(sorted(set(lines))), key=lambda pair: pair[1] - pair[0])
    return [Gap(range(run[0][1], run[-1][1] + 1)) for run in (list(group) for _, group in runs)]


def missing(line: int, reason: str) -> Gap:
    return Gap(range(line, line), reason)
