"""What one statement of TIR computes, and which buffers it touches. The arithmetic of indices is not counted."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from irlens_instrument.ir.script.loops import plain_integers

_TRANSCENDENTAL = re.compile(r"exp\w*|log\w*|a?(?:sin|cos|tan)h?|atan2|r?sqrt|cbrt|pow\w*|erf|sigmoid|hypot|__\w+")
_ONE_FLOP = re.compile(
    r"max|min|f?abs|floor|ceil|round|nearbyint|trunc|fmod|Cast|cast|Select|if_then_else|isnan|[A-Z]\w+"
)
_NO_FLOP = re.compile(r"b?float\w*|u?int\w*|bool|Broadcast|Ramp|Shuffle|reinterpret|likely|infinity|m(?:in|ax)_value")
_ON_BITS = re.compile(r"shift_\w+|bitwise_\w+|floor(?:div|mod)|trunc(?:div|mod)|Div|FloorDiv|FloorMod|Mod")
_CASTS = ("Cast", "cast", "Broadcast")


class Access(NamedTuple):
    buffer: str
    lanes: int


@dataclass
class Effect:
    """Of one execution."""

    store: Access | None = None
    loads: list[Access] = field(default_factory=list)
    flops: int = 0
    transcendentals: int = 0
    unknown: list[str] = field(default_factory=list)
    accumulates: bool = False
    """Whether it reads the element that it writes."""
    factors: tuple[str, str] | None = None
    """The two buffers whose product it adds to that element."""


@lru_cache(maxsize=4096)
def _parsed(text: str) -> ast.stmt:
    return ast.parse(plain_integers(text)).body[0]


def effect_of(text: str, data: Collection[str]) -> Effect:
    """For an assignment. `data` are the variables that hold what was loaded. Raises `ValueError` for other text."""
    try:
        statement = _parsed(text)
        if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign) or statement.value is None:
            raise ValueError(text)
        target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
        return _effect(target, statement.value, data)
    except (SyntaxError, RecursionError, MemoryError, IndexError) as error:
        raise ValueError(text) from error


def _effect(target: ast.expr, value: ast.expr, data: Collection[str]) -> Effect:
    effect = Effect(_access(target) if isinstance(target, ast.Subscript) else None)
    _count(value, data, effect)
    lanes = max(access.lanes for access in (effect.store or Access("", 1), *effect.loads))
    effect.flops, effect.transcendentals = effect.flops * lanes, effect.transcendentals * lanes
    if effect.store and any(load.buffer == effect.store.buffer for load in effect.loads):
        terms = [value.left, value.right] if isinstance(value, ast.BinOp) else getattr(value, "args", [])
        others = [term for term in terms if _first_element(term) != _first_element(target)]
        effect.accumulates = len(others) < len(terms)
        if effect.accumulates and isinstance(value, ast.BinOp) and isinstance(value.op, ast.Add) and others:
            effect.factors = _factors(others[0])
    return effect


def _first_element(node: ast.expr) -> str:
    """The printer spells a vector as a slice where it is stored, and as a `Ramp` where it is loaded."""
    if not isinstance(node, ast.Subscript):
        return ""
    *outer, last = node.slice.elts or [node.slice] if isinstance(node.slice, ast.Tuple) else [node.slice]
    if isinstance(last, ast.Call) and _called(last) == "Ramp":
        last = last.args[0]
    elif isinstance(last, ast.Slice):
        last = last.lower or ast.Constant(0)
    return " ".join(map(ast.unparse, (node.value, *outer, last)))


def _factors(term: ast.expr) -> tuple[str, str] | None:
    product = _uncast(term)
    if isinstance(product, ast.BinOp) and isinstance(product.op, ast.Mult):
        left, right = _uncast(product.left), _uncast(product.right)
        # A sum of squares is a reduction.
        if isinstance(left, ast.Subscript) and isinstance(right, ast.Subscript) and ast.dump(left) != ast.dump(right):
            return _access(left).buffer, _access(right).buffer
    return None


def _uncast(node: ast.expr) -> ast.expr:
    while isinstance(node, ast.Call) and _called(node) in _CASTS:
        node = next((argument for argument in node.args if not isinstance(argument, ast.Constant)), node.func)
    return node


def _count(node: ast.AST, data: Collection[str], effect: Effect) -> bool:
    """Whether it depends on what is in a buffer."""
    if isinstance(node, ast.Subscript):
        effect.loads.append(_access(node))
        # Only its loads matter of an index.
        _count(node.slice, (), Effect(loads=effect.loads))
        return True
    if isinstance(node, ast.Name):
        return node.id in data
    inner = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    if not any([_count(child, data, effect) for child in inner]):  # noqa: C419
        return False
    if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare | ast.BoolOp | ast.IfExp):
        effect.flops += 1
    elif isinstance(node, ast.Call):
        _count_call(_called(node), effect)
    return True


def _count_call(name: str, effect: Effect) -> None:
    if _TRANSCENDENTAL.fullmatch(name):
        effect.transcendentals += 1
    elif name in ("fma", "fmuladd"):
        effect.flops += 2
    elif _NO_FLOP.fullmatch(name):
        return
    elif _ONE_FLOP.fullmatch(name) or _ON_BITS.fullmatch(name):
        effect.flops += 1
    else:
        effect.unknown.append(name)


def _called(call: ast.Call) -> str:
    """For a call by name, as of one of LLVM's intrinsics, that name."""
    names = [given.value for given in call.args[:2] if isinstance(given, ast.Constant) and isinstance(given.value, str)]
    if names and ast.unparse(call.func).startswith("T.call_"):
        return names[-1].removeprefix("llvm.")
    return call.func.attr if isinstance(call.func, ast.Attribute) else ast.unparse(call.func)


def _access(node: ast.Subscript) -> Access:
    last = node.slice.elts[-1] if isinstance(node.slice, ast.Tuple) and node.slice.elts else node.slice
    return Access(ast.unparse(node.value), _lanes(last))


def _lanes(index: ast.expr) -> int:
    """A vector's index is a `Ramp`, or a slice such as `i * 8:i * 8 + 8`."""
    if isinstance(index, ast.Slice) and index.upper:
        step = _offset(index.step) if index.step else 1
        return max(-((_offset(index.lower) - _offset(index.upper)) // max(step, 1)), 1)
    vectors = (
        node for node in ast.walk(index) if isinstance(node, ast.Call) and _called(node) in ("Ramp", "Broadcast")
    )
    return max((_offset(vector.args[-1]) for vector in vectors), default=1)


def _offset(node: ast.expr | None) -> int:
    """The constant term of a sum."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        return _offset(node.left) + _offset(node.right) * (1 if isinstance(node.op, ast.Add) else -1)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, int) else 0
