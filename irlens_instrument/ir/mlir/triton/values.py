"""Where each value of a kernel comes from, also through its loops, branches and partitions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irlens_instrument.ir.mlir.source import Source
from irlens_instrument.ir.mlir.syntax.locations import Place
from irlens_instrument.ir.mlir.syntax.tree import Operation, Value
from irlens_instrument.ir.mlir.syntax.types import last_type
from irlens_instrument.ir.mlir.triton.types import Shaped, shaped

_SLOT = re.compile(r"[%^](?:#(\d{1,4}))?")
_ENDS = ("yield", "warp_yield", "condition")


class Ref(NamedTuple):
    """`%loop#1` is the second of the results that `%loop` names."""

    value: Value
    number: int = 0


def verb(operation: Operation) -> str:
    return operation.name.partition(".")[2]


class Values:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.parents: dict[Operation, Operation] = {}
        self.binders: dict[Value, Operation] = {}
        """For an argument of a region, the op that has that."""
        for operation in source.operations:
            for region in range(len(operation.regions)):
                self.binders |= dict.fromkeys(operation.arguments(region), operation)
            if operation.regions:
                self.parents |= dict.fromkeys(operation.children(), operation)
                later = (value for clause in operation.clauses[1:] for value in clause.defines)
                self.binders |= dict.fromkeys(later, operation)

    def text(self, operation: Operation) -> str:
        """With its layouts spelled out."""
        return self.source.aliases.expand(operation.text)

    def place(self, operation: Operation) -> Place:
        return self.source.locations.place(operation.location)

    def result(self, operation: Operation) -> Shaped | None:
        return shaped(last_type(self.text(operation)))

    def around(self, operation: Operation) -> Iterator[Operation]:
        """The innermost first."""
        while operation in self.parents:
            operation = self.parents[operation]
            yield operation

    def operands(self, operation: Operation) -> list[Ref]:
        clause = operation.clauses[0]
        numbers = _SLOT.findall(clause.template)
        mentions = zip(clause.mentions, [*numbers, *[""] * len(clause.mentions)], strict=False)
        used = ((value, number) for value, number in mentions if value.name[0] == "%" and value not in clause.defines)
        return [Ref(value, int(number or 0)) for value, number in used]

    def is_parameter(self, ref: Ref) -> bool:
        binder = self.binders.get(ref.value)
        return binder is not None and verb(binder) == "func"

    def origins(self, ref: Ref) -> Sequence[Ref]:
        """The values that it may be, if a loop, a branch or a partition only hands it on.

        For a loop's counter, its start and its step.
        """
        try:
            if ref.value.operation is None:
                return self._bound_to(ref.value)
            return self._yielded(ref.value.operation, ref.value.clause.defines.index(ref.value) + ref.number)
        except (IndexError, KeyError, ValueError):
            return ()

    def _yielded(self, operation: Operation, number: int) -> list[Ref]:
        if operation.name == "scf.for":
            return [self.operands(operation)[3 + number], self._ends(operation)[0][number]]
        if operation.name == "scf.while":
            return [self._ends(operation)[0][1 + number]]
        is_branch = operation.name == "scf.if" or verb(operation) in ("warp_specialize", "execute_region")
        return [end[number] for end in self._ends(operation)] if is_branch else []

    def _bound_to(self, value: Value) -> list[Ref]:
        binder = self.binders[value]
        operands = self.operands(binder)
        siblings = [other for other in value.clause.defines if other.operation is None and other.name[0] == "%"]
        number = siblings.index(value)
        if binder.name == "scf.for":
            return self._yielded(binder, number - 1) if number else [operands[0], operands[2]]
        if binder.name == "scf.while":
            is_of_condition = value.clause is binder.clauses[0]
            return (
                [operands[number], self._ends(binder)[1][number]] if is_of_condition else self._yielded(binder, number)
            )
        return [operands[number]] if verb(binder) == "warp_specialize" else []

    def _ends(self, operation: Operation) -> list[list[Ref]]:
        """What each region gives."""
        lasts = (region[-1].operations[-1] for region in operation.regions if region and region[-1].operations)
        return [self.operands(last) for last in lasts if verb(last) in _ENDS]
