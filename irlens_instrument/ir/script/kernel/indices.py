"""The arithmetic of an index: its terms, its variables, and what it is a multiple of."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from irlens_instrument.ir.script.loops import plain_integers

NAME = re.compile(r'(?<![\w."])[A-Za-z_]\w*+(?![\w.("\[])')
"""A scalar variable, and not a buffer or a callee."""
_DEEPEST = 150
_CHOOSES = ("max", "min", "truncmod", "floormod")


class Term(NamedTuple):
    factor: int
    rest: ast.expr | None
    """None in the constant term."""


@lru_cache(maxsize=4096)
def parsed(text: str) -> ast.expr | None:
    """None if it is no expression, or is too deep to recurse into."""
    try:
        root = ast.parse(plain_integers(text).strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    level: list[ast.AST] = [root]
    for _ in range(_DEEPEST):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return root
    return None


def variables(text: str) -> set[str]:
    return set(NAME.findall(text)) - {"and", "or", "not"}


def without_casts(node: ast.expr) -> ast.expr:
    match node:
        case ast.Call(func=ast.Attribute(attr="Cast"), args=[_, inner]):
            return without_casts(inner)
    return node


def mentions(node: ast.AST | None, variable: str) -> bool:
    return node is not None and any(isinstance(inner, ast.Name) and inner.id == variable for inner in ast.walk(node))


def terms(node: ast.expr, factor: int = 1) -> Iterator[Term]:
    """Of a sum, with the constant factors multiplied out."""
    match node:
        case ast.Constant(value=int(value)):
            yield Term(factor * value, None)
        case ast.UnaryOp(op=ast.USub(), operand=inner):
            yield from terms(inner, -factor)
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as op, right=right):
            yield from terms(left, factor)
            yield from terms(right, factor if isinstance(op, ast.Add) else -factor)
        case ast.BinOp(left=inner, op=ast.Mult(), right=ast.Constant(value=int(value))):
            yield from terms(inner, factor * value)
        case ast.BinOp(left=ast.Constant(value=int(value)), op=ast.Mult(), right=inner):
            yield from terms(inner, factor * value)
        case ast.Call(func=ast.Attribute(attr="Cast"), args=[_, inner]):
            yield from terms(inner, factor)
        case _:
            yield Term(factor, node)


def divisor(text: str, assumed: Mapping[str, int]) -> int:
    """The largest number that it is known to be a multiple of, or 0 if it is zero. `assumed` has that for names."""
    node = parsed(text)
    return 1 if node is None else _of_sum(node, assumed)


def _of_sum(node: ast.expr, assumed: Mapping[str, int]) -> int:
    parts = list(terms(node))
    constant = sum(factor for factor, rest in parts if rest is None)
    return math.gcd(constant, *(factor * _of_term(rest, assumed) for factor, rest in parts if rest))


def _of_term(node: ast.expr, assumed: Mapping[str, int]) -> int:
    match node:
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            return _of_sum(left, assumed) * _of_sum(right, assumed)
        case ast.BinOp(left=left, op=ast.Mod(), right=right):
            return math.gcd(_of_sum(left, assumed), _of_sum(right, assumed))
        case ast.BinOp(left=left, op=ast.FloorDiv(), right=ast.Constant(value=int(by))) if by > 0:
            whole, rest = divmod(_of_sum(left, assumed), by)
            return 1 if rest else whole
        case ast.Call(func=ast.Attribute(attr=name), args=[left, right]) if name in _CHOOSES:
            return math.gcd(_of_sum(left, assumed), _of_sum(right, assumed))
        case ast.Call(func=ast.Attribute(attr="if_then_else" | "Select"), args=[_, left, right]):
            return math.gcd(_of_sum(left, assumed), _of_sum(right, assumed))
    return assumed.get(ast.unparse(node), 1)
