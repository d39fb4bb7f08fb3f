"""Matmuls, convolutions and attention. A multiplication and its addition are two flops."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from math import gcd, prod

from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.cost.work import Kind, Operation, Product, Work, dimensions, elements

_ALGORITHM = re.compile(r"dot_(any_f8|\w+?)_\1_(?:b?f\d\d)(?:_(x\d))?", re.IGNORECASE)
_MODE = re.compile(r"highest|high", re.IGNORECASE)
_LONGEST_WINDOW = 1 << 20


def integers(text: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"-?\d{1,20}", text)]


def window_of(attributes: Mapping[str, str]) -> dict[str, list[int]]:
    """Each setting for each axis. Of the padding, that at the start."""
    settings = re.findall(r"(\w++)=([^\s}]++)", attributes.get("window", ""))
    return {key: [integers(text)[0] for text in value.split("x")] for key, value in settings}


def dot(op: Operation) -> Work:
    """Each row of a ragged one meets only one of the groups."""
    left, right = map(dimensions, op.operands[:2])
    axes = {name: integers(value) for name, value in op.attributes.items() if name.endswith("_dims")}
    batch, contracted = axes.get("lhs_batch_dims", []), axes.get("lhs_contracting_dims", [])
    shared = [axis for name in ("batch", "contracting", "group") for axis in axes.get(f"rhs_{name}_dims", ())]
    sizes = _of(left, batch), _without(left, [*batch, *contracted]), _without(right, shared), _of(left, contracted)
    return product(op, "matmul", 2 * prod(sizes), sizes)


def convolution(op: Operation) -> Work:
    return convolved(op, op.operands[0], op.operands[1], op.results[0])


def convolved(op: Operation, image: ArrayType, kernel: ArrayType, output: ArrayType) -> Work:
    """The gradients of a convolution have the same products as it has. Those with padding are not counted."""
    labels = re.split("_|->", op.attributes["dim_labels"])
    arrays = zip(labels, map(dimensions, (image, kernel, output)), strict=True)
    before, taps, after = (dict(zip(names, extents, strict=True)) for names, extents in arrays)
    window = window_of(op.attributes)
    axes = sorted(label for label in before if label.isdecimal())

    def setting(key: str, axis: str, default: int) -> int:
        return window[key][int(axis)] if key in window else default

    pairs = prod(
        _meetings(
            (after[axis], setting("stride", axis, 1)),
            (taps[axis], setting("rhs_dilate", axis, 1)),
            (before[axis], setting("lhs_dilate", axis, 1)),
            setting("pad", axis, 0),
        )
        for axis in axes
    )
    rows, depth = after["b"] * prod(map(after.__getitem__, axes)), taps["i"] * prod(map(taps.__getitem__, axes))
    return product(op, "convolution", 2 * after["b"] * after["f"] * taps["i"] * pairs, (1, rows, after["f"], depth))


def padded_convolution(op: Operation, features: int) -> Work:
    """With its products that fall on padding. `features` are those of its result."""
    rows, depth = (elements(array) // max(features, 1) for array in (op.results[0], op.operands[1]))
    return product(op, "convolution", 2 * rows * features * depth, (1, rows, features, depth))


def attention(
    op: Operation,
    sizes: tuple[int, int, int, int],
    value_depth: int,
    *,
    is_causal: bool,
    window: int,
    is_backward: bool,
) -> Work:
    """`sizes` are those of the scores' matmul, and `window` is how many keys a query sees, or 0 for all.

    A fused kernel skips the scores that a mask hides, and its backward pass computes the others again.
    """
    heads, queries, keys, depth = sizes
    reach = min(window or keys, keys)
    rising = min(reach, queries) if is_causal else 0
    scores = heads * (rising * (rising + 1) // 2 + (queries - rising) * reach)
    flops = 2 * scores * (3 * depth + 2 * value_depth if is_backward else depth + value_depth)
    return product(op, "attention", flops, sizes)._replace(
        transcendentals=scores, role="backward" if is_backward else ""
    )


def product(op: Operation, kind: Kind, flops: int, sizes: tuple[int, int, int, int] | None) -> Work:
    flops = real_flops(op, flops)
    return op.work(kind, flops)._replace(products=(Product(flops, precision(op), sizes),))


def real_flops(op: Operation, flops: int) -> int:
    """For multiplications with their additions. One of complex numbers is four of real ones."""
    return 4 * flops if any(map(is_complex, op.operands[:2])) else flops


def is_complex(array: ArrayType) -> bool:
    return array.element in ("c64", "c128")


def precision(op: Operation) -> str:
    """Operands of two types meet in the wider one."""
    element = max(op.operands[:2], key=lambda array: array.bits or 0).element
    if (algorithm := _ALGORITHM.search(op.attributes.get("algorithm", ""))) and algorithm[1].lower() != "any_f8":
        return (algorithm[1] + (algorithm[2] or "")).lower()
    modes = map(str.lower, _MODE.findall(op.attributes.get("operand_precision", "")))
    return max(modes, default="default") if element == "f32" else element


def _of(extents: Sequence[int], axes: Sequence[int]) -> int:
    return prod(extents[axis] for axis in axes)


def _without(extents: Sequence[int], axes: Sequence[int]) -> int:
    return _of(extents, [axis for axis in range(len(extents)) if axis not in axes])


def _meetings(outputs: tuple[int, int], taps: tuple[int, int], inputs: tuple[int, int], padding: int) -> int:
    """How many pairs of an output and a tap fall on an input. Each comes as a count and the distance between two."""
    (few, few_step), (many, many_step) = sorted([outputs, taps])
    last, gap = (inputs[0] - 1) * inputs[1], inputs[1]
    if few > _LONGEST_WINDOW or min(few_step, many_step, gap) < 1:
        raise ValueError(outputs, taps)
    common = gcd(many_step, gap)
    period = gap // common
    inverse = pow(many_step // common, -1, period)
    count = 0
    for start in range(-padding, few * few_step - padding, few_step):
        if start % common == 0:
            low, high = max(0, -(start // many_step)), min(many - 1, (last - start) // many_step)
            first = low + (-start // common * inverse - low) % period
            count += len(range(first, high + 1, period))
    return count
