"""Which functions of Python-syntax IR call which, and inside what loops."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from irlens_instrument.ir.brackets import STRING
from irlens_instrument.ir.script.loops import loops_of
from irlens_instrument.ir.script.syntax import Definition, Statement
from irlens_instrument.ir.structure import Entries, Nest

# `cls.f` or `self.f`, also as an argument; `f(...)`; and a call by name, as in `T.call_packed("f", ...)`.
# Other strings are passed over, since an assertion's message quotes the function's signature.
_CALLEE = re.compile(
    r'\b(?:cls|self|Module)\.(\w++)|(?<![\w.])(\w++)\(|\.call_\w++\((?:"\w++", (?="))?"(\w++)"|' + STRING
)


def entries(definitions: Sequence[Definition]) -> Mapping[str, Entries]:
    """By function. The counts of functions that call each other in a cycle are lower bounds."""
    callers: dict[str, list[tuple[str, Nest]]] = {each.name: [] for each in definitions}
    for definition in definitions:
        owner = definition.name.rpartition(".")[0]
        for statement, nest in in_loops(definition.statement, Nest()):
            if not statement.text.startswith(("def ", "#")):
                for name in map("".join, _CALLEE.findall(statement.text)):
                    if (callee := f"{owner}.{name}" if f"{owner}.{name}" in callers else name) in callers:
                        callers[callee].append((definition.name, nest))
    order, recursive = _callers_first(callers)
    found: dict[str, Entries] = {}
    for name in order:
        paths = found[name] = Entries()
        for caller, inner in callers[name]:
            for (entry, outer), count in found[caller].items():
                paths[entry, outer.around(inner)] += count
        if not paths:
            paths[name, Nest()] = 1
        if name in recursive:
            found[name] = Counter({(entry, nest._replace(exact=False)): n for (entry, nest), n in paths.items()})
    return found


def in_loops(statement: Statement, nest: Nest) -> Iterator[tuple[Statement, Nest]]:
    """Each statement of a block, with the loops around it."""
    yield statement, nest
    if statement.keyword == "for":
        nest = nests_of(statement, nest)[-1]
    elif statement.keyword == "while":
        nest = nest.inside(None)
    for child in statement.children:
        is_local_function = child.children and child.keyword == "def"
        yield from in_loops(child, nest.around(_calls_of(child, statement)) if is_local_function else nest)


def nests_of(statement: Statement, outer: Nest) -> list[Nest]:
    """The loops around each loop of a `for`, since `T.grid` spells several, and last those around its body."""
    nests = [outer]
    for loop in loops_of(statement):
        nests.append(nests[-1] if loop.is_thread else nests[-1].inside(loop.trips))
    return nests


def calls_to(op: str, statement: Statement) -> int:
    """How often a statement calls `op`: by that name, through `call_tir`, or as the target's version of it."""
    if op not in statement.text or statement.keyword == "def":
        return 0
    name = re.escape(op)
    direct = rf"(?<![\w.])(?:(?:cls|Module)\.{name}\b|(?:\w++\.)*{name}\()"
    external = rf'(?:extern|intrin)\((?:"\w++", )?"(?:llvm\.|__nv_|__ocml_|__|h)?{name}(?:f|_f\d++)?"'
    return sum(map(bool, re.findall(rf"({direct}|{external})|{STRING}", statement.text)))


def _calls_of(local: Statement, parent: Statement) -> Nest:
    """A function that is defined inside another runs once for each call. Only those beside it are sure to run."""
    name = local.text.removeprefix("def ").partition("(")[0]
    calls = sum(calls_to(name, each) for each in parent.children if not each.children)
    mentions = sum(len(re.findall(rf"\b{re.escape(name)}\b", each.text)) for each in parent.walk())
    return Nest(0, max(calls, 1), exact=0 < calls == mentions - 1)


def _callers_first(callers: dict[str, list[tuple[str, Nest]]]) -> tuple[list[str], set[str]]:
    """It removes the calls that close a cycle, and also gives their callees."""
    recursive: set[str] = set()
    while True:
        try:
            graph = {name: [caller for caller, _ in calls] for name, calls in callers.items()}
            return list(TopologicalSorter(graph).static_order()), recursive
        except CycleError as error:
            cycle = error.args[1]
            outer = (n for n in range(1, len(cycle)) if any(caller not in cycle for caller, _ in callers[cycle[n]]))
            at = next(outer, 1)
            callers[cycle[at]] = [call for call in callers[cycle[at]] if call[0] != cycle[at - 1]]
            recursive.add(cycle[at])
