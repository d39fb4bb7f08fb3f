"""What Triton knows of the integers and pointers in a tensor, and what it would know with one more fact.

The rules are those of Triton's `AxisInfo`. They decide how wide an access may be, so an answer that rests on them is
given only where they also yield the width that the machine code has.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from math import gcd
from typing import NamedTuple

from irlens_instrument.ir.mlir.syntax.tree import Operation
from irlens_instrument.ir.mlir.triton.values import Ref, Values, verb

SPECIALIZED = 16
"""The divisor for which Triton compiles a kernel again."""
_ANY = 1 << 30
_MOST_ROUNDS = 40
_LITERAL = re.compile(r"constant (?:dense<)?(-?\d{1,20}|true|false)(?:>| : i|$)")
_HINT = re.compile(r"tt\.(contiguity|divisibility|constancy) = (?:dense<)?\[?(\d{1,9}(?>(?:, \d{1,9})*))")
SAME = frozenset(("extsi", "extui", "trunci", "convert_layout", "bitcast", "in_thread_transpose"))
RESHAPING = frozenset(("splat", "expand_dims", "broadcast", "trans"))


class Along(NamedTuple):
    """Of one dimension, which falls into equal groups."""

    contiguity: int = 1
    """The length of the groups that count up by 1."""
    divisibility: int = 1
    """Of the first value in each such group. For pointers it is in bytes."""
    constancy: int = 1
    """The length of the groups of equal values."""

    @property
    def of_all(self) -> int:
        """What divides every value."""
        return self.divisibility if self.contiguity == 1 else 1


class Known(NamedTuple):
    axes: tuple[Along, ...]
    """A scalar has one."""
    value: int | None = None


class Node(NamedTuple):
    verb: str
    """`parameter`, `counter`, `merge` for what a loop or a branch hands on, or else that of the op."""
    inputs: Sequence[Ref]
    sizes: tuple[int, ...] | None
    """None where they are those of the inputs."""
    operation: Operation | None = None
    text: str = ""
    element_bytes: int = 1


Use = tuple[Ref, int]
"""A value, and one of its operands."""
Supposed = Mapping[Ref | Use, Callable[[Known], Known]]


def divisor(number: int) -> int:
    return min(number & -number, _ANY) or _ANY


def uniform(known: Known, value: int) -> Known:
    return Known(tuple(Along(1, divisor(value), axis.constancy) for axis in known.axes), value)


class Derivation:
    """All that some values are computed from."""

    def __init__(self, values: Values, roots: Collection[Ref]) -> None:
        self._values = values
        nodes: dict[Ref, Node] = {}
        pending = list(roots)
        while pending:
            if (ref := pending.pop()) not in nodes:
                nodes[ref] = self._node(ref)
                pending += nodes[ref].inputs
        self.nodes = dict(sorted(nodes.items(), key=lambda item: item[0].value.clause.lines.start))

    def solve(self, supposed: Supposed) -> dict[Ref, Known]:
        """It lacks a value whose op is not understood, as in a damaged text."""
        known: dict[Ref, Known] = {}
        for _ in range(_MOST_ROUNDS):
            earlier = dict(known)
            for ref, node in self.nodes.items():
                inputs = [
                    supposed[ref, slot](known[used]) if (ref, slot) in supposed else known[used]
                    for slot, used in enumerate(node.inputs)
                    if used in known
                ]
                is_ready = len(inputs) == len(node.inputs) or (inputs and node.verb == "merge")
                if is_ready and (found := _evaluated(node, inputs)):
                    known[ref] = supposed[ref](found) if ref in supposed else found
            if known == earlier:
                return known
        return {}

    def _node(self, ref: Ref) -> Node:
        values, operation = self._values, ref.value.operation
        if values.is_parameter(ref):
            declaration = re.search(rf"{re.escape(ref.value.name)}: ([^%]*+)", ref.value.clause.text)
            return Node("parameter", (), (), text=declaration[1] if declaration else "")
        if origins := values.origins(ref):
            binder = values.binders.get(ref.value)
            is_counter = binder and binder.name == "scf.for" and binder.arguments(0)[0] is ref.value
            return Node("counter" if is_counter else "merge", origins, None, operation or binder)
        if operation is None:
            return Node("unknown", (), ())
        name, result = verb(operation), values.result(operation)
        inputs = values.operands(operation) if name in _RULES or name in SAME or name in RESHAPING else []
        inputs = inputs[:2] if name == "load" else inputs
        sizes, element_bytes = (result.sizes, result.element_bytes) if result else ((), pointee_bytes(operation.text))
        return Node(name, inputs, sizes, operation, operation.text, element_bytes)


def pointee_bytes(text: str) -> int:
    bits = re.search(r"!tt\.ptr<(?:b?f|i)(\d{1,2})", text)
    return max(int(bits[1]) // 8, 1) if bits else 8 if "!tt.ptr<!" in text else 1


def _evaluated(node: Node, inputs: Sequence[Known]) -> Known | None:
    try:
        known = _of(node, inputs)
        axes = list(known.axes)
        for field, numbers in _HINT.findall(node.text) if "tt." in node.text else ():
            hints = [max(int(number), 1) for number in numbers.split(", ")]
            hints *= len(axes) // len(hints)
            axes = [axis._replace(**{field: hint}) for axis, hint in zip(axes, hints, strict=True)]
    except (ValueError, IndexError, TypeError, ZeroDivisionError):
        return None
    return Known(tuple(axes), known.value)


def _of(node: Node, inputs: Sequence[Known]) -> Known:
    sizes = node.sizes or (1,)
    if node.verb in ("merge", "counter"):
        return _merged(inputs, is_one_of_them=node.verb == "merge")
    if node.verb in SAME:
        return inputs[0]
    if node.verb in RESHAPING:
        return _reshaped(node, sizes, inputs[0])
    if node.verb == "make_range":
        start = re.search(r"start = (\d{1,10})", node.text)
        return Known((Along(sizes[0], divisor(int(start[1])) if start else 1),))
    if node.verb == "poison":
        return Known((Along(_ANY, _ANY, _ANY),) * len(sizes))
    if node.verb == "constant":
        splat = Known(tuple(Along(constancy=size) for size in sizes))
        literal = _LITERAL.search(node.text)
        return uniform(splat, int(literal[1].replace("true", "1").replace("false", "0"))) if literal else splat
    if node.verb not in _RULES:
        return Known((Along(),) * len(sizes))
    values = [known.value for known in inputs if known.value is not None]
    if node.verb in _FOLDED and len(values) == 2:
        return uniform(inputs[0], _FOLDED[node.verb](*values))
    # The condition of a select may be a scalar.
    spread = [(Along(constancy=_ANY),) * len(sizes) if len(known.axes) < len(sizes) else known.axes for known in inputs]
    sides = [[_Side(*axis, known.value) for axis in axes] for axes, known in zip(spread, inputs, strict=True)]
    return Known(tuple(_RULES[node.verb](node, *along) for along in zip(sizes, *sides, strict=True)))


def _merged(inputs: Sequence[Known], *, is_one_of_them: bool) -> Known:
    axes = tuple(_joined(*along) for along in zip(*(known.axes for known in inputs), strict=True))
    values = {known.value for known in inputs}
    return Known(axes, values.pop() if is_one_of_them and len(values) == 1 else None)


def _joined(*sides: Along | _Side) -> Along:
    lengths = {side.contiguity for side in sides} - {_ANY}
    divisibility = gcd(*(side.divisibility for side in sides), *(lengths if len(lengths) > 1 else ()))
    return Along(gcd(*lengths) or _ANY, divisibility, gcd(*(side.constancy for side in sides)))


def _reshaped(node: Node, sizes: Sequence[int], known: Known) -> Known:
    axes = list(known.axes)
    if node.verb == "splat":
        axes = [Along(1, axes[0].divisibility, size) for size in sizes]
    elif node.verb == "expand_dims":
        axes.insert(int(re.findall(r"axis = (\d)", node.text)[0]), Along(1, gcd(*(axis.of_all for axis in axes))))
    elif node.verb == "trans":
        axes = [axes[int(number)] for number in re.findall(r"array<i32: ([\d, ]++)>", node.text)[0].split(", ")]
    else:
        own = re.findall(r"tensor<((?>(?:\d++x)*))", node.text)[0].split("x")[:-1]
        pairs = zip(own, sizes, axes, strict=True)
        axes = [Along(1, axis.divisibility, size) if old == "1" else axis for old, size, axis in pairs]
    return Known(tuple(axes), known.value)


class _Side(NamedTuple):
    """An operand, along one dimension."""

    contiguity: int
    divisibility: int
    constancy: int
    value: int | None

    @property
    def along(self) -> Along:
        return Along(self.contiguity, self.divisibility, self.constancy)


def _add(node: Node, size: int, left: _Side, right: _Side) -> Along:
    contiguity = gcd(left.contiguity, right.constancy)
    if node.verb != "subi":
        contiguity = max(contiguity, gcd(left.constancy, right.contiguity))
    scale = node.element_bytes if node.verb == "addptr" else 1
    divisibility = gcd(left.divisibility, right.divisibility * scale)
    if contiguity < max(left.contiguity, right.contiguity):
        divisibility = gcd(divisibility, contiguity * scale)
    return Along(contiguity, divisibility, gcd(left.constancy, right.constancy))


def _multiply(node: Node, size: int, left: _Side, right: _Side) -> Along:
    constancy = gcd(left.constancy, right.constancy)
    if 1 in (left.value, right.value):
        return (left if right.value == 1 else right).along._replace(constancy=constancy)
    return Along(1, min(left.along.of_all * right.along.of_all, _ANY), constancy)


def _shift_left(node: Node, size: int, left: _Side, right: _Side) -> Along:
    factor = 1 << min(max(right.value or 0, 0), 30)
    return _multiply(node, size, left, _Side(1, factor, right.constancy, None if right.value is None else factor))


def _divide(node: Node, size: int, left: _Side, right: _Side) -> Along:
    by = right.value if node.verb.startswith("div") or right.value is None else 1 << min(max(right.value, 0), 30)
    if by == 1:
        return left.along
    constancy = gcd(left.constancy, right.constancy)
    if node.verb.startswith("div") and left.contiguity >= size <= right.constancy:
        constancy = max(constancy, gcd(left.contiguity, left.divisibility, right.divisibility))
    is_exact = by is not None and abs(by) == divisor(by)
    return Along(1, max(left.along.of_all // abs(by or 1), 1) if is_exact else 1, constancy)


def _remainder(node: Node, size: int, left: _Side, right: _Side) -> Along:
    divisibility = gcd(left.divisibility, right.divisibility)
    contiguity = gcd(left.contiguity, divisibility) if left.contiguity >= size <= right.constancy else 1
    if contiguity < left.contiguity:
        divisibility = gcd(divisibility, contiguity)
    return Along(contiguity, divisibility if right.constancy > 1 else 1, gcd(left.constancy, right.constancy))


def _compare(node: Node, size: int, left: _Side, right: _Side) -> Along:
    """`i < n` changes only at `n`, but `i <= n` one later."""
    constancy = gcd(left.constancy, right.constancy)
    if predicate := re.search(r"cmpi [su](lt|ge|gt|le)\b", node.text):
        counting, bound = (left, right) if predicate[1] in ("lt", "ge") else (right, left)
        if bound.constancy >= size:
            constancy = max(constancy, gcd(counting.contiguity, counting.divisibility, bound.divisibility))
    return Along(constancy=constancy)


def _elementwise(node: Node, size: int, *sides: _Side) -> Along:
    return Along(constancy=gcd(*(side.constancy for side in sides)))


def _select(node: Node, size: int, condition: _Side, left: _Side, right: _Side) -> Along:
    if condition.value is not None:
        return (left if condition.value else right).along
    either = _joined(left, right)
    contiguity = gcd(either.contiguity, condition.constancy)
    divisibility = gcd(either.divisibility, contiguity) if contiguity < either.contiguity else either.divisibility
    return Along(contiguity, divisibility, gcd(either.constancy, condition.constancy))


_FOLDED: dict[str, Callable[[int, int], int]] = {"addi": operator.add, "subi": operator.sub, "muli": operator.mul}
_RULES: dict[str, Callable[..., Along]] = {
    **dict.fromkeys(("addi", "subi", "addptr"), _add),
    **dict.fromkeys(("divsi", "divui", "shrsi", "shrui"), _divide),
    **dict.fromkeys(("remsi", "remui"), _remainder),
    **dict.fromkeys(("andi", "ori", "xori", "load"), _elementwise),
    **dict.fromkeys(("minsi", "minui", "maxsi", "maxui"), lambda node, size, *sides: _joined(*sides)),
    "muli": _multiply,
    "shli": _shift_left,
    "cmpi": _compare,
    "select": _select,
}
