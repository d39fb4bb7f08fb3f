"""`IRLENS_DUMP`: one block around the whole process. `irlens.pth` calls `start` only if it is on."""

from __future__ import annotations

import atexit
import os
import shlex
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from irlens_instrument.record import adapters, directories, problems, settings
from irlens_instrument.record.blocks import Block
from irlens_instrument.record.trace import warn_if_empty

INHERITED = "_IRLENS_RECORDING"
"""`IRLENS_DUMP` and the directory that it meant to the first process, for its children to share."""
EXPECTED = "_IRLENS_RUN"
"""Set by `irlens run`, whose user expects a dump even of a program that imports no compiler."""


@cache
def start() -> None:
    """Cached, since Python can read a `.pth` file twice."""
    value = os.environ["IRLENS_DUMP"]
    with problems.guarded("start recording"):
        given, _, inherited = os.environ.get(INHERITED, "").partition("\n")
        is_first = given != value
        if not is_first:
            path = Path(inherited)
        elif settings.is_on(value):
            path = next(name for name in directories.default_names() if not name.exists())
        else:
            path = Path(os.path.abspath(os.path.expanduser(value)))
        os.environ[INHERITED] = f"{value}\n{path}"
        block = Block(path, settings.from_environment(), is_process_wide=True, is_provisional=settings.is_on(value))
        adapters.open_block(block)
        atexit.register(adapters.close_block, block)
        if is_first:
            atexit.register(_report, block, os.getpid(), bool(os.environ.pop(EXPECTED, "")))


def _report(block: Block, process: int, expected: bool) -> None:
    if os.getpid() != process:
        return
    compiler_used = any(name in sys.modules for name in adapters.registered())
    if block.recorded or ((expected or compiler_used) and any(block.path.glob("passes_dump_*"))):
        with suppress(OSError, ValueError):
            where = block.path.relative_to(Path.cwd()) if block.path.is_relative_to(Path.cwd()) else block.path
            print(f"irlens: recorded. Next: irlens passes {shlex.quote(str(where))}", file=sys.stderr)
    elif expected or compiler_used:
        warn_if_empty(block)
