"""The user's line for what one of TileLang's own macros emits, such as `T.reduce_sum`.

TileLang gives such a statement the line inside the macro, which all its callers share. But each statement has a span
object of its own, which passes hand on. So the caller is looked up once, in the program's source, and kept by span.
"""

from __future__ import annotations

import ast
import linecache
import os
import re
import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

_MOST_SPANS = 50_000
_callers: dict[Any, str] = {}


class Placed(NamedTuple):
    statement: Any
    span: Any
    file: str
    line: int


def caller_of(span: Any) -> str | None:
    return _callers.get(span) if _callers else None


def learn(statements: Sequence[Placed]) -> None:
    """From the statements of a frontend, in their order. A macro whose caller is in doubt keeps its own line."""
    package = getattr(sys.modules.get("tilelang"), "__file__", None)
    if package is None:
        return
    if len(_callers) > _MOST_SPANS:
        _callers.clear()
    home = os.path.dirname(package) + os.sep
    runs = [list(run) for _, run in groupby(statements, key=lambda placed: placed.file.startswith(home))]
    for position, run in enumerate(runs):
        if position and run[0].file.startswith(home):
            before, after = runs[position - 1][-1], runs[position + 1][0] if runs[position + 1 :] else None
            calls = list(_calls_between(before, after))
            for placed in run:
                if line := _caller(placed, calls):
                    _callers[placed.span] = f"{before.file}:{line}"


def _calls_between(before: Placed, after: Placed | None) -> Iterator[ast.Call]:
    """Those that are statements of the function that `before` is in."""
    functions = [node for node in _functions("".join(linecache.getlines(before.file))) if before.line in _lines(node)]
    if functions:
        function = max(functions, key=lambda node: node.lineno)
        is_later = after and after.file == before.file and after.line > before.line
        lines = range(before.line + 1, after.line if after and is_later else _lines(function).stop)
        statements = (node for node in ast.walk(function) if isinstance(node, ast.Expr) and node.lineno in lines)
        yield from (node.value for node in statements if isinstance(node.value, ast.Call))


def _caller(placed: Placed, calls: Sequence[ast.Call]) -> int | None:
    """A call of a function of the macro's file. Of several, the one that names most of the statement's buffers."""
    defined = _defined_in(placed.file)
    own = [call for call in calls if ast.unparse(call.func).rpartition(".")[2] in defined]
    if len(own) > 1:
        names = {name.removesuffix("_frag") for name in re.findall(r"\w++", str(placed.statement))}
        scores = [sum(isinstance(node, ast.Name) and node.id in names for node in ast.walk(call)) for call in own]
        own = [call for call, score in zip(own, scores, strict=True) if score == max(scores)]
    return own[0].lineno if len(own) == 1 else None


def _lines(function: ast.FunctionDef) -> range:
    return range(function.lineno, (function.end_lineno or function.lineno) + 1)


@lru_cache(maxsize=8)
def _functions(source: str) -> list[ast.FunctionDef]:
    # An invalid escape in a string would make Python warn about the program again.
    source = re.sub(r"\\.", "__", source)
    try:
        return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]
    except (SyntaxError, ValueError, RecursionError):
        return []


@lru_cache(maxsize=64)
def _defined_in(file: str) -> frozenset[str]:
    return frozenset(re.findall(r"\bdef (\w++)\(", "".join(linecache.getlines(file))))
