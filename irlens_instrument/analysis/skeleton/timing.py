"""A profile of a run, joined to the skeleton."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil
from typing import NamedTuple

from irlens_instrument.analysis.skeleton.attribution import BUFFER, Attribution, attributed, combined, place_by_name
from irlens_instrument.analysis.skeleton.cpu_events import about_ends, count_sorts_once, overruns_by_op
from irlens_instrument.analysis.skeleton.identity import PICK_ANOTHER, doubt_without_hlo, identified
from irlens_instrument.analysis.skeleton.totals import Skeleton
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.compilers.xla.profiles.device_code import DeviceCode
from irlens_instrument.compilers.xla.profiles.events import Launch, Tally
from irlens_instrument.compilers.xla.profiles.sessions import Profile, ProfileFiles
from irlens_instrument.dumps.model import Compile
from irlens_instrument.errors import InputError
from irlens_instrument.history.subjects import subject_at
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.structure import COLLECTIVES, Node, base_opcode, in_branches, placements
from irlens_instrument.ir.traits.lineage import Subject
from irlens_instrument.ir.traits.schedule import Schedule, schedule_of
from irlens_instrument.phrases import counted, listed

_OPS = ("communication", "computation")


class Timed(NamedTuple):
    """An op or a loop. Its calls and seconds are summed over all devices and runs."""

    name: str
    op: str
    calls: int
    seconds: float
    source: str | None
    line: int | None = None
    """That of its row in the skeleton, which for an asynchronous op is its wrapper's."""
    kind: str = "computation"
    lower_bound: bool = False
    """Whether some of its time may be missing, since the profile does not show whose that is or how long."""


@dataclass(frozen=True)
class Timing:
    ops: Sequence[Timed]
    """The slowest first. No op's time includes another's."""
    loops: Sequence[Timed]
    """Each has the time of the ops inside it."""
    devices: int
    runs: int | None
    doubts: Sequence[str]
    unattributed_seconds: float = 0
    """Those of the program's kernels whose instruction is not known."""

    @property
    def seconds(self) -> float:
        return sum(op.seconds for op in self.ops) + self.unattributed_seconds

    def by_source(self) -> list[Timed]:
        lines: dict[str | None, Timed] = {}
        for op in self.ops:
            so_far = lines.get(op.source, Timed("", "", 0, 0, op.source))
            lines[op.source] = so_far._replace(
                calls=so_far.calls + op.calls,
                seconds=so_far.seconds + op.seconds,
                lower_bound=so_far.lower_bound or op.lower_bound or self.unattributed_seconds > 0,
            )
        return _slowest_first(lines.values())


def timing(files: ProfileFiles, compile: Compile, skeleton: Skeleton, module: Module) -> Timing:
    """Raises `InputError` if the profile has no run of this program."""
    if module.get(Schedule) is None:
        raise InputError(f"{module.origin}: a profile names HLO instructions, and this is not HLO.")
    name = schedule_of(module).program_name() or compile.name
    profile = files.read(name)
    with files.naming_other_sessions():
        return _joined(profile, name, compile, skeleton, module)


def _joined(profile: Profile, name: str, compile: Compile, skeleton: Skeleton, module: Module) -> Timing:
    known = set(module.ops.names())
    launches, doubts = _own_launches(profile, name, known)
    launches, about_twins, is_verified = identified(profile, launches, module, name)
    doubts += [*about_twins, *_untimed(profile, launches.values())]

    program = _Program(skeleton, module, is_on_gpu=any(tally.is_on_gpu for tally in launches.values()))
    code = compiler_of(compile).device_code(compile) if program.is_on_gpu else None
    if code and not known.issuperset(code.kernels):
        code = None
    owner = cache(program.owner)
    parts = {launch: attributed(tally, code, owner) for launch, tally in launches.items()}
    if not program.is_on_gpu:
        sorts = program.sorts()
        for launch, part in parts.items():
            count_sorts_once(part, launches[launch], sorts, module)
    parts = _of_this_compile(parts, profile, name, doubts)
    parts = _whole_launches(parts, program, name, doubts)
    tallies = [launches[launch] for launch in parts]
    found = combined(parts.values())

    # The host's events do not tell two programs of one name apart.
    started = profile.starts if len(parts) == len(profile.launches) else 0
    place_by_name(found, program.executions, started)
    seconds = program.own_seconds(found)
    overruns = {op: overrun for op, overrun in overruns_by_op(profile, tallies, module).items() if op in seconds}
    for op, overrun in overruns.items():
        seconds[op] += overrun.seconds
    expected = program.expected(seconds.keys())
    if all(tally.run_sizes for tally in tallies):
        starts = sum(tally.run_sizes.total() for tally in tallies)
    else:
        starts = _runs_begun(found.calls, expected) or started
    unverified = None if is_verified else doubt_without_hlo(found.kernels, code)
    doubts += _about_graphs(found, code)
    doubts += _disagreements(profile, tallies, found.calls, expected, starts, unverified)
    doubts += _absences(found, [op for op in expected if starts and program.has_events(op, code)])
    doubts += about_ends(overruns, sum(seconds.values()))

    partial = {op for op, overrun in overruns.items() if overrun.unended}
    partial |= found.obscured if found.unplaced_seconds else set()
    ops = [program.timed(op, found.calls[op], own)._replace(lower_bound=op in partial) for op, own in seconds.items()]
    loops = program.loops(ops, found, starts)
    devices = len({launch.device for launch in parts})
    runs = starts // devices if starts and starts % devices == 0 else None
    return Timing(_slowest_first(ops), _slowest_first(loops), devices, runs, doubts, found.unplaced_seconds)


