"""Turning the locations of `--mlir-pretty-debuginfo`, which XLA's logs always have, back into MLIR."""

from __future__ import annotations

import re

_STRING = r'"(?>(?:[^"\\\n]++|\\.)*)"'
_ALIAS = r"#loc\d*+"
# What is nested in a location is printed as an alias.
_FUSED = rf"(?:<[^<>\n]++>)?\[{_ALIAS}(?>(?:, {_ALIAS})*)\]"
_IN_FILE = r'[^\s"]++(?<=\d)(?: to \d*+:\d++)?'
_PLACE = rf"(?:\[unknown\]|{_STRING}(?:\({_ALIAS}\))?|{_ALIAS}(?: at {_ALIAS})?|{_FUSED}|{_IN_FILE})"
_OF_OP = re.compile(rf"(?<= ){_PLACE}$")
_OF_ARGUMENT = re.compile(rf"(?<= ){_PLACE}(?=, %|\):)")
_POSITION = re.compile(r"(.+?)(:\d++:\d++(?: to \d*+:\d++)?)")
_IS_PRETTY = re.compile(rf"(?m)^{_ALIAS} = (?!loc\()")


def with_plain_locations(text: str) -> str:
    """Of a module in the generic form, where nothing but its location follows an op's type."""
    if not _IS_PRETTY.search(text):
        return text
    return "\n".join(map(_plain_line, text.replace("\n at ", " at ").split("\n")))


def _plain_line(line: str) -> str:
    if line.startswith("#loc"):
        alias, equals, place = line.partition(" = ")
        return f"{alias}{equals}{_plain(place) or place}"
    if line.lstrip().startswith("^"):
        return _OF_ARGUMENT.sub(lambda place: _plain(place[0]) or place[0], line)
    if line.startswith(("#", "!")) or not (found := _OF_OP.search(line, max(0, line.rfind(") -> ")))):
        return line
    return line[: found.start()] + (_plain(found[0]) or found[0])


def _plain(place: str) -> str | None:
    if place == "[unknown]":
        return "loc(unknown)"
    if re.fullmatch(f"{_ALIAS} at {_ALIAS}", place):
        return f"loc(callsite({place}))"
    if place.startswith(('"', "#")):
        return f"loc({place})"
    if position := _POSITION.fullmatch(place):
        file = position[1].replace("\\", "\\\\").replace('"', "\\22")
        return f'loc("{file}"{position[2]})'
    return f"loc(fused{place})" if place.endswith("]") else None
