"""What made a value of a scheduled module, in the user's terms: a copy, a gathered weight, a stacked residual."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from irlens_instrument.ir.hlo.disguises import PRODUCTS, is_workspace, library_call, true_opcode
from irlens_instrument.ir.hlo.execution import trips
from irlens_instrument.ir.hlo.execution.origins import origin
from irlens_instrument.ir.hlo.syntax.instruction import Instruction, integers
from irlens_instrument.ir.hlo.syntax.module import Computation, HloModule
from irlens_instrument.ir.hlo.syntax.shapes import array
from irlens_instrument.ir.structure import COLLECTIVES, base_opcode

_MOST_STEPS = 64
# Each gives its first operand's data, or a part of it, in another form.
_RESHAPING = frozenset({"bitcast", "reshape", "get-tuple-element", "opt-barrier"})
_COPYING = _RESHAPING | {"copy", "copy-start", "copy-done", "transpose"}
_MOVING = _COPYING | {"convert", "slice", "dynamic-slice"}
_SCALING = _COPYING | {"convert", "multiply", "divide", "add", "subtract", "negate"}
_STACKED = ", stacked by a loop"
_BACKWARD = "transpose(jvp("


class Provenance(NamedTuple):
    made_by: str
    source: str | None
    op_name: str | None
    line: int
    """From 0."""


class _At(NamedTuple):
    """An instruction, or an element of its tuple."""

    computation: Computation
    instruction: Instruction
    element: tuple[int, ...] = ()
    fusion: _At | None = None
    """The instruction through which its computation was entered."""


class Provenances:
    """`ranges` are XLA's live ranges, in steps of `schedule`, by a value's instruction and element."""

    def __init__(
        self, module: HloModule, schedule: Sequence[str], ranges: Mapping[tuple[str, str], tuple[int, int]]
    ) -> None:
        self._module, self._schedule, self._ranges = module, schedule, ranges
        programs = _programs(module)
        self._homes = {name: program for program in programs for name in program.positions}
        self._loops, self._calls = _callers(programs, "while"), _callers(programs, "call")

    def of(self, name: str, element: str) -> Provenance | None:
        """None if the module has no such instruction."""
        start = self._find(name, tuple(integers(element)) if element else ())
        if start is None:
            return None
        maker = self._maker(start)
        # A fusion that computes nothing still writes a buffer of its own.
        is_moved = start.instruction.opcode == "fusion" and not _is_within(maker, start)
        made_by, witness = self._as_copy_of(maker) if is_moved else self._describe(maker)
        # A loop's metadata, or that of a fusion with several results, says little about one value.
        order = (witness, maker, maker.fusion, start) if element or witness else (start, maker, maker.fusion)
        places = [each for each in order if each]
        op_name = next(filter(None, (each.instruction.metadata.get("op_name") for each in places)), None)
        source = next(filter(None, map(self._source, places)), None) or self._nearby_source(maker)
        if op_name and "jvp(" in op_name and _BACKWARD not in op_name:
            if made_by.endswith(_STACKED) and self._is_read_in_backward(*self._loop_result(start, maker)):
                # Only a scan can be differentiated in reverse.
                made_by = f"residual of {made_by.removesuffix(_STACKED)}, stacked by a scan"
            elif self._is_read_in_backward(name, element):
                made_by += ", kept for the backward pass"
        return Provenance(made_by, source, op_name, self.line_of(name) or 0)

    def line_of(self, name: str) -> int | None:
        computation = self._homes.get(name)
        return computation.first_lines[computation.positions[name]] if computation else None

    def _loop_result(self, start: _At, maker: _At) -> tuple[str, str]:
        """The value that a stacked buffer is once its loop has ended."""
        update = _outermost(maker)
        loop, root = self._loops.get(update.computation), update.computation.root
        if loop is None or root is None or start.instruction.opcode == "while":
            return start.instruction.name, ",".join(map(str, start.element))
        if start.instruction.opcode == "parameter":
            return loop.instruction.name, ",".join(map(str, start.element))
        name = start.instruction.name
        return loop.instruction.name, str(root.operands.index(name)) if name in root.operands else ""

    def _is_read_in_backward(self, name: str, element: str) -> bool:
        _, last = self._ranges.get((name, element), (0, len(self._schedule)))
        at = self._find(self._schedule[last]) if last < len(self._schedule) else None
        if at is None:
            return False
        # What a loop reads in every trip is live until the loop, or its body, ends.
        loop = at if at.instruction.opcode == "while" else self._loops.get(at.computation)
        if loop and self._homes.get(name) not in (bodies := self._module.callees(loop.instruction)):
            return any(body.holds(_BACKWARD) for body in bodies)
        return _BACKWARD in at.instruction.metadata.get("op_name", "")

    def _describe(self, maker: _At) -> tuple[str, _At | None]:
        """The words, and an instruction that knows the user's line better than `maker` does."""
        instruction = maker.instruction
        opcode = base_opcode(instruction.opcode).removesuffix("-done")
        if opcode == "parameter":
            is_tuple = instruction.shape.startswith("(") and not maker.element
            return "argument" if self._argument(maker) else "tuple" if is_tuple else "parameter", None
        if maker.element and is_workspace(instruction, maker.element[0]):
            return f"workspace of {true_opcode(instruction)}", None
        if opcode == "custom-call" and not library_call(instruction):
            return f"custom-call {instruction.target}".strip(), None
        if opcode == "dynamic-update-slice" and (update := self._operand(maker, 1)):
            if not self._is_stacking(maker):
                return "update of a slice", None
            part = self._behind(update, _COPYING | {"broadcast", "convert"})
            what = self._work(part)
            return ("values" if what == "parameter" else what) + _STACKED, self._with_source(part)
        if opcode in ("copy", *COLLECTIVES) and (operand := self._moved_operand(maker)):
            if opcode == "copy":
                return self._as_copy_of(operand)
            if name := self._argument(self._behind(operand, _MOVING)):
                return f"{opcode} of argument {name}", None
        return self._work(maker), None

    def _work(self, at: _At) -> str:
        """The op that a value is the result of. In a fusion, a matmul's scale and bias are part of the matmul."""
        opcode = base_opcode(true_opcode(at.instruction)).removesuffix("-done")
        return (opcode in _SCALING and self._scaled_product(at)) or opcode

    def _scaled_product(self, start: _At) -> str | None:
        """The matmul of its fusion that an op only scales or shifts."""
        pending = [start] if start.fusion else []
        for at in pending:
            opcode = at.instruction.opcode
            if opcode in PRODUCTS:
                return opcode
            if opcode in _SCALING and len(pending) < _MOST_STEPS:
                pending += filter(None, (self._operand(at, slot) for slot in range(len(at.instruction.operands))))
        return None

    def _as_copy_of(self, at: _At) -> tuple[str, None]:
        original = self._behind(at, _COPYING)
        name = self._argument(original)
        return f"copy of {f'argument {name}' if name else self._work(original)}", None

    def _argument(self, at: _At) -> str | None:
        is_argument = at.computation is self._module.entry and at.instruction.opcode == "parameter"
        return argument_name(at.instruction) if is_argument else None

    def _moved_operand(self, at: _At) -> _At | None:
        """A combined collective gives one result for each operand, and an asynchronous one nests them."""
        count = len(at.instruction.operands)
        position = at.element[-1] if count > 1 and at.element else 0
        return self._operand(at._replace(element=()), position) if count == 1 or at.element else None

    def _is_stacking(self, update: _At) -> bool:
        """Whether each trip of a loop writes one row of the whole."""
        whole = array(update.instruction.shape)
        row = array(update.computation.shape_of(update.instruction.operands[1]))
        loop = self._loops.get(_outermost(update).computation)
        if not (loop and whole and whole.dimensions and row) or row.dimensions != (1, *whole.dimensions[1:]):
            return False
        # XLA may have peeled or unrolled a scan, and then only its name shows that it fills every row.
        fills_each_row = trips.annotated(loop.instruction) == whole.dimensions[0]
        return fills_each_row or "jvp(" in update.instruction.metadata.get("op_name", "")

    def _maker(self, start: _At) -> _At:
        """The instruction that computes it, inside any fusion. For what a loop carries, the one in its body."""
        at = self._behind(start, _RESHAPING)
        # A fusion often ends with a change of layout or of type.
        for last_steps in ({"copy", "convert"}, {"copy"}):
            inner = self._behind(at, _RESHAPING | last_steps) if at.fusion else at
            if inner.fusion is at.fusion and inner.instruction.opcode not in ("parameter", "constant"):
                return inner
        return at

    def _behind(self, at: _At, transparent: frozenset[str]) -> _At:
        for _ in range(_MOST_STEPS):
            earlier = self._step_back(at, transparent)
            if earlier is None:
                break
            at = earlier
        return at

    def _step_back(self, at: _At, transparent: frozenset[str]) -> _At | None:
        instruction = at.instruction
        if instruction.opcode == "while":
            return self._carried(at)
        found = origin(instruction, at.element)
        if instruction.opcode in transparent and instruction.opcode != "get-tuple-element":
            return self._operand(at, 0)
        if found is None or instruction.opcode == "conditional":
            return None
        if found.place == "operand":
            return self._operand(at._replace(element=found.path), found.number)
        if found.place == "result":
            callee = next(iter(self._module.callees(instruction, ("calls", "to_apply"))), None)
            return _At(callee, callee.root, found.path, at) if callee and callee.root else None
        if caller := at.fusion or self._calls.get(at.computation):
            return self._operand(caller._replace(element=found.path), found.number)
        loop = self._loops.get(at.computation)
        return self._carried(loop._replace(element=found.path)) if loop else None

    def _carried(self, loop: _At) -> _At | None:
        """What the body makes of an element of the loop's tuple or, if it hands that on, its first value."""
        body = next(iter(self._module.callees(loop.instruction, ("body",))), None)
        if body is None or body.root is None or (not loop.element and loop.instruction.shape.startswith("(")):
            return None
        result = _At(body, body.root, loop.element)
        made = self._step_back(result, frozenset()) if body.root.opcode == "tuple" else result
        if made and made.instruction.opcode == "get-tuple-element":
            whole = self._operand(made, 0)
            if whole and whole.instruction.opcode == "parameter":
                return self._operand(loop, 0)
        return made

    def _operand(self, at: _At, position: int) -> _At | None:
        names = at.instruction.operands
        operand = at.computation.operand(names[position]) if 0 <= position < len(names) else None
        return at._replace(instruction=operand) if operand else None

    def _source(self, at: _At) -> str | None:
        return self._module.frames.source(at.instruction)

    def _with_source(self, at: _At) -> _At | None:
        return next((each for each in (at, at.fusion) if each and self._source(each)), None)

    def _nearby_source(self, maker: _At) -> str | None:
        """A copy that a pass inserted has the line of what it copies."""
        origins = (self._with_source(self._behind(maker, transparent)) for transparent in (_COPYING, _MOVING))
        return next((self._source(at) for at in origins if at), None)

    def _find(self, name: str, element: tuple[int, ...] = ()) -> _At | None:
        computation = self._homes.get(name)
        if computation is None:
            return None
        return _At(computation, computation.at(computation.positions[name]), element, self._calls.get(computation))


