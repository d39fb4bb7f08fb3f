"""The events of a profile, added up as they are read, so that memory follows the program and not the profile."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

RUN_EVENT = "GpuExecutable::ExecuteThunks"
"""How the name of the host's event for one run on one GPU ends."""
END_MARK = "end: "
"""On CPU, this and an op's name is the event that says that the op has ended."""
TASK_MARK = "ThreadpoolListener::StartRegion"
"""A thread takes a task from its pool."""
RUN_MARK = "ThunkExecutor::Execute (wait for completion)"
"""It ends when one run on one CPU device has ended."""
MEMCPY, MEMSET = "Memcpy", "Memset"

# The driver picks one of its own kernels by size and alignment, and so may pick another in the next run.
_TRANSFER = re.compile(r"mem(cpy|set)(?:\d\w*|_post|[a-z]2[a-z]|other)?(?: \d+)?", re.IGNORECASE)
_DETAILS = re.compile(r"grid:([\d,]+) block:([\d,]+)")
_LONGEST = sys.float_info.max
_NODE = re.compile(r"\d{1,20}")

Dimensions = tuple[tuple[int, ...], tuple[int, ...]]
"""A kernel's grid and block."""


class Label(NamedTuple):
    """What many events have in common. Each part is as its file has it, and None if the event lacks it."""

    process: object
    ordinal: object
    module: object
    program: object
    op: object
    """None for a mark, and for some kernels of a GPU."""
    name: object
    node: object
    details: object
    is_on_gpu: bool


_NAME = Label._fields.index("name")

Event = tuple[tuple[Any, ...], Any, Any, object, object, object]
"""The parts of a `Label`, the start and the duration in microseconds, and the ids of the call, the run and the thread.

These are plain tuples, since there are millions. The kernels that one thunk launches have one call's id. So have an op
on CPU and the mark of its end, in an xplane.
"""


class Events(NamedTuple):
    """Those of one file."""

    read: Callable[[Census], Iterable[Event]]
    """Gives the events of ops and the marks, and notes the others. It can be called again."""
    origin: str


@dataclass
class Census:
    """What a file has, of any program."""

    events: int = 0
    ops: int = 0
    starts: Counter[str] = field(default_factory=Counter)
    """How often each module was started on a GPU."""
    modules: set[str] = field(default_factory=set)


class Kernel(NamedTuple):
    """One kernel or copy that an op launches on a GPU. On other devices, it is the op."""

    op: str
    """Inside a CUDA graph, this is the command buffer."""
    name: str
    graph: int | None = None
    node: int | None = None
    dimensions: Dimensions | None = None


@dataclass(slots=True, eq=False)
class Count:
    events: int = 0
    calls: int = 0
    """The events that one call launches count once."""
    seconds: float = 0
    untimed: int = 0
    """How many of the events have no duration."""
    first: float = float("inf")
    """When the earliest began, in microseconds."""
    latest_call: object = None
    ended: int = 0
    """On CPU, how many of the events hold the mark of their end."""
    openings: int = 0
    """On CPU, how many are the first inside another op's event, such as a conditional's."""


class Launch(NamedTuple):
    """The runs of one program on one device that have the same ops, as far as the profile tells them apart."""

    program: str
    device: str
    variant: int = 0


@dataclass
class Tally:
    counts: dict[Kernel, Count] = field(default_factory=dict)
    run_sizes: Counter[int] = field(default_factory=Counter)
    """How many runs have each number of events. It is empty on a GPU, whose events do not name their run."""
    is_on_gpu: bool = False


@dataclass(slots=True)
class _Run:
    kernels: int = 0
    """A bit for each kernel that it has."""
    events: int = 0


def dimensions_in(grid: str, block: str) -> Dimensions:
    """From two lists of numbers."""
    return tuple(map(int, re.findall(r"\d{1,18}", grid))), tuple(map(int, re.findall(r"\d{1,18}", block)))


def is_mark(name: object) -> bool:
    return name in (TASK_MARK, RUN_MARK) or str(name).startswith(END_MARK)


def mark_label(process: object, ordinal: object, name: object) -> Label:
    return Label(process, ordinal, None, None, None, name, None, None, is_on_gpu=False)


def is_time(duration: Any) -> bool:
    return type(duration) in (float, int) and 0 <= duration <= _LONGEST


def tallied(events: Events, module: str) -> Sums:
    """Of one module. Runs that differ in their ops are kept apart, which takes a second reading."""
    sums = Sums(events, module)
    variants = {
        launch: {name: run.kernels for name, run in runs.items()}
        for launch, runs in sums.runs.items()
        if len({run.kernels for run in runs.values()}) > 1
    }
    if variants:
        sums = Sums(events, module, variants)
    for launch, runs in sums.runs.items():
        sums.launches[launch].run_sizes = Counter(run.events for run in runs.values())
    return sums


