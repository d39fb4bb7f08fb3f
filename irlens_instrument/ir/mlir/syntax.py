"""Splitting printed MLIR into nested operations. MLIR prints one operation to a line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from irlens_instrument.errors import InputError
from irlens_instrument.ir.brackets import STRING, closing
from irlens_instrument.ir.protocol import MAX_NESTING

_HEAD = re.compile(r'(?:(%[^=]*+)=\s*+)?"?([\w.]*+)')
_LOCATION = re.compile(rf"{STRING}|(?<!\w)( ?loc)\(")
_ALIAS = re.compile(r"^(#loc\d*+) = loc\((.*)\)$", re.MULTILINE)
_LOCATION_PART = re.compile(r'"((?:[^"\\]|\\.)*+)"(?::(\d++))?|(#loc\d*+)')


@dataclass(eq=False)
class Operation:
    line: int
    text: str
    """Without locations."""
    location: str
    result: str
    name: str
    regions: list[list[Operation]] = field(default_factory=list)
    closers: list[Operation] = field(default_factory=list)
    """The further lines of the operation itself: `cond {`, `} do {`, `}) : (...) -> ...`."""

    @property
    def last(self) -> Operation:
        """The line that ends it, which has its types and location."""
        return self.closers[-1] if self.closers else self

    def walk(self) -> Iterator[Operation]:
        yield self
        for region in self.regions:
            for operation in region:
                yield from operation.walk()


def parse_operations(lines: list[str], origin: str) -> list[Operation]:
    roots: list[Operation] = []
    open_operations: list[Operation] = []
    for number, line in enumerate(lines):
        text = line.strip()
        if not text or text.startswith(("#loc", "//")):
            continue
        operation = _operation(number, text)
        siblings = open_operations[-1].regions[-1] if open_operations else roots
        owner = operation
        if text.startswith("}") and open_operations:
            owner = open_operations.pop()
        elif text.startswith(("cond {", "reducer(")) and siblings:
            owner = siblings[-1]
        (siblings if owner is operation else owner.closers).append(operation)
        if operation.text.endswith("{"):
            owner.regions.append([])
            open_operations.append(owner)
        if len(open_operations) > MAX_NESTING:
            raise InputError(f"{origin}:{number + 1}: regions nest more than {MAX_NESTING} deep, which is the limit.")
    return roots


class Locations:
    def __init__(self, text: str) -> None:
        self._aliases = dict(_ALIAS.findall(text))

    def resolve(self, location: str) -> tuple[str | None, str | None]:
        """The op name and the innermost `file:line` of a location."""
        op_name = None
        for _ in range(MAX_NESTING):
            alias = None
            for string, line, reference in _LOCATION_PART.findall(location):
                if line:
                    return op_name, f"{string}:{line}"
                op_name = op_name or string or None
                alias = alias or reference
            if alias not in self._aliases:
                break
            location = self._aliases[alias]
        return op_name, None


def _operation(number: int, text: str) -> Operation:
    pieces, location, start = [], "", 0
    for match in _LOCATION.finditer(text):
        if match[1] and match.start() >= start:
            stop = closing(text, match.end() - 1) + 1 or len(text)
            pieces.append(text[start : match.start()])
            location, start = text[match.end() : stop - 1], stop
    text = "".join(pieces) + text[start:]
    head = _HEAD.match(text)
    result, name = (head[1] or "", head[2]) if head else ("", "")
    return Operation(number, text, location, result.strip(), name)
