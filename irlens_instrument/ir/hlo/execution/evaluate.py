"""Partial evaluation of the integers that steer a program: loop counters and slice offsets."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.hlo.execution import arithmetic
from irlens_instrument.ir.hlo.execution.values import (
    MAX_ELEMENTS,
    Array,
    Comparison,
    Symbol,
    Unknown,
    Value,
    element_at,
    limits,
)
from irlens_instrument.ir.hlo.syntax import shapes
from irlens_instrument.ir.hlo.syntax.instruction import Instruction, integers
from irlens_instrument.ir.hlo.syntax.module import Computation
from irlens_instrument.ir.protocol import MAX_NESTING

_MAX_WORK = 500_000
_MOST_REDUCED = 16
"""Enough for a test that an index is within bounds in every dimension."""
_IDENTITIES = frozenset({"copy", "opt-barrier", "add-dependency", "domain"})
_INTO_SHARD_MAP = frozenset({'"xla.sdy.GlobalToLocalShape"', '"SPMDFullToShardShape"'})
_MIRRORED = {"LT": "GT", "LE": "GE", "GT": "LT", "GE": "LE", "EQ": "EQ", "NE": "NE"}
_DATA = Unknown("it depends on data")
_VARYING = Unknown("it changes from trip to trip")


class Evaluator:
    """Evaluates on one partition, or on none in particular. It gives up after a fixed amount of work."""

    def __init__(self, partition: int | None = None) -> None:
        self.partition = partition
        self.work = 0
        self._depth = 0
        self._results: dict[tuple[Computation, tuple[Value, ...]], Value] = {}

    def call(self, computation: Computation, arguments: tuple[Value, ...]) -> Value:
        """The value of a computation's root."""
        key = computation, arguments
        if key not in self._results:
            if computation.root is None or self._depth >= MAX_NESTING:
                return Unknown(f"%{computation.name} cannot be evaluated")
            self._depth += 1
            try:
                self._results[key] = Frame(self, computation, arguments).value(computation.root.name)
            finally:
                self._depth -= 1
        return self._results[key]

    def steady_state(self, loop: Instruction, body: Computation, initial: Value, *, symbolic: bool) -> Value:
        """A loop's state: `initial` where the body passes it on unchanged, elsewhere a symbol or unknown."""
        symbols = _symbols(loop.shape)
        return _unchanged(symbols, self.call(body, (symbols,)), initial, None if symbolic else _VARYING)


