"""Keeping what XLA needs to compile again: beside the frontend, the compile options and the kind of machine."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any

from irlens.plugin import CompileWriter
from irlens_xla.user_flags import UserFlags

OPTIONS = "options.pb"


def keep(writer: CompileWriter, options: Any, backend: Any, *, constants: bool) -> None:
    facts = {**describe(options, backend), "constants": constants}
    writer.keep_for_replay("jax", facts, {OPTIONS: options.SerializeAsString()})


def describe(options: Any, backend: Any) -> dict[str, Any]:
    return {
        "platform": backend.platform,
        "local_devices": len(backend.local_devices()),
        "cores": _cores(),
        "flags": {**UserFlags(options).in_variable, **_set_by_jax(options)},
    }


def _cores() -> int:
    """XLA's CPU backend splits its loops by this number, or by that of the devices if it is larger."""
    for name in ("PJRT_NPROC", "NPROC"):
        if os.environ.get(name, "").isdecimal():
            return int(os.environ[name])
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _set_by_jax(options: Any) -> dict[str, bool | int | str]:
    """The flags that differ from those of new options, which start from `XLA_FLAGS`."""
    # The flags point into their options, and do not keep them alive.
    new = type(options)()
    own, usual = (each.executable_build_options.debug_options for each in (options, new))
    flags = {}
    for name in (name for name in dir(own) if name.startswith("xla_")):
        # Some releases cannot convert every enum.
        with suppress(TypeError):
            if isinstance(value := getattr(own, name), bool | int | str) and value != getattr(usual, name):
                flags[name] = value
    return flags
