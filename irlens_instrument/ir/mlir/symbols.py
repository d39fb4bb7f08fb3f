"""Where each value is defined and used."""

from __future__ import annotations

import re
from collections.abc import Iterator

from irlens_instrument.ir.mlir.source import Source
from irlens_instrument.ir.mlir.syntax.clauses import Clause
from irlens_instrument.ir.mlir.syntax.values import Value
from irlens_instrument.ir.protocol import Symbol

_NAME = re.compile(r"[%^][\w.$-]++")


def symbols(source: Source) -> list[Symbol]:
    found: dict[Value, Symbol] = {}
    for clause in source.clauses.code:
        for value, line, column in _places(source, clause) if clause.defines else ():
            if value.clause is clause and value not in found:
                name = value.name.removeprefix("%")
                found[value] = Symbol(name, line, column + len(value.name) - len(name), [])
    for clause in source.clauses.code:
        for value, line, _ in _places(source, clause):
            if value in found:
                found[value].used_on(line)
    return sorted(found.values(), key=lambda symbol: (symbol.line, symbol.column))


def _places(source: Source, clause: Clause) -> Iterator[tuple[Value, int, int]]:
    by_name = {value.name: value for value in clause.mentions}
    for line in clause.lines if by_name else ():
        code = source.lines[line].partition("  // ")[0]
        yield from ((by_name[name[0]], line, name.start()) for name in _NAME.finditer(code) if name[0] in by_name)
