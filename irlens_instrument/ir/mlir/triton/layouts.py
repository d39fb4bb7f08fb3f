"""How a layout spreads a tensor over the registers, the lanes and the warps of a block."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from irlens_instrument.ir.mlir.triton.types import Shaped


class Axis(NamedTuple):
    """One dimension of the tile that a layout repeats."""

    run: int
    """How many neighbours a thread holds."""
    registers: int
    lanes: int
    warps: int


class Spread(NamedTuple):
    sizes: Sequence[int]
    axes: Sequence[Axis]

    @property
    def held(self) -> int:
        """The elements that one thread has. A tensor that is smaller than the tile is held by several."""
        pairs = zip(self.sizes, self.axes, strict=True)
        return math.prod(max(min(axis.registers, size), size // (axis.lanes * axis.warps)) for size, axis in pairs)

    def run(self, dimension: int) -> int:
        return min(self.axes[dimension].run, self.sizes[dimension])

    @property
    def longest_run(self) -> int:
        return max(map(self.run, range(len(self.sizes))), default=1)

    def crosses_lanes(self, dimension: int) -> bool:
        axis = self.axes[dimension]
        return axis.lanes > 1 and self.sizes[dimension] > axis.run

    def crosses_warps(self, dimension: int) -> bool:
        axis = self.axes[dimension]
        return axis.warps > 1 and self.sizes[dimension] > axis.registers * axis.lanes


def spread(tensor: Shaped) -> Spread | None:
    """None for a layout that is not known, or that does not fit the tensor."""
    try:
        axes = _axes(tensor, len(tensor.sizes))
    except (ValueError, IndexError, ZeroDivisionError, RecursionError):
        return None
    is_sound = len(axes) == len(tensor.sizes) and all(min(axis) > 0 for axis in axes)
    return Spread(tensor.sizes, axes) if is_sound else None


def _axes(tensor: Shaped, rank: int) -> list[Axis]:
    match tensor.kind:
        case "blocked":
            runs, lanes, warps = map(tensor.parameter, ("sizePerThread", "threadsPerWarp", "warpsPerCTA"))
            fastest = tensor.parameter("order")[0]
            tiles = enumerate(zip(runs, lanes, warps, strict=True))
            return [Axis(tile[0] if number == fastest else 1, *tile) for number, tile in tiles]
        case "slice":
            axes = _axes(tensor.parent, rank + 1)
            del axes[tensor.parameter("dim")[0]]
            return axes
        case "linear":
            return [_linear(tensor, dimension) for dimension in range(rank)]
        case "dot_op":
            return _of_operand(tensor, rank)
    return _of_accumulator(tensor)


def _linear(tensor: Shaped, dimension: int) -> Axis:
    registers, lanes, warps = map(tensor.bases, ("register", "lane", "warp"))
    doublings = (basis[dimension] == sum(basis) == 1 << number for number, basis in enumerate(registers))
    counts = (1 << sum(bool(basis[dimension]) for basis in bases) for bases in (registers, lanes, warps))
    return Axis(1 << len(list(takewhile(bool, doublings))), *counts)


def _of_accumulator(tensor: Shaped) -> list[Axis]:
    counted = [1 << sum(map(bool, steps)) for steps in zip(*tensor.bases("warp"), strict=True)]
    *batches, row_warps, column_warps = tensor.parameter("warpsPerCTA") or counted or [1] * len(tensor.sizes)
    shape = tensor.parameter("instrShape")
    if tensor.kind == "nvidia_mma":
        columns = shape[1] if tensor.parameter("versionMajor") == [3] else 8
        rows, across = (1, 2, 8), (2, columns // 4, 4)
    elif tensor.kind == "amd_mfma" and shape[0] == shape[1]:
        rows, across = (4, shape[0] ** 2 // 64, 64 // shape[0]), (1, 1, shape[0])
    elif tensor.kind == "amd_wmma":
        rows, across = (1 if tensor.parameter("version") == [1] else 8, 8, 2), (1, 1, 16)
    else:
        return []
    if "isTransposed = true" in tensor.layout or "isTranspose = true" in tensor.layout:
        rows, across = across, rows
    return [*(Axis(1, 1, 1, warps) for warps in batches), Axis(*rows, row_warps), Axis(*across, column_warps)]


def _of_operand(tensor: Shaped, rank: int) -> list[Axis]:
    """Each warp has all of K."""
    *batches, rows, columns = _axes(tensor.parent, rank)
    is_left = tensor.parameter("opIdx") == [0]
    if tensor.parent.kind == "blocked":
        outer, inner = rows if is_left else columns, Axis(1, 1, 1, 1)
    else:
        is_nvidia = tensor.parent.kind == "nvidia_mma"
        lanes = 8 if is_nvidia else max(rows.lanes, columns.lanes)
        run = tensor.parameter("kWidth")[0]
        outer = Axis(1, 2 if is_nvidia and is_left else 1, lanes, (rows if is_left else columns).warps)
        inner = Axis(run, run, rows.lanes * columns.lanes // lanes, 1)
    return [*batches, outer, inner] if is_left else [*batches, inner, outer]
