"""The flops and the bytes of each op. They follow XLA's conventions where those are true to the work."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from math import log2, prod

from irlens_instrument.ir.cost import products
from irlens_instrument.ir.cost.doubts import FLOPS, Doubt
from irlens_instrument.ir.cost.products import integers, is_complex, real_flops
from irlens_instrument.ir.cost.work import Kind, Operation, Work, dimensions, elements, size, unknown
from irlens_instrument.ir.structure import COLLECTIVES

Rule = Callable[[Operation], Work | None]
"""None for an op that costs nothing. Raises `LookupError` or `ValueError` where a size or an attribute is missing."""
_COMPLEX = {"add": 2, "subtract": 2, "multiply": 6, "divide": 11}
"""The flops on real numbers that one on complex numbers takes."""
_SELECTED = Doubt(
    "a top-k counts one comparison for each element, and how many more it takes depends on the data", FLOPS
)


def free(op: Operation) -> None:
    return None


def elementwise(op: Operation) -> Work:
    return op.work(
        "elementwise", elements(op.results[0]) * (_COMPLEX.get(op.opcode, 1) if is_complex(op.results[0]) else 1)
    )


def transcendental(op: Operation) -> Work:
    return op.work("elementwise", transcendentals=sum(map(elements, op.results)))


def copy(op: Operation) -> Work:
    return op.work("copy")


def sort(op: Operation) -> Work:
    """A library sorts along the last dimension."""
    axis = [*integers(op.attributes.get("dimensions") or op.attributes.get("axis", "")), -1][0]
    rounds = max(dimensions(op.operands[0])[axis] - 1, 0).bit_length()
    return op.work("other", elements(op.operands[0]) * rounds)


def selection(op: Operation) -> Work:
    """Of the largest few in each row. All but one of a row's elements must be compared."""
    *rows, length = dimensions(op.operands[0])
    return op.work("reduction", prod(rows) * max(length - 1, 0)).doubted(_SELECTED)


def triangular_solve(op: Operation) -> Work:
    triangle, given = op.operands[:2]
    moved = size([triangle]) // 2 + 2 * size([given])
    return op.work("other", real_flops(op, dimensions(triangle)[-1] * elements(given)), moved=moved)


def cholesky(op: Operation) -> Work:
    """It reads one triangle, and writes one."""
    matrix = op.operands[0]
    return op.work("other", real_flops(op, dimensions(matrix)[-1] * elements(matrix) // 3), moved=size([matrix]))


def _part(op: Operation) -> Work:
    """A slice or a gather reads no more of its operand than it gives."""
    source, *indices = op.operands
    moved = min(size([source]), size(op.results)) + size(indices) + size(op.results)
    return op.work("copy", moved=moved)._replace(array=op.results[0])


def _update(op: Operation) -> Work:
    """In place."""
    return op.work("copy", moved=size(op.operands[1:]) + size(op.operands[1:2]))._replace(array=op.operands[1])


def _scatter(op: Operation) -> Work:
    """In place. It reads and writes the elements that it updates."""
    count = len(op.results)
    updates = op.operands[count + 1 :]
    moved = size(op.operands[count:]) + 2 * min(size(updates), size(op.results))
    return _combining(op, "other", elements(updates[0]))._replace(bytes=moved, array=updates[0])


def _reduce(op: Operation) -> Work:
    return _combining(op, "reduction", max(elements(op.operands[0]) - elements(op.results[0]), 0))


def _reduce_window(op: Operation) -> Work:
    return _combining(op, "reduction", (_window(op) - 1) * elements(op.results[0]))


def _select_and_scatter(op: Operation) -> Work:
    select, scatter = op.combiners
    return op.work("reduction", elements(op.operands[1]) * (select.flops * (_window(op) - 1) + scatter.flops))


def _map(op: Operation) -> Work:
    return _combining(op, "elementwise", elements(op.results[0]))


def _scan(op: Operation) -> Work:
    return _combining(op, "reduction", elements(op.operands[0]))


def _fft(op: Operation) -> Work:
    """The customary 5 N log2 N, and half of that to or from real numbers."""
    arrays = op.operands[0], op.results[0]
    flops = 5 * max(map(elements, arrays)) * log2(prod(integers(op.attributes["fft_length"])))
    return op.work("other", round(flops if all(map(is_complex, arrays)) else flops / 2))


def _collective(op: Operation) -> Work:
    return op.work("collective", sum(map(elements, op.results)) if op.opcode == "all-reduce" else 0)


def _combining(op: Operation, kind: Kind, times: int) -> Work:
    combiner = op.combiners[0]
    work = op.work(kind, times * combiner.flops, transcendentals=times * combiner.transcendentals)
    return work._replace(unknown=combiner.unknown)


def _window(op: Operation) -> int:
    return prod(products.window_of(op.attributes).get("size", ()))


_OPCODES: Mapping[Rule, str] = {
    free: "parameter constant tuple get-tuple-element bitcast after-all add-dependency opt-barrier domain partition-id "
    "replica-id get-dimension-size set-dimension-size rng-get-and-update-state",
    elementwise: "abs add and bitcast-convert ceil clamp compare complex convert count-leading-zeros divide floor imag "
    "is-finite maximum minimum mulhi multiply negate not or popcnt real reduce-precision remainder round-nearest-afz "
    "round-nearest-even select shift-left shift-right-arithmetic shift-right-logical sign stochastic-convert subtract "
    "xor",
    transcendental: "acos acosh asin asinh atan2 atanh cbrt cosh cosine erf exponential exponential-minus-one log "
    "log-plus-one logistic power rsqrt sine sinh sqrt tan tanh rng rng-bit-generator",
    copy: "broadcast concatenate copy dynamic-reshape iota pad reshape reverse transpose infeed outfeed",
    _part: "slice dynamic-slice gather",
    _update: "dynamic-update-slice",
    _scatter: "scatter",
    _reduce: "reduce",
    _reduce_window: "reduce-window",
    _select_and_scatter: "select-and-scatter",
    _map: "map",
    _scan: "associative-scan",
    _fft: "fft",
    _collective: " ".join(COLLECTIVES),
    sort: "sort",
    selection: "topk",
    triangular_solve: "triangular-solve",
    cholesky: "cholesky",
    products.dot: "dot ragged-dot scaled-dot",
    products.convolution: "convolution",
}
RULES = {opcode: rule for rule, opcodes in _OPCODES.items() for opcode in opcodes.split()}
ELEMENTWISE = frozenset(name for name, rule in RULES.items() if rule in (elementwise, transcendental))
SHAPES_SUFFICE = frozenset(name for name, rule in RULES.items() if rule in (elementwise, transcendental, copy, _part))
"""The opcodes whose rule looks at no attribute."""


def work_of(op: Operation, rule: Rule | None = None) -> Work | None:
    """By the rule for its opcode, unless another is given."""
    rule = rule or RULES.get(op.opcode)
    try:
        return rule(op) if rule else unknown(op.opcode)
    except (LookupError, ValueError):
        return unknown(f"{op.opcode} of an unknown size")
