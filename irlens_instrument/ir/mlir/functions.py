"""The functions of a module, also in the modules nested in it, and which of them an operation names."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irlens_instrument.ir.mlir.dialects import role_of
from irlens_instrument.ir.mlir.syntax.tree import NAME, STRING, SYMBOL, Operation

REFERENCE = re.compile(rf"{STRING}|(?:{SYMBOL.pattern}::)?{SYMBOL.pattern}(?!::)")

_CALLEE = re.compile(rf'(?:decomposition|callee|kernel) = (?:#vhlo\.string_v1<"({NAME})"|(?=@))')
_PRIVATE = re.compile(r'^[\w.]++ (?:private|internal) |sym_visibility = "private"|linkage<(?:private|internal)>')


class Definition(NamedTuple):
    name: str
    """Its symbol. Where two modules have the same one, `module::symbol`."""
    operation: Operation
    module: Operation | None

    @property
    def has_body(self) -> bool:
        """The generic form gives a declaration an empty region."""
        return any(self.operation.regions)

    @property
    def is_public(self) -> bool:
        return not _PRIVATE.search(self.operation.text)


class Functions:
    def __init__(self, roots: Sequence[Operation]) -> None:
        self.modules: list[Operation] = []
        self.loose: list[Operation] = []
        """What lies in a module and is no function: globals, meshes, or code."""
        found = list(self._search(roots, None))
        counts = Counter(each.name for each in found)
        self.by_name: dict[str, Definition] = {}
        self._by_symbol: dict[str, list[Definition]] = {}
        for each in found:
            outer = each.module.symbol if each.module and counts[each.name] > 1 else None
            name = f"{outer}::{each.name}" if outer else each.name
            name = f"{name}#{len(self._by_symbol[each.name]) + 1}" if name in self.by_name else name
            self.by_name[name] = each._replace(name=name)
            self._by_symbol.setdefault(each.name, []).append(self.by_name[name])

    def _search(self, operations: Sequence[Operation], module: Operation | None) -> Iterator[Definition]:
        for operation in operations:
            role = role_of(operation.name)
            if role != "function" and _is_module(operation):
                self.modules.append(operation)
                yield from self._search(operation.children(), operation)
            elif (role == "function" or (role == "work" and operation.regions)) and (symbol := operation.symbol):
                yield Definition(symbol, operation, module)
            else:
                self.loose.append(operation)

    def named(self, reference: re.Match[str], module: Operation | None) -> Definition | None:
        """The function that a match of `REFERENCE` means, in the code of `module`."""
        outer, own = (each and each.strip('"') for each in reference.groups())
        candidates = self._by_symbol.get(own, [])
        if len(candidates) > 1:
            candidates = [
                each
                for each in candidates
                if (each.module and each.module.symbol == outer if outer else each.module is module)
            ]
        return candidates[0] if candidates else None

    def mentioned(self, operation: Operation, module: Operation | None) -> list[Definition]:
        references = REFERENCE.finditer(operation.text) if "@" in operation.text else ()
        return list(filter(None, (self.named(each, module) for each in references)))

    def callee(self, operation: Operation, module: Operation | None) -> Definition | None:
        reference = callee_reference(operation)
        return self.named(reference, module) if reference else None


def callee_reference(operation: Operation) -> re.Match[str] | None:
    """None for an op that is no call, or that calls a pointer."""
    if role_of(operation.name) != "call":
        return None
    attribute = _CALLEE.search(operation.text)
    if attribute and attribute[1]:
        return REFERENCE.match(f"@{attribute[1]}")
    references = REFERENCE.finditer(operation.text, attribute.end() if attribute else 0)
    return next((each for each in references if each[2]), None)


def _is_module(operation: Operation) -> bool:
    """MLIR's own, or any op that holds functions, as `gpu.module` and IREE's executables do."""
    if operation.name.endswith("builtin.module"):
        return True
    return bool(operation.regions) and any(
        role_of(each.name) == "function" or each.name == "builtin.module" for each in operation.walk()
    )
