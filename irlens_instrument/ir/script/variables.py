"""Taking the variables out of a function's statements, for the clean diff."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from irlens_instrument.ir.brackets import STRING
from irlens_instrument.ir.protocol import Body, Canonical, Function
from irlens_instrument.ir.script.syntax import Definition, Statement, parameters, parse_assignment

_NAME = re.compile(r"[^\W\d]\w*+")
_TARGETS = re.compile(r"[\w\s,()]++")
_PIECE = re.compile(
    rf"{STRING}|\d[\w.]*+|\.\w++"
    r"|(?P<owner>(?:cls|self|Module)\.|^def )?(?P<name>[^\W\d]\w*+)(?P<keyword>=(?!=))?"
)


class _Scanned(NamedTuple):
    """A statement, cut at its names. `pieces` has one more element than `names`."""

    pieces: tuple[str, ...]
    names: tuple[str, ...]
    members: frozenset[int]
    """The names that can only mean a function, as in `cls.name`."""
    binds: tuple[str, ...]
    """What it defines for its own block alone: loop variables, parameters."""
    assigns: tuple[str, ...]


def canonical(definition: Definition, functions: Collection[str]) -> tuple[Body, list[str]]:
    """With the name of each variable, by its number."""
    statements = [*definition.decorators, *definition.statement.walk()]
    # Relax names a symbolic size by a string in the signature, so such a variable's name has a meaning.
    quoted = {name for text in re.findall(STRING, definition.statement.text) for name in _NAME.findall(text)}
    defined = {name for each in statements for name in (*_scan(each.text).binds, *_scan(each.text).assigns)}
    resolver = _Resolver(defined - quoted, functions, set())
    resolver.function(definition)
    if resolver.strays:
        # A name that is used outside the block that defines it is one variable throughout, as in Python.
        resolver = _Resolver(defined - quoted, functions, resolver.strays)
        resolver.function(definition)
    function = Function(definition.name, definition.lines.start, definition.lines.stop)
    return Body(function, resolver.statements, not definition.is_private), resolver.names


class _Resolver:
    def __init__(self, variables: set[str], functions: Collection[str], function_wide: set[str]) -> None:
        self.variables = variables
        self.functions = functions
        self.function_wide = function_wide
        self.statements: list[Canonical] = []
        self.strays: set[str] = set()
        self.names: list[str] = []
        self._numbers: dict[object, int] = {}

    def function(self, definition: Definition) -> None:
        for statement in (*definition.decorators, definition.statement):
            self._visit(statement, -1, ChainMap())

    def _visit(self, statement: Statement, parent: int, outer: ChainMap[str, object]) -> None:
        scanned = _scan(statement.text)
        position = len(self.statements)
        scope = outer.new_child() if statement.children or scanned.binds else outer
        for name in scanned.assigns:
            outer.setdefault(name, (position, name))
        scope.update({name: (position, name) for name in scanned.binds})
        template, variables, functions = [scanned.pieces[0]], [], []
        for index, name in enumerate(scanned.names):
            if index not in scanned.members and name in self.variables:
                variables.append(self._number(name, scope))
                template.append("\1")
            elif name in self.functions:
                functions.append(name)
                template.append("\2")
            else:
                template.append(name)
            template.append(scanned.pieces[index + 1])
        own = (name for name in (*scanned.binds, *scanned.assigns) if name in self.variables)
        defines = tuple(self._number(name, scope) for name in own)
        self.statements.append(
            Canonical(
                statement.lines, parent, "".join(template), tuple(variables), defines, tuple(functions), statement.text
            )
        )
        for child in statement.children:
            self._visit(child, position, scope)

    def _number(self, name: str, scope: ChainMap[str, object]) -> int:
        identity = name if name in self.function_wide else scope.get(name)
        if identity is None:
            self.strays.add(name)
        if identity not in self._numbers:
            self._numbers[identity] = len(self.names)
            self.names.append(name)
        return self._numbers[identity]


@lru_cache(maxsize=1 << 15)
def _scan(text: str) -> _Scanned:
    if text.startswith("#"):
        return _Scanned((text,), (), frozenset(), (), ())
    pieces, names, members = [], [], set()
    start = 0
    for piece in _PIECE.finditer(text):
        # `data=x` names an argument, but a statement may begin `x=1`.
        if piece["name"] and not (piece["keyword"] and piece.start() > 0):
            if piece["owner"] and piece["owner"] != "def ":
                pieces.append(text[start : piece.start()])
                names.append(piece["owner"][:-1])
                start = piece.end("owner") - 1
            if piece["owner"]:
                members.add(len(names))
            pieces.append(text[start : piece.start("name")])
            names.append(piece["name"])
            start = piece.end("name")
    binds, assigns = _definitions(text)
    return _Scanned((*pieces, text[start:]), tuple(names), frozenset(members), tuple(binds), tuple(assigns))


def _definitions(text: str) -> tuple[list[str], list[str]]:
    lambdas = [name for names in re.findall(r"\blambda ([\w, ]*+):", text) for name in _NAME.findall(names)]
    if text.startswith("def "):
        return [name for name, _ in parameters(text)], []
    if text.startswith("for "):
        return _NAME.findall(text[4:].partition(" in ")[0]) + lambdas, []
    if text.startswith("with "):
        targets = text.rpartition(" as ")[2].removesuffix(":") if " as " in text else ""
        return (_NAME.findall(targets) if _TARGETS.fullmatch(targets) else []) + lambdas, []
    target = "" if text.endswith(":") else parse_assignment(text)[0]
    return lambdas, _NAME.findall(target) if _TARGETS.fullmatch(target) else []
