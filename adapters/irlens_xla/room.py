"""Making sure that the disk has room where XLA would not survive, or not keep quiet about, a write that fails.

The sizes are guesses, about three times what was measured on a transformer.
"""

from __future__ import annotations

import errno
import math
import os
import re
import shutil
import tempfile
from pathlib import Path

from irlens.plugin import Level, xla_dump

_LEAST = 1 << 20
_UNTIL_SHARDY, _AT_LEVEL_FINAL, _WITH_PASSES = 60, 100, 1500
"""In multiples of the frontend."""
_SHARDYS_FILES = 8
_CONSTANT = re.compile(rf"^{xla_dump.DIGEST} \d+: tensor<((?:\d+x)+)(complex<)?\D*(\d+)", re.MULTILINE)


def bytes_needed(frontend: str, level: Level, *, is_sharded: bool, is_heard: bool) -> int:
    """`is_heard` is whether irlens reads stderr, and so can hold back XLA's complaint about each file."""
    needed = 0
    if is_sharded:
        # Shardy writes through LLVM, which ends the process if that fails. It prints constants in full.
        needed += _LEAST + _UNTIL_SHARDY * len(frontend) + _SHARDYS_FILES * _hexadecimal_digits(frontend)
    if not is_heard:
        needed += _LEAST + (_AT_LEVEL_FINAL if level == "final" else _WITH_PASSES) * len(frontend)
    return needed


def _hexadecimal_digits(frontend: str) -> int:
    digits = 0
    for shape, is_complex, bits in _CONSTANT.findall(frontend):
        elements = math.prod(map(int, shape.split("x")[:-1])) * (2 if is_complex else 1)
        digits += elements * max(2, int(bits) // 4)
    return digits


def lack_of_room(directory: Path, size: int) -> str | None:
    """The system's reason why it cannot write so many bytes there. A quota shows only when one tries."""
    try:
        if shutil.disk_usage(directory).free < size:
            return os.strerror(errno.ENOSPC)
        if hasattr(os, "posix_fallocate"):
            with tempfile.TemporaryFile(dir=directory) as trial:
                os.posix_fallocate(trial.fileno(), 0, size)
    except OSError as error:
        # Some file systems cannot set room aside.
        return error.strerror if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else None
    return None
