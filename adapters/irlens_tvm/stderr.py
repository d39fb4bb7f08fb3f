"""Listening to file descriptor 2, where TVM's C++ writes its warnings, without taking them from the user."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

# If a pass kills the process, its last words are still in the file. A shell that outlives it passes them on.
_LAST_WORDS = 'while read -r line; do log=$line; done; [ -s "$1" ] && cat "$1" >&2 && cat "$1" > "$log"; rm -f "$1"'


class StderrTap:
    """While it is on, descriptor 2 leads to a file. Each `drain` passes the file's text on, and returns it."""

    def __init__(self) -> None:
        descriptor, path = tempfile.mkstemp(prefix="irlens-stderr-")
        os.close(descriptor)
        self._file = os.open(path, os.O_RDWR | os.O_APPEND)
        self._real: int | None = None
        self._read = 0
        self._heir = subprocess.Popen(
            ["/bin/sh", "-c", _LAST_WORDS, "sh", path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def on(self, last_words: Path) -> None:
        """`last_words` gets a copy of what was not yet passed on, should the process die."""
        if self._heir.stdin:
            self._heir.stdin.write(os.fsencode(last_words).replace(b"\n", b"?") + b"\n")
        if self._real is None:
            _flush()
            self._real = os.dup(2)
            os.dup2(self._file, 2)

    def off(self) -> str:
        if self._real is None:
            return ""
        _flush()
        os.dup2(self._real, 2)
        text = self.drain()
        os.ftruncate(self._file, 0)
        os.close(self._real)
        self._real, self._read = None, 0
        return text

    def drain(self) -> str:
        if self._real is None:
            return ""
        _flush()
        data = os.pread(self._file, os.fstat(self._file).st_size - self._read, self._read)
        self._read += len(data)
        with suppress(OSError), open(self._real, "wb", closefd=False) as real:
            real.write(data)
        return data.decode(errors="replace")

    def close(self) -> None:
        self.off()
        os.close(self._file)
        if self._heir.stdin:
            self._heir.stdin.close()
        # A forked child may still hold the pipe open.
        with suppress(subprocess.TimeoutExpired):
            self._heir.wait(0.1)


def _flush() -> None:
    with suppress(AttributeError, OSError, ValueError):
        sys.stderr.flush()
