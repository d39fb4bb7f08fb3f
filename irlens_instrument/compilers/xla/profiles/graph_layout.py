"""The nodes of the CUDA graph that XLA builds for a command buffer, in the order of their numbers.

CUDA numbers a graph's own nodes as they were added, and then each graph inside it in the same way. That is observed on
an H100, and not documented. What each thunk adds is read in XLA's `gpu_command_buffer.cc`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from irlens_instrument.compilers.xla.profiles.events import MEMCPY, MEMSET, Dimensions
from irlens_instrument.compilers.xla.profiles.thunks import CONDITIONAL, WHILE, Thunk

_INLINED = ("kSequential", "kAsyncStart", "kGroup")
"""The thunks whose children take their place."""
WAITING = ("kAsyncDone", "kWaitForStreams")
"""Those that launch nothing."""

_TRANSFERS = {
    "kCopy": MEMCPY,
    "kMemzero": MEMSET,
    "kMemset32BitValue": MEMSET,
    "kPartitionId": MEMSET,
    "kReplicaId": MEMSET,
}
_Library = Literal["cublas", "cudnn", "other"]
_LIBRARIES: dict[str, _Library] = {
    "kGemm": "cublas",
    "kCublasLtMatmul": "cublas",
    "kCuDnn": "cudnn",
    "kConvolution": "cudnn",
}
_BRANCHES_PER_SWITCH = 8


@dataclass(eq=False)
class Region:
    """Thunks that run equally often: those of the buffer, of a branch, or of a loop's body."""

    is_certain: bool
    """Whether each launch runs it."""
    is_repeated: bool
    """Whether one launch can run it twice."""
    sequence: list[Slot] = field(default_factory=list)
    """Its slots that run one after the other."""


@dataclass(eq=False)
class Slot:
    """One node, or all the nodes of one library call."""

    kind: Literal["node", "holder", "call", "holder-or-call"]
    """A holder is the node that stands for an inner graph, and has no event. A custom call may do without one."""
    region: Region
    instruction: str | None = None
    kernel: str | None = None
    dimensions: Dimensions | None = None
    library: _Library = "other"
    is_optional: bool = False
    holder: Slot | None = None
    """For a call in a graph of its own."""
    position: int = 0
    """How many of its region's `sequence` start before it."""
    is_asynchronous: bool = False
    """Whether those after it may start before it."""


@dataclass
class _Graph:
    own: list[Slot] = field(default_factory=list)
    inner: list[_Graph] = field(default_factory=list)

    def slots(self) -> Iterator[Slot]:
        yield from self.own
        for graph in self.inner:
            yield from graph.slots()

    def nested(self, region: Region) -> _Graph:
        self.own.append(Slot("holder", region))
        self.inner.append(_Graph())
        return self.inner[-1]


def layout(buffer: Thunk) -> tuple[list[Slot], int]:
    """The slots, and how many of them are of the outermost graph."""
    graph = _Graph()
    _add(buffer.children, graph, Region(is_certain=True, is_repeated=False))
    return list(graph.slots()), len(graph.own)


def always_launches(thunk: Thunk) -> bool:
    return thunk.kernel is not None or thunk.kind in _TRANSFERS or thunk.kind in _LIBRARIES


def _add(thunks: Sequence[Thunk], graph: _Graph, region: Region, is_asynchronous: bool = False) -> None:
    for thunk in thunks:
        if thunk.kind in _INLINED:
            _add(thunk.children, graph, region, is_asynchronous or thunk.kind == "kAsyncStart")
        elif thunk.kind == CONDITIONAL:
            _add_conditional(thunk, graph, region)
        elif thunk.kind == WHILE:
            _add_loop(thunk, graph, region)
        elif thunk.children:
            _add(thunk.children, graph.nested(region), region, is_asynchronous)
        elif thunk.kernel or thunk.kind in _TRANSFERS:
            kernel = thunk.kernel or _TRANSFERS[thunk.kind]
            _add_node(Slot("node", region, thunk.name, kernel, thunk.dimensions), graph, is_asynchronous)
        elif thunk.kind not in WAITING and not thunk.kind.endswith("Done"):
            _add_call(thunk, graph, region, is_asynchronous or thunk.kind.endswith("Start"))


def _add_node(slot: Slot, graph: _Graph, is_asynchronous: bool = False) -> None:
    graph.own.append(slot)
    if not is_asynchronous:
        slot.position = len(slot.region.sequence)
        slot.region.sequence.append(slot)


def _add_call(thunk: Thunk, graph: _Graph, region: Region, is_asynchronous: bool) -> None:
    library = _LIBRARIES.get(thunk.kind, "other")
    holder = Slot("holder-or-call" if library == "other" else "holder", region, thunk.name)
    call = Slot("call", region, thunk.name, library=library, holder=holder)
    for slot in (holder, call):
        slot.position = len(region.sequence)
        slot.is_asynchronous = is_asynchronous
    graph.own.append(holder)
    graph.inner.append(_Graph([call]))


def _add_conditional(thunk: Thunk, graph: _Graph, region: Region) -> None:
    branches = list(thunk.regions.values())
    if "true_branch" in thunk.regions:
        branches.reverse()
    for index, branch in enumerate(branches):
        if index % _BRANCHES_PER_SWITCH == 0:
            _add_node(Slot("node", region, thunk.name, "set_case_condition"), graph)
        inner = graph.nested(region)
        taken = Region(is_certain=False, is_repeated=region.is_repeated)
        _add(branch, inner, taken)
        if not inner.own:
            # Drivers before 12.8 refuse an empty graph.
            inner.own.append(Slot("node", taken, thunk.name, "noop", is_optional=True))


def _add_loop(thunk: Thunk, graph: _Graph, region: Region) -> None:
    """The condition is in the graph twice: before the loop, and at the end of its body."""
    condition = thunk.regions.get("condition", [])
    _add(condition, graph, region)
    _add_node(Slot("node", region, thunk.name, "set_while_condition"), graph)
    body = graph.nested(region)
    trip = Region(is_certain=False, is_repeated=True)
    _add([*thunk.regions.get("body", []), *condition], body, trip)
    _add_node(Slot("node", trip, thunk.name, "set_while_condition"), body)