class Frame:
    """One run of a computation on given arguments. An argument that is left out is unknown."""

    def __init__(self, evaluator: Evaluator, computation: Computation, arguments: Sequence[Value] = ()) -> None:
        self.evaluator = evaluator
        self.computation = computation
        self.arguments = arguments
        self._values: dict[str, Value] = {}

    def value(self, name: str) -> Value:
        """The value of an operand. A chain of operands can be longer than Python's stack is deep."""
        values, pending, opened = self._values, [name], set()
        while pending:
            top = pending[-1]
            if top not in values:
                instruction = self.computation.operand(top)
                if instruction is None or self.evaluator.work > _MAX_WORK:
                    values[top] = Unknown(f"%{top} is not defined" if instruction is None else "it is too large")
                elif not _may_steer(instruction.shape):
                    values[top] = _DATA
                elif top not in opened:
                    opened.add(top)
                    pending += (operand for operand in instruction.operands if operand not in opened)
                    continue
                else:
                    self.evaluator.work += 1
                    values[top] = self._apply(instruction, [values.get(o, _DATA) for o in instruction.operands])
            pending.pop()
        return values[name]

    def loop_state(self, loop: Instruction, body: Computation) -> Value:
        """What is known of a loop's state on every trip, and after the last."""
        initial = self.value(loop.operands[0]) if loop.operands else _DATA
        return self.evaluator.steady_state(loop, body, initial, symbolic=False)

    def _apply(self, instruction: Instruction, operands: list[Value]) -> Value:
        opcode, first = instruction.opcode, operands[0] if operands else _DATA
        callees = self.computation.module.callees(instruction, ("calls", "to_apply", "body"))
        match opcode:
            case "parameter":
                given = element_at(tuple(self.arguments), tuple(integers(instruction.arguments)))
                return given if self.arguments else Unknown(f"it depends on the parameter %{instruction.name}")
            case "tuple":
                return tuple(operands)
            case "get-tuple-element":
                return element_at(first, tuple(instruction.numbers("index")))
            case _ if opcode in _IDENTITIES or instruction.attributes.get("custom_call_target") == '"Sharding"':
                return first
            case "custom-call" if instruction.attributes.get("custom_call_target") in _INTO_SHARD_MAP:
                local = shapes.elements(instruction.shape)
                return _if_whole(first, instruction.shape) if local is None else tuple(map(_if_whole, operands, local))
            case "fusion" | "call" if callees:
                return self.evaluator.call(callees[0], tuple(operands))
            case "async-start" | "fusion-start" | "call-start" if callees:
                return tuple(operands), self.evaluator.call(callees[0], tuple(operands))
            case "copy-start":
                return first, first
            case "async-done" | "fusion-done" | "call-done" | "copy-done":
                return element_at(first, (1,))
            case "while" if callees:
                return self.evaluator.steady_state(instruction, callees[0], first, symbolic=False)
        shape = shapes.array(instruction.shape)
        if shape is None or shape.dimensions is None:
            return Unknown(f"%{instruction.name} is a {opcode}, which is not evaluated")
        return self._apply_to_arrays(instruction, shape, shape.dimensions, operands)

    def _apply_to_arrays(
        self, instruction: Instruction, shape: ArrayType, dimensions: tuple[int, ...], operands: list[Value]
    ) -> Value:
        self.evaluator.work += (shape.size or 0) // 64
        match instruction.opcode, operands:
            case "constant", _:
                return arithmetic.literal(instruction, shape.element, dimensions)
            case "partition-id", _ if self.evaluator.partition is not None:
                return Array(shape.element, (), (self.evaluator.partition,))
            case "replica-id", _ if self.evaluator.partition is not None and self._has_one_replica():
                return Array(shape.element, (), (0,))
            case "bitcast", [Array() as array] if self._is_reshape(instruction, shape):
                return Array(shape.element, dimensions, array.values)
            case "reduce", [Array() as array, Array() as initial] if not dimensions:
                return self._reduced(instruction, array, initial)
        if unknown := next((operand for operand in operands if isinstance(operand, Unknown)), None):
            return unknown
        arrays = [operand for operand in operands if isinstance(operand, Array)]
        if len(arrays) == len(operands):
            return arithmetic.apply(instruction, shape.element, dimensions, arrays)
        return self._apply_to_symbol(instruction, shape, operands) if shape.size == 1 else _DATA

    def _reduced(self, instruction: Instruction, array: Array, total: Value) -> Value:
        reducers = self.computation.module.callees(instruction, ("to_apply",))
        if not reducers or len(array.values) > _MOST_REDUCED:
            return Unknown(f"%{instruction.name} is a reduce, which is not evaluated")
        for each in array.values:
            total = self.evaluator.call(reducers[0], (total, Array(array.element, (), (each,))))
        return total

    def _apply_to_symbol(self, instruction: Instruction, shape: ArrayType, operands: list[Value]) -> Value:
        direction = instruction.attributes.get("direction", "")
        match instruction.opcode, operands:
            case "reshape" | "bitcast" | "broadcast" | "convert", [Symbol() | Comparison() as same]:
                return same if self._widens(instruction, shape) else _DATA
            case "add", [Symbol(path, offset), Array(values=[step])] | [Array(values=[step]), Symbol(path, offset)]:
                return Symbol(path, offset + step)
            case "subtract", [Symbol(path, offset), Array(values=[step])]:
                return Symbol(path, offset - step)
            case "compare", [Symbol() as symbol, Array(values=[bound])] if direction in _MIRRORED:
                return Comparison(symbol, direction, bound)
            case "compare", [Array(values=[bound]), Symbol() as symbol] if direction in _MIRRORED:
                return Comparison(symbol, _MIRRORED[direction], bound)
        return _DATA

    def _has_one_replica(self) -> bool:
        return self.computation.module.count("replica_count") == 1

    def _operand_shape(self, instruction: Instruction) -> ArrayType | None:
        return shapes.array(self.computation.shape_of(instruction.operands[0]))

    def _widens(self, instruction: Instruction, shape: ArrayType) -> bool:
        """Whether every value of the operand's type survives."""
        source = self._operand_shape(instruction)
        old, new = source and limits(source.element), limits(shape.element)
        return bool(old and new and new.start <= old.start and old.stop <= new.stop)

    def _is_reshape(self, bitcast: Instruction, shape: ArrayType) -> bool:
        source = self._operand_shape(bitcast)
        return bool(
            source
            and (source.element, source.size) == (shape.element, shape.size)
            and shapes.is_row_major(source)
            and shapes.is_row_major(shape)
        )


@lru_cache(maxsize=4096)
def _may_steer(result: str) -> bool:
    """Whether the result can hold a small integer. The operands of other instructions are never looked at."""
    shape = shapes.array(result)
    if shape is None:
        return True
    return limits(shape.element) is not None and shape.size is not None and shape.size <= MAX_ELEMENTS


def _if_whole(value: Value, local_shape: str) -> Value:
    """An array that enters a `shard_map` with its shape unchanged is replicated. Any other is cut up."""
    shape = shapes.array(local_shape)
    is_whole = isinstance(value, Array) and shape is not None and shape.dimensions == value.dimensions
    return value if is_whole or isinstance(value, Unknown) else _DATA


def _symbols(shape: str, path: tuple[int, ...] = ()) -> Value:
    elements = shapes.elements(shape) if len(path) < MAX_NESTING else None
    if elements is None:
        return Symbol(path)
    return tuple(_symbols(element, (*path, index)) for index, element in enumerate(elements))


def _unchanged(symbols: Value, result: Value, initial: Value, varying: Value | None) -> Value:
    if isinstance(symbols, tuple):
        return tuple(
            _unchanged(symbol, element_at(result, (index,)), element_at(initial, (index,)), varying)
            for index, symbol in enumerate(symbols)
        )
    return initial if symbols == result else varying or symbols
