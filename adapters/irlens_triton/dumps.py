"""Which dump is which kernel's. The autotuner measures a kernel after its compile has ended, and again for each key."""

from __future__ import annotations

from collections import deque
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from irlens.plugin import Block, CompileWriter

_MOST_CONFIGS = 1000


class Dumps:
    def __init__(self) -> None:
        self._kernels: WeakKeyDictionary[Block, WeakKeyDictionary[Any, CompileWriter]] = WeakKeyDictionary()
        self._configs: WeakKeyDictionary[Block, deque[CompileWriter]] = WeakKeyDictionary()
        self.unchosen: WeakSet[Any] = WeakSet()
        """The kernels whose newest dump does not say that an autotuner chose them."""

    def add(self, block: Block, kernel: Any, writer: CompileWriter) -> None:
        """`kernel` is None for a compile that failed."""
        if kernel is not None:
            self._kernels.setdefault(block, WeakKeyDictionary())[kernel] = writer
            self.unchosen.add(kernel)
        if writer.header.config is not None:
            self._configs.setdefault(block, deque(maxlen=_MOST_CONFIGS)).append(writer)

    def of(self, block: Block, kernel: Any) -> CompileWriter | None:
        kernels = self._kernels.get(block)
        return kernels[kernel] if kernels and kernel in kernels else None

    def unmeasured(self, block: Block, function: str, config: dict[str, Any]) -> list[CompileWriter]:
        """The dumps of a config that have no measurement yet, the newest first."""
        found = []
        for writer in reversed(list(self._configs.get(block, ()))):
            header = writer.header
            if not header.tuning and header.config == config and (header.signature or {}).get("function") == function:
                found.append(writer)
        return found
