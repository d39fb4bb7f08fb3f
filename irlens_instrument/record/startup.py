"""`IRLENS_DUMP`: one block around the whole process. `irlens.pth` calls `start` only if it is on."""

from __future__ import annotations

import atexit
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from irlens_instrument.dumps.locations import PREFIX
from irlens_instrument.phrases import command, is_on, printable
from irlens_instrument.record import adapters, directories, problems, settings, trials
from irlens_instrument.record.blocks import Block
from irlens_instrument.record.trace import warn_if_empty, why_empty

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
        elif is_on(value):
            path = next(name for name in directories.numbered(directories.default_path()) if not name.exists())
        else:
            path = Path(os.path.abspath(os.path.expanduser(value)))
        os.environ[INHERITED] = f"{value}\n{path}"
        block = Block(path, settings.from_environment(), is_process_wide=True, is_provisional=is_on(value))
        adapters.open_block(block)
        atexit.register(adapters.close_block, block)
        if is_first and not trials.is_bisecting():
            atexit.register(_report, block, os.getpid(), bool(os.environ.pop(EXPECTED, "")), _dumps_in(path))


def _dumps_in(path: Path) -> set[Path]:
    try:
        return set(path.glob(f"{PREFIX}_*"))
    except OSError:
        return set()


def _report(block: Block, process: int, expected: bool, earlier: set[Path]) -> None:
    """It was registered before the program began, so it runs after all that the program registered."""
    if os.getpid() != process:
        return
    if not (expected or block.recorded or any(name in sys.modules for name in adapters.registered())):
        return
    # Children record into the same directory, and an earlier run may have.
    if _dumps_in(block.path) - earlier:
        with suppress(OSError, ValueError):
            where = block.path.relative_to(Path.cwd()) if block.path.is_relative_to(Path.cwd()) else block.path
            _say(f"recorded. Next: {command('irlens', 'summary', where)}")
    elif block.recorded:
        _say(f"nothing was recorded. {block.path} was deleted or moved while the program ran. [nothing-recorded]")
    elif expected:
        # Not as a warning, which the program may have filtered or redirected.
        _say(f"nothing was recorded. {why_empty(block)} [nothing-recorded]")
    else:
        warn_if_empty(block)


def _say(message: str) -> None:
    with suppress(AttributeError, OSError, ValueError):
        sys.stdout.flush()
    with suppress(OSError, ValueError):
        print(f"irlens: {printable(message)}", file=sys.stderr)
