"""An op of a kernel as its author wrote it. The frontend's IR has that, where passes have rewritten the later ones."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cached_property

from irlens_instrument.ir.mlir.execution.integers import integer
from irlens_instrument.ir.mlir.source import Source
from irlens_instrument.ir.mlir.syntax.tree import Operation, Value
from irlens_instrument.ir.mlir.triton.alignment import RESHAPING, SAME
from irlens_instrument.ir.mlir.triton.values import Values, verb

_SIGNS = {
    "addi": ("+", 4),
    "subi": ("-", 4),
    "addptr": ("+", 4),
    "muli": ("*", 5),
    "andi": ("&", 2),
    "ori": ("|", 1),
    **dict.fromkeys(("divsi", "divui"), ("//", 5)),
    **dict.fromkeys(("remsi", "remui"), ("%", 5)),
    **dict.fromkeys(("shrsi", "shrui"), (">>", 3)),
    "shli": ("<<", 3),
    "xori": ("^", 2),
}
"""With how tightly each binds."""
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_DEEPEST = 8
_LONGEST = 60


class Program:
    def __init__(self, values: Values, frontend: Source | None, arguments: Sequence[str]) -> None:
        self.values, self._source, self._arguments = values, frontend, arguments

    def parameter(self, value: Value) -> str:
        """The IR names one after the last variable that it was assigned to, and before Triton 3.5 not at all."""
        parameters = [own for own in value.clause.defines if own.name[0] == "%"]
        if "tt.func public" in value.clause.text and len(parameters) == len(self._arguments) and value in parameters:
            return self._arguments[parameters.index(value)]
        return value.name.removeprefix("%")

    def line(self, operation: Operation | None) -> str:
        """`kernel.py:7`, or nothing."""
        return os.path.basename((operation and self.values.place(operation).source) or "")

    def at(self, operation: Operation | None) -> str:
        """` (kernel.py:7)`, or nothing."""
        line = self.line(operation)
        return f" ({line})" if line else ""

    def has(self, operation: Operation) -> bool:
        """Whether the author wrote it, and no pass put it in."""
        return self._original(operation) is not None

    def stages(self, loop: Operation) -> int | None:
        """What the loop itself asks for. The pipeliner takes that off."""
        asked = re.search(r"tt\.num_stages = (\d{1,4})", (self._original(loop) or loop).text)
        return int(asked[1]) if asked else None

    def precision(self, dot: Operation) -> str | None:
        """Its `input_precision`, if that is not `ieee` and applies. A pass splits `tf32x3` into three dots."""
        asked = re.search(r"inputPrecision = (\w++)[^<]*+<[\dx]++f32", (self._original(dot, "tt.dot") or dot).text)
        return asked[1] if asked else None

    def expression(self, operation: Operation | None) -> str | None:
        """`i < n`. None if it is long, or holds an op that has no spelling here."""
        original = operation and self._original(operation)
        text = original and self._spelled(original, original, 0, _DEEPEST)
        return text if text and len(text) <= _LONGEST else None

    @cached_property
    def _by_position(self) -> dict[tuple[str, ...], Operation]:
        """The last, since the checks for overflow come before an op and have its position."""
        source = self._source
        operations = source.operations if source else ()
        return {(op.name, *source.locations.place(op.location).positions[:1]): op for op in operations if source}

    def _original(self, operation: Operation, name: str | None = None) -> Operation | None:
        position = self.values.place(operation).positions[:1]
        return self._by_position.get((name or operation.name, *position)) if position else None

    def _spelled(self, operation: Operation, root: Operation, binding: int, depth: int) -> str | None:
        name, operands = verb(operation), operation.operands
        if (name in SAME or name in RESHAPING) and operands:
            return self._operand(operands[0], root, binding, depth)
        comparison = re.search(r"cmp[if] [suo]?(\w\w),", operation.text)
        sign, own = (_COMPARISONS.get(comparison[1]), 0) if comparison else _SIGNS.get(name, (None, 0))
        if sign is None or len(operands) != 2:
            return None
        left, right = (self._operand(operands[side], root, own + side, depth) for side in (0, 1))
        if left is None or right is None:
            return None
        return f"({left} {sign} {right})" if own < binding else f"{left} {sign} {right}"

    def _operand(self, value: Value, root: Operation, binding: int, depth: int) -> str | None:
        """A value that an earlier line has made goes by its variable."""
        if (number := integer(value)) is not None:
            return str(number)
        operation = value.operation
        if operation is None:
            name = self.parameter(value)
            if name in self._arguments:
                return name
            return None if re.fullmatch(r"arg\d++", name) else re.sub(r"_\d++$", "", name)
        if self._source is None or not depth:
            return None
        own, line = (self._source.locations.place(op.location) for op in (operation, root))
        if own.name and own.name != line.name and own.sources[:1] != line.sources[:1]:
            return own.name
        return self._spelled(operation, root, binding, depth - 1)
