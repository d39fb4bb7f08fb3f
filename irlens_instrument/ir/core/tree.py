"""The skeleton of a module: its functions, loops, branches, allocations, collectives and work."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irlens_instrument.errors import InputError
from irlens_instrument.ir.core.op import Group, Op, Step
from irlens_instrument.ir.core.ops import Ops
from irlens_instrument.ir.protocol import MAX_NESTING
from irlens_instrument.ir.structure import REGION, Node

_NOT_DRAWN = ("loop", "while", "branch", "once", "terminator", "free", "global")
"""Those with regions are drawn as what is in them."""


class TreeBuilder:
    def __init__(self, ops: Ops) -> None:
        self._ops = ops
        self._built: dict[str, Node] = {}
        self._depth = 0

    def roots(self) -> Iterator[Node]:
        if loose := self._nodes(self._ops.loose_steps, None):
            yield Node("function", "ENTRY", "module", "ENTRY module:", loose[0].line, children=loose)
        for function in filter(None, map(self._ops.function, self._ops.calls.roots)):
            yield self._function(function)._replace(op="ENTRY", label=f"ENTRY @{function.name}:")

    def _function(self, function: Op) -> Node:
        name, line = function.name, function.line
        if name not in self._built:
            steps = self._ops.steps[function]
            is_recursive = name in self._ops.calls.recursive
            children = self._nodes([Group("unknown", "recursion", line, steps)] if is_recursive else steps, name)
            self._built[name] = Node("function", "", name, f"@{name}:", line, children=children)
        return self._built[name]

    def _nodes(self, steps: Sequence[Step], caller: str | None) -> tuple[Node, ...]:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise InputError(f"{self._ops.origin}: calls and regions nest more than {MAX_NESTING} deep.")
        nodes: list[Node] = []
        for step in steps:
            if isinstance(step, Group):
                nodes += self._group(step, caller)
            elif step.role == "call":
                nodes += self._entered(step.callees, caller) or [step.node()]
            elif step.role == "free":
                nodes += (_unknown(step.opcode, step.line, (node,)) for node in self._entered(step.mentions, caller))
            elif step.role not in _NOT_DRAWN:
                nodes.append(step.node())
        self._depth -= 1
        return tuple(nodes)

    def _entered(self, names: Sequence[str], caller: str | None) -> list[Node]:
        cycles = self._ops.calls.cycles
        onward = (name for name in names if caller not in (None, name) and (caller, name) not in cycles)
        functions = filter(None, map(self._ops.function, onward))
        return [self._function(function) for function in functions if function.regions]

    def _group(self, group: Group, caller: str | None) -> Sequence[Node]:
        kind, name, line = group.kind, group.name, group.line
        # As in HLO, the op stands for its combiner.
        children = () if kind in ("combiner", "dead") else self._nodes(group.steps, caller)
        if kind == "loop":
            if condition := self._nodes(group.condition, caller):
                test = Node("function", "", "cond", "cond:", line, children=condition, is_condition=True)
                children = (test, *children)
            return [Node("loop", "while", name, line=line, trips=group.trips, children=children)]
        if kind == "unknown" and children:
            return [_unknown(name, line, children)]
        if kind == "warps" and children:
            label = f"warps of {name}:  # at the same time as the others"
            return [Node("scope", "warps", name, label, line, children=children)]
        if kind in ("if", "elif", "else"):
            return [Node("branch", kind, name, line=line, children=children)]
        return [node._replace(op=f"{node.op}-start", blocking=False) if node.blocking else node for node in children]


def _unknown(name: str, line: int, children: tuple[Node, ...]) -> Node:
    return Node("loop", REGION, name, f"{name}:  # runs an unknown number of times", line, children=children)
