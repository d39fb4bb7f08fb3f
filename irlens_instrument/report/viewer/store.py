"""The page's data: each distinct line once, in compressed blobs that the page opens on demand."""

from __future__ import annotations

import hashlib
import json
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

from irlens_instrument.ir.matching.textual import lines_of

Json = dict[str, Any]

_CHUNK = 1 << 18
_EFFORT = 4
_EFFORT_FOR_LINES = 5


def packed(value: object, effort: int = _EFFORT) -> bytes:
    return zlib.compress(json.dumps(value, separators=(",", ":"), check_circular=False).encode(), effort)


def unpacked(blob: bytes) -> Any:
    return json.loads(zlib.decompress(blob))


def differences(numbers: Iterable[int]) -> list[int]:
    """Each number less the one before it. Line numbers compress far better so."""
    result, last = [], 0
    for number in numbers:
        result.append(number - last)
        last = number
    return result


class Store:
    def __init__(self) -> None:
        self.blobs: list[bytes] = []
        self._blob_numbers: dict[bytes, int] = {}
        self._line_numbers: dict[str, int] = {}
        self._chunks: list[tuple[int, int]] = []
        self._waiting: list[str] = []
        self._waiting_size = 0

    def add(self, blob: bytes) -> int:
        """The number by which the page asks for a blob."""
        number = self._blob_numbers.setdefault(hashlib.sha256(blob).digest(), len(self.blobs))
        if number == len(self.blobs):
            self.blobs.append(blob)
        return number

    def add_text(self, lines: Sequence[str]) -> int:
        """A text is runs of consecutive line numbers: how far each is from the last, and its length."""
        runs: list[int] = []
        following = 0
        for line in lines:
            number = self._line_numbers.get(line)
            if number is None:
                number = self._add_line(line)
            if runs and number == following:
                runs[-1] += 1
            else:
                runs += number - following, 1
            following = number + 1
        return self.add(packed(runs))

    def add_file(self, text: str) -> Json:
        """A text that the page can give back to the letter."""
        lines = lines_of(text)
        return {"text": self.add_text(lines), "lines": len(lines), "endsInNewline": text.endswith("\n")}

    def add_with_texts(self, blob: bytes, *keys: str) -> int:
        """Add a packed object, with the lists of lines under `keys` stored as texts."""
        value = unpacked(blob)
        return self.add(packed(value | {key: self.add_text(value[key]) for key in keys}))

    def chunks(self) -> list[tuple[int, int]]:
        """The first line's number and the blob of each stretch of distinct lines."""
        self._flush()
        return self._chunks

    def _add_line(self, line: str) -> int:
        number = self._line_numbers[line] = len(self._line_numbers)
        self._waiting.append(line.replace("\n", "\\n"))
        self._waiting_size += len(line) + 1
        if self._waiting_size >= _CHUNK:
            self._flush()
        return number

    def _flush(self) -> None:
        if self._waiting:
            blob = zlib.compress("\n".join(self._waiting).encode(errors="replace"), _EFFORT_FOR_LINES)
            self._chunks.append((len(self._line_numbers) - len(self._waiting), self.add(blob)))
            self._waiting, self._waiting_size = [], 0
