"""What differs between the partitions of an SPMD program: their groups, and the blocks that they slice."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from itertools import takewhile

from irlens_instrument.ir.hlo.diff.dataflow import canonical_form
from irlens_instrument.ir.hlo.execution import flow
from irlens_instrument.ir.hlo.execution.calls import arguments_of
from irlens_instrument.ir.hlo.execution.evaluate import Evaluator, Frame
from irlens_instrument.ir.hlo.execution.flow import Ref, Use
from irlens_instrument.ir.hlo.execution.scopes import Scope
from irlens_instrument.ir.hlo.execution.values import Array, Unknown
from irlens_instrument.ir.hlo.spmd import groups
from irlens_instrument.ir.hlo.syntax import shapes
from irlens_instrument.ir.hlo.syntax.instruction import Instruction
from irlens_instrument.ir.hlo.syntax.module import HloModule

_LARGEST_FORMULA = 100
_MOST_TRIPS = 20_000


class Unproven(Exception):
    """A condition that does not hold, or that cannot be shown to. The message says which."""

    def __init__(self, reason: str, *, elided: bool = False) -> None:
        super().__init__(reason)
        self.elided = elided
        """Whether a constant that the printer left out stands in the way."""


class Partitions:
    def __init__(self, module: HloModule, count: int | None = None) -> None:
        """`count` is for a module whose header does not give it."""
        self.count = count or module.count("num_partitions")
        self._replicas = module.count("replica_count")
        self._frames: dict[tuple[Scope, int | None], Frame] = {}
        self._known_offsets: dict[Hashable, list[int]] = {}

    def groups(self, collective: Instruction) -> groups.Groups:
        """The partitions that take part together: equally many in each group, and each in exactly one."""
        if collective.attributes.get("use_global_device_ids") != "true":
            raise Unproven("it does not have use_global_device_ids=true")
        if self._replicas != 1:
            raise Unproven(f"the module has {self._replicas} replicas, not one")
        if not 1 < self.count <= groups.MAX_DEVICES:
            raise Unproven("the HloModule line does not give more than one partition, as num_partitions=8 would")
        found = groups.expand(collective.attributes.get("replica_groups", "{}"))
        if found is None:
            raise Unproven("its replica groups cannot be read")
        found = found or (tuple(range(self.count)),)
        if sorted(each for group in found for each in group) != list(range(self.count)):
            raise Unproven(f"its replica groups do not hold each of the {self.count} partitions once")
        if len({len(group) for group in found}) != 1:
            raise Unproven("its replica groups differ in size")
        if len(found[0]) == 1:
            raise Unproven("each of its groups is a single partition")
        return found

    def blocks(self, use: Use, axis: int, parts: int) -> list[int]:
        """Which of `parts` equal blocks along `axis` a dynamic-slice takes, on each partition."""
        name = use.instruction.name
        whole, part = dimensions(use.operand.shape), dimensions(use.instruction.shape)
        if cut_axes(use) != [axis]:
            raise Unproven(f"%{name} does not slice along dimension {axis} alone")
        if part[axis] * parts != whole[axis] or not part[axis]:
            raise Unproven(f"%{name} takes {part[axis]} of {whole[axis]}, which is not one part in {parts}")
        blocks = []
        for partition, start in enumerate(self.offsets(use, axis)):
            offset = min(max(start, 0), whole[axis] - part[axis])
            if offset % part[axis]:
                raise Unproven(f"on partition {partition}, %{name} starts at {offset} and straddles two shards")
            blocks.append(offset // part[axis])
        return blocks

    def offsets(self, use: Use, axis: int) -> list[int]:
        """On each partition. Every layer of a model has a copy of the same few formulas, and one is evaluated."""
        if len(use.instruction.operands) != 1 + len(dimensions(use.operand.shape)):
            raise Unproven(f"%{use.instruction.name} does not have one offset for each dimension")
        scope, operand = use.operand.scope, use.instruction.operands[1 + axis]
        formula = _formula(flow.operand(scope, operand), iter(range(_LARGEST_FORMULA)))
        if formula not in self._known_offsets:
            offsets = []
            for partition in range(self.count):
                frame = self._frame(scope, partition)
                frame.evaluator.work = 0
                value = frame.value(operand)
                if not isinstance(value, Array) or value.scalar is None:
                    why = value if isinstance(value, Unknown) else Unknown("it is not a number")
                    raise Unproven(f"the offset of %{use.instruction.name} is unknown: {why.reason}", elided=why.elided)
                offsets.append(value.scalar)
            self._known_offsets[formula] = offsets
        return self._known_offsets[formula]

    def by_trip(self, scope: Scope, operand: str) -> Iterator[int]:
        """A number in a loop's body on each trip, if that is the same on every partition."""
        body = scope.loop()
        if not (body and body.parent and body.call and body.call.trips and body.call.trips <= _MOST_TRIPS):
            raise Unproven(f"its loop is not known to have at most {_MOST_TRIPS} trips")
        outer = self._frame(body.parent, None)
        state = outer.value(next(iter(body.call.instruction.operands), ""))
        inner = list(takewhile(lambda around: around is not body, scope.outwards()))
        for _ in range(body.call.trips):
            frame = whole = Frame(Evaluator(), body.computation, [state])
            for callee in reversed(inner):
                frame = _entered(frame, callee)
            value = frame.value(operand)
            if not isinstance(value, Array) or value.scalar is None:
                raise Unproven(f"%{operand} depends on data or on the device")
            yield value.scalar
            state = whole.value(body.computation.root.name) if body.computation.root else state

    def _frame(self, scope: Scope, partition: int | None) -> Frame:
        if (scope, partition) not in self._frames:
            if scope.parent is None:
                frame = Frame(Evaluator(partition), scope.computation)
            else:
                outer = self._frame(scope.parent, partition)
                outer.evaluator.work = 0
                frame = _entered(outer, scope)
            self._frames[scope, partition] = frame
        return self._frames[scope, partition]


def dimensions(shape: str) -> tuple[int, ...]:
    array = shapes.array(shape)
    if array is None or array.dimensions is None or "<=" in shape:
        raise Unproven(f"{shape or 'an operand'} is not an array of a fixed shape")
    return array.dimensions


def cut_axes(use: Use) -> list[int]:
    """The dimensions of which a slice takes only a part. In the others any offset is clamped to zero."""
    whole, part = dimensions(use.operand.shape), dimensions(use.instruction.shape)
    return [axis for axis in range(len(whole)) if len(part) != len(whole) or part[axis] != whole[axis]]


def _formula(value: Ref, allowance: Iterator[int]) -> Hashable:
    """Equal for values that are computed alike, whatever their names. A part that is not looked into equals itself."""
    origin = flow.definition(value)
    instruction = origin.instruction
    if instruction is None or instruction.opcode == "parameter" or next(allowance, None) is None:
        return value.shape, origin
    key, _, callees = canonical_form(instruction)
    if callees:
        return value.shape, origin
    operands = [_formula(flow.operand(origin.scope, name), allowance) for name in instruction.operands]
    return value.shape, origin.path, key, *operands


def _entered(outer: Frame, scope: Scope) -> Frame:
    callees = [sibling.computation for sibling in scope.siblings]
    given = arguments_of(outer, scope.caller, callees)[scope.siblings.index(scope)] if scope.caller else ()
    return Frame(outer.evaluator, scope.computation, given)
