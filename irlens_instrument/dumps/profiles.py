"""The ops of one program that ran, from the files that `jax.profiler` writes."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from irlens_instrument.dumps.chrome_trace import trace_events
from irlens_instrument.dumps.events import Census, Launch, Tally, tallied
from irlens_instrument.dumps.xplane import Program, XPlane, read_xplane, xplane_events
from irlens_instrument.errors import InputError

EVENT_LIMITS = (1_000_000, 5_000_000)
"""At these counts the profiler stops writing events to a trace, without saying so."""

_XPLANE = ".xplane.pb"


@dataclass
class Profile:
    path: Path
    launches: dict[Launch, Tally] = field(default_factory=dict)
    """Those of the modules of one name."""
    programs: dict[Launch, list[Program]] = field(default_factory=dict)
    """Those that each can be of. There are none if the profile does not hold the HLO of what ran."""
    modules: set[str] = field(default_factory=set)
    """The names of all that ran."""
    starts: int = 0
    """How often the hosts started a module of that name on a GPU, if their events say."""
    is_full: bool = False
    """Whether some trace has as many events as the profiler writes at most."""


class _Host(NamedTuple):
    trace: Path | None
    xplane: Path | None


def read_profile(path: Path, module: str) -> Profile:
    """`path` is a trace, an xplane, or a directory above one. Of several sessions, the latest is read."""
    hosts = _hosts(path)
    prefers_xplane = path.name.endswith(_XPLANE)
    file = path if prefers_xplane else hosts[0].trace or hosts[0].xplane or path
    profile = Profile(file if len(hosts) == 1 else file.parent)
    for host in hosts:
        _read_host(host, module, profile, prefers_xplane)
    return profile


def _read_host(host: _Host, module: str, profile: Profile, prefers_xplane: bool) -> None:
    """The trace is faster to read. The xplane keeps twins apart, and has no limit on its events."""
    xplane = XPlane()
    # Without it the times are still there, and the answer warns that they could be a twin's.
    with suppress(OSError, ValueError):
        xplane = read_xplane(host.xplane) if host.xplane else xplane
    candidates = xplane.candidates(module)
    found = None
    if prefers_xplane or host.trace is None or (xplane.ran and len(candidates) > 1):
        found = _from_xplane(host, module)
    if found is None:
        assert host.trace
        found = tallied(trace_events(host.trace), module)
        if any(0 <= limit - found[1].events < 1000 for limit in EVENT_LIMITS):
            whole = _from_xplane(host, module)
            if whole and whole[1].ops >= found[1].ops:
                found = whole
            else:
                profile.is_full = True
    launches, census = found
    profile.launches |= launches
    profile.modules |= census.modules
    profile.starts += census.starts[module]
    by_id = {str(number): [program] for number, program in xplane.programs.items()}
    for launch in launches:
        is_named = launch.program and xplane.ran
        profile.programs[launch] = by_id.get(launch.program, []) if is_named else list(filter(None, candidates))


def _from_xplane(host: _Host, module: str) -> tuple[dict[Launch, Tally], Census] | None:
    """None if the trace has to do."""
    if host.xplane is None:
        return None
    try:
        launches, census = tallied(xplane_events(host.xplane), module)
    except (OSError, ValueError) as error:
        if host.trace is None:
            raise InputError(f"{host.xplane}: this is not a whole xplane: {error}. Copy it again.") from error
        return None
    return (launches, census) if census.ops or host.trace is None else None


def _hosts(path: Path) -> list[_Host]:
    if not path.exists():
        raise InputError(f"{path}: there is no such file or directory.")
    if path.name.endswith(_XPLANE):
        return _in_session(path.parent)
    if not path.is_dir():
        return [_Host(path, _xplane_beside(path))]
    patterns = "*.trace.json*", f"*{_XPLANE}", "perfetto_trace.json*"
    sessions = {file.parent for pattern in patterns for file in path.rglob(pattern)}
    if not sessions:
        raise InputError(
            f"{path}: there is no *.trace.json.gz or *{_XPLANE} here. "
            "Pass the directory that was given to jax.profiler.trace()."
        )
    # A session's directory is named after its time.
    return _in_session(max(sessions))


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
