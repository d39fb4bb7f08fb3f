"""One compile, as the hints look at it. Each view is worked out when the first hint needs it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from irlens_instrument.analysis.cost.bill import Bill, bill
from irlens_instrument.analysis.cost.figures import OpCost
from irlens_instrument.analysis.cost.rates import Rates, device_of
from irlens_instrument.analysis.cost.texts import costs_in, last_with_costs
from irlens_instrument.analysis.memory.plans import Plans
from irlens_instrument.analysis.memory.usage import Pool, Usage, pools, together
from irlens_instrument.compilers.registry import compiler_of, without_glue
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import DoubtfulArtifact
from irlens_instrument.history import branches
from irlens_instrument.ir.arrays.graph import Graph, Node, by_op, graph_of
from irlens_instrument.ir.cost.blocks import counts
from irlens_instrument.ir.cost.device import Device
from irlens_instrument.ir.cost.work import Work
from irlens_instrument.ir.memory.model import HOST, Plan
from irlens_instrument.ir.traits.schedule import schedule_of
from irlens_instrument.phrases import listed

LARGE = 1 << 20
"""In bytes."""


class Program:
    def __init__(self, compile: Compile) -> None:
        self.compile = compile
        self.final = branches.final(compile)

    @cached_property
    def written(self) -> Graph | None:
        """As its author wrote it, with the arrays of all devices. None if the dump has only the compiler's result."""
        return None if _is_optimized(self.compile.frontend) else graph_of(module_of(self.compile.frontend))

    @cached_property
    def compiled(self) -> Graph | None:
        """As it runs on one device. A fusion is one op, so each array is really in memory."""
        is_far = _is_optimized(self.final) or (self.compile.status == "failed" and self.plan is not None)
        return graph_of(module_of(self.final), enters_kernels=False) if is_far else None

    @property
    def earliest(self) -> Graph | None:
        return self.written or self.compiled

    @cached_property
    def unfused(self) -> Graph | None:
        """With every op, even if the dump has only the compiler's result. That can be ten times as many."""
        return self.written or graph_of(module_of(self.compile.frontend))

    @cached_property
    def device(self) -> Device | None:
        return device_of(self.compile, Rates())

    @cached_property
    def bill(self) -> Bill:
        return bill(self.compile, last_with_costs(without_glue(self.compile))[0], self.device)

    def cost(self, node: Node) -> OpCost | None:
        """For a node of `compiled`."""
        return self._costs.get(node.op.line) if node.op else None

    def work(self, node: Node) -> Work | None:
        """For a node of `written`: what one execution of its op does."""
        return self._works.get(node.op.line) if node.op else None

    def flops(self, nodes: Iterable[Node]) -> int:
        """For nodes of `written`, in one run."""
        return sum(work.flops * node.place.nest.trips for node in by_op(nodes) if (work := self.work(node)))

    @cached_property
    def reported_memory(self) -> int | None:
        """The bytes that it reserves, where the compiler's report has them. That is quicker to read than `plan`."""
        with suppress(DoubtfulArtifact):
            return compiler_of(self.compile).allocator.reserved(self.compile, self.final)
        return None

    @property
    def about_memory(self) -> tuple[str, ...]:
        """The command for that, if it has an answer."""
        return ("memory",) if self.compiled else ("skeleton",)

    @cached_property
    def plan(self) -> Plan | None:
        """None also if the files about memory are another compile's."""
        plans = Plans(self.compile)
        with suppress(DoubtfulArtifact):
            found = plans.at() or plans.estimated()
            return found[0] if found else None
        return None

    @cached_property
    def pool(self) -> Pool | None:
        """The fullest memory of the device."""
        on_device = [pool for pool in pools(self.plan.spaces) if pool.name != HOST] if self.plan else []
        return max(on_device, key=lambda pool: pool.least, default=None)

    @cached_property
    def usage(self) -> Usage | None:
        return together(self.pool) if self.pool else None

    def advice(self, cases: Sequence[str], general: str, **words: str) -> str:
        """In the terms of the compiler's own framework, for the first of the cases that its record has."""
        fixes = compiler_of(self.compile).advice.fixes
        return next((fixes[case] for case in cases if case in fixes), general).format(**words)

    @cached_property
    def _costs(self) -> Mapping[int, OpCost]:
        return {op.line: op for op in self.bill.ops}

    @cached_property
    def _works(self) -> Mapping[int, Work]:
        blocks = counts(costs_in(self.compile.frontend).work())
        return {label.line: work for block in blocks for label, work in zip(block.labels(), block.works, strict=True)}


def _is_optimized(snapshot: Snapshot) -> bool:
    return schedule_of(module_of(snapshot)).is_fixed()


def places(sources: Iterable[str | None], most: int = 3) -> str:
    """`model.py:12, model.py:15 and 2 more`."""
    return listed(list(dict.fromkeys(os.path.basename(source) for source in sources if source)), most)
