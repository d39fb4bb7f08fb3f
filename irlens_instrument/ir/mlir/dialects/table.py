"""The record that declares a dialect."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

Role = Literal[
    "function",
    "call",
    "for",  # Its bounds give its trips.
    "while",  # Its first region is the condition, and its second the body.
    "branch",  # At most one of its regions runs.
    "once",  # Each of its regions runs once, on each thread that it starts.
    "combiner",  # Its region is a function of single elements, as that of a reduction is.
    "global",  # Its region gives a first value, and is no part of the program's run.
    "allocation",
    "collective",
    "terminator",
    "free",  # It only names a value, as a constant does.
    "work",
]


class Dialect(NamedTuple):
    prefixes: tuple[str, ...]
    ops: Mapping[Role, str]
    """The names without a prefix, with spaces between them."""

    def roles(self) -> Iterator[tuple[str, Role]]:
        for role, names in self.ops.items():
            yield from ((f"{prefix}.{name}", role) for prefix in self.prefixes for name in names.split())
