"""The tree of operations, regions and blocks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from irlens_instrument.errors import InputError
from irlens_instrument.ir.mlir.syntax.clauses import NAME, OPERATION, Clause
from irlens_instrument.ir.protocol import MAX_NESTING

if TYPE_CHECKING:
    from irlens_instrument.ir.mlir.syntax.values import Value

SYMBOL = re.compile(rf'@("[^"]*+"|{NAME})')

_LABEL = re.compile(rf"\^{NAME}(?:\(.*\))?\s*+:$")
_FURTHER_REGION = re.compile(r"[a-z_]\w*+[ ({]|\(%")
_DECLARED = re.compile(rf'[\w.]++ (?:(?:\w++(?:\(\w*+\))?|"\w++") )*+{SYMBOL.pattern}')
_SYMBOL_NAME = re.compile(r'\bsym_name = (?:#vhlo\.string_v1<)?"([^"]*+)"')
_WITHOUT_PREFIX = {"module": "builtin.module"} | {
    name: f"func.{name}" for name in ("func", "call", "call_indirect", "constant", "return")
}


@dataclass(slots=True, eq=False)
class Block:
    label: Clause | None
    """A region's first block may have none."""
    operations: list[Operation] = field(default_factory=list)

    @property
    def arguments(self) -> Sequence[Value]:
        return self.label.defines[1:] if self.label else ()


Region = list[Block]


@dataclass(slots=True, eq=False)
class Operation:
    name: str
    results: str
    """As written, up to the op's name."""
    clauses: list[Clause]
    """Its first line, and those between and after its regions: `cond {`, `} else {`, `}) : (...) -> ...`."""
    regions: list[Region] = field(default_factory=list)

    @property
    def line(self) -> int:
        return self.clauses[0].lines.start

    @property
    def lines(self) -> range:
        last = self.clauses[-1]
        if last.opens_region and (inner := self.children()):
            return range(self.line, max(last.lines.stop, inner[-1].lines.stop))
        return range(self.line, last.lines.stop)

    @property
    def text(self) -> str:
        """Without what is in its regions."""
        return self.clauses[0].text if len(self.clauses) == 1 else " ".join(each.text for each in self.clauses)

    @property
    def location(self) -> str:
        return self.clauses[-1].location

    @property
    def result_name(self) -> str:
        return re.split("[ ,:=]", self.results[1:], maxsplit=1)[0]

    @property
    def symbol(self) -> str | None:
        """The name that it defines, if it is an op that defines one. For a call, this is the callee."""
        found = _DECLARED.match(self.text) or _SYMBOL_NAME.search(self.text)
        return found[1].strip('"') if found else None

    @property
    def operands(self) -> list[Value]:
        defined = set(self.clauses[0].defines)
        return [each for each in self.clauses[0].mentions if each.name[0] == "%" and each not in defined]

    def arguments(self, region: int) -> Sequence[Value]:
        """The custom form names a region's arguments in the op, and the generic form in the first block's label."""
        own = self.regions[region][0].arguments if self.regions[region] else ()
        return own or [each for each in self.clauses[0].defines if each.operation is None]

    def children(self) -> list[Operation]:
        return [each for region in self.regions for block in region for each in block.operations]

    def walk(self) -> Iterator[Operation]:
        pending = [self]
        while pending:
            yield (operation := pending.pop())
            if operation.regions:
                pending += reversed(operation.children())


class Parsed(NamedTuple):
    roots: list[Operation]
    strays: list[int]
    """The lines that are no part of an operation."""
    is_cut: bool


def parse_operations(clauses: Sequence[Clause], origin: str) -> Parsed:
    top = [Block(None)]
    strays: list[int] = []
    enclosing: list[Operation] = []
    region = top
    for clause in clauses:
        text = clause.text
        if head := OPERATION.match(text):
            owner = Operation(_WITHOUT_PREFIX.get(head[2], head[2]), head[1] or "", [clause])
            if not region:
                region.append(Block(None))
            region[-1].operations.append(owner)
        elif enclosing and _LABEL.match(text):
            region.append(Block(clause))
            continue
        elif enclosing and text.startswith("}"):
            owner = enclosing.pop()
            owner.clauses.append(clause)
        elif clause.opens_region and _FURTHER_REGION.match(text) and region and region[-1].operations:
            owner = region[-1].operations[-1]
            owner.clauses.append(clause)
        else:
            strays += clause.lines
            continue
        if clause.opens_region:
            owner.regions.append([])
            enclosing.append(owner)
            if len(enclosing) > MAX_NESTING:
                where = f"{origin}:{clause.lines.start + 1}"
                raise InputError(f"{where}: regions nest more than {MAX_NESTING} deep, which is the limit.")
        elif clause.is_broken:
            strays += clause.lines
        region = enclosing[-1].regions[-1] if enclosing else top
    return Parsed(top[0].operations, strays, bool(enclosing))
