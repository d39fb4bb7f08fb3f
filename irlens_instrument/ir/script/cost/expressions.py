"""What one statement of TIR computes, and which buffers it touches. The arithmetic of indices is not counted."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from irlens_instrument.ir.script.loops import plain_integers

_TRANSCENDENTAL = re.compile(r"exp\w*|log\w*|a?(?:sin|cos|tan)h?|atan2|r?sqrt|cbrt|pow\w*|erf|sigmoid|hypot|__\w+")
_ONE_FLOP = re.compile(r"max|min|f?abs|floor|ceil|round|nearbyint|trunc|fmod|Cast|cast|Select|isnan|[A-Z]\w+")
_NO_FLOP = re.compile(r"b?float\w*|u?int\w*|bool|Broadcast|Ramp|Shuffle|reinterpret|likely|infinity|m(?:in|ax)_value")
_ON_BITS = re.compile(r"shift_\w+|bitwise_\w+|floor(?:div|mod)|trunc(?:div|mod)|Div|FloorDiv|FloorMod|Mod")
_LONGEST = 1500
"""A longer expression may nest too deep to be followed."""
_CASTS = ("Cast", "cast", "Broadcast")


class Access(NamedTuple):
    buffer: str
    indices: Sequence[ast.expr]
    lanes: int


class Choice(NamedTuple):
    """Only one of its arms is computed."""

    condition: ast.expr
    then: Effect
    otherwise: Effect


@dataclass
class Effect:
    """Of one execution. Its flops are those of each lane."""

    store: Access | None = None
    loads: list[Access] = field(default_factory=list)
    flops: int = 0
    transcendentals: int = 0
    unknown: list[str] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    accumulates: bool = False
    """Whether it reads the element that it writes."""
    factors: tuple[Access, Access] | None = None
    """The two whose product it adds to that element."""

    @property
    def lanes(self) -> int:
        arms = (arm.lanes for _, *effects in self.choices for arm in effects)
        return max([1, *(access.lanes for access in (self.store, *self.loads) if access), *arms])


@lru_cache(maxsize=4096)
def _parsed(text: str) -> ast.stmt:
    return ast.parse(plain_integers(text)).body[0]


def expression(text: str) -> ast.expr:
    """For other text, one that says nothing."""
    with suppress(SyntaxError, RecursionError, MemoryError, IndexError, ValueError):
        if isinstance(statement := _parsed(text), ast.Expr) and len(text) <= _LONGEST:
            return statement.value
    return ast.Constant(None)


def access_in(text: str) -> Access:
    """Raises `ValueError` if it is none."""
    if not isinstance(node := expression(text), ast.Subscript):
        raise ValueError(text)
    return _access(node)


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
    if effect.store and any(load.buffer == effect.store.buffer for load in effect.loads):
        terms = [value.left, value.right] if isinstance(value, ast.BinOp) else getattr(value, "args", [])
        others = [term for term in terms if _first_element(term) != _first_element(target)]
        effect.accumulates = len(others) < len(terms)
        if effect.accumulates and isinstance(value, ast.BinOp) and isinstance(value.op, ast.Add) and others:
            effect.factors = _factors(others[0])
    if effect.factors:
        # Its casts only say what it sums up in, which is no work in a matmul of any other language.
        effect.flops = 2
    return effect


def _first_element(node: ast.expr) -> str:
    """The printer spells a vector as a slice where it is stored, and as a `Ramp` where it is loaded."""
    if not isinstance(node, ast.Subscript):
        return ""
    *outer, last = node.slice.elts or [node.slice] if isinstance(node.slice, ast.Tuple) else [node.slice]
    if isinstance(last, ast.Call) and called(last) == "Ramp":
        last = last.args[0]
    elif isinstance(last, ast.Slice):
        last = last.lower or ast.Constant(0)
    return " ".join(map(ast.unparse, (node.value, *outer, last)))


def _factors(term: ast.expr) -> tuple[Access, Access] | None:
    product = _uncast(term)
    if isinstance(product, ast.BinOp) and isinstance(product.op, ast.Mult):
        left, right = _uncast(product.left), _uncast(product.right)
        # A sum of squares is a reduction.
        if isinstance(left, ast.Subscript) and isinstance(right, ast.Subscript) and ast.dump(left) != ast.dump(right):
            return _access(left), _access(right)
    return None


def _uncast(node: ast.expr) -> ast.expr:
    while isinstance(node, ast.Call) and called(node) in _CASTS:
        node = next((argument for argument in node.args if not isinstance(argument, ast.Constant)), node.func)
    return node


def _count(node: ast.AST, data: Collection[str], effect: Effect) -> bool:
    """Whether it depends on what is in a buffer."""
    if isinstance(node, ast.Subscript):
        effect.loads.append(_access(node))
        # Only its loads matter of an index.
        _count(node.slice, (), Effect(loads=effect.loads, choices=effect.choices))
        return True
    if isinstance(node, ast.Name):
        return node.id in data
    if isinstance(node, ast.Call) and called(node) == "if_then_else" and len(node.args) == 3:
        return _count_choice(node.args, data, effect)
    inner = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    if not any([_count(child, data, effect) for child in inner]):  # noqa: C419
        return False
    if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare | ast.BoolOp | ast.IfExp):
        effect.flops += 1
    elif isinstance(node, ast.Call):
        _count_call(called(node), effect)
    return True


def _count_choice(arguments: Sequence[ast.expr], data: Collection[str], effect: Effect) -> bool:
    """One that only indices decide, as that of a padding, is no flop."""
    choice = Choice(arguments[0], Effect(), Effect())
    is_by_data = _count(choice.condition, data, effect)
    effect.flops += is_by_data
    effect.choices.append(choice)
    return any([_count(arguments[1], data, choice.then), _count(arguments[2], data, choice.otherwise), is_by_data])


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


def called(call: ast.Call) -> str:
    """For a call by name, as of one of LLVM's intrinsics, that name."""
    names = [given.value for given in call.args[:2] if isinstance(given, ast.Constant) and isinstance(given.value, str)]
    if names and ast.unparse(call.func).startswith("T.call_"):
        return names[-1].removeprefix("llvm.")
    return call.func.attr if isinstance(call.func, ast.Attribute) else ast.unparse(call.func)


def _access(node: ast.Subscript) -> Access:
    indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    return Access(ast.unparse(node.value), indices, lanes_of(indices[-1]) if indices else 1)


def lanes_of(index: ast.expr) -> int:
    """A vector's index is a `Ramp`, or a slice such as `i * 8:i * 8 + 8`."""
    if isinstance(index, ast.Slice) and index.upper:
        step = _offset(index.step) if index.step else 1
        return max(-((_offset(index.lower) - _offset(index.upper)) // max(step, 1)), 1)
    vectors = (node for node in ast.walk(index) if isinstance(node, ast.Call) and called(node) in ("Ramp", "Broadcast"))
    return max((_offset(vector.args[-1]) for vector in vectors), default=1)


def _offset(node: ast.expr | None) -> int:
    """The constant term of a sum."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        return _offset(node.left) + _offset(node.right) * (1 if isinstance(node.op, ast.Add) else -1)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, int) else 0