class _Program:
    """The skeleton, by the names that events have."""

    def __init__(self, skeleton: Skeleton, module: Module, *, is_on_gpu: bool) -> None:
        self.is_on_gpu = is_on_gpu
        self._module, self._schedule = module, schedule_of(module)
        self._placements = list(placements(skeleton.roots))
        self._nodes = {place.node.name: place.node for place in self._placements if place.node.kind != "function"}
        self._uncertain = {node.name for node in in_branches(skeleton.roots)}
        self._uncertain |= {place.node.name for place in self._placements if not place.nest.exact}
        self._executions: Counter[str] = Counter()
        for place in self._placements:
            self._executions[place.node.name] += place.executions
        self.executions = {
            name: self._executions[name]
            for name, node in self._nodes.items()
            if node.kind in _OPS and self._executions[name] and name not in self._uncertain
        }
        """In one run, of each op whose count is certain."""

    def owner(self, name: str) -> str:
        """A library call inside a fusion has events of its own."""
        subject = None if name in self._nodes or not self.is_on_gpu else self._subject(name)
        return (subject and subject.kernel) or name

    def sorts(self) -> dict[str, int]:
        """The number of operands of each."""
        names = [name for name, node in self._nodes.items() if node.op == "sort"]
        arrays = self._schedule.arrays() if names else {}
        return {name: len(arrays.get(name, ())) for name in names}

    def own_seconds(self, found: Attribution) -> dict[str, float]:
        """On CPU an event spans those of the ops inside it, unless they are one kernel. On a GPU none does."""
        spanning = {holder for name in found.seconds for holder in self._schedule.around(name)}
        return {name: seconds for name, seconds in found.seconds.items() if self.is_on_gpu or name not in spanning}

    def expected(self, timed: Collection[str]) -> dict[str, int]:
        """The calls in one run of each op whose count is certain. An op's events stand for its wrapper's."""
        inner = {wrapper.name: name for name in timed if (wrapper := self._wrapper(name))}
        return {
            inner.get(name, name): count
            for name, count in self.executions.items()
            if self._kernel_around(name, timed) is None
        }

    def has_events(self, name: str, code: DeviceCode | None) -> bool:
        """Whether it is a fault if the op has none."""
        if not self.is_on_gpu:
            return True
        if code:
            return name in code.launching
        op = self._nodes[name].op if name in self._nodes else ""
        return not op.startswith("custom-call") and not op.endswith("-done")

    def timed(self, name: str, calls: int, seconds: float) -> Timed:
        node = self._nodes.get(name)
        if node and not node.children:
            return Timed(name, node.op, calls, seconds, node.source, node.line, node.kind)
        subject = self._subject(name)
        if subject is None:
            return Timed(name, "unknown", calls, seconds, None)
        opcode = base_opcode(subject.opcode).removesuffix("-done")
        kind = "communication" if subject.topology is not None or opcode in COLLECTIVES else "computation"
        wrapper = self._wrapper(name)
        return Timed(
            name, subject.op, calls, seconds, subject.source, wrapper.line if wrapper else subject.lines.start, kind
        )

    def loops(self, ops: Sequence[Timed], found: Attribution, starts: int) -> list[Timed]:
        """Without those that the profile has nothing of."""
        inside: dict[str, list[Timed]] = defaultdict(list)
        for op in ops:
            for holder in (op.name, *self._schedule.around(op.name)):
                inside[holder].append(op)
        timed = {op.name for op in ops}
        has_unattributed = found.unplaced_seconds > 0
        loops = []
        for name, node in self._nodes.items():
            if node.kind != "loop":
                continue
            kernel = self._kernel_around(name, timed)
            # The outermost loop of a kernel has the kernel's time, and that of a loop inside it is unknown.
            if kernel and kernel != self._schedule.around(name)[0]:
                continue
            own = inside[kernel or name]
            if own or (has_unattributed and name not in self._uncertain):
                calls = found.calls[kernel] if kernel else self._loop_calls(node, own, found, starts)
                seconds = sum(op.seconds for op in own)
                is_partial = has_unattributed or any(op.lower_bound for op in own)
                loops.append(Timed(name, node.op, calls, seconds, node.source, node.line, "loop", is_partial))
        return loops

    def _loop_calls(self, loop: Node, inside: Sequence[Timed], found: Attribution, starts: int) -> int:
        """On a GPU a loop's own events are the tests of its condition, so the ops inside or beside it must tell."""
        if not self.is_on_gpu and found.calls[loop.name]:
            return found.calls[loop.name]
        executions = self._executions[loop.name]
        if self.is_on_gpu and loop.name in self._uncertain:
            holders = (place.node for place in self._placements)
            siblings = next(node.children for node in holders if any(child is loop for child in node.children))
            if beside := [found.calls[node.name] for node in siblings if node.kind in _OPS]:
                return max(beside)
        # In a profile that was cut, one loop may have run more often than another.
        begun = [ceil(op.calls * executions / self.executions[op.name]) for op in inside if op.name in self.executions]
        if begun and not found.unplaced:
            return min(max(begun), executions * starts)
        return executions * starts

    def _kernel_around(self, name: str, timed: Collection[str]) -> str | None:
        """On CPU, XLA may run a small loop as one kernel."""
        around = () if self.is_on_gpu else self._schedule.around(name)
        return next((holder for holder in around if holder in timed), None)

    def _subject(self, name: str) -> Subject | None:
        return next((subject_at(self._module, op.line) for op in self._module.ops.named(name)), None)

    def _wrapper(self, name: str) -> Node | None:
        """The skeleton's row for an op that it shows only as what starts it."""
        around = () if name in self._nodes else self._schedule.around(name)
        node = next((self._nodes[holder] for holder in around if holder in self._nodes), None)
        return node if node and not node.children else None


