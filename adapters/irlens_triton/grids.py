"""The grid of the launch that a kernel is recorded for. If that is a function, only Triton calls it."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Integral
from typing import Any

from irlens.plugin import CompileWriter, guarded
from irlens_triton import internals


def keep_coming_grid(kernel: Any, writer: CompileWriter) -> None:
    """For a kernel that was just compiled. Triton works the grid out only afterwards."""

    def keep(grid: object) -> None:
        with guarded("keep the grid of a launch"):
            writer.keep_grid(_sizes(grid))

    if internals.is_compiling_to_launch():
        internals.on_next_launch(kernel, keep)


class WatchedGrid:
    """That of one launch, whose keywords it changes so as to learn what a function gives."""

    def __init__(self, keywords: dict[str, Any]) -> None:
        self._grid: object = None if keywords.get("warmup") else keywords.get("grid")
        if callable(self._grid):
            self._function: Callable[..., object] = self._grid
            keywords["grid"] = self._call

    @property
    def sizes(self) -> tuple[int, ...] | None:
        return _sizes(self._grid)

    def _call(self, *args: Any) -> object:
        self._grid = self._function(*args)
        return self._grid


def _sizes(grid: object) -> tuple[int, ...] | None:
    """None if a size is no plain number. To read a tensor would wait for its device."""
    if not (isinstance(grid, tuple | list) and grid and all(isinstance(size, Integral) for size in grid)):
        return None
    return (*map(int, grid), 1, 1)[:3]
