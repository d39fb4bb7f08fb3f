"""Fitting the nodes of a CUDA graph that a profile shows to the slots that its thunks give.

A node's number would be its slot's, if each library call had one node. Since it has any number, every way to deal out
the nodes in order is followed, and a node gets its slot only where all the ways that fit agree.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from irlens_instrument.compilers.xla.profiles.events import MEMCPY, MEMSET, Dimensions
from irlens_instrument.compilers.xla.profiles.graph_layout import Region, Slot

_MOST_SILENT_NODES = 100
"""For each slot. A damaged number must not make the search endless."""
_PROLOGUE = re.compile(rf"^(?:{MEMCPY}|{MEMSET})$|compute_dot_do_o")
"""What a library launches before the kernel that does the work."""
_EPILOGUE = re.compile(r"splitKreduce|split_k_kernel|reduce_1Block|epilogue::|convert_dq_to_16bits|fmha_reduce_head")
_FOREIGN = {"cublas": re.compile(r"cudnn|nccl|cub::|mosaic_gpu"), "cudnn": re.compile(r"nccl|cub::|mosaic_gpu")}


class Node(NamedTuple):
    name: str
    first: float
    """When it first began."""
    dimensions: Dimensions | None = None


class Assumptions(NamedTuple):
    is_serial: bool
    """The thunks start in their order, as they do unless a flag lets XLA reorder them."""
    is_regular: bool
    """No event is lost, and each library launches its kernels in its usual order."""


_Phase = Literal["silent", "prologue", "working", "idle"]
"""How far a slot has come. An idle one has no event, and can have none."""
_State = tuple[int, _Phase]
"""A slot's index, and its phase after the latest node."""


class Fit(NamedTuple):
    slots: dict[int, list[Slot]]
    """For each node with an event, those that it can be of. It is empty if nothing fits."""
    misfit: tuple[int, Slot | None] | None = None
    """The node at which nothing fitted, and a slot that was due."""


def fit(slots: Sequence[Slot], nodes: Mapping[int, Node], assumptions: Assumptions, *, is_whole: bool = True) -> Fit:
    """Unless `is_whole`, there may be any nodes after those of the slots."""
    return _Search(slots, nodes, assumptions, is_whole).result()


def is_kernel_of(slot: Slot, node: Node) -> bool:
    if node.name == slot.kernel:
        return True
    if slot.kernel in (MEMCPY, MEMSET):
        return node.name.lower().startswith(slot.kernel.lower())
    # XLA has a label of its own for a kernel in C++, such as its top-k.
    return "(" in node.name and slot.dimensions is not None and node.dimensions == slot.dimensions


