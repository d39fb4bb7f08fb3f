"""One run of `irlens bisect`, as an adapter sees it: which passes are off, and where caches may be written."""

from __future__ import annotations

import json
import os
import sys
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from irlens_instrument.dumps.conventions import NOTHING
from irlens_instrument.record.header import Header

PLAN = "_IRLENS_TRIAL"
"""JSON: `{caches: directory, passes: {name: RUNS}, options: {name: RUNS}, settings: {name: RUNS}}`.

`RUNS` maps a compile's key, or `OTHER_COMPILES`, to the `[start, stop]` of the runs that are off in it.
"""
OTHER_COMPILES = "*"
EVERY_RUN = range(sys.maxsize)

_lock = threading.Lock()
_compiles: Counter[str] = Counter()


class Setting(NamedTuple):
    """Something to try that belongs to no pass."""

    title: str
    """It follows "with": `autotuning off`."""
    meaning: str = ""
    """A sentence on how its absence can change a result."""
    variables: Mapping[str, str] = {}
    """They are set for the command."""
    additions: Mapping[str, str] = {}
    """Words that are added to variables."""
    ops: Sequence[str] = ()
    """The ops that it bears on, whose source lines are then shown."""


class Switches(NamedTuple):
    """What `irlens bisect` may switch off in a compile. Each regex is for the whole of a pass's qualified name."""

    suspects: str = NOTHING
    """The passes to try first."""
    required: str = NOTHING
    """A build usually breaks without one of these, so they are tried last, and one at a time."""
    never: str = NOTHING
    """Without one of these the code is wrong, and nothing says so."""
    options: Mapping[str, Mapping[str, Any]] = {}
    """For a regex, the options that each switch off something in those passes, with the values that do."""
    by_run: bool = True
    """False if the runs of a pass can only be skipped all together."""
    settings: Mapping[str, Setting] = {}
    """By name. They are tried when no pass cures the failure."""
    rounding: str = NOTHING
    """The passes that may change how results are rounded, as fusion may."""
    exact_rounding: Mapping[str, Setting] = {}
    """A setting under which a kernel rounds as its ops do by themselves. It is tried when such a pass is to blame."""


class Trial:
    """What is switched off in one compile. `CompileWriter.offer` makes it."""

    def __init__(self, header: Header, switches: Switches) -> None:
        with _lock:
            _compiles[header.name] += 1
            key = f"{header.name}#{_compiles[header.name]}"
        self._header = header
        self._workarounds: list[str] = []
        self._runs: Counter[str] = Counter()
        header.trial = {"key": key, "switches": switches._asdict(), "workarounds": self._workarounds}
        self.passes = _switched_off("passes", key)
        """For each pass that is off, which of its runs are, counted from 0."""
        offered = {name: value for options in switches.options.values() for name, value in options.items()}
        self.options = {name: offered[name] for name in _switched_off("options", key) if name in offered}
        """The options to set."""
        known = {**switches.settings, **switches.exact_rounding}
        self.settings = [name for name in known if is_bisecting(name)]
        """The names of the settings that are in force. Their variables are already set."""

    def skips(self, name: str) -> bool:
        """Whether the next run of a pass is off. Ask once for each run."""
        self._runs[name] += 1
        return self._runs[name] - 1 in self.passes.get(name, ())

    def skips_all(self, name: str) -> bool:
        return self.passes.get(name) == EVERY_RUN

    def applied(self, workaround: str) -> None:
        """Confirm that something was switched off, with a sentence on how the user can do the same."""
        if not self._workarounds:
            self._header.notes.append(
                f"`irlens bisect` {'changed a setting' if self.settings else 'switched passes off'} in this compile."
            )
        if workaround not in self._workarounds:
            self._workarounds.append(workaround)


def is_bisecting(setting: str | None = None) -> bool:
    """Whether `irlens bisect` runs this process and, given the name of a `Setting`, is trying that."""
    return PLAN in os.environ and (setting is None or setting in _plan()["settings"])


def cache_directory() -> Path | None:
    """Under `irlens bisect`, where a compiler must keep what it caches. It is empty in each run, and deleted after."""
    return Path(_plan()["caches"]) if is_bisecting() else None


def _switched_off(kind: str, key: str) -> dict[str, range]:
    spans = {name: runs.get(key, runs[OTHER_COMPILES]) for name, runs in _plan()[kind].items()}
    return {name: range(*span) for name, span in spans.items() if range(*span)}


@cache
def _plan() -> dict[str, Any]:
    plan: dict[str, Any] = json.loads(os.environ[PLAN])
    return plan
