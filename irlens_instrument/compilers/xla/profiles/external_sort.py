"""Sorting more rows than should be held in memory."""

from __future__ import annotations

import heapq
import marshal
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import itemgetter
from tempfile import TemporaryFile
from typing import IO, Any

_BLOCK, _BLOCKS_IN_BATCH = 128, 256
_FIRST = itemgetter(0)

Row = tuple[Any, ...]
"""Of numbers, strings, bytes and None."""


def sorted_by_first(rows: Iterable[Row]) -> Iterator[Row]:
    """It is stable. Raises `OSError` if the rows are many and no temporary file can be written."""
    rows = iter(rows)
    size = _BLOCK * _BLOCKS_IN_BATCH
    batch = sorted(islice(rows, size), key=_FIRST)
    if len(batch) < size:
        yield from batch
        return
    with TemporaryFile() as file:
        stored = []
        while batch:
            stored.append(_write(file, batch))
            batch.clear()
            batch = sorted(islice(rows, size), key=_FIRST)
        yield from heapq.merge(*(_read(file, span) for span in stored), key=_FIRST)


def _write(file: IO[bytes], batch: list[Row]) -> range:
    start = file.tell()
    for first in range(0, len(batch), _BLOCK):
        block = marshal.dumps(batch[first : first + _BLOCK])
        file.write(len(block).to_bytes(8, "little") + block)
    return range(start, file.tell())


def _read(file: IO[bytes], span: range) -> Iterator[Row]:
    position = span.start
    while position < span.stop:
        file.seek(position)
        size = int.from_bytes(file.read(8), "little")
        block = marshal.loads(file.read(size))
        position = file.tell()
        yield from block
