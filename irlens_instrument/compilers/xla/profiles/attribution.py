"""The calls and the time of each instruction, from the kernels of a profile."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from math import ceil

from irlens_instrument.compilers.xla.profiles.command_buffers import DeviceCode, Placed
from irlens_instrument.compilers.xla.profiles.events import Count, Kernel, Tally
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.traits.schedule import schedule_of

BUFFER = "command_buffer"
"""How the op of a kernel in a CUDA graph begins."""


@dataclass
class Attribution:
    calls: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    kernels: set[tuple[str, Kernel]] = field(default_factory=set)
    """Each that was placed, with its instruction."""
    unplaced: list[tuple[Kernel, Count]] = field(default_factory=list)
    obscured: set[str] = field(default_factory=set)
    """The instructions that an unplaced kernel may be of."""
    undescribed: set[str] = field(default_factory=set)
    """The command buffers that the compile says nothing of."""
    misfits: dict[str, str] = field(default_factory=dict)
    """Why a command buffer's graph is not as the compile describes it."""
    foreign: dict[str, str] = field(default_factory=dict)
    """The same, for a graph that another compile made. Its kernels are left out."""
    fitted: set[str] = field(default_factory=set)
    """The command buffers with a graph that may be this compile's."""

    @property
    def unplaced_seconds(self) -> float:
        return sum(count.seconds for _, count in self.unplaced)

    def add(self, instruction: str, kernel: Kernel, count: Count) -> None:
        self.seconds[instruction] += count.seconds
        self.kernels.add((instruction, kernel))


def attributed(tally: Tally, code: DeviceCode | None, owner: Callable[[str], str]) -> Attribution:
    """`owner` gives the instruction that has the time of an op that an event names."""
    found = Attribution()
    by_op: dict[str, list[Count]] = defaultdict(list)
    graphs: dict[tuple[str, int | None], dict[Kernel, Count]] = defaultdict(dict)
    for kernel, count in tally.counts.items():
        if kernel.op.startswith(BUFFER):
            graphs[kernel.op, kernel.graph][kernel] = count
        elif kernel.op:
            by_op[owner(kernel.op)].append(count)
            found.add(owner(kernel.op), kernel, count)
        else:
            found.unplaced.append((kernel, count))
    for name, counts in by_op.items():
        found.calls[name] = _calls_on_gpu(counts) if tally.is_on_gpu else sum(count.events for count in counts)
    for (buffer, _), nodes in graphs.items():
        _add_graph(found, buffer, nodes, code.place(buffer, nodes) if code else None, owner)
    return found


def combined(parts: Iterable[Attribution]) -> Attribution:
    found = Attribution()
    for part in parts:
        found.calls.update(part.calls)
        for name, seconds in part.seconds.items():
            found.seconds[name] += seconds
        found.kernels |= part.kernels
        found.unplaced += part.unplaced
        found.obscured |= part.obscured
        found.undescribed |= part.undescribed
        found.misfits |= part.misfits
        found.foreign |= part.foreign
        found.fitted |= part.fitted
    return found


def place_by_name(found: Attribution, executions: Mapping[str, int], starts: int) -> None:
    """For graphs with no thunks. `executions` are those of one run, and `starts` is 0 if the runs are not known.

    A kernel is named after the first of the fusions that share it. It is that one's alone if it ran just as often.
    """
    instructions = {re.sub("[.-]", "_", name): name for name in executions}
    namesakes: dict[str, list[tuple[Kernel, Count]]] = defaultdict(list)
    for kernel, count in found.unplaced:
        if kernel.op in found.undescribed and kernel.name in instructions:
            namesakes[instructions[kernel.name]].append((kernel, count))
    events = {name: sum(count.events for _, count in kernels) for name, kernels in namesakes.items()}
    totals = {name: events[name] + found.calls[name] for name in events}
    starts = starts or min((total // executions[name] for name, total in totals.items()), default=0)
    placed = set()
    for name, kernels in namesakes.items():
        if totals[name] == executions[name] * starts:
            found.calls[name] += events[name]
            for kernel, count in kernels:
                found.add(name, kernel, count)
                placed.add(kernel)
    found.unplaced = [(kernel, count) for kernel, count in found.unplaced if kernel not in placed]
    if any(kernel.op in found.undescribed for kernel, _ in found.unplaced):
        found.obscured |= {name for name in executions if not found.calls[name]}


def _calls_on_gpu(counts: Iterable[Count]) -> int:
    """As many as launched most of the op's kernels. A library may launch some only now and then."""
    votes = Counter(count.calls for count in counts)
    return min(votes, key=lambda calls: (-votes[calls], calls))


def _add_graph(
    found: Attribution, buffer: str, nodes: Mapping[Kernel, Count], placed: Placed | None, owner: Callable[[str], str]
) -> None:
    if placed is None:
        found.undescribed.add(buffer)
        found.unplaced += nodes.items()
        return
    if placed.is_foreign:
        found.foreign[buffer] = placed.problem or ""
        return
    found.fitted.add(buffer)
    if placed.problem:
        found.misfits[buffer] = placed.problem
    for name, calls in placed.calls.items():
        found.calls[owner(name)] += calls
    for kernel, count in nodes.items():
        if kernel in placed.owners:
            found.add(owner(placed.owners[kernel]), kernel, count)
        else:
            found.unplaced.append((kernel, count))
    found.obscured |= {owner(name) for name in placed.suspects}


def count_sorts_once(found: Attribution, tally: Tally, sorts: Mapping[str, int], module: Module) -> None:
    """XLA sorts in place, and first copies each operand that lies elsewhere. Those copies have the sort's name.

    `sorts` has the number of operands of each.
    """
    for sort, operands in sorts.items():
        events = found.calls[sort]
        if events and (executions := _executions_beside(sort, tally, sorts, module)):
            events_in_one = min(max(round(events / executions), 1), operands + 1)
            found.calls[sort] = ceil(events / events_in_one)


def _executions_beside(sort: str, tally: Tally, sorts: Collection[str], module: Module) -> int:
    """How often the computation that holds a sort ran."""
    line = next((op.line for op in module.ops.named(sort)), 0)
    lines = next(range(home.start, home.stop) for home in module.functions if home.start <= line < home.stop)
    beside = {
        kernel.op: count
        for kernel, count in tally.counts.items()
        if any(op.line in lines for op in module.ops.named(kernel.op))
    }
    if votes := Counter(count.events for op, count in beside.items() if op not in sorts):
        return max(votes, key=votes.__getitem__)
    if schedule_of(module).around(sort):
        return sum(count.openings for count in beside.values())
    return tally.run_sizes.total()