def _own_launches(profile: Profile, name: str, known: Collection[str]) -> tuple[dict[Launch, Tally], list[str]]:
    """A function that was compiled again keeps its name, so a run is this program's only if all its ops are."""
    if not profile.modules:
        raise InputError(
            f"{profile.path}: it has no event of an op. Run the compiled function inside the trace, "
            "and wait for its result there. Old versions of JAX write no such events on CPU."
        )
    if not profile.launches:
        others = listed(sorted(profile.modules))
        raise InputError(f"{profile.path}: this is the profile of another program. It has {others}, not {name}.")
    own = {}
    strangers: dict[str, None] = {}
    for launch, tally in profile.launches.items():
        ops = (kernel.op for kernel in tally.counts if kernel.op and not kernel.op.startswith(BUFFER))
        if unknown_ops := [f"%{op}" for op in ops if op not in known]:
            strangers |= dict.fromkeys(unknown_ops)
        else:
            own[launch] = tally
    unknown = listed(list(strangers), 3)
    if not own:
        is_mixed = any(tally.is_on_gpu and not profile.programs[launch] for launch, tally in profile.launches.items())
        advice = " If both ran, pass the profile with its *.xplane.pb, which keeps them apart." if is_mixed else ""
        raise InputError(
            f"{profile.path}: this is the profile of another program named {name}: this one has no {unknown}. "
            f"{PICK_ANOTHER}{advice}"
        )
    if not strangers:
        return own, []
    return own, [
        f"some runs in the profile are of another program named {name}, which has {unknown}. They are left out."
    ]


def _untimed(profile: Profile, tallies: Collection[Tally]) -> Iterator[str]:
    """Raises `InputError` if there is no time at all."""
    counts = [count for tally in tallies for count in tally.counts.values()]
    if not any(count.seconds for count in counts):
        raise InputError(
            f"{profile.path}: the events of its ops have no duration. Pass the trace as the profiler wrote it."
        )
    if untimed := sum(count.untimed for count in counts):
        events = counted(sum(count.events for count in counts), "event")
        yield f"the profile has no duration for {untimed} of {events}, so the times are too low."


