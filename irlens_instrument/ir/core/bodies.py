"""A function's ops as the statements of the clean diff."""

from __future__ import annotations

from itertools import chain

from irlens_instrument.ir.core.op import Op, Value
from irlens_instrument.ir.protocol import Body, Canonical, Function


def body_of(function: Op) -> Body:
    numbers: dict[Value, int] = {}
    statements: list[Canonical] = []

    def add(op: Op, parent: int) -> None:
        values = op.arguments if op is function else (*op.results, *op.arguments)
        defines = tuple(numbers.setdefault(value, len(numbers)) for value in values)
        reads = tuple(numbers.setdefault(value, len(numbers)) for value in op.operands)
        lines = range(op.line, op.own_lines[-1] + 1)
        functions = (*op.callees, *op.mentions)
        statements.append(Canonical(lines, parent, op.template, defines + reads, defines, functions, op.text))
        position = len(statements) - 1
        for inner in chain(*op.regions):
            add(inner, position)

    add(function, -1)
    return Body(Function(function.name, function.line, function.lines.stop), statements, function.is_public)
