"""Where each variable is defined and used."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from irlens_instrument.ir.matching.statements import Body, Canonical
from irlens_instrument.ir.protocol import Symbol
from irlens_instrument.ir.script.syntax import Definition

_NAME = re.compile(r"\w*+")


def symbols(definition: Definition, body: Body, lines: Sequence[str]) -> Iterable[Symbol]:
    statements = [*definition.decorators, *definition.statement.walk()]
    found: dict[int, Symbol] = {}
    for statement, reduced in zip(statements, body.statements, strict=True):
        for number, name in _variables(statement.text, reduced):
            if number in found:
                found[number].used_on(reduced.lines.start)
                continue
            word = re.compile(rf"(?<![\w.]){re.escape(name)}\b")
            places = ((line, word.search(lines[line])) for line in reduced.lines)
            if first := next((Symbol(name, line, at.start(), []) for line, at in places if at), None):
                found[number] = first
    return found.values()


def _variables(text: str, reduced: Canonical) -> Iterator[tuple[int, str]]:
    """The number and the name of each variable, found by laying the template over the statement."""
    numbers = iter(reduced.variables)
    position = 0
    for piece in re.split("([\1\2])", reduced.template):
        name = _NAME.match(text, position) if piece in ("\1", "\2") else None
        position += len(name[0] if name else piece)
        if name and piece == "\1" and (number := next(numbers, None)) is not None:
            yield number, name[0]