def _of_this_compile(
    parts: Mapping[Launch, Attribution], profile: Profile, name: str, doubts: list[str]
) -> dict[Launch, Attribution]:
    """Without those whose CUDA graphs another compile made. Raises `InputError` if none is left."""
    kept = {launch: part for launch, part in parts.items() if part.fitted.issuperset(part.foreign)}
    reasons = [f"in {buffer}, {why}" for part in parts.values() for buffer, why in part.foreign.items()]
    other = f"another compile of {name}"
    if not kept:
        raise InputError(f"{profile.path}: this is the profile of {other}: {reasons[0]}. {PICK_ANOTHER}")
    if any(part.foreign for part in kept.values()):
        doubts.append(
            f"some runs in the profile are of {other}: {reasons[0]}. Those CUDA graphs are left out, "
            "but only the *.xplane.pb keeps their other kernels apart."
        )
    elif reasons:
        doubts.append(f"some runs in the profile are of {other}: {reasons[0]}. They are left out.")
    return kept


def _whole_launches(
    parts: Mapping[Launch, Attribution], program: _Program, name: str, doubts: list[str]
) -> dict[Launch, Attribution]:
    """Those that have each op which must run and which others have."""
    wanted = [op for op in program.executions if any(op in part.calls for part in parts.values())]
    lacking = {
        launch: [op for op in wanted if op not in part.calls and op not in part.obscured]
        for launch, part in parts.items()
    }
    whole = {launch: part for launch, part in parts.items() if not lacking[launch]}
    if not whole or len(whole) == len(parts):
        return dict(parts)
    examples = dict.fromkeys(f"%{op}" for ops in lacking.values() for op in ops)
    doubts.append(
        f"some runs lack {listed(list(examples), 3)}, and are left out: the profile was cut short in them, "
        f"or they are of another program named {name}."
    )
    return whole


def _runs_begun(calls: Counter[str], expected: Mapping[str, int]) -> int:
    """A run that was cut counts. If the ops differ by more than a cut explains, most of them decide."""
    runs = [calls[name] / count for name, count in expected.items() if calls[name]]
    if runs and ceil(max(runs)) - min(runs) <= 1:
        return ceil(max(runs))
    votes = Counter(int(count) for count in runs if count >= 1)
    return max(votes, key=votes.__getitem__, default=0)


def _about_graphs(found: Attribution, code: DeviceCode | None) -> Iterator[str]:
    unplaced = {kernel.op for kernel, _ in found.unplaced}
    if buffers := sorted(found.undescribed & unplaced):
        lack = (
            "this compile has no such command buffer, so it had other flags than the one that ran"
            if code
            else "the recording has no thunk files for this IR"
        )
        yield (
            f"not all kernels of {listed(buffers, 3)} could be put down to ops, since {lack}. Record the run that is "
            "profiled with `irlens run`, or profile with --xla_gpu_enable_command_buffer= in XLA_FLAGS."
        )
    if buffers := sorted(found.misfits.keys() & unplaced):
        yield (
            f"not all kernels of {listed(buffers, 3)} could be put down to ops, since its CUDA graph is not as the "
            f"thunks describe it: {found.misfits[buffers[0]]}. "
            "Profile with --xla_gpu_enable_command_buffer= in XLA_FLAGS."
        )


def _disagreements(
    profile: Profile,
    tallies: Collection[Tally],
    calls: Counter[str],
    executions: Mapping[str, int],
    starts: int,
    unverified: str | None,
) -> Iterator[str]:
    if profile.is_full:
        yield (
            "the profile was cut short at the profiler's limit on events. "
            "Profile fewer steps, or raise TF_PROFILER_TRACE_VIEWER_MAX_EVENTS."
        )
    expected = {name: count * starts for name, count in executions.items()}
    wrong = [name for name, count in expected.items() if calls[name] and count and calls[name] != count]
    if wrong:
        is_uneven = len({size for tally in tallies for size in tally.run_sizes}) > 1
        is_short = is_uneven and all(calls[name] < expected[name] for name in wrong)
        # On a GPU the runs are not apart, and one that was cut shows as less than a run's difference.
        is_on_gpu = any(tally.is_on_gpu for tally in tallies)
        is_short |= is_on_gpu and all(abs(calls[name] - expected[name]) <= executions[name] for name in wrong)
        cause = "was cut short, or began in the middle of a run" if is_short else "disagrees with the skeleton's counts"
        examples = listed([f"%{name} has {counted(calls[name], 'call')}, not {expected[name]}" for name in wrong], 2)
        yield f"the profile {cause}: {examples}{f'. Also, {unverified}' if unverified else ''}."
    elif unverified:
        yield f"{unverified}."


def _absences(found: Attribution, due: Sequence[str]) -> Iterator[str]:
    if absent := [f"%{name}" for name in due if not found.calls[name] and name not in found.obscured]:
        yield f"the profile has no event of {counted(len(absent), 'op')} that must have run: {listed(absent, 3)}."


def _slowest_first(rows: Collection[Timed]) -> list[Timed]:
    return sorted(rows, key=lambda row: -row.seconds)
