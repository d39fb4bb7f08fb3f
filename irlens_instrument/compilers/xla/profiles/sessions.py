"""The ops of one program that ran, from the files that `jax.profiler` writes."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from irlens_instrument.compilers.xla.profiles.chrome_trace import trace_events
from irlens_instrument.compilers.xla.profiles.events import Launch, Sums, Tally, tallied
from irlens_instrument.compilers.xla.profiles.xplane import Program, XPlane, read_xplane, xplane_events
from irlens_instrument.errors import InputError
from irlens_instrument.phrases import command

EVENT_LIMITS = (1_000_000, 5_000_000)
"""At these counts the profiler stops writing events to a trace, without saying so."""

_XPLANE = ".xplane.pb"


@dataclass
class Profile:
    path: Path
    name: str
    launches: dict[Launch, Tally] = field(default_factory=dict)
    """Those of the modules of that name."""
    programs: dict[Launch, list[Program]] = field(default_factory=dict)
    """Those that each can be of. There are none if the profile does not hold the HLO of what ran."""
    modules: set[str] = field(default_factory=set)
    """The names of all that ran."""
    starts: int = 0
    """How often the hosts started a module of that name on a GPU, if their events say."""
    is_full: bool = False
    """Whether some trace has as many events as the profiler writes at most."""
    files: list[Sums] = field(default_factory=list)
    """What was read of each host."""


class _Host(NamedTuple):
    trace: Path | None
    xplane: Path | None


def read_profile(path: Path, sessions: Sequence[Path], module: str) -> Profile:
    """Of the latest of the sessions in `path`."""
    hosts = _in_session(sessions[-1]) if sessions else [_Host(path, _xplane_beside(path))]
    prefers_xplane = path.name.endswith(_XPLANE)
    file = path if prefers_xplane else hosts[0].trace or hosts[0].xplane or path
    profile = Profile(file if len(hosts) == 1 else file.parent, module)
    for host in hosts:
        _read_host(host, profile, prefers_xplane)
    return profile


def _read_host(host: _Host, profile: Profile, prefers_xplane: bool) -> None:
    """The trace is faster to read. The xplane keeps twins apart, links an op to its end, and has no limit on events."""
    module, xplane = profile.name, XPlane()
    # Without it the times are still there, and the answer warns that they could be a twin's.
    with suppress(OSError, ValueError):
        xplane = read_xplane(host.xplane) if host.xplane else xplane
    candidates = xplane.candidates(module)
    found = None
    if prefers_xplane or host.trace is None or (xplane.ran and len(candidates) > 1):
        found = _from_xplane(host, module)
    if found is None:
        found = _from_trace(host, module)
        is_full = any(0 <= limit - found.census.events < 1000 for limit in EVENT_LIMITS)
        whole = _from_xplane(host, module) if is_full or (found.has_end_marks and found.outlasting()) else None
        if whole and whole.census.ops >= found.census.ops:
            found = whole
        else:
            profile.is_full |= is_full
    profile.files.append(found)
    profile.launches |= found.launches
    profile.modules |= found.census.modules
    profile.starts += found.census.starts[module]
    by_id = {str(number): [program] for number, program in xplane.programs.items()}
    for launch in found.launches:
        is_named = launch.program and xplane.ran
        profile.programs[launch] = by_id.get(launch.program, []) if is_named else list(filter(None, candidates))


def _from_trace(host: _Host, module: str) -> Sums:
    assert host.trace
    try:
        return tallied(trace_events(host.trace), module)
    except InputError as error:
        if host.xplane and _from_xplane(host, module):
            option = command("--profile", host.xplane)
            error.args = (f"{error} The xplane beside it is whole, and is enough: `{option}`.",)
        raise


def _from_xplane(host: _Host, module: str) -> Sums | None:
    """None if the trace has to do."""
    if host.xplane is None:
        return None
    try:
        found = tallied(xplane_events(host.xplane), module)
    except (OSError, ValueError) as error:
        if host.trace is None:
            raise InputError(f"{host.xplane}: this is not a whole xplane: {error}. Copy it again.") from error
        return None
    return found if found.census.ops or host.trace is None else None


def sessions_in(path: Path) -> list[Path]:
    """Their directories, the latest last. There are none if `path` is one trace."""
    if not path.exists():
        raise InputError(f"{path}: there is no such file or directory.")
    if path.name.endswith(_XPLANE):
        return [path.parent]
    if not path.is_dir():
        return []
    patterns = "*.trace.json*", f"*{_XPLANE}", "perfetto_trace.json*"
    sessions = {file.parent for pattern in patterns for file in path.rglob(pattern)}
    if not sessions:
        raise InputError(
            f"{path}: there is no *.trace.json.gz or *{_XPLANE} here. "
            "Pass the directory that was given to jax.profiler.trace()."
        )
    # A session's directory is named after its time.
    return sorted(sessions)


def _in_session(directory: Path) -> list[_Host]:
    # A trace that was unpacked may lie beside its archive.
    traces = {file.name.rpartition(".trace.json")[0]: file for file in sorted(directory.glob("*.trace.json*"))}
    xplanes = {file.name.removesuffix(_XPLANE): file for file in directory.glob(f"*{_XPLANE}")}
    if not traces and len(xplanes) < 2 and (perfetto := max(directory.glob("perfetto_trace.json*"), default=None)):
        return [_Host(perfetto, _xplane_beside(perfetto))]
    return [_Host(traces.get(host), xplanes.get(host)) for host in sorted(traces | xplanes)]


def _xplane_beside(trace: Path) -> Path | None:
    """A host's trace has one of its own name. Perfetto's is made from the one host's beside it."""
    if trace.name.startswith("perfetto_trace.json"):
        found = list(trace.parent.glob(f"*{_XPLANE}"))
        return found[0] if len(found) == 1 else None
    host, is_of_host, _ = trace.name.rpartition(".trace.json")
    path = trace.with_name(f"{host}{_XPLANE}")
    return path if is_of_host and path.is_file() else None
