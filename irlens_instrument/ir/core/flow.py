"""Which op defines each operand, and which ops use each result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from irlens_instrument.ir.core.op import Op, Value
from irlens_instrument.ir.protocol import MAX_NESTING


class Definition(NamedTuple):
    op: Op
    number: int
    """Among its results, and after those its arguments."""


class Flow:
    def __init__(self, scopes: Sequence[Sequence[Op]]) -> None:
        self._scopes: dict[Op, dict[Value, tuple[Op, int]]] = {}
        self._parents: dict[Op, Op] = {}
        self._members: dict[int, Sequence[Op]] = {}
        self._inputs: dict[Op, tuple[Definition | None, ...]] = {}
        self._users: dict[Op, list[tuple[Op, int]]] = {}
        for scope in scopes:
            defined = {value: (op, n) for op in reversed(scope) for n, value in enumerate((*op.results, *op.arguments))}
            self._parents |= {inner: op for op in scope if op.regions for region in op.regions for inner in region}
            self._scopes |= dict.fromkeys(scope, defined)
            self._members[id(defined)] = scope

    def inputs(self, op: Op) -> tuple[Definition | None, ...]:
        """What computes each operand, however it was moved since. None for one that no op defines."""
        if (inputs := self._inputs.get(op)) is None:
            defined = self._scopes[op]
            inputs = self._inputs[op] = tuple([_behind(defined.get(operand), defined) for operand in op.operands])
        return inputs

    def parent(self, op: Op) -> Op | None:
        """The op in whose region it is."""
        return self._parents.get(op)

    def users(self, op: Op) -> Sequence[tuple[Op, int]]:
        """Each with the slot in which it reads a result, or an argument."""
        defined = self._scopes[op]
        for user in self._members.pop(id(defined), ()):
            for slot, operand in enumerate(user.operands):
                if found := defined.get(operand):
                    self._users.setdefault(found[0], []).append((user, slot))
        return self._users.get(op, ())

    def readers(self, op: Op) -> list[tuple[Op, int]]:
        """The users that have it among their `inputs`, however it was moved on the way."""
        found = list(self.users(op))
        for user, _ in found:
            found += (later for later in self.users(user) if later not in found) if _only_moves(user) else ()
        return [(user, slot) for user, slot in found if not _only_moves(user)]


def _behind(found: tuple[Op, int] | None, defined: Mapping[Value, tuple[Op, int]]) -> Definition | None:
    steps = 0
    while found and _only_moves(found[0]) and steps < MAX_NESTING:
        found, steps = defined.get(found[0].operands[0]), steps + 1
    return Definition(*found) if found else None


def _only_moves(op: Op) -> bool:
    return op.role == "move" and len(set(op.operands)) == 1
