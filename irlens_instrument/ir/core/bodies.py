"""A function's ops as the statements of the clean diff."""

from __future__ import annotations

from irlens_instrument.ir.core.op import Op, Value
from irlens_instrument.ir.protocol import Body, Canonical, Function


def body_of(function: Op) -> Body:
    numbers: dict[Value, int] = {}
    parents = {function: -1}
    statements: list[Canonical] = []
    for position, op in enumerate(function.walk()):
        parents |= {inner: position for region in op.regions for inner in region}
        values = op.arguments if op is function else (*op.results, *op.arguments)
        defines = tuple(numbers.setdefault(value, len(numbers)) for value in values)
        reads = tuple(numbers.setdefault(value, len(numbers)) for value in op.operands)
        lines = range(op.line, op.own_lines[-1] + 1)
        functions = (*op.callees, *op.mentions)
        statements.append(Canonical(lines, parents[op], op.template, defines + reads, defines, functions, op.text))
    return Body(Function(function.name, function.line, function.lines.stop), statements, function.is_public)