def _programs(module: HloModule) -> list[Computation]:
    """The computations that are not fused, from the entry down."""
    found = dict.fromkeys(filter(None, [module.entry]))
    pending = list(found)
    while pending:
        callers = pending.pop().holding("while(", " call(", "conditional(", "-start(", "custom-call(")
        callees = [callee for _, caller in callers for callee in module.callees(caller) if callee not in found]
        found |= dict.fromkeys(callees)
        pending += callees
    return list(found)


def _callers(programs: Sequence[Computation], opcode: str) -> dict[Computation, _At]:
    """By their callee. XLA gives each caller a copy of its own before it schedules."""
    return {
        callee: _At(program, instruction)
        for program in programs
        for _, instruction in program.holding(f" {opcode}(")
        if instruction.opcode == opcode
        for callee in program.module.callees(instruction)
    }


def _is_within(at: _At, fusion: _At) -> bool:
    return at.instruction is fusion.instruction or (at.fusion is not None and _is_within(at.fusion, fusion))


def _outermost(at: _At) -> _At:
    return _outermost(at.fusion) if at.fusion else at


def argument_name(parameter: Instruction) -> str:
    """JAX writes it as the parameter's `op_name`, with its quotes escaped once more."""
    return parameter.metadata.get("op_name", "").replace("\\'", "'") or f"%{parameter.name}"
