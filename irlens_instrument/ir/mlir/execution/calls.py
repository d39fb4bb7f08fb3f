"""From where, and inside which loops, each function is reached."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from irlens_instrument.errors import InputError
from irlens_instrument.ir.mlir.dialects import role_of
from irlens_instrument.ir.mlir.execution.groups import Group, Step, placed
from irlens_instrument.ir.mlir.execution.regions import steps_of, steps_of_region
from irlens_instrument.ir.mlir.functions import Definition, Functions
from irlens_instrument.ir.mlir.syntax.aliases import Aliases
from irlens_instrument.ir.mlir.syntax.operations import Operation
from irlens_instrument.ir.protocol import MAX_NESTING
from irlens_instrument.ir.structure import Entries, Nest

_NEVER = Nest(trips=0)


class Calls:
    def __init__(self, functions: Functions, aliases: Aliases, origin: str) -> None:
        self.functions, self._origin = functions, origin
        self.loose = steps_of([each for each in functions.loose if _is_code(each)], aliases)
        """The code that lies in no function."""
        self._steps = {
            name: [step for region in each.operation.regions for step in steps_of_region(region, aliases)]
            for name, each in functions.by_name.items()
        }
        self._named = {name: self._named_by(each) for name, each in functions.by_name.items()}
        self._finished: dict[str, None] = {}
        """Callees come before their callers."""
        self.cycles: set[tuple[str, str]] = set()
        """Each caller and callee that close a cycle of calls."""
        self.roots = self._roots()
        self.uncalled = [name for name in functions.by_name if name not in self._finished]
        """The functions that no root leads to."""
        for name in self.uncalled:
            self._visit(name, ())
        self._recursive = {callee for _, callee in self.cycles}

    def steps(self, name: str) -> Sequence[Step]:
        line = self.functions.by_name[name].operation.line
        return (
            [Group("unknown", "recursion", line, self._steps[name])] if name in self._recursive else self._steps[name]
        )

    @cached_property
    def entries(self) -> dict[str, Entries]:
        entries: dict[str, Entries] = {name: Counter() for name in self.functions.by_name}
        for name in self.roots:
            entries[name][name, Nest()] = 1
        dead = set(self.uncalled)
        for caller in reversed(self._finished):
            if caller in dead and not entries[caller]:
                entries[caller][caller, _NEVER] = 1
            for callee, inner in self._reached_from(caller):
                if (caller, callee) not in self.cycles and (caller in dead) == (callee in dead):
                    for (root, outer), paths in entries[caller].items():
                        entries[callee][root, outer.around(inner)] += paths
        return entries

    def _reached_from(self, name: str) -> Iterator[tuple[str, Nest]]:
        """A function that is named and not called, as a custom call's reducer is, runs an unknown number of times."""
        function = self.functions.by_name[name]
        for operation, nest in placed([function.operation, *self.steps(name)], Nest()) if self._named[name] else ():
            callee = self.functions.callee(operation, function.module)
            for each in self.functions.mentioned(operation, function.module) or filter(None, [callee]):
                if each is not function:
                    yield each.name, nest if each is callee else nest._replace(exact=False)

    def _named_by(self, function: Definition) -> list[str]:
        inner = [each for each in function.operation.walk() if "@" in each.text or role_of(each.name) == "call"]
        mentioned = (each for operation in inner for each in self.functions.mentioned(operation, function.module))
        called = filter(None, (self.functions.callee(operation, function.module) for operation in inner))
        return list(
            dict.fromkeys([*(each.name for each in mentioned if each is not function), *(c.name for c in called)])
        )

    def _roots(self) -> list[str]:
        """The public functions that no other names. If none is public, the private ones."""
        defined = {name: each for name, each in self.functions.by_name.items() if each.has_body}
        named = {callee for caller, callees in self._named.items() for callee in callees if callee != caller}
        inner = (each for operation in self.functions.loose for each in operation.walk())
        exported = {each.name for operation in inner for each in self.functions.mentioned(operation, None)}
        public = [name for name, each in defined.items() if each.is_public or name in exported]
        unnamed = [name for name in public if name not in named]
        roots = []
        for name in [*unnamed, *public] or [*(name for name in defined if name not in named), *defined]:
            # A cycle of calls may have no function that is not named.
            if name not in self._finished:
                roots.append(name)
                self._visit(name, ())
        return roots

    def _visit(self, name: str, callers: tuple[str, ...]) -> None:
        if name in self._finished:
            return
        if len(callers) > MAX_NESTING:
            raise InputError(f"{self._origin}: calls nest more than {MAX_NESTING} deep, which is the limit.")
        for callee in self._named[name]:
            if callee == name or callee in callers:
                self.cycles.add((name, callee))
            else:
                self._visit(callee, (*callers, name))
        self._finished[name] = None


def _is_code(operation: Operation) -> bool:
    return role_of(operation.name) != "global" and (bool(operation.results) or operation.symbol is None)
