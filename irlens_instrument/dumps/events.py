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
MEMCPY, MEMSET = "Memcpy", "Memset"

# The driver picks one of its own kernels by size and alignment, and so may pick another in the next run.
_TRANSFER = re.compile(r"mem(cpy|set)(?:\d\w*|_post|[a-z]2[a-z]|other)?(?: \d+)?", re.IGNORECASE)
_DETAILS = re.compile(r"grid:([\d,]+) block:([\d,]+)")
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
    name: object
    node: object
    details: object
    is_on_gpu: bool


Event = tuple[tuple[Any, ...], Any, Any, object, object]
"""The parts of a `Label`, the start and the duration in microseconds, the id of the call, and that of the run.

These are plain tuples, since there are millions. The kernels that one thunk launches have one call's id.
"""


class Events(NamedTuple):
    """Those of one file."""

    read: Callable[[Census], Iterable[Event]]
    """Gives the events of ops, and notes the others. It can be called again."""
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


@dataclass(slots=True)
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


def tallied(events: Events, module: str) -> tuple[dict[Launch, Tally], Census]:
    """Of one module. Runs that differ in their ops are kept apart, which takes a second reading."""
    sums = _Sums(events, module)
    variants = {
        launch: {name: run.kernels for name, run in runs.items()}
        for launch, runs in sums.runs.items()
        if len({run.kernels for run in runs.values()}) > 1
    }
    if variants:
        sums = _Sums(events, module, variants)
    for launch, runs in sums.runs.items():
        sums.launches[launch].run_sizes = Counter(run.events for run in runs.values())
    return sums.launches, sums.census


_Entry = tuple[Count, dict[object, _Run], int]
"""Where an event is counted, the runs of its launch, and its kernel's bit."""


class _Sums:
    """One reading of a file."""

    def __init__(self, events: Events, module: str, variants: dict[Launch, dict[object, int]] | None = None) -> None:
        self.launches: dict[Launch, Tally] = {}
        self.runs: dict[Launch, dict[object, _Run]] = {}
        self.census = Census()
        self._origin = events.origin
        self._module = module
        self._variants = variants or {}
        self._bits: dict[Kernel, int] = {}
        self._add(events.read(self.census))

    def _add(self, events: Iterable[Event]) -> None:
        entries: dict[tuple[Any, ...], _Entry | None] = {}
        variants_of = cache(lambda label: self._variants.get(self._launch(Label(*label)), {}))
        longest = sys.float_info.max
        for label, start, duration, call, run_id in events:
            variant = variants_of(label).get(run_id, 0) if self._variants else 0
            key = (label, variant) if variant else label
            try:
                entry = entries[key]
            except KeyError:
                entry = entries[key] = self._entry(Label(*label), variant)
            if entry is None:
                continue
            count, runs, bit = entry
            count.events += 1
            if call is None or call != count.latest_call:
                count.calls += 1
                count.latest_call = call
            if type(duration) in (float, int) and 0 <= duration <= longest:
                count.seconds += duration / 1e6
            else:
                count.untimed += 1
            if start is not None and start < count.first:
                count.first = start
            if run_id is not None:
                run = runs.get(run_id) or runs.setdefault(run_id, _Run())
                run.kernels |= bit
                run.events += 1

    def _launch(self, label: Label) -> Launch:
        return Launch(_text(label.program), f"{self._origin}:{label.process}:{_text(label.ordinal)}")

    def _entry(self, label: Label, variant: int) -> _Entry | None:
        self.census.modules.add(_text(label.module))
        if _text(label.module) != self._module:
            return None
        launch = self._launch(label)._replace(variant=variant)
        tally = self.launches.setdefault(launch, Tally())
        tally.is_on_gpu |= label.is_on_gpu
        kernel = _kernel(label)
        bit = 0 if label.is_on_gpu else 1 << self._bits.setdefault(kernel, len(self._bits))
        return tally.counts.setdefault(kernel, Count()), self.runs.setdefault(launch, {}), bit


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
