"""How long an op on CPU went on after its event, which lasts only until the work is handed to other threads.

The thread that finishes the work first runs what waited for it, and only then writes a mark, `end: NAME`. So an op
ended no later than its mark, the first op that this thread went on with, an op that reads it, and the end of its run.
See `ThunkExecutor::TracedExecute` in XLA.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from math import inf

from irlens_instrument.compilers.xla.profiles.events import (
    END_MARK,
    RUN_MARK,
    TASK_MARK,
    Census,
    Count,
    Label,
    Sums,
    Tally,
    is_time,
)
from irlens_instrument.compilers.xla.profiles.external_sort import Row, sorted_by_first
from irlens_instrument.compilers.xla.profiles.sessions import Profile
from irlens_instrument.errors import InputError
from irlens_instrument.phrases import counted, duration, listed

_MOST_WAITING = 1024
"""Executions of one name with no mark yet. Beyond that, the oldest one's is taken to be lost."""
_NEGLIGIBLE = 0.01
"""Of the whole time."""

Readers = Callable[[str], Collection[str]]
"""The ops that cannot start until the one of this name has ended."""
_Task = tuple[object, int]
"""A thread, and how many tasks it has taken from its pool."""
_Run = tuple[object, object, object]
"""The process, the device and the run's id."""


@dataclass(slots=True)
class Overrun:
    """Summed over the executions of an op."""

    seconds: float = 0
    doubtful_seconds: float = 0
    """The part of them in which the op may have ended already."""
    unended: int = 0
    """The executions whose end the profile does not show at all."""


@dataclass(slots=True, eq=False)
class _Execution:
    """Its times are in microseconds."""

    op: str
    count: Count | None
    """None if it is another module's."""
    run: _Run
    link: object
    task: _Task
    handed_over: float
    """When its event ended."""
    latest_end: float = inf
    possible_end: float = inf
    """The first mark that was given to another execution, and may have been its own."""
    followers: dict[_Task, float] = field(default_factory=dict)
    """When each other task first began an op of its run."""


def overruns_of(
    ops: Collection[str], profile: Profile, tallies: Collection[Tally], readers: Readers
) -> dict[str, Overrun]:
    """It reads a file again, if some op outlasted its event."""
    wanted = {count for tally in tallies for kernel, count in tally.counts.items() if kernel.op in ops}
    found: dict[str, Overrun] = defaultdict(Overrun)
    for sums in profile.files:
        if not sums.has_end_marks:
            for count, op in sums.outlasting().items():
                if count in wanted:
                    found[op].unended += count.events
        elif sums.outlasting():
            try:
                _Timeline(sums, wanted, readers, found).read()
            except OSError as error:
                raise InputError(
                    f"{profile.path}: its events cannot be sorted in a temporary file: {error}. Set TMPDIR."
                ) from error
    return dict(found)


def about_ends(found: Mapping[str, Overrun], seconds: float) -> Iterator[str]:
    """`seconds` are those of all ops."""
    if unended := [f"%{op}" for op, overrun in found.items() if overrun.unended]:
        executions = counted(sum(overrun.unended for overrun in found.values()), "execution")
        yield (
            f"the profile does not show the end of {executions} of {listed(unended, 3)}, "
            "so their work on other threads is not counted."
        )
    doubtful = {op: overrun.doubtful_seconds for op, overrun in found.items() if overrun.doubtful_seconds}
    if sum(doubtful.values()) > _NEGLIGIBLE * seconds:
        names = [f"%{op}" for op in sorted(doubtful, key=lambda op: -doubtful[op])]
        yield (
            f"the profile does not show exactly when {listed(names, 3)} ended on other threads, "
            f"so the times may be off by {duration(sum(doubtful.values()))} in all."
        )


def _rows(sums: Sums, labels: list[Label]) -> Iterator[Row]:
    """Each has the number of its label, which is added to `labels`."""
    numbers: dict[Row, int] = {}
    for parts, start, length, link, run_id, thread in sums.events.read(Census()):
        number = numbers.setdefault(parts, len(labels))
        if number == len(labels):
            labels.append(Label(*parts))
        label = labels[number]
        if start is not None and is_time(length) and not label.is_on_gpu:
            time = start + length if label.name == RUN_MARK else start
            yield time, number, length, link, run_id, thread


