"""A profile of a run, joined to the skeleton."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from irlens_instrument.analysis.skeleton.identity import identified
from irlens_instrument.analysis.skeleton.totals import Skeleton
from irlens_instrument.dumps.profiles import Launch, Profile, Tally
from irlens_instrument.errors import InputError
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.structure import COLLECTIVES, Node, base_opcode, in_branches, placements
from irlens_instrument.phrases import counted, listed

_UNVERIFIED = (
    "the profile could be of a program with the same names and other shapes, "
    "since no *.xplane.pb beside the trace has the HLO of what ran"
)


class Timed(NamedTuple):
    """An op or a loop. Its calls and seconds are summed over all devices and runs."""

    name: str
    op: str
    calls: int
    seconds: float
    source: str | None
    line: int | None = None
    kind: str = "computation"


@dataclass(frozen=True)
class Timing:
    ops: Sequence[Timed]
    """The slowest first. No op's time includes another's."""
    loops: Sequence[Timed]
    """Each has the time of the ops inside it."""
    devices: int
    runs: int | None
    doubts: Sequence[str]

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self.ops)

    def by_source(self) -> list[Timed]:
        lines: dict[str | None, Timed] = {}
        for each in self.ops:
            so_far = lines.get(each.source, Timed("", "", 0, 0, each.source))
            lines[each.source] = so_far._replace(calls=so_far.calls + each.calls, seconds=so_far.seconds + each.seconds)
        return _slowest_first(lines.values())


def timing(profile: Profile, skeleton: Skeleton, module: Module, program: str) -> Timing:
    """Raises `InputError` if the profile has no run of this program."""
    known = module.instruction_names()
    if known is None:
        raise InputError(f"{module.origin}: a profile names HLO instructions, and this is not HLO.")
    names = _Names(known)
    program = module.program_name() or program
    launches, doubts = _own_launches(profile, program, names)
    launches, about_twins, is_verified = identified(profile, launches, module, program)
    doubts += [*about_twins, *_untimed(profile, launches.values())]
    expected = _expected(skeleton)
    launches, lacking = _whole_launches(launches, expected.keys(), names)
    if lacking:
        doubts.append(
            f"some runs lack {listed(lacking, 3)}, and are left out: the profile was cut short in them, "
            f"or they are of another program named {program}."
        )
    calls: Counter[str] = Counter()
    seconds: dict[str, float] = {}
    for tally in launches.values():
        for event, count in tally.calls.items():
            name = names.of(event) or event[0]
            calls[name] += count
            seconds[name] = seconds.get(name, 0) + tally.seconds[event]
    nodes = {each.node.name: each.node for each in placements(skeleton.roots) if each.node.kind != "function"}
    # An event spans those of the ops inside it. On CPU a small loop is one kernel, and those have none.
    spanning = {each for name in calls for each in module.instructions_around(name)}
    timed = {name: seconds[name] for name in calls if name not in spanning or name.startswith("command_buffer")}
    ops = [_timed(name, nodes.get(name), module, calls[name], seconds[name]) for name in timed]
    expected = {name: n for name, n in expected.items() if timed.keys().isdisjoint(module.instructions_around(name))}
    devices = len({each.device for each in launches})
    starts = len(launches) if all(each.run for each in launches) else _commonest_ratio(calls, expected)
    if unplaced := [each.name for each in ops if each.name.startswith("command_buffer")]:
        doubts.append(
            f"the time of {listed(unplaced, 3)} could not be put down to single ops. "
            "Profile with --xla_gpu_enable_command_buffer= in XLA_FLAGS."
        )
    expected = {name: count * starts for name, count in expected.items()}
    doubts += _disagreements(profile, launches, calls, expected, is_verified=is_verified)
    loops = _loops(skeleton, module, timed, calls, starts)
    runs = starts // devices if starts and starts % devices == 0 else None
    return Timing(_slowest_first(ops), _slowest_first(loops), devices, runs, doubts)


class _Names:
    def __init__(self, known: Collection[str]) -> None:
        self._known = set(known)
        self._kernels = {re.sub("[.-]", "_", name): name for name in known}

    def of(self, event: tuple[str, str]) -> str | None:
        """In a GPU's command buffer, only the kernel's name tells which op it is."""
        op, kernel = event
        if op.startswith("command_buffer"):
            return self._kernels.get(kernel, op)
        return op if op in self._known else None


def _own_launches(profile: Profile, name: str, names: _Names) -> tuple[dict[Launch, Tally], list[str]]:
    """A function that was compiled again keeps its name, so a run is this program's only if all its ops are."""
    if not profile.launches:
        raise InputError(
            f"{profile.path}: it has no event of an op. Run the compiled function inside the trace, "
            "and wait for its result there. Old versions of JAX write no such events on CPU."
        )
    named = {launch: tally for launch, tally in profile.launches.items() if launch.module == name}
    if not named:
        others = sorted({launch.module for launch in profile.launches})
        raise InputError(
            f"{profile.path}: this is the profile of another program. It has {listed(others)}, not {name}."
        )
    strangers = {event[0]: 0 for tally in named.values() for event in tally.calls if not names.of(event)}
    own = {launch: tally for launch, tally in named.items() if all(map(names.of, tally.calls))}
    unknown = listed([f"%{each}" for each in strangers], 3)
    if not own:
        raise InputError(
            f"{profile.path}: this is the profile of another program named {name}: this one has no {unknown}. "
            "Pick the compile that ran with --module, and leave out --at."
        )
    if len(own) == len(named):
        return own, []
    return own, [
        f"some runs in the profile are of another program named {name}, which has {unknown}. They are left out."
    ]