class _Search:
    def __init__(self, slots: Sequence[Slot], nodes: Mapping[int, Node], assumptions: Assumptions, is_whole: bool):
        self._slots = slots
        self._nodes = nodes
        self._is_serial, self._is_regular = assumptions
        self._is_whole = is_whole
        self._generated = {slot.kernel for slot in slots if slot.kind == "node"} - {MEMCPY, MEMSET}
        self._starts: dict[Slot, float | None] = {}
        """For the slots whose node is already certain. None is for a node with no event."""
        self._ran: dict[Region, bool] = {}

    def result(self) -> Fit:
        last = max(self._nodes)
        if last > len(self._nodes) + _MOST_SILENT_NODES * len(self._slots):
            return Fit({}, (last, None))
        steps: list[dict[_State, list[_State]]] = [{(-1, "working"): []}]
        for number in range(last + 1):
            node = self._nodes.get(number)
            reached: dict[_State, list[_State]] = {}
            for state in steps[-1]:
                for successor in self._successors(state, node):
                    reached.setdefault(successor, []).append(state)
            if not reached or not self._learn(reached, node):
                due = max(index for index, _ in steps[-1]) + 1
                return Fit({}, (number, self._slots[due] if due < len(self._slots) else None))
            steps.append(reached)
        return self._traced_back(steps[1:])

    def _traced_back(self, steps: Sequence[Mapping[_State, Sequence[_State]]]) -> Fit:
        last_due = max((index for index, slot in enumerate(self._slots) if self._needs_event(slot)), default=-1)
        states = {state for state in steps[-1] if state[0] >= last_due and self._may_end(state)}
        if not states:
            return Fit({}, (len(steps), None))
        found = {}
        for number in reversed(range(len(steps))):
            if number in self._nodes and all(index < len(self._slots) for index, _ in states):
                found[number] = [self._slots[index] for index, _ in states]
            states = {earlier for state in states for earlier in steps[number][state]}
        return Fit(found)

    def _learn(self, reached: Mapping[_State, object], node: Node | None) -> bool:
        """Notes a node whose slot is certain. False if it began before the one that is due before it."""
        indexes = {index for index, _ in reached}
        if len(indexes) > 1 or (index := indexes.pop()) == len(self._slots):
            return True
        slot = self._slots[index]
        if slot.kind == "holder-or-call" and (node or reached.keys() == {(index, "idle")}):
            self._starts[slot] = node.first if node else None
        if slot.kind != "node":
            return True
        self._starts[slot] = node.first if node else None
        self._ran[slot.region] = node is not None
        return node is None or self._earliest(slot) <= node.first

    def _successors(self, state: _State, node: Node | None) -> Iterator[_State]:
        index, phase = state
        if index == len(self._slots):
            yield state
            return
        if index >= 0:
            yield from ((index, later) for later in self._continued(self._slots[index], phase, node))
        if not self._may_end(state):
            return
        for following in range(index + 1, len(self._slots)):
            slot = self._slots[following]
            if not self._is_absent(slot):
                yield from ((following, first) for first in self._begun(slot, node))
            if not self._may_be_absent(slot):
                return
        if not self._is_whole:
            yield len(self._slots), "working"

    def _begun(self, slot: Slot, node: Node | None) -> Iterator[_Phase]:
        if node is None and not self._needs_event(slot):
            yield "idle"
        if slot.kind == "node" and node and is_kernel_of(slot, node) and self._may_run(slot):
            yield "working"
        if slot.kind == "call" or (slot.kind == "holder-or-call" and node):
            yield from self._continued(slot, "silent", node)

    def _continued(self, slot: Slot, phase: _Phase, node: Node | None) -> Iterator[_Phase]:
        if slot.kind in ("node", "holder"):
            return
        if phase == "idle":
            yield from [phase] if node is None and slot.kind == "call" else []
        elif node is None:
            # cuBLAS has only kernels and memsets. cuDNN puts its kernels into one more graph.
            is_usual = slot.library == "other" or (slot.library == "cudnn" and phase != "working")
            yield from [phase] if slot.kind == "call" and (is_usual or not self._is_regular) else []
        elif self._may_launch(slot, node):
            if not self._is_regular:
                yield "working"
            elif _PROLOGUE.search(node.name):
                yield "prologue"
            elif phase == "working" or not _EPILOGUE.search(node.name):
                yield "working"

    def _may_launch(self, slot: Slot, node: Node) -> bool:
        foreign = _FOREIGN.get(slot.library)
        if node.name in self._generated or (foreign and foreign.search(node.name)) or not self._may_run(slot):
            return False
        return self._earliest(slot) <= node.first <= self._latest(slot)

    def _earliest(self, slot: Slot) -> float:
        start = self._starts.get(slot.region.sequence[slot.position - 1]) if slot.position else None
        return start if self._is_serial and start is not None else float("-inf")

    def _latest(self, slot: Slot) -> float:
        following = slot.region.sequence[slot.position : slot.position + 1]
        start = self._starts.get(following[0]) if following and not slot.is_asynchronous else None
        return start if self._is_serial and start is not None else float("inf")

    def _may_end(self, state: _State) -> bool:
        return state[1] in ("working", "idle")

    def _may_run(self, slot: Slot) -> bool:
        return not self._is_regular or self._ran.get(slot.region, True)

    def _needs_event(self, slot: Slot) -> bool:
        if not self._is_regular or slot.kind in ("holder", "holder-or-call") or self._may_be_absent(slot):
            return False
        return slot.region.is_certain or self._ran.get(slot.region, False)

    def _is_absent(self, slot: Slot) -> bool:
        """A custom call that put its kernels in place of its holder has no graph."""
        return slot.holder is not None and self._starts.get(slot.holder) is not None

    def _may_be_absent(self, slot: Slot) -> bool:
        if slot.holder and slot.holder.kind == "holder-or-call":
            has_graph = slot.holder in self._starts and not self._is_absent(slot) and slot.region.is_certain
            return not has_graph
        # XLA adds no node for a copy of no bytes.
        return slot.is_optional or (slot.kernel == MEMCPY and not self._is_regular)
