"""Which statements do work, what kind, and on which buffers."""

from __future__ import annotations

import re
from functools import lru_cache

from irlens_instrument.ir.script.syntax import Statement, parse_assignment, parse_call

BOOKKEEPING = re.compile(r"T\.(?:reads|writes|axis\.\w+)|[TR]\.func_attr|R\.output|T\.handle|T\.(?:u?int|b?float)\d+")
"""Declarations that restate what the statements do."""

_NO_WORK = re.compile(
    r"(?:\w+\.)*(?:attr|s?block_attr|launch_thread\w*|(?:sblock_)?alloc\w*|\w*[bB]uffer|where|assume)"
)
_BUFFER = re.compile(r"(?<![\w.])([A-Za-z_]\w*+)(?=\[|\.data\b)")


def op_of(statement: Statement) -> str:
    """The call that a statement is, `store`, or its keyword."""
    keyword = statement.keyword
    return keyword if statement.opens_block or statement.text.startswith("#") else _op_of(statement.text, keyword)


@lru_cache(maxsize=1 << 15)
def _op_of(text: str, keyword: str) -> str:
    target, _, value = parse_assignment(text)
    call = parse_call(value[len("T.evaluate(") : -1] if value.startswith("T.evaluate(") else value)
    return "store" if "[" in target else call.name if call else "let" if target else keyword or "let"


def does_work(statement: Statement) -> bool:
    """Whether it is a store, or a call that is made for its effect."""
    if statement.opens_block or statement.keyword or statement.text.startswith("#"):
        return False
    if target := parse_assignment(statement.text)[0]:
        return "[" in target
    call = parse_call(statement.text)
    return call is not None and not BOOKKEEPING.fullmatch(call.callee) and not _NO_WORK.fullmatch(call.name)


def buffers_in(statement: Statement) -> frozenset[str]:
    """Each also without its number, since a pass declares `a_1` as a view of `a`."""
    names = _BUFFER.findall(statement.text)
    return frozenset([*names, *(re.sub(r"(?>(?:_\d++)+)$", "", name) + "*" for name in names)])
