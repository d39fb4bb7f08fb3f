"""The grid of the launch that a kernel was recorded for. Triton knows it only after the compile."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Integral
from typing import Any
from weakref import WeakKeyDictionary

from irlens.plugin import CompileWriter, PerThread, guarded


class Grids:
    def __init__(self) -> None:
        self.latest: PerThread[object] = PerThread(None)
        """That of this thread's last launch."""
        self._unlaunched: WeakKeyDictionary[Any, CompileWriter] = WeakKeyDictionary()

    def await_launch(self, kernel: Any, writer: CompileWriter) -> None:
        self._unlaunched[kernel] = writer

    def describe_launch(self, original: Callable[..., Any], kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Every launch passes through here, after Triton has called a grid that is a function."""
        self.latest.value = args[0] if args else None
        if writer := self._unlaunched.pop(kernel, None):
            with guarded("keep the grid of a launch"):
                writer.keep_grid(sizes_of(self.latest.value))
        return original(kernel, *args, **kwargs)


def sizes_of(grid: object) -> tuple[int, ...] | None:
    """None if a size is no plain number. To read a tensor would wait for its device."""
    if not (isinstance(grid, tuple | list) and grid and all(isinstance(size, Integral) for size in grid)):
        return None
    return (*map(int, grid), 1, 1)[:3]