class _Timeline:
    """Takes the events in the order of time, and holds only the executions that are under way."""

    def __init__(self, sums: Sums, wanted: Collection[Count], readers: Readers, found: dict[str, Overrun]) -> None:
        """The overruns of the `wanted` are added to `found`."""
        self._sums = sums
        self._outlasting = set(sums.outlasting().values())
        self._wanted = wanted
        self._readers = readers
        self._tasks: dict[object, int] = {}
        self._running: dict[_Run, list[_Execution]] = {}
        self._unmarked: dict[str, list[_Execution]] = defaultdict(list)
        self._found = found

    def read(self) -> None:
        labels: list[Label] = []
        for time, number, length, link, run_id, thread in sorted_by_first(_rows(self._sums, labels)):
            self._add(labels[number], time, length, link, run_id, thread)
        for executions in self._unmarked.values():
            while executions:
                self._end_unmarked(executions[0])

    def _add(self, label: Label, time: float, length: float, link: object, run_id: object, thread: object) -> None:
        task = thread, self._tasks.get(thread, 0)
        run = label.process, label.ordinal, run_id
        if label.op is not None:
            op = str(label.op)
            self._follow(op, run, task, time)
            if op in self._outlasting:
                self._begin(_Execution(op, self._sums.count_of(label, run_id), run, link, task, time + length))
        elif label.name == TASK_MARK:
            self._tasks[thread] = task[1] + 1
        elif label.name == RUN_MARK:
            for execution in self._running.pop(run, ()):
                execution.latest_end = time
        else:
            self._mark(str(label.name).removeprefix(END_MARK), link, task, time)

    def _begin(self, execution: _Execution) -> None:
        self._running.setdefault(execution.run, []).append(execution)
        namesakes = self._unmarked[execution.op]
        namesakes.append(execution)
        if len(namesakes) > _MOST_WAITING:
            self._end_unmarked(namesakes[0])

    def _follow(self, op: str, run: _Run, task: _Task, time: float) -> None:
        """What the start of an op says about those of its run that began before it."""
        for execution in tuple(self._running.get(run, ())):
            # The task that handed the work over goes on with other ops without waiting for it.
            if task != execution.task:
                execution.followers.setdefault(task, time)
            if op == execution.op or op in self._readers(execution.op):
                execution.latest_end = time
                self._stop_running(execution)

    def _mark(self, op: str, link: object, task: _Task, time: float) -> None:
        candidates = _owners(self._unmarked.get(op, []), link, task, time)
        if not candidates:
            return
        execution = min(candidates, key=lambda candidate: candidate.latest_end)
        for other in candidates:
            if other is not execution:
                other.possible_end = min(other.possible_end, time)
        followed = execution.followers.get(task, time)
        # With no marks of tasks, the thread may have run that op first and helped with this one afterwards.
        is_same_task = task[1] > 0
        self._end(execution, followed if is_same_task else time, followed)

    def _end_unmarked(self, execution: _Execution) -> None:
        self._end(execution, inf, min(execution.followers.values(), default=inf))

    def _end(self, execution: _Execution, latest: float, earliest: float) -> None:
        self._unmarked[execution.op].remove(execution)
        self._stop_running(execution)
        if execution.count not in self._wanted:
            return
        overrun = self._found[execution.op]
        latest = min(latest, execution.latest_end)
        if latest == inf:
            overrun.unended += 1
        elif latest > execution.handed_over:
            earliest = max(min(earliest, execution.possible_end, latest), execution.handed_over)
            overrun.seconds += (latest - execution.handed_over) / 1e6
            overrun.doubtful_seconds += (latest - earliest) / 1e6

    def _stop_running(self, execution: _Execution) -> None:
        running = self._running.get(execution.run, [])
        if execution in running:
            running.remove(execution)
            if not running:
                del self._running[execution.run]


def _owners(executions: list[_Execution], link: object, task: _Task, time: float) -> list[_Execution]:
    """Those that a mark can be of. An xplane links it to one, and a trace has only the op's name."""
    if link is not None:
        return [execution for execution in executions if execution.link == link]
    around = [execution for execution in executions if execution.task == task and time <= execution.handed_over]
    if around:
        return around[-1:]
    handed_over = [execution for execution in executions if execution.handed_over < time] or executions
    return [execution for execution in handed_over if task in execution.followers] or list(handed_over)
