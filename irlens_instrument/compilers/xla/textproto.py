"""Protobuf's text format as its printer writes it, one field to a line, read without a schema."""

from __future__ import annotations

import codecs
from typing import Any

Message = dict[str, list[Any]]
"""Each field's values: a `Message`, or a scalar's text, with its quotes if it is a string."""


def parse(text: str) -> Message:
    """A message that is cut short is left out. Raises `ValueError` for another kind of text."""
    open_messages: list[tuple[str, Message]] = [("", {})]
    for line in filter(None, map(str.strip, text.split("\n"))):
        name, colon, value = line.partition(": ")
        if line == "}" and len(open_messages) > 1:
            name, message = open_messages.pop()
            open_messages[-1][1].setdefault(name, []).append(message)
        elif line.endswith("{") and not value.startswith('"'):
            open_messages.append((line.rstrip(" :{"), {}))
        elif colon:
            open_messages[-1][1].setdefault(name, []).append(value)
        elif not text.rstrip().endswith(line):
            raise ValueError(f"{line[:40]!r} is no field")
    return open_messages[0][1]


def string_bytes(quoted: str) -> bytes:
    return bytes(codecs.escape_decode(quoted[1:-1].encode())[0])  # type: ignore[attr-defined,unused-ignore]
