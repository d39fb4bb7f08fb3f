"""How long an op on CPU went on after its event, which lasts only until the work is handed to other threads.

The thread that finishes the work first runs what waited for it, and only then writes a mark, `end: NAME`. So an op
ended no later than its mark, the first op that this thread went on with, an op that reads it, and the end of its run.
See `ThunkExecutor::TracedExecute` in XLA.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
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
    is_time,
)
from irlens_instrument.compilers.xla.profiles.external_sort import Row, sorted_by_first

_MOST_WAITING = 1024
"""Executions of one name with no mark yet. Beyond that, the oldest one's is taken to be lost."""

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


def overruns(sums: Sums, readers: Readers) -> dict[Count, Overrun]:
    """It reads the file again, if some op outlasted its event."""
    outlasting = sums.outlasting()
    if not sums.has_end_marks:
        return {count: Overrun(unended=count.events) for count in outlasting}
    if not outlasting:
        return {}
    labels: list[Label] = []
    timeline = _Timeline(sums, set(outlasting.values()), readers)
    for time, number, duration, link, run_id, thread in sorted_by_first(_rows(sums, labels)):
        timeline.add(labels[number], time, duration, link, run_id, thread)
    return timeline.finished()


def _rows(sums: Sums, labels: list[Label]) -> Iterator[Row]:
    """Each has the number of its label, which is added to `labels`."""
    numbers: dict[Row, int] = {}
    for parts, start, duration, link, run_id, thread in sums.events.read(Census()):
        number = numbers.setdefault(parts, len(labels))
        if number == len(labels):
            labels.append(Label(*parts))
        label = labels[number]
        if start is not None and is_time(duration) and not label.is_on_gpu:
            time = start + duration if label.name == RUN_MARK else start
            yield time, number, duration, link, run_id, thread


class _Timeline:
    """Takes the events in the order of time, and holds only the executions that are under way."""

    def __init__(self, sums: Sums, outlasting: Collection[str], readers: Readers) -> None:
        self._sums = sums
        self._outlasting = outlasting
        self._readers = readers
        self._tasks: dict[object, int] = {}
        self._running: dict[_Run, list[_Execution]] = {}
        self._unmarked: dict[str, list[_Execution]] = defaultdict(list)
        self._found: dict[Count, Overrun] = defaultdict(Overrun)

    def add(self, label: Label, time: float, duration: float, link: object, run_id: object, thread: object) -> None:
        task = thread, self._tasks.get(thread, 0)
        run = label.process, label.ordinal, run_id
        if label.op is not None:
            op = str(label.op)
            self._follow(op, run, task, time)
            if op in self._outlasting:
                self._begin(_Execution(op, self._sums.count_of(label, run_id), run, link, task, time + duration))
        elif label.name == TASK_MARK:
            self._tasks[thread] = task[1] + 1
        elif label.name == RUN_MARK:
            for execution in self._running.pop(run, ()):
                execution.latest_end = time
        else:
            self._mark(str(label.name).removeprefix(END_MARK), link, task, time)

    def finished(self) -> dict[Count, Overrun]:
        for executions in self._unmarked.values():
            while executions:
                self._end_unmarked(executions[0])
        return dict(self._found)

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
        if execution.count is None:
            return
        overrun = self._found[execution.count]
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
