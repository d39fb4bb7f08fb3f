"""A profile of a run, joined to the skeleton."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from math import ceil
from pathlib import Path

from irlens_instrument.compilers.timing import Timed, Timing, slowest_first
from irlens_instrument.compilers.xla.profiles.attribution import (
    Attribution,
    attributed,
    combined,
    count_sorts_once,
    place_by_name,
)
from irlens_instrument.compilers.xla.profiles.command_buffers import DeviceCode
from irlens_instrument.compilers.xla.profiles.events import Tally
from irlens_instrument.compilers.xla.profiles.identity import (
    doubt_without_hlo,
    with_known_ops,
    without_cut_runs,
    without_foreign_graphs,
    without_twins,
)
from irlens_instrument.compilers.xla.profiles.overruns import about_ends, overruns_of
from irlens_instrument.compilers.xla.profiles.sessions import Profile, read_profile, sessions_in
from irlens_instrument.compilers.xla.profiles.thunks import read_thunks
from irlens_instrument.dumps.model import Compile
from irlens_instrument.errors import InputError
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.structure import COLLECTIVES, Node, base_opcode, in_branches, placements
from irlens_instrument.ir.traits.lineage import Lineage, Subject
from irlens_instrument.ir.traits.schedule import Schedule, schedule_of
from irlens_instrument.phrases import command, counted, listed

_OPS = ("communication", "computation")


class Sessions:
    """`path` is a trace, an xplane, or a directory above one. Of several sessions, the latest is read."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._sessions = sessions_in(path)
        self._read = cache(lambda name: read_profile(path, self._sessions, name))

    def programs(self, likely: str) -> Collection[str]:
        with self._naming_others():
            return self._read(likely).modules

    def timing(self, compile: Compile, module: Module, skeleton: Sequence[Node]) -> Timing:
        if module.get(Schedule) is None:
            raise InputError(f"{module.origin}: a profile names HLO instructions, and this is not HLO.")
        name = schedule_of(module).program_name() or compile.name
        with self._naming_others():
            return _joined(self._read(name), compile, skeleton, module)

    @contextmanager
    def _naming_others(self) -> Iterator[None]:
        """Adds to a refusal that what was looked for may be in a session which was not read."""
        try:
            yield
        except InputError as error:
            if len(self._sessions) > 1:
                error.args = (
                    f"{error} Only the latest of the {len(self._sessions)} sessions in {self._path} was read. "
                    f"To read another, give its directory: `{command('--profile', self._sessions[-2])}`.",
                )
            raise


def _joined(profile: Profile, compile: Compile, skeleton: Sequence[Node], module: Module) -> Timing:
    known = set(module.ops.names())
    doubts: list[str] = []
    launches = with_known_ops(profile, known, doubts)
    launches = without_twins(profile, launches, module, doubts)
    is_verified = all(profile.programs[launch] for launch in launches)
    doubts += _untimed(profile, launches.values())

    program = _Program(skeleton, module, is_on_gpu=any(tally.is_on_gpu for tally in launches.values()))
    code = DeviceCode(read_thunks(compile.artifacts)) if program.is_on_gpu else None
    # The thunks may be missing, name no instructions, or be those of another IR.
    if code and not (code.kernels and known.issuperset(code.kernels)):
        code = None
    owner = cache(program.owner)
    parts = {launch: attributed(tally, code, owner) for launch, tally in launches.items()}
    if not program.is_on_gpu:
        sorts = program.sorts()
        for launch, part in parts.items():
            count_sorts_once(part, launches[launch], sorts, module)
    parts = without_foreign_graphs(profile, parts, doubts)
    parts = without_cut_runs(profile, parts, program.executions, doubts)
    tallies = [launches[launch] for launch in parts]
    found = combined(parts.values())

    # The host's events do not tell two programs of one name apart.
    started = profile.starts if len(parts) == len(profile.launches) else 0
    place_by_name(found, program.executions, started)
    seconds = program.own_seconds(found)
    overruns = overruns_of(seconds.keys(), profile, tallies, cache(schedule_of(module).readers))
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
    return Timing(slowest_first(ops), slowest_first(loops), devices, runs, doubts, found.unplaced_seconds)


class _Program:
    """The skeleton, by the names that events have."""

    def __init__(self, skeleton: Sequence[Node], module: Module, *, is_on_gpu: bool) -> None:
        self.is_on_gpu = is_on_gpu
        self._module, self._schedule = module, schedule_of(module)
        self._placements = list(placements(skeleton))
        self._nodes = {place.node.name: place.node for place in self._placements if place.node.kind != "function"}
        self._uncertain = {node.name for node in in_branches(skeleton)}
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
        lineage, ops = self._module.get(Lineage), self._module.ops.named(name)
        return lineage.subject(ops[0].line) if lineage and ops else None

    def _wrapper(self, name: str) -> Node | None:
        """The skeleton's row for an op that it shows only as what starts it."""
        around = () if name in self._nodes else self._schedule.around(name)
        node = next((self._nodes[holder] for holder in around if holder in self._nodes), None)
        return node if node and not node.children else None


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
