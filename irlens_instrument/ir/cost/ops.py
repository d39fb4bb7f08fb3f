"""The work of any language's ops, by their roles: what is in loops, in branches and in the functions that it calls."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from irlens_instrument.ir.core.op import Group, Op, Step
from irlens_instrument.ir.core.ops import Ops
from irlens_instrument.ir.cost.blocks import Block, Branches, Label, Repeat
from irlens_instrument.ir.cost.rules import work_of
from irlens_instrument.ir.cost.work import Operation, Work, merged, unknown
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.structure import base_opcode, tests
from irlens_instrument.ir.traits.cost import Costs

_WITHOUT_WORK = ("function", "loop", "while", "branch", "once", "global", "allocation", "terminator", "free")


class OpCosts(Costs):
    """A language's subclass says what one op does."""

    def __init__(self, ops: Ops) -> None:
        self.ops = ops
        self._functions: dict[str, Block] = {}

    def work(self) -> Block:
        roots = [self.block(self.ops.loose_steps), *map(self._function, self.ops.calls.roots)]
        return Block(inner=[Repeat(root, 1, Label("", 0, None)) for root in roots])

    def entries(self) -> Sequence[str]:
        return self.ops.calls.roots

    def of(self, op: Op) -> Work | None:
        """By the rule for the op of HLO that has its name."""
        found = self.ops.flow.inputs(op)
        operands = [array for one in found if one for array in one.op.types[one.number : one.number + 1]]
        if len(operands) < len(found) or not op.types or op.role == "matmul":
            return unknown(op.opcode)
        return work_of(Operation(base_opcode(op.opcode), operands, op.types, {}, self.combiners(op)))

    def combiners(self, op: Op) -> list[Work]:
        return [merged(list(filter(None, map(self._own_work, region))), 0) for region in op.regions]

    def block(self, steps: Iterable[Step]) -> Block:
        ops: list[Op] = []
        works: list[Work] = []
        inner: list[Repeat | Branches] = []
        owner: Op | None = None
        for step in steps:
            if isinstance(step, Group):
                self._add_group(inner, step, owner)
                continue
            owner = step
            if callees := [name for name in step.callees if (own := self.ops.function(name)) and own.regions]:
                inner += (Repeat(self._function(name), 1, _label(step)) for name in callees)
            elif work := self._own_work(step):
                ops.append(step)
                works.append(work)
        return Block(works, lambda: map(_label, ops), inner)

    def _own_work(self, op: Op) -> Work | None:
        return None if op.role in _WITHOUT_WORK else self.of(op)

    def _add_group(self, inner: list[Repeat | Branches], group: Group, owner: Op | None) -> None:
        if group.kind in ("combiner", "dead"):
            return
        label = Label(group.name, group.line, owner.source if owner and owner.line == group.line else None)
        block = self.block(group.steps)
        if group.kind in ("elif", "else") and inner and isinstance(inner[-1], Branches):
            inner[-1] = inner[-1]._replace(blocks=[*inner[-1].blocks, block], has_else=group.kind == "else")
        elif group.kind in ("if", "elif", "else"):
            inner.append(Branches([block], label._replace(name=owner.name if owner else ""), has_else=False))
        else:
            nest = group.nest
            inner.append(Repeat(block, nest.trips if nest.exact else None, label))
            inner += [Repeat(self.block(group.condition), tests(group.trips), label)] if group.condition else []

    def _function(self, name: str) -> Block:
        if name not in self._functions and (function := self.ops.function(name)):
            self._functions[name] = Block([unknown(f"a recursive call of {name}")], lambda: [_label(function)])
            self._functions[name] = self.block(self.ops.steps[function])
        return self._functions[name]


def costs_of(module: Module) -> Costs | None:
    """None for a text that is not parsed."""
    return module.get(Costs) or (OpCosts(module.ops) if module.ops.are_known else None)


def _label(op: Op) -> Label:
    return Label(op.name, op.line, op.source)