def _untimed(profile: Profile, tallies: Collection[Tally]) -> Iterator[str]:
    """Raises `InputError` if there is no time at all."""
    if not any(seconds for tally in tallies for seconds in tally.seconds.values()):
        raise InputError(
            f"{profile.path}: the events of its ops have no duration. Pass the trace as the profiler wrote it."
        )
    if untimed := sum(tally.untimed for tally in tallies):
        events = counted(sum(tally.calls.total() for tally in tallies), "event")
        yield f"the profile has no duration for {untimed} of {events}, so the times are too low."


def _whole_launches(
    launches: Mapping[Launch, Tally], certain: Collection[str], names: _Names
) -> tuple[dict[Launch, Tally], list[str]]:
    """Those that have each op which must run and which others have, and the ops that the rest lack."""
    seen = {launch: {names.of(event) for event in tally.calls} for launch, tally in launches.items()}
    wanted = [name for name in certain if any(name in each for each in seen.values())]
    whole = {launch: tally for launch, tally in launches.items() if seen[launch].issuperset(wanted)}
    if not whole:
        return dict(launches), []
    return whole, [f"%{name}" for name in wanted if not all(name in each for each in seen.values())]


def _timed(name: str, node: Node | None, module: Module, calls: int, seconds: float) -> Timed:
    if node and not node.children:
        return Timed(name, node.op, calls, seconds, node.source, node.line, node.kind)
    line = module.instruction_line(name)
    subject = None if line is None else module.subject(line)
    if subject is None:
        return Timed(name, "unknown", calls, seconds, None)
    is_collective = subject.topology is not None or base_opcode(subject.opcode).removesuffix("-done") in COLLECTIVES
    kind = "communication" if is_collective else "computation"
    return Timed(name, subject.op, calls, seconds, subject.source, line, kind)


def _expected(skeleton: Skeleton) -> dict[str, int]:
    """The executions of each op whose count is certain."""
    executions: Counter[str] = Counter()
    uncertain = {node.name for node in in_branches(skeleton.roots)}
    for each in placements(skeleton.roots):
        if each.node.kind in ("communication", "computation"):
            executions[each.node.name] += each.executions
            uncertain |= set() if each.nest.exact else {each.node.name}
    return {name: count for name, count in executions.items() if count and name not in uncertain}


def _commonest_ratio(calls: Mapping[str, int], expected: Mapping[str, int]) -> int:
    ratios = Counter(calls[name] // count for name, count in expected.items() if calls[name] >= count)
    return max(ratios, key=ratios.__getitem__, default=0)


def _disagreements(
    profile: Profile,
    launches: Mapping[Launch, Tally],
    calls: Counter[str],
    expected: Mapping[str, int],
    *,
    is_verified: bool,
) -> Iterator[str]:
    if profile.is_full:
        yield (
            "the profile was cut short at the profiler's limit on events. "
            "Profile fewer steps, or raise TF_PROFILER_TRACE_VIEWER_MAX_EVENTS."
        )
    # An op that the backend runs with no event of its own is absent from every run, and no sign of anything.
    wrong = [name for name, count in expected.items() if calls[name] and count and calls[name] != count]
    if wrong:
        is_uneven = len({tally.calls.total() for tally in launches.values()}) > 1
        is_short = is_uneven and all(calls[name] < expected[name] for name in wrong)
        cause = "was cut short, or began in the middle of a run" if is_short else "disagrees with the skeleton's counts"
        examples = listed([f"%{name} has {counted(calls[name], 'call')}, not {expected[name]}" for name in wrong], 2)
        yield f"the profile {cause}: {examples}{'' if is_verified else f'. Also, {_UNVERIFIED}'}."
    elif not is_verified:
        yield f"{_UNVERIFIED}."
    if absent := [f"%{name}" for name in expected if not calls[name]]:
        yield f"the profile has no event of {counted(len(absent), 'op')} that must have run: {listed(absent, 3)}."


def _loops(
    skeleton: Skeleton, module: Module, seconds: Mapping[str, float], calls: Counter[str], starts: int
) -> list[Timed]:
    """A loop that has no event of its own ran as often as the skeleton says."""
    totals: dict[str, float] = {}
    for name, own in seconds.items():
        for holder in (name, *module.instructions_around(name)):
            totals[holder] = totals.get(holder, 0) + own
    loops: dict[str, Timed] = {}
    executions: Counter[str] = Counter()
    for each in placements(skeleton.roots):
        if (node := each.node).kind == "loop":
            executions[node.name] += each.executions
            around = module.instructions_around(node.name)
            kernel = next((name for name in around if name in seconds), None)
            # The outermost loop of a kernel has the kernel's time, and that of a loop inside it is unknown.
            if kernel is None or kernel == around[0]:
                count = calls[node.name] or executions[node.name] * starts
                total = totals.get(kernel or node.name, 0)
                loops[node.name] = Timed(node.name, node.op, count, total, node.source, node.line, "loop")
    return list(loops.values())


def _slowest_first(rows: Collection[Timed]) -> list[Timed]:
    return sorted(rows, key=lambda each: -each.seconds)
