"""Where a buffer in shared memory is used, through its views and through the arguments of blocks and loops."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from irlens_instrument.ir.mlir.dialects import role_of
from irlens_instrument.ir.mlir.syntax.tree import Operation, Value
from irlens_instrument.ir.structure import reach


class Liveness:
    def __init__(self, function: Operation) -> None:
        self._users: defaultdict[Value, list[Operation]] = defaultdict(list)
        self._aliases: defaultdict[Value, list[Value]] = defaultdict(list)
        self._loops: list[range] = []
        """The lines of each loop, whether it is an op or a jump back."""
        for operation in function.walk():
            for value in operation.operands:
                self._users[value].append(operation)
            for value, alias in _handed_on(operation):
                self._aliases[value].append(alias)
            if role_of(operation.name) in ("loop", "while"):
                self._loops.append(operation.lines)
            labels = (each.clause.lines.start for each in operation.clauses[0].mentions if each.name[0] == "^")
            self._loops += (range(label, operation.line + 1) for label in labels if label <= operation.line)

    def uses(self, allocation: Operation) -> list[Operation]:
        values = reach(_results(allocation), self._aliases.__getitem__)
        return sorted({user for value in values for user in self._users[value]}, key=lambda user: user.line)

    def last_line(self, allocation: Operation, uses: Sequence[Operation]) -> int:
        """What a loop uses and did not allocate must last to the end of its body."""
        last = max(each.lines.stop - 1 for each in (allocation, *uses))
        return max([last, *(loop.stop - 1 for loop in self._loops if allocation.line < loop.start <= last < loop.stop)])


def _results(operation: Operation) -> list[Value]:
    return [each for each in operation.clauses[0].defines if each.operation is operation]


def _handed_on(operation: Operation) -> Iterator[tuple[Value, Value]]:
    """Pairs of a value and one that may be the same buffer."""
    operands, results = operation.operands, _results(operation)
    if ".memdesc_" in operation.name:
        yield from zip(operands[:1], results, strict=False)
    elif operation.name == "arith.select":
        yield from ((value, result) for value in operands[1:] for result in results)
    elif operation.name.endswith(".warp_specialize"):
        for partition in operation.clauses[1:]:
            yield from zip(operands, partition.defines, strict=False)
    elif operation.regions and "memdesc" in operation.text:
        # All the results of an op have one name, so which of them is the buffer cannot be told.
        yielded = (value for inner in operation.children() if inner.name.endswith("yield") for value in inner.operands)
        yield from ((value, result) for value in (*operands, *yielded) for result in results)
    arguments: Iterator[Value] = iter(())
    for mention in operation.clauses[0].mentions:
        if mention.name[0] == "^":
            arguments = iter(mention.clause.defines[1:])
        elif argument := next(arguments, None):
            yield mention, argument
