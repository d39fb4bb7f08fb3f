"""From where, and inside which loops, each function is reached."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

from irlens_instrument.errors import InputError
from irlens_instrument.ir.protocol import MAX_NESTING
from irlens_instrument.ir.structure import ONCE, Nest, Path, Paths, add_paths

Callee = TypeVar("Callee", bound=Hashable)


class Entry(NamedTuple):
    """A call path, summed up."""

    function: str
    """The one that nothing calls, from which it starts. Empty where a module has only one."""
    nest: Nest

    def around(self, inner: Nest) -> Entry:
        return Entry(self.function, self.nest.around(inner))


Entries = dict[Entry, int]
"""How many call paths of each kind reach a function."""


def paths_to(entries: Entries, inner: Nest = ONCE) -> Paths:
    """The call paths to what is inside such loops of a function, wherever they start."""
    paths: Counter[Nest] = Counter()
    for entry, count in entries.items():
        paths[entry.nest.around(inner)] += count
    return paths


def call_paths(
    callers_first: Iterable[Callee],
    starts: dict[Callee, dict[Path, int]],
    calls: Callable[[Callee], Iterable[tuple[Callee, Nest]]],
) -> Iterator[tuple[Callee, dict[Path, int]]]:
    """Each that `starts` lead to, with its paths, in time proportional to the calls and not to the paths."""
    for caller in callers_first:
        if paths := starts.pop(caller, None):
            yield caller, paths
            for callee, inner in calls(caller):
                add_paths(starts.setdefault(callee, {}), paths, inner)


class Calls:
    """`made` has the calls of each function. Each of `starts` is a root, unless an earlier one leads to it."""

    def __init__(self, made: Mapping[str, Sequence[tuple[str, Nest]]], starts: Iterable[str], origin: str) -> None:
        self._made, self._origin = made, origin
        self._finished: dict[str, None] = {}
        """Callees come before their callers."""
        self.cycles: set[tuple[str, str]] = set()
        """Each caller and callee that close a cycle of calls."""
        self.roots = [name for name in starts if self._visit(name, ())]
        self.uncalled = frozenset(made.keys() - self._finished.keys())
        self._dead_roots = [name for name in made if self._visit(name, ())]
        self.recursive = {callee for _, callee in self.cycles}

    @cached_property
    def entries(self) -> dict[str, Entries]:
        """The counts of functions that call each other in a cycle are lower bounds."""
        called = {callee for caller in self.uncalled for callee, _ in self._followed(caller)}
        starts = {name: {Entry(name, self._into(name)): 1} for name in self.roots}
        starts |= {name: {Entry(name, Nest(trips=0)): 1} for name in self._dead_roots if name not in called}
        return dict(call_paths(reversed(self._finished), starts, self._followed))

    def _followed(self, caller: str) -> Iterator[tuple[str, Nest]]:
        for callee, nest in self._made[caller]:
            if (caller, callee) not in self.cycles and (caller in self.uncalled) == (callee in self.uncalled):
                yield callee, nest.around(self._into(callee))

    def _into(self, function: str) -> Nest:
        return Nest(exact=False) if function in self.recursive else ONCE

    def _visit(self, name: str, callers: tuple[str, ...]) -> bool:
        """Whether it is new."""
        if name in self._finished:
            return False
        if len(callers) > MAX_NESTING:
            raise InputError(f"{self._origin}: calls nest more than {MAX_NESTING} deep, which is the limit.")
        for callee, _ in self._made[name]:
            if callee == name or callee in callers:
                self.cycles.add((name, callee))
            else:
                self._visit(callee, (*callers, name))
        self._finished[name] = None
        return True
