"""Putting the kernels of a CUDA graph down to their instructions, through the thunks of its command buffer."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from irlens_instrument.compilers.xla.profiles.events import MEMCPY, MEMSET, Count, Dimensions, Kernel
from irlens_instrument.compilers.xla.profiles.graph_fitting import Assumptions, Fit, Node, fit, is_kernel_of
from irlens_instrument.compilers.xla.profiles.graph_layout import WAITING, Region, Slot, always_launches, layout
from irlens_instrument.compilers.xla.profiles.thunks import COMMAND_BUFFER, Thunk, walk

_ATTEMPTS = [Assumptions(is_serial, is_regular) for is_serial in (True, False) for is_regular in (True, False)]
"""The first that the profile bears out is taken."""


class Placed(NamedTuple):
    """The kernels of one CUDA graph. One that could be of two instructions is left out."""

    owners: Mapping[Kernel, str]
    calls: Mapping[str, int]
    """Of each instruction among the owners."""
    suspects: Collection[str]
    """The instructions that the other kernels may be of."""
    problem: str | None = None
    """Why the graph is not as the compile describes it."""
    is_foreign: bool = False
    """Whether it is certain that another compile made the graph."""


class DeviceCode:
    """What a compile says of its kernels, by which those of a profile find their instructions."""

    def __init__(self, thunks: Sequence[Thunk]) -> None:
        self._thunks = list(walk(thunks))
        self.launching = {thunk.name for thunk in self._thunks if thunk.name and always_launches(thunk)}
        """The instructions that are certain to launch something."""
        self.kernels: dict[str, dict[str, Dimensions | None]] = {}
        """For each instruction that may launch something, the kernels that the compiler knows, by their names."""
        for thunk in self._thunks:
            if thunk.name and thunk.kind not in (COMMAND_BUFFER, *WAITING):
                self.kernels.setdefault(thunk.name, {}).update({thunk.kernel: thunk.dimensions} if thunk.kernel else {})

    def place(self, buffer: str, nodes: Mapping[Kernel, Count]) -> Placed | None:
        """None if the compile has no such command buffer."""
        namesakes = [thunk for thunk in self._thunks if thunk.kind == COMMAND_BUFFER and thunk.name == buffer]
        placings = [_placed(thunk, nodes) for thunk in namesakes]
        fitting = [placed for placed in placings if not placed.problem] or placings
        if len(fitting) > 1:
            members = {thunk.name for thunk in walk(namesakes) if thunk.name}
            return Placed({}, {}, members, "several command buffers have its name")
        return fitting[0] if fitting else None


def _placed(buffer: Thunk, counts: Mapping[Kernel, Count]) -> Placed:
    slots, outermost = layout(buffer)
    nodes = _nodes(counts)
    fits, problem = _fitted(slots, outermost, nodes) if nodes else ({}, None)
    if problem and not fits and _lacks_a_kernel(slots, nodes):
        return Placed({}, {}, (), problem, is_foreign=True)
    by_name = defaultdict(list)
    for slot in slots:
        if slot.kernel not in (None, MEMCPY, MEMSET):
            by_name[slot.kernel].append(slot)
    everyone = {slot.instruction for slot in slots}
    owners = {}
    suspects: set[str | None] = set()
    executions: Counter[tuple[str, Region]] = Counter()
    for kernel, count in counts.items():
        fitting = None if kernel.node is None else fits.get(kernel.node)
        # Where the numbers say nothing, a kernel that only one instruction has is still that one's.
        candidates = fitting or by_name.get(kernel.name, [])
        instructions = {slot.instruction for slot in candidates}
        instruction = next(iter(instructions)) if len(instructions) == 1 else None
        if instruction is None:
            suspects |= instructions or everyone
            continue
        owners[kernel] = instruction
        region = candidates[0].region
        if fitting:
            # All the nodes of an instruction in one region run equally often.
            runs = count.events if region.is_repeated else count.calls
            executions[instruction, region] = max(executions[instruction, region], runs)
        else:
            executions[instruction, region] += count.events
    calls: Counter[str] = Counter()
    for (instruction, _), runs in executions.items():
        calls[instruction] += runs
    return Placed(owners, calls, set(filter(None, suspects)), problem)


def _nodes(counts: Mapping[Kernel, Count]) -> dict[int, Node]:
    return {
        kernel.node: Node(kernel.name, count.first, kernel.dimensions)
        for kernel, count in counts.items()
        if kernel.node is not None
    }


def _fitted(
    slots: Sequence[Slot], outermost: int, nodes: Mapping[int, Node]
) -> tuple[Mapping[int, Sequence[Slot]], str | None]:
    """If the whole does not fit, the outermost graph's own nodes still may."""
    for assumptions in _ATTEMPTS:
        whole = fit(slots, nodes, assumptions)
        if not whole.misfit:
            return whole.slots, None
    own = fit(slots[:outermost], nodes, _ATTEMPTS[-1], is_whole=False)
    return own.slots, _misfit(own if own.misfit else whole, nodes)


def _misfit(failure: Fit, nodes: Mapping[int, Node]) -> str:
    number, slot = failure.misfit or (0, None)
    name = nodes[number].name.partition("(")[0][:60] if number in nodes else "missing"
    due = f"the thunks have {slot.kernel}" if slot and slot.kernel else "the thunks have no such node"
    return f"its node {number} is {name}, where {due}"


def _lacks_a_kernel(slots: Sequence[Slot], nodes: Mapping[int, Node]) -> bool:
    """Whether a kernel that each launch must run is on too few nodes, however those are numbered."""
    certain = [slot for slot in slots if slot.dimensions and slot.region.is_certain]
    seen = Counter(node.name for node in nodes.values())
    labelled = [node for node in nodes.values() if "(" in node.name]
    wanted = Counter(slot.kernel for slot in certain if not any(is_kernel_of(slot, node) for node in labelled))
    return any(seen[name or ""] < count for name, count in wanted.items())
