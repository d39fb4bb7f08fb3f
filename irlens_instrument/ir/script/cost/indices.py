"""An index of TIR as a sum of its loops' variables, and the iterations that a condition on such sums leaves."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from irlens_instrument.ir.script.cost.expressions import called, lanes_of


class Digit(NamedTuple):
    """`variable // unit % extent`, which takes each value below `extent` equally often."""

    variable: str
    unit: int
    extent: int


class Sum(NamedTuple):
    offset: int = 0
    terms: Mapping[Digit, int] = {}

    @property
    def span(self) -> range:
        """From its least value to its greatest."""
        reaches = [factor * (digit.extent - 1) for digit, factor in self.terms.items()]
        low, high = sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches)
        return range(self.offset + low, self.offset + high + 1)

    @property
    def is_counter(self) -> bool:
        """Whether it takes each value of its span once."""
        place = 1
        for digit, factor in sorted(self.terms.items(), key=lambda term: term[1]):
            if factor != place:
                return False
            place *= digit.extent
        return are_independent(self.terms)

    def plus(self, other: Sum, times: int = 1) -> Sum:
        terms = dict(self.terms)
        for digit, factor in other.terms.items():
            terms[digit] = terms.get(digit, 0) + times * factor
        return Sum(self.offset + times * other.offset, {digit: factor for digit, factor in terms.items() if factor})

    def divided(self, divisor: int) -> tuple[Sum, Sum] | None:
        """The quotient and the remainder, if they are sums too."""
        if divisor < 1:
            return None
        quotient, remainder = Sum(self.offset // divisor), Sum(self.offset % divisor)
        for digit, factor in self.terms.items():
            low, rest = divmod(divisor, factor)
            if factor % divisor == 0:
                quotient = quotient.plus(Sum(0, {digit: factor // divisor}))
            elif not rest and 0 < low < digit.extent and digit.extent % low == 0:
                quotient = quotient.plus(Sum(0, {Digit(digit.variable, digit.unit * low, digit.extent // low): 1}))
                remainder = remainder.plus(Sum(0, {digit._replace(extent=low): factor}))
            else:
                remainder = remainder.plus(Sum(0, {digit: factor}))
        return (quotient, remainder) if remainder.span.start >= 0 and remainder.span.stop <= divisor else None


def counter(variable: str, extent: int) -> Sum:
    return Sum(0, {Digit(variable, 1, extent): 1} if extent > 1 else {})


def are_independent(digits: Iterable[Digit]) -> bool:
    pairs = pairwise(sorted(digits))
    return all(low.variable != high.variable or high.unit % (low.unit * low.extent) == 0 for low, high in pairs)


class _Clip(NamedTuple):
    """Of the values of a counter, a condition leaves those of another."""

    old: Sum
    new: Sum


class Domain(NamedTuple):
    """The iterations in which a statement runs."""

    values: Mapping[str, Sum | None] = {}
    clips: tuple[_Clip, ...] = ()
    share: Fraction = Fraction(1)
    """Of all the iterations of its loops."""
    is_counted: bool = True
    """False if it may run in fewer than `share`."""
    is_placed: bool = True
    """False if it may not run in all that `clips` leave."""
    undivided: frozenset[str] = frozenset()
    """The variables of which a condition leaves no known share: those of open loops, and threads that share work."""

    def with_value(self, name: str, value: Sum | None) -> Domain:
        return self._replace(values={**self.values, name: value})

    def sum_of(self, node: ast.expr) -> Sum | None:
        """None if it is none."""
        if isinstance(node, ast.Constant):
            return Sum(node.value) if isinstance(node.value, int) else None
        if isinstance(node, ast.Name):
            return self.values.get(node.id)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return _combined(ast.Sub(), Sum(), self.sum_of(node.operand))
        if isinstance(node, ast.BinOp):
            return _combined(node.op, self.sum_of(node.left), self.sum_of(node.right))
        if isinstance(node, ast.Slice):
            return self._vector(node.lower or ast.Constant(0), node.step or ast.Constant(1), lanes_of(node))
        return self._of_call(called(node), node) if isinstance(node, ast.Call) and node.args else None

    def clipped(self, index: Sum | None) -> Sum | None:
        """In the variables that the conditions leave. None if it has only some of a counter that one of them cuts."""
        for old, new in self.clips:
            if index is None or not _share_variables(index, old):
                continue
            digit = min(old.terms, key=old.terms.__getitem__)
            factor = index.terms.get(digit, 0)
            rest = index.plus(old, -factor)
            is_apart = are_independent([*rest.terms, *old.terms])
            index = rest.plus(new, factor) if is_apart else None
        return index

    def where(self, condition: ast.expr) -> Domain:
        domain = self
        for part in _conjuncts(condition):
            bounded = domain._bounded(part)
            domain = domain.within(*bounded) if bounded else domain.guarded()
        return domain

    def unless(self, condition: ast.expr) -> Domain:
        taken = self.where(condition)
        if not taken.is_counted:
            return self.guarded()
        return self._replace(share=self.share - taken.share, is_placed=False)

    def guarded(self) -> Domain:
        return self._replace(is_counted=False, is_placed=False)

    def within(self, index: Sum, start: int | None, stop: int | None) -> Domain:
        own = self.clipped(index)
        if own is None or any(digit.variable in self.undivided for digit in own.terms):
            return self.guarded()
        span = own.span
        low = span.start if start is None else max(start, span.start)
        high = span.stop if stop is None else min(stop, span.stop)
        if high <= low:
            return self._replace(share=Fraction(0))
        if (low, high) == (span.start, span.stop):
            return self
        if not own.is_counter:
            return self.guarded()
        clip = _Clip(own, counter(f"clip {len(self.clips)}", high - low)._replace(offset=low))
        share = self.share * Fraction(high - low, span.stop - span.start)
        # What an `else` leaves is no box, so a further condition may take any share of it.
        return self._replace(clips=(*self.clips, clip), share=share) if self.is_placed else self.guarded()

    def _bounded(self, node: ast.expr) -> tuple[Sum, int | None, int | None] | None:
        """A comparison, as a sum and the range that it is to be in."""
        if not isinstance(node, ast.Compare) or len(node.ops) != 1:
            return None
        difference = _combined(ast.Sub(), self.sum_of(node.left), self.sum_of(node.comparators[0]))
        bounds = _BOUNDS.get(type(node.ops[0]))
        if difference is None or bounds is None:
            return None
        if any(factor > 0 for factor in difference.terms.values()):
            return difference, *bounds
        start, stop = (None if bound is None else 1 - bound for bound in reversed(bounds))
        return Sum().plus(difference, -1), start, stop

    def _of_call(self, name: str, call: ast.Call) -> Sum | None:
        if name == "Ramp" and len(call.args) == 3:
            return self._vector(call.args[0], call.args[1], lanes_of(call))
        if name in ("Cast", "Broadcast"):
            return self.sum_of(call.args[-1 if name == "Cast" else 0])
        return None

    def _vector(self, first: ast.expr, step: ast.expr, lanes: int) -> Sum | None:
        return _combined(
            ast.Add(), self.sum_of(first), _combined(ast.Mult(), self.sum_of(step), counter("lane", lanes))
        )


_BOUNDS: Mapping[type[ast.cmpop], tuple[int | None, int | None]] = {
    ast.Lt: (None, 0),
    ast.LtE: (None, 1),
    ast.Gt: (1, None),
    ast.GtE: (0, None),
    ast.Eq: (0, 1),
}


def _combined(operator: ast.operator, left: Sum | None, right: Sum | None) -> Sum | None:
    if left is None or right is None:
        return None
    if isinstance(operator, ast.Add | ast.Sub):
        return left.plus(right, 1 if isinstance(operator, ast.Add) else -1)
    if isinstance(operator, ast.Mult) and not (left.terms and right.terms):
        return Sum().plus(right, left.offset) if right.terms else Sum().plus(left, right.offset)
    if isinstance(operator, ast.FloorDiv | ast.Mod) and not right.terms and (parts := left.divided(right.offset)):
        return parts[isinstance(operator, ast.Mod)]
    return None


def _share_variables(first: Sum, second: Sum) -> bool:
    return not {digit.variable for digit in first.terms}.isdisjoint(digit.variable for digit in second.terms)


def _conjuncts(node: ast.expr) -> Iterator[ast.expr]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        yield from (part for value in node.values for part in _conjuncts(value))
    elif isinstance(node, ast.Call) and called(node) == "likely" and node.args:
        yield from _conjuncts(node.args[0])
    else:
        yield node
