"""What an operation's `loc(...)` says about where it came from."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from irlens_instrument.ir.protocol import users_own

# The metadata of a fused location, as in `fused<"CSE">[...]`, is no place.
_PART = re.compile(
    r'fused<(?>(?:"[^"]*+"|[^"\[])*)|"((?>(?:[^"\\]++|\\.)*))"(?::(\d++)(:\d++)?( to [\d:]++)?)?|(#[\w$-]++)'
)
_END_OF_POSITION = re.compile(r'":([1-9]\d*+):\d')
_ESCAPE = re.compile(rb"\\([0-9A-F]{2}|\\)")


class Place(NamedTuple):
    name: str | None
    """The outermost name: JAX's name stack, or the variable in a Triton kernel."""
    sources: tuple[str, ...]
    """Each `file:line` of its call stack and of what was fused into it, the innermost first."""
    positions: tuple[str, ...]
    """The same with their columns."""
    end: str
    """Where the innermost ends, if the text says."""
    scope: str
    """As `name`, but past one that only repeats the kind of op, as `add:` does."""

    @property
    def source(self) -> str | None:
        return users_own(self.sources)


class Locations:
    def __init__(self, definitions: Mapping[str, str]) -> None:
        self._definitions = definitions
        self._places: dict[str, Place] = {}

    def are_defined(self, locations: Iterable[str]) -> bool:
        """The aliases of locations follow their module, and so are the first thing that a cut file loses."""
        own = (each for each in self._definitions.values() if each.startswith("loc("))
        return self._definitions.keys() >= set(re.findall(r"#loc\d*+\b", " ".join([*set(locations), *own])))

    def place(self, location: str) -> Place:
        if location not in self._places:
            self._places[location] = self._resolve(location)
        return self._places[location]

    def _resolve(self, location: str) -> Place:
        names: list[str] = []
        sources: list[str] = []
        positions, end, seen = [], "", set()
        pending = _PART.findall(location)[::-1]
        while pending:
            string, line, column, stop, alias = pending.pop()
            if line.strip("0"):
                end = end if sources else stop
                sources.append(f"{_unescaped(string)}:{line}")
                positions.append(sources[-1] + column)
            elif string and not line and not sources:
                names.append(_unescaped(string))
            elif alias not in seen and self._definitions.get(alias, "").startswith("loc("):
                seen.add(alias)
                pending += _PART.findall(self._definitions[alias])[::-1]
        scope = next((name for name in names if not name.endswith(":")), "")
        return Place(next(iter(names), None), tuple(dict.fromkeys(sources)), tuple(positions), end, scope)


def positions_in(text: str) -> set[str]:
    """Each `file:line` in the locations of a text."""
    # Searching for how a position ends is several times as fast as trying each string.
    ends = _END_OF_POSITION.finditer(text)
    found = {(text[text.rfind('"', 0, end.start()) + 1 : end.start()], end[1]) for end in ends}
    return {f"{_unescaped(file)}:{line}" for file, line in found}


def _unescaped(string: str) -> str:
    """MLIR writes each byte outside ASCII in hexadecimal."""
    if "\\" not in string:
        return string
    data = _ESCAPE.sub(lambda match: bytes.fromhex(match[1].decode()) if len(match[1]) == 2 else b"\\", string.encode())
    return data.decode(errors="replace")