_Entry = tuple[Count, dict[object, _Run], int]
"""Where an event is counted, the runs of its launch, and its kernel's bit."""


class Sums:
    """One reading of a file."""

    def __init__(self, events: Events, module: str, variants: dict[Launch, dict[object, int]] | None = None) -> None:
        self.events = events
        self.launches: dict[Launch, Tally] = {}
        self.runs: dict[Launch, dict[object, _Run]] = {}
        self.census = Census()
        self.has_end_marks = False
        self._module = module
        self._variants = variants or {}
        self._variants_of = cache(lambda label: self._variants.get(self._launch(Label(*label)), {}))
        self._entries: dict[tuple[Any, ...], _Entry | None] = {}
        self._bits: dict[Kernel, int] = {}
        self._add(events.read(self.census))

    def outlasting(self) -> dict[Count, str]:
        """The ops on CPU that did not always end within their events."""
        tallies = (tally for tally in self.launches.values() if not tally.is_on_gpu)
        counts = (item for tally in tallies for item in tally.counts.items())
        return {count: kernel.op for kernel, count in counts if count.ended < count.events - count.untimed}

    def count_of(self, label: Label, run_id: object) -> Count | None:
        """Where an event was counted. None if it is another module's."""
        variant = self._variants_of(label).get(run_id, 0)
        entry = self._entries.get((label, variant) if variant else label)
        return entry[0] if entry else None

    def _add(self, events: Iterable[Event]) -> None:
        entries = self._entries
        nesting = _Nesting()
        for label, start, duration, call, run_id, thread in events:
            variant = self._variants_of(label).get(run_id, 0) if self._variants else 0
            key = (label, variant) if variant else label
            try:
                entry = entries[key]
            except KeyError:
                entry = entries[key] = self._entry(Label(*label), variant)
            if entry is None:
                nesting.add_mark(label[_NAME], thread, start)
                continue
            count, runs, bit = entry
            count.events += 1
            if call is None or call != count.latest_call:
                count.calls += 1
                count.latest_call = call
            if is_time(duration):
                count.seconds += duration / 1e6
                if bit and start is not None:
                    nesting.add_op(label[_NAME], count, thread, start, start + duration)
            else:
                count.untimed += 1
            if start is not None and start < count.first:
                count.first = start
            if run_id is not None:
                run = runs.get(run_id) or runs.setdefault(run_id, _Run())
                run.kernels |= bit
                run.events += 1

    def _launch(self, label: Label) -> Launch:
        return Launch(_text(label.program), f"{self.events.origin}:{label.process}:{_text(label.ordinal)}")

    def _entry(self, label: Label, variant: int) -> _Entry | None:
        if label.op is None and not label.is_on_gpu:
            self.has_end_marks |= _text(label.name).startswith(END_MARK)
            return None
        self.census.modules.add(_text(label.module))
        if _text(label.module) != self._module:
            return None
        launch = self._launch(label)._replace(variant=variant)
        tally = self.launches.setdefault(launch, Tally())
        tally.is_on_gpu |= label.is_on_gpu
        kernel = _kernel(label)
        bit = 0 if label.is_on_gpu else 1 << self._bits.setdefault(kernel, len(self._bits))
        return tally.counts.setdefault(kernel, Count()), self.runs.setdefault(launch, {}), bit


class _Nesting:
    """Counts what lies inside the events of ops on CPU. A file has the events of each thread in the order of time."""

    def __init__(self) -> None:
        self._latest: tuple[object, float, float] = (None, 0, 0)
        self._by_mark: dict[object, tuple[Count, object, float, float]] = {}

    def add_op(self, name: object, count: Count, thread: object, start: float, stop: float) -> None:
        outer_thread, outer_start, outer_stop = self._latest
        if thread == outer_thread and outer_start <= start < outer_stop:
            count.openings += 1
        self._latest = thread, start, stop
        self._by_mark[f"{END_MARK}{name}"] = count, thread, start, stop

    def add_mark(self, name: object, thread: object, time: float | None) -> None:
        if time is not None and name in self._by_mark:
            count, own_thread, start, stop = self._by_mark.pop(name)
            if thread == own_thread and start <= time <= stop:
                count.ended += 1


def _kernel(label: Label) -> Kernel:
    kernel = Kernel(_text(label.op), _text(label.name))
    if _NODE.fullmatch(node_id := _text(label.node)):
        graph, node = divmod(int(node_id), 1 << 32)
        kernel = kernel._replace(graph=graph, node=node)
    if transfer := _TRANSFER.fullmatch(kernel.name):
        return kernel._replace(name=MEMCPY if transfer[1].lower() == "cpy" else MEMSET)
    if details := _DETAILS.search(_text(label.details)):
        return kernel._replace(dimensions=dimensions_in(details[1], details[2]))
    return kernel


def _text(part: object) -> str:
    return "" if part is None else str(part)
