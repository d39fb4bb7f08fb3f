"""Looking for all the hints in one compile."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from irlens_instrument.analysis.cache import entry_about
from irlens_instrument.analysis.finding import Finding
from irlens_instrument.analysis.hints import (
    both_branches,
    host_callback,
    large_constant,
    large_intermediate,
    layout_copies,
    not_donated,
    repeated_collective,
    unrolled_loop,
    upcast,
)
from irlens_instrument.analysis.hints.program import Program
from irlens_instrument.analysis.scope import of_text
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.errors import InputError

_AS_WRITTEN = (upcast, unrolled_loop, both_branches)
_AS_COMPILED = (large_intermediate, layout_copies, repeated_collective)
HINTS: Mapping[str, Callable[[Program], Iterable[Finding]]] = {
    hint.NAME: hint.hints for hint in (not_donated, large_constant, host_callback, *_AS_WRITTEN, *_AS_COMPILED)
}


class Search(NamedTuple):
    hints: Sequence[Finding] = ()
    unseen: Mapping[str, str] = {}
    """Why, for each hint that could not be looked for."""
    applies: bool = False
    """Whether the compile is of a program of whole arrays."""


def search(program: Program, names: Collection[str] = HINTS.keys()) -> Search:
    compile = program.compile
    advice = compiler_of(compile).advice
    names = [name for name in names if advice.hints is None or name in advice.hints]
    entry = entry_about(compile, ("hints", *sorted(names)))
    if entry and (known := entry.read(Search)):
        return Search(*known)
    try:
        if not names or (graph := program.earliest) is None:
            return Search()
    except InputError as error:
        return Search((), dict.fromkeys(names, str(error)), True)
    if compile.invocation.is_eager:
        # A loop that runs outside any function has the user's lines in it, but no arguments to donate.
        is_users = any(node.source not in (None, compile.invocation.site) for node in graph.nodes)
        names = [name for name in names if is_users and name != not_donated.NAME]
    hints: list[Finding] = []
    unseen = {}
    for name in filter(names.__contains__, HINTS):
        try:
            if lack := _lack(program, name):
                unseen[name] = lack
            else:
                hints += HINTS[name](program)
        except InputError as error:
            unseen[name] = str(error)
    hints = _without_symptoms(hints)
    hints.sort(key=lambda hint: -hint.gain)
    hints = [replace(hint, caveat=advice.caveat(compile, hint.rule)) for hint in hints]
    found = Search(hints, unseen, True)
    if entry:
        entry.write(found)
        entry.make_room()
    return found


def _without_symptoms(hints: Sequence[Finding]) -> list[Finding]:
    """A batched branch makes a copy of its weights for each element. That is the branch's fault, and its gain."""
    branches = {hint.source for hint in hints if hint.rule == both_branches.NAME and hint.source}
    symptoms = [hint for hint in hints if hint.rule == large_intermediate.NAME and hint.source in branches]
    gains = {hint.source: hint.gain for hint in symptoms}
    return [
        replace(hint, gain=hint.gain + gains.get(hint.source, 0)) if hint.rule == both_branches.NAME else hint
        for hint in hints
        if hint not in symptoms
    ]


def _lack(program: Program, name: str) -> str | None:
    is_compiled = any(name == hint.NAME for hint in _AS_COMPILED)
    if is_compiled and program.compiled is None:
        return "the dump does not have the program as it runs"
    if any(name == hint.NAME for hint in _AS_WRITTEN) and program.written is None:
        return "the dump does not have the program as it was written"
    if program.written and name == both_branches.NAME and not program.written.is_as_traced:
        return "the dump does not have the program as it was traced"
    if program.written and name == unrolled_loop.NAME and not any(node.sources for node in program.written.nodes):
        return "the program has no source lines"
    is_read = of_text(program.final if is_compiled else program.compile.frontend).complete
    return None if is_read else "part of the IR is missing or unread"
