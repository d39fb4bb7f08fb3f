"""An estimate of which arrays a module holds at each step, for when XLA has not assigned its buffers.

Instructions run in the order of the text, unless a CPU's scheduler is still to come, and
each loop's body and each branch in its caller's place. In a module that is not yet fused, an op that a later one would
absorb gets no array of its own.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from irlens_instrument.errors import InputError
from irlens_instrument.ir.hlo.diff.dataflow import Dataflow
from irlens_instrument.ir.hlo.execution.calls import callee_names
from irlens_instrument.ir.hlo.execution.flow import leaves, result_leaves
from irlens_instrument.ir.hlo.execution.origins import Path, split_operand
from irlens_instrument.ir.hlo.execution.writes import IN_PLACE
from irlens_instrument.ir.hlo.syntax.instruction import Instruction
from irlens_instrument.ir.hlo.syntax.module import Computation, HloModule
from irlens_instrument.ir.hlo.syntax.shapes import byte_size, element_at, without_layouts
from irlens_instrument.ir.memory.model import BufferKind
from irlens_instrument.ir.protocol import MAX_NESTING
from irlens_instrument.ir.structure import is_elementwise

_MOST_STEPS = 2_000_000
_MOST_FUSED_INPUTS = 32
_ALIASING = frozenset({"bitcast", "opt-barrier", "add-dependency", "domain", "async-update"})
_ANNOTATIONS = ('"Sharding"', '"xla.sdy.', '"SPMD', '"annotate_device_placement"', '"LayoutConstraint"')
_VIEWS = frozenset({"reshape", "transpose"})
_FUSIBLE = _VIEWS | {"broadcast", "iota", "slice", "dynamic-slice", "pad", "reverse", "concatenate", "bitcast-convert"}
_OVERWRITING = frozenset({"sort", "all-reduce", "all-reduce-start"})
_ABSORBING = frozenset({"reduce", "reduce-window", "gather"})
"""These take their operands' ops into their own kernel, and write their result."""
_EXPENSIVE = ("exponential", "log", "tanh", "divide", "power", "sqrt", "rsqrt", "erf", "sine", "cosine", "atan2")
"""XLA does not compute one of these again for each of its users."""


@dataclass(eq=False)
class Array:
    instruction: str
    element: Path
    shape: str
    first: int
    last: int
    kind: BufferKind = "temporary"
    may_overwrite: Sequence[Array] = ()
    """Its operands whose bytes it can take, if it is the last to read them."""
    is_updated: bool = False
    """Whether an op writes into it in place."""

    @property
    def bytes(self) -> int | None:
        return byte_size(self.shape)


@dataclass(eq=False)
class _Fused:
    """The result of an op that its users compute again from `inputs`, unless one of them needs it in memory."""

    instruction: Instruction
    inputs: Sequence[Array]
    is_view: bool
    step: int
    written: Array | None = None


_Leaf = Array | _Fused
_Value = Mapping[Path, _Leaf]


class Liveness(NamedTuple):
    schedule: Sequence[str]
    arrays: Sequence[Array]


def liveness(module: HloModule, donated: Iterable[int], *, is_for_cpu: bool) -> Liveness:
    """`donated` are the numbers of the parameters that outputs may reuse."""
    if module.entry is None:
        raise InputError(f"{module.origin}: it has no entry computation. Was the file truncated?")
    walk = _Walk(module, is_for_cpu)
    arguments = {number: walk.new_value(parameter, "argument") for number, parameter in module.entry.parameters.items()}
    outputs: dict[Array, None] = {}
    for path, leaf in walk.run(module.entry, arguments).items():
        output = walk.in_memory(leaf)
        # XLA will copy what is returned twice, or is not the program's to give away.
        is_copied = not module.is_scheduled and (output in outputs or output.kind != "temporary")
        outputs[walk.new(module.entry.root, path) if is_copied and module.entry.root else output] = None
    free = Counter(byte_size(walk.in_memory(leaf).shape) for n in donated for leaf in arguments.get(n, {}).values())
    for output in outputs:
        if output.kind == "temporary":
            output.kind, output.last = "output", len(walk.schedule)
            free[output.bytes] -= 1
            if free[output.bytes] >= 0:
                walk.drop(output)
    for array in walk.arrays:
        if array.kind in ("argument", "constant"):
            array.first, array.last = 0, len(walk.schedule)
        elif array.kind == "temporary" and is_for_cpu and not walk.is_fused:
            # A pass that is still to come has a CPU compute these in f32.
            array.shape = re.sub(r"^b?f16\[", "f32[", array.shape)
    _reuse_operands(walk.arrays)
    return Liveness(walk.schedule, [array for array in walk.arrays if array.first <= array.last])


