"""Recording through XLA's public flags, for a JAX in which the hook that sets them for one compile has moved."""

from __future__ import annotations

import os
import re
import socket
from contextlib import ExitStack, suppress
from typing import Any

from irlens.plugin import Block, Call, HookMoved, cannot_record
from irlens_xla import internals
from irlens_xla.dump_options import PASS_REGEX

_FOLDER = "passes_dump_xla_"
_INHERITED = re.compile(rf' ?--xla_dump_to="(?:[^"\\]|\\.)*/{_FOLDER}[\w-]+" --xla_dump_hlo_pass_re=\S*')
_USERS_DUMP = re.compile(r"--xla_dump_(?:to|hlo_pass_re|hlo_as_(?!long)|hlo_\w*snapshots)")

_USE_RUN = (
    "trace() cannot see its passes. `irlens run` and IRLENS_DUMP still can, through XLA's own dump flags, "
    "which must be set before JAX starts"
)
_LOST = (
    "XLA's own dump flags record the passes instead. That loses the StableHLO, warnings, times, call sites and "
    "signatures, and may hold large constants in full. It also ignores IRLENS_ONLY, IRLENS_RANKS, IRLENS_CONSTANTS, "
    "IRLENS_MAX_BYTES and trace() blocks"
)
_NOT_OURS = (
    "XLA_FLAGS already asks for a dump, or names a file, so irlens leaves it alone. With --xla_dump_to=DIR and "
    "--xla_dump_hlo_pass_re=.+ in it, `irlens passes DIR` shows the passes"
)


def start(hooks: ExitStack, error: Exception, block: Block | None) -> bool:
    """Warn of the moved hook, and have XLA dump into `block`, that of `IRLENS_DUMP`. False if that cannot be done."""
    if block is None or not _set_flags(block):
        cannot_record("jax", error, _NOT_OURS if block else _USE_RUN)
        return False

    def before_backend(call: Call) -> Any:
        """Many programs set `XLA_FLAGS` after they import JAX."""
        _set_flags(block)
        return call.proceed()

    with suppress(HookMoved):
        hooks.enter_context(internals.BACKEND_START.hooked(before_backend))
    cannot_record("jax", error, _LOST)
    return True


def _set_flags(block: Block) -> bool:
    """Add the dump flags to `XLA_FLAGS`.

    Only the two oldest are used, since an unknown flag would abort the process.
    """
    users = _INHERITED.sub("", os.environ.get("XLA_FLAGS", "")).strip()
    if _USERS_DUMP.search(users) or not (users or "-").startswith("-"):
        return False
    # Each process numbers its modules from 0.
    host = re.sub(r"[^A-Za-z0-9_-]+", "_", socket.gethostname())
    folder = block.path / f"{_FOLDER}{host}_{os.getpid()}"
    quoted = re.sub(r'["\\]', r"\\\g<0>", str(folder))
    regex = PASS_REGEX["all" if block.settings.level == "timed" else block.settings.level]
    # Not through `os.environ`, where a program's `setdefault` would find it and leave its own flags out.
    os.putenv("XLA_FLAGS", f'{users} --xla_dump_to="{quoted}" --xla_dump_hlo_pass_re={regex}'.strip())
    return True
