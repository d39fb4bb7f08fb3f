"""What an op is for. A language says that in a table, and shared code goes by nothing else."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, get_args

Role = Literal[
    "function",
    "call",
    "loop",  # Its regions run once for each trip.
    "while",  # Its first region is the condition, and its second the body.
    "branch",  # At most one of its regions runs.
    "once",  # Each of its regions runs once, on each thread that it starts.
    "combiner",  # Its region is a function of single elements, as that of a reduction is.
    "global",  # It is no part of the program's run.
    "allocation",
    "collective",
    "load",
    "store",
    "matmul",
    "move",  # It gives the data of its operand in another form.
    "terminator",
    "free",  # It only names a value, as a constant does.
    "work",
]


class Roles(dict[str, Role]):
    """By opcode. One that is not listed is `work`."""

    def __init__(self, table: Mapping[Role, str], prefixes: tuple[str, ...] = ("",)) -> None:
        """`table` has the opcodes with spaces between them. Each is listed with each of the `prefixes`."""
        super().__init__()
        for role, opcodes in table.items():
            if role not in get_args(Role) or not isinstance(opcodes, str):
                raise ValueError(f"Roles takes a role and a string of opcodes, not {role!r}: {opcodes!r}")
            self.update({prefix + opcode: role for prefix in prefixes for opcode in opcodes.split()})

    def __missing__(self, opcode: str) -> Role:
        return "work"