def _reuse_operands(arrays: Iterable[Array]) -> None:
    for array in arrays:
        dying = (old for old in array.may_overwrite if old.kind == "temporary" and old.last == array.first)
        if old := next((old for old in dying if old.bytes == array.bytes and _sizes(old) == _sizes(array)), None):
            old.last -= 1


def _sizes(array: Array) -> str:
    return without_layouts(array.shape).partition("[")[2]


class _Walk:
    def __init__(self, module: HloModule, is_for_cpu: bool) -> None:
        self._module, self._is_for_cpu = module, is_for_cpu
        self.is_fused = module.is_scheduled or "kind=kLoop" in module.text or "kind=kInput" in module.text
        self._depth = 0
        self.schedule: list[str] = []
        self.arrays: dict[Array, None] = {}

    @property
    def _step(self) -> int:
        return max(len(self.schedule) - 1, 0)

    def run(self, computation: Computation, arguments: Mapping[int, _Value]) -> _Value:
        self._depth += 1
        if self._depth > MAX_NESTING or len(self.schedule) > _MOST_STEPS:
            raise InputError(f"{self._module.origin}: its calls are too deep or too many to estimate its memory.")
        values: dict[str, _Value] = {}
        users = Counter(name for instruction in computation.instructions for name in set(instruction.operands))
        # For a CPU, XLA starts each op as early as it can, so that threads have work.
        is_eager = self._is_for_cpu and not self._module.is_scheduled
        for instruction in _breadth_first(computation) if is_eager else computation.instructions:
            self.schedule.append(instruction.name)
            operands = [_below(values.get(name, {}), path) for name, path in map(split_operand, instruction.operands)]
            if instruction.opcode == "parameter":
                values[instruction.name] = arguments.get(instruction.number, {})
            else:
                values[instruction.name] = self._result(instruction, operands, users[instruction.name])
        self._depth -= 1
        return values.get(computation.root.name, {}) if computation.root else {}

    def new_value(self, instruction: Instruction, kind: BufferKind = "temporary") -> dict[Path, Array]:
        return {path: self.new(instruction, path, kind) for path in leaves(instruction.shape)}

    def in_memory(self, leaf: _Leaf) -> Array:
        if isinstance(leaf, Array):
            return leaf
        if leaf.is_view:
            return leaf.inputs[0]
        if leaf.written is None:
            leaf.written = self.new(leaf.instruction, ())
            leaf.written.first, leaf.written.may_overwrite = leaf.step, leaf.inputs
            for array in leaf.inputs:
                array.last = max(array.last, leaf.step)
        return leaf.written

    def drop(self, array: Array) -> None:
        """It is written into the bytes of another."""
        self.arrays.pop(array, None)

    def _result(self, instruction: Instruction, operands: Sequence[_Value], users: int) -> _Value:
        opcode, first = instruction.opcode, operands[0] if operands else {}
        if opcode == "constant":
            return self.new_value(instruction, "constant")
        if opcode == "tuple":
            return {(slot, *path): leaf for slot, value in enumerate(operands) for path, leaf in value.items()}
        if opcode == "get-tuple-element":
            return _below(first, tuple(instruction.numbers("index")))
        if opcode in _ALIASING or instruction.attributes.get("custom_call_target", "").startswith(_ANNOTATIONS):
            return first
        callees = list(filter(None, map(self._module.callee, callee_names(instruction))))
        if opcode == "call" and callees:
            return self.run(callees[0], dict(enumerate(operands)))
        if opcode == "while" and len(callees) == 2:
            return self._loop(instruction, first, *callees)
        if opcode == "conditional":
            return self._branches(instruction, operands, callees)
        if not self.is_fused and (fused := self._fused(instruction, operands, users)):
            return {(): fused}
        return self._computed(instruction, operands)

    def _fused(self, instruction: Instruction, operands: Sequence[_Value], users: int) -> _Leaf | None:
        opcode = instruction.opcode
        if not (opcode in _FUSIBLE or is_elementwise(opcode)):
            return None
        given = [leaf for value in operands for leaf in value.values()]
        inputs = _inputs(given)
        is_view = opcode in _VIEWS and len(given) == 1 and (isinstance(given[0], Array) or given[0].is_view)
        fused = _Fused(instruction, inputs, is_view, self._step)
        is_shared = users > 1 and opcode.startswith(_EXPENSIVE)
        return self.in_memory(fused) if is_shared or len(inputs) > _MOST_FUSED_INPUTS else fused

    def _computed(self, instruction: Instruction, operands: Sequence[_Value]) -> _Value:
        opcode = instruction.opcode
        given = [leaf for value in operands for leaf in value.values()]
        written = [] if opcode in _ABSORBING else given[:1] if opcode == "dynamic-update-slice" else given
        for leaf in written:
            self.in_memory(leaf)
        inputs = self._read(_inputs(given))
        if opcode.endswith("-done") and not instruction.shape.startswith("(("):
            return _finished(instruction, operands[0] if operands else {})
        updated = self._updated(instruction, inputs)
        held = inputs if opcode.endswith("-start") else ()
        value: dict[Path, _Leaf] = {(_HELD, slot): array for slot, array in enumerate(held)}
        for path in result_leaves(instruction):
            shape = without_layouts(element_at(instruction.shape, path))
            if target := next((array for array in updated if without_layouts(array.shape) == shape), None):
                updated.remove(target)
                target.is_updated, value[path] = True, target
            else:
                value[path] = array = self.new(instruction, path)
                array.may_overwrite = inputs if self._is_elementwise(instruction) else ()
        return value

    def _updated(self, instruction: Instruction, inputs: Sequence[Array]) -> list[Array]:
        """The operands that may be updated in place. Until copies are inserted, an argument stands for its copy."""
        ops = [instruction]
        for op in ops:
            ops += (inner for fused in self._module.callees(op, ("calls",)) for inner in fused.instructions)
            if op.opcode in IN_PLACE or "output_to_operand_aliasing" in op.attributes or len(ops) > _MOST_STEPS:
                return [array for array in inputs if array.kind == "temporary" or self._module.is_scheduled]
        return []

    def _is_elementwise(self, instruction: Instruction) -> bool:
        if instruction.opcode != "fusion":
            return is_elementwise(instruction.opcode) or instruction.opcode in _OVERWRITING
        fused = self._module.callees(instruction, ("calls",))
        mixes = any(computation.holds(word) for computation in fused for word in (" transpose(", " copy(", " dot("))
        return instruction.attributes.get("kind") == "kLoop" and not mixes

    def _loop(self, loop: Instruction, given: _Value, condition: Computation, body: Computation) -> _Value:
        """The state has arrays of its own, except for the elements that the body only hands on."""
        initial = {path: self.in_memory(leaf) for path, leaf in given.items()}
        self._read(initial.values())
        state = self.new_value(loop)
        self.run(condition, {0: state})
        following = self._written_into(state, body, {0: state})
        result: dict[Path, Array] = {}
        for path, array in state.items():
            if path in initial and following.get(path) is array and not array.is_updated:
                self.drop(array)
                result[path] = initial[path]
            else:
                array.may_overwrite = [initial[path]] if path in initial else ()
                result[path] = array
        self._read(result.values())
        return result

    def _branches(self, conditional: Instruction, operands: Sequence[_Value], callees: Sequence[Computation]) -> _Value:
        given = [{path: self.in_memory(leaf) for path, leaf in value.items()} for value in operands]
        result = self.new_value(conditional)
        for branch, argument in zip(callees, given[1:], strict=False):
            self._written_into(result, branch, {0: argument})
        self._read([*result.values(), *(array for value in given for array in value.values())])
        return result

    def _written_into(
        self, result: Mapping[Path, Array], callee: Computation, arguments: Mapping[int, _Value]
    ) -> dict[Path, Array]:
        """Run a computation that writes its result straight into its caller's."""
        start = len(self.schedule)
        given = {path: self.in_memory(leaf) for path, leaf in self.run(callee, arguments).items()}
        for path, array in given.items():
            if path in result and array.kind == "temporary" and array.first >= start:
                self.drop(array)
        return given

    def new(self, instruction: Instruction, path: Path, kind: BufferKind = "temporary") -> Array:
        array = Array(instruction.name, path, element_at(instruction.shape, path), self._step, self._step, kind)
        self.arrays[array] = None
        return array

    def _read(self, arrays: Iterable[Array]) -> list[Array]:
        read = list(arrays)
        for array in read:
            array.last = max(array.last, self._step)
        return read


_HELD = -1
"""In the value of an asynchronous start, the place of its operands, which live until it is done."""


def _breadth_first(computation: Computation) -> list[Instruction]:
    graph = Dataflow(computation)
    return [graph.instructions[position] for position in graph.breadth_first]


def _finished(done: Instruction, started: _Value) -> _Value:
    results = [leaf for path, leaf in started.items() if path[:1] != (_HELD,)]
    return dict(zip(leaves(done.shape), results, strict=False))


def _inputs(given: Iterable[_Leaf]) -> list[Array]:
    """The arrays from which these are read or computed."""
    arrays: dict[Array, None] = {}
    for leaf in given:
        if isinstance(leaf, Array):
            arrays[leaf] = None
        else:
            arrays |= dict.fromkeys([leaf.written] if leaf.written else leaf.inputs)
    return list(arrays)


def _below(value: _Value, prefix: Path) -> _Value:
    if not prefix:
        return value
    return {path[len(prefix) :]: leaf for path, leaf in value.items() if path[: len(prefix)] == prefix}
