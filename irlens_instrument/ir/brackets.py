"""Scanning of text with nested brackets and quoted strings, in linear time."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

# The closing quote is optional, so that a string which never ends is scanned only once.
STRING = r""""(?>(?:[^"\\]++|\\[\s\S])*)"?|'(?>(?:[^'\\\n]++|\\.)*)'?"""

_TOKEN = re.compile(rf"{STRING}|[(){{}}\[\],]")
_STEPS = {**dict.fromkeys("({[<", 1), **dict.fromkeys(")}]>", -1)}
"""Angle brackets count only for a caller whose tokens include them."""


def _group_pattern(depth: int) -> str:
    inside = plain = rf"""[^(){{}}\[\]"']++|{STRING}"""
    for _ in range(depth):
        inside = rf"{plain}|[({{\[](?>(?:{inside})*)[)}}\]]"
    return rf"[({{\[](?>(?:{inside})*)[)}}\]]"


_GROUP = _group_pattern(3)
"""A bracket, all that is in it, and the one that closes it. It does not match brackets that nest deeply."""
ITEM = rf"""(?>(?:[^,(){{}}\[\]"']++|{STRING}|{_GROUP})*)"""
"""Text up to a comma outside brackets and strings. It stops short at brackets that nest deeply."""
_SHALLOW_GROUP = re.compile(_GROUP)
_ITEM = re.compile(ITEM)


def closing(text: str, start: int) -> int:
    """The position of the bracket that closes the one at `start`, or -1."""
    if group := _SHALLOW_GROUP.match(text, start):
        return group.end() - 1
    return end_of_group(_TOKEN.finditer(text, start)) - 1


def end_of_group(tokens: Iterable[re.Match[str]]) -> int:
    """The position after the bracket that closes the first, or 0."""
    depth = 0
    for token in tokens:
        step = _STEPS.get(token[0], 0)
        depth += step
        if step < 0 and depth == 0:
            return token.end()
    return 0


def outside_brackets(tokens: Iterable[re.Match[str]]) -> Iterator[re.Match[str]]:
    """The tokens that are no brackets, and lie in none."""
    depth = 0
    for token in tokens:
        if step := _STEPS.get(token[0]):
            depth += step
        elif depth <= 0:
            yield token


def split_commas(text: str) -> list[str]:
    """The stripped, non-empty items between the commas that lie outside all brackets and strings."""
    items = []
    start = 0
    while start < len(text):
        match = _ITEM.match(text, start)
        stop = match.end() if match else start
        if stop < len(text) and text[stop] != ",":
            tokens = outside_brackets(_TOKEN.finditer(text, stop))
            stop = next((token.start() for token in tokens if token[0] == ","), len(text))
        if item := text[start:stop].strip():
            items.append(item)
        start = stop + 1
    return items


def depth_change(text: str) -> int:
    """How many more brackets `text` opens than it closes."""
    return sum((token[0] in "({[") - (token[0] in ")}]") for token in _TOKEN.findall(text))


def is_balanced(text: str) -> bool:
    """A quick test, which also counts the brackets in strings."""
    count = text.count
    return count("(") == count(")") and count("{") == count("}") and count("[") == count("]")
