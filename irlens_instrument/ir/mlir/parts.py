"""Taking an operation out of a printed module, and putting another printing of it in its place."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from irlens_instrument.ir.mlir.dialects import role_of
from irlens_instrument.ir.mlir.functions import callee_reference
from irlens_instrument.ir.mlir.source import Source
from irlens_instrument.ir.mlir.syntax.clauses import clauses_of
from irlens_instrument.ir.mlir.syntax.operations import parse_operations
from irlens_instrument.ir.mlir.syntax.tree import NAME, SYMBOL, Operation

MODULE = "builtin.module"

_FIRST_OP = re.compile(r'^["%a-z].*+', re.MULTILINE)
# It starts with a word, so that a search skips most of a large text.
_FUNCTION = re.compile(rf'func(?: (?>(?:\w++ )*){SYMBOL.pattern}|"\(\) .*?\bsym_name = ("[^"]*+"))')
_ALIAS_LINE = re.compile(rf"^[#!]{NAME} = .*+\n?", re.MULTILINE)
_NUMBERED = re.compile(r"%(?:arg)?\d++\b")


class Anchor(NamedTuple):
    """The operation that a pass ran on."""

    op: str
    symbol: str | None
    occurrence: int | None = None
    """Which one, where several nested modules have a function of this name."""


def root_of(text: str) -> Anchor | None:
    """The outermost operation. An old generic form has its name on its last line."""
    if (first := _FIRST_OP.search(text)) is None:
        return None
    last = text[text.rfind("\n}") + 1 :].partition("\n")[0] if first[0].endswith("{") else ""
    roots = parse_operations(clauses_of([first[0], last]).code, "").roots
    return Anchor(roots[0].name, roots[0].symbol) if roots else None


def functions_in(text: str) -> dict[Anchor, int]:
    """Each function with its indentation, in the order of the text."""
    found = {}
    for match in _FUNCTION.finditer(text):
        head = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
        if re.fullmatch(r' *+"?(?:\w++\.)?', head):
            op = (head.strip(' "') or "func.") + "func"
            found[Anchor(op, (match[1] or match[2]).strip('"'))] = len(head) - len(head.lstrip())
    return found


def name_of(text: str) -> str | None:
    """By which a compile is known: its module's name, or its first public function's."""
    root = root_of(text)
    public = (match for match in _FUNCTION.finditer(text) if " private " not in match[0])
    first = next(public, None) or _FUNCTION.search(text)
    return (root and root.symbol) or (first and (first[1] or first[2]).strip('"')) or None


def normal_form(text: str) -> str:
    """The same for an operation that is printed alone and in its module: no aliases, and values numbered anew."""
    if _ALIAS_LINE.search(text):
        text = Printed(text, "").spelled_out()
    numbers: dict[str, str] = {}
    lines = []
    for line in filter(None, map(str.strip, text.split("\n"))):
        if "func" in line and _FUNCTION.search(line):
            numbers.clear()
        lines.append(_NUMBERED.sub(lambda name: numbers.setdefault(name[0], f"%{len(numbers)}"), line))
    return "\n".join(lines)


class Printed:
    """A module as the printer wrote it."""

    def __init__(self, text: str, origin: str) -> None:
        self._source = Source(text, origin)

    def spelled_out(self, lines: range | None = None) -> str:
        """Some of its lines, with no use of an alias."""
        chosen = self._source.lines[lines.start : lines.stop] if lines else self._source.lines
        text = _ALIAS_LINE.sub("", "".join(f"{line}\n" for line in chosen))
        return textwrap.dedent("".join(map(self._source.aliases.expand, text.splitlines(keepends=True))))

    def lines_of(self, anchor: Anchor) -> range | None:
        """None unless exactly one operation is meant. A module with no name is known by a function in it."""
        found = self._members.get(Anchor(anchor.op, anchor.symbol), [])
        if anchor.occurrence is not None:
            found = found[anchor.occurrence : anchor.occurrence + 1]
        return found[0].lines if len(found) == 1 else None

    def count(self, anchor: Anchor) -> int:
        return len(self._members.get(anchor, []))

    def has_all_that_it_names(self) -> bool:
        source = self._source
        defined = {each.symbol for each in source.operations if role_of(each.name) != "call"}
        references = filter(None, map(callee_reference, source.operations))
        return all((each[1] or each[2]).strip('"') in defined for each in references)

    @cached_property
    def _members(self) -> dict[Anchor, list[Operation]]:
        functions = self._source.functions
        inner = [each for each in (*functions.modules, *functions.loose) if each not in self._source.roots[:1]]
        members: dict[Anchor, list[Operation]] = {}
        for operation in (*(each.operation for each in functions.by_name.values()), *inner):
            for name in _names(operation):
                members.setdefault(Anchor(operation.name, name), []).append(operation)
        return members

    def with_parts(self, parts: Mapping[range, str]) -> str:
        lines = [f"{line}\n" for line in self._source.lines]
        for place in sorted(parts, key=lambda place: -place.start):
            first = lines[place.start]
            lines[place.start : place.stop] = [textwrap.indent(parts[place], first[: len(first) - len(first.lstrip())])]
        return "".join(lines)

    def as_it_was(self, parts: Mapping[Anchor, str], kept_ops: Collection[str]) -> tuple[str, bool]:
        """What is known of the module before the pass that gave this text, when `parts` were in it.

        Besides them it has what they name, and the ops of the kinds `kept_ops`. The flag tells whether that is all.
        """
        root, waiting = self._source.roots[0], {anchor.symbol: text for anchor, text in parts.items()}
        named = {symbol.strip('"') for text in parts.values() for symbol in SYMBOL.findall(text)}
        members, is_all = [], True
        for each in root.children():
            if each.symbol in waiting:
                members.append(waiting.pop(each.symbol))
            else:
                is_all &= each.symbol in named
                if each.symbol in named or each.name in kept_ops:
                    members.append(self.spelled_out(each.lines))
        head, tail = (self.spelled_out(clause.lines) for clause in (root.clauses[0], root.clauses[-1]))
        return module_of([*members, *waiting.values()], head, tail), is_all


def module_of(members: Sequence[str], head: str = "module {\n", tail: str = "}\n") -> str:
    return head + textwrap.indent("".join(members), "  ") + tail


def _names(operation: Operation) -> list[str | None]:
    if operation.symbol is None and operation.name == MODULE:
        return [each.symbol for each in operation.children()]
    return [operation.symbol]
