"""Reading a `for` statement."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from irlens_instrument.ir.brackets import split_commas
from irlens_instrument.ir.script.syntax import Statement, parse_call

_TYPED_INTEGER = re.compile(r"\bT\.u?int\d++\((-?\d++)\)")
_KINDS = {"range": "serial", "grid": "serial", "unroll": "unrolled"}
_BREAKS = ("break", "T.break_loop()", "T.loop_break()")
_ONE_LOOP_PER_ARGUMENT = ("grid", "Parallel")


class Loop(NamedTuple):
    variable: str
    kind: str
    bounds: str
    """The extent, or `start, stop[, step]`."""
    trips: int | None
    settings: dict[str, str]

    @property
    def is_thread(self) -> bool:
        """Each thread runs the body once, so this is a binding and does not multiply executions."""
        return self.kind == "thread_binding"


def plain_integers(text: str) -> str:
    """`T.int64(4)` as `4`."""
    return _TYPED_INTEGER.sub(r"\1", text)


def loops_of(statement: Statement) -> list[Loop]:
    """The loops of a `for` statement, outermost first. `T.grid` gives several."""
    loops = _parsed(statement.text)
    return [loop._replace(trips=None) for loop in loops] if _breaks(statement.children) else loops


def _breaks(statements: Sequence[Statement]) -> bool:
    """Whether the loop with this body can end early."""
    return any(
        each.text in _BREAKS
        or (each.children and not each.text.startswith(("for ", "while ")) and _breaks(each.children))
        for each in statements
    )


@lru_cache(maxsize=4096)
def _parsed(text: str) -> list[Loop]:
    targets, _, iterable = plain_integers(text).removeprefix("for").removesuffix(":").partition(" in ")
    variables = split_commas(targets) or ["_"]
    call = parse_call(iterable.strip())
    if call is None:
        return [Loop(variables[0], "serial", iterable.strip(), None, {})]
    kind = _KINDS.get(call.name, call.name)
    if call.name in _ONE_LOOP_PER_ARGUMENT and len(variables) == len(call.arguments):
        pairs = zip(variables, call.arguments, strict=True)
        return [Loop(name, kind, extent, _trips([extent]), call.keywords) for name, extent in pairs]
    if len(variables) > 1 and call.name in _ONE_LOOP_PER_ARGUMENT:
        return [Loop(variables[0], kind, ", ".join(call.arguments), None, call.keywords)]
    bounds = call.arguments
    if step := call.keywords.get("step"):
        bounds = ["0", *bounds, step] if len(bounds) == 1 else [*bounds, step]
    return [Loop(variables[0], kind, ", ".join(call.arguments), _trips(bounds), call.keywords)]


def _trips(bounds: list[str]) -> int | None:
    if not 1 <= len(bounds) <= 3 or not all(re.fullmatch(r"-?\d{1,18}", bound) for bound in bounds):
        return None
    numbers = [int(bound) for bound in bounds]
    return None if numbers[2:] == [0] else len(range(*numbers))
