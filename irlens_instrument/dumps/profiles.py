"""The ops that ran, from the Chrome trace that `jax.profiler` writes."""

from __future__ import annotations

import json
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from irlens_instrument.dumps.text import read_text
from irlens_instrument.dumps.xplane import Program, XPlane, read_xplane
from irlens_instrument.errors import InputError

EVENT_LIMITS = (1_000_000, 5_000_000)
"""At these counts the profiler stops writing events, without saying so."""


class Launch(NamedTuple):
    """One run of one program on one device, as far as the trace tells them apart."""

    module: str
    program: str
    run: str
    device: str
    trace: Path


@dataclass
class Tally:
    """By an op's name and its event's, which on a GPU is the kernel's."""

    calls: Counter[tuple[str, str]] = field(default_factory=Counter)
    seconds: dict[tuple[str, str], float] = field(default_factory=dict)
    untimed: int = 0
    """How many of the events have no duration."""


@dataclass(frozen=True)
class Profile:
    path: Path
    launches: dict[Launch, Tally]
    is_full: bool
    """Whether some file has as many events as the profiler writes at most."""
    xplanes: dict[Path, list[XPlane]]
    """By the trace that they lie beside."""

    def programs_of(self, launch: Launch) -> list[Program]:
        """Those that it can be a run of. There are none if the profile does not hold the HLO of what ran."""
        xplanes = self.xplanes[launch.trace]
        for xplane in xplanes:
            if launch.run in xplane.runs:
                program = xplane.programs.get(xplane.runs[launch.run])
                return [program] if program else []
        return [
            program
            for xplane in xplanes
            for number, program in xplane.programs.items()
            if program.name == launch.module and (number in xplane.ran or not xplane.ran)
        ]


def read_profile(path: Path) -> Profile:
    """`path` is a trace, or a directory above one. Of several sessions, the latest is read, with all its hosts."""
    files = _traces(path)
    launches: dict[Launch, Tally] = {}
    is_full = False
    for file in files:
        events = [each for each in _events(file) if isinstance(each, dict) and each.get("ph") == "X"]
        is_full |= any(0 <= limit - len(events) < 1000 for limit in EVENT_LIMITS)
        for event in events:
            _count(event, file, launches)
    xplanes = {file: list(_xplanes(file)) for file in files}
    return Profile(files[0] if len(files) == 1 else files[0].parent, launches, is_full, xplanes)


def _xplanes(trace: Path) -> Iterator[XPlane]:
    """A host's trace has one of its own name. Perfetto's is made from those beside it."""
    host, is_of_host, _ = trace.name.rpartition(".trace.json")
    paths = [trace.with_name(f"{host}.xplane.pb")] if is_of_host else []
    for path in trace.parent.glob("*.xplane.pb") if trace.name.startswith("perfetto_trace.json") else paths:
        # Without it the times are still there, and the answer warns that they could be a twin's.
        with suppress(OSError, ValueError):
            yield read_xplane(path)


def _traces(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path}: there is no such file or directory.")
    if not path.is_dir() and not path.name.endswith(".xplane.pb"):
        return [path]
    directory = path if path.is_dir() else path.parent
    found = sorted(directory.rglob("*.trace.json*")) or sorted(directory.rglob("perfetto_trace.json*"))
    if not found:
        raise InputError(
            f"{path}: there is no *.trace.json.gz here. Pass the directory that was given to jax.profiler.trace()."
        )
    # A session's directory is named after its time. A trace that was unpacked may lie beside its archive.
    return list({each.name.removesuffix(".gz"): each for each in found if each.parent == found[-1].parent}.values())


def _events(file: Path) -> list[Any]:
    try:
        trace = json.loads(read_text(file))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: this is not a whole trace in JSON: {error}.") from error
    events = trace.get("traceEvents") if isinstance(trace, dict) else trace
    if not isinstance(events, list):
        raise InputError(f"{file}: this JSON has no traceEvents, so it is no trace.")
    return events


def _count(event: dict[str, Any], file: Path, launches: dict[Launch, Tally]) -> None:
    arguments, duration = event.get("args"), event.get("dur", -1)
    if isinstance(arguments, dict) and "hlo_op" in arguments:
        device = f"{file.name}:{event.get('pid')}:{arguments.get('device_ordinal', '')}"
        module, program, run = (str(arguments.get(key, "")) for key in ("hlo_module", "program_id", "run_id"))
        tally = launches.setdefault(Launch(module, program, run, device, file), Tally())
        key = str(arguments["hlo_op"]), str(event.get("name", ""))
        is_timed = type(duration) in (int, float) and 0 <= duration <= sys.float_info.max
        tally.calls[key] += 1
        tally.untimed += not is_timed
        tally.seconds[key] = tally.seconds.get(key, 0) + (event["dur"] / 1e6 if is_timed else 0)
