"""Putting clauses together into operations, regions and blocks."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from irlens_instrument.errors import InputError
from irlens_instrument.ir.mlir.syntax.clauses import OPERATION
from irlens_instrument.ir.mlir.syntax.tree import NAME, Block, Clause, Operation
from irlens_instrument.ir.protocol import MAX_NESTING

_LABEL = re.compile(rf"\^{NAME}(?:\(.*\))?\s*+:$")
_FURTHER_REGION = re.compile(r"[a-z_]\w*+[ ({]|\(%")
_WITHOUT_PREFIX = {"module": "builtin.module"} | {
    name: f"func.{name}" for name in ("func", "call", "call_indirect", "constant", "return")
}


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
