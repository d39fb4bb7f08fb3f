"""HLO's instructions as ops on whole arrays."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from functools import cached_property

from irlens_instrument.ir.core.op import Op
from irlens_instrument.ir.hlo.ops import HloOp, HloOps
from irlens_instrument.ir.hlo.provenance import argument_name
from irlens_instrument.ir.hlo.spmd.collectives import topology
from irlens_instrument.ir.hlo.syntax import shapes
from irlens_instrument.ir.hlo.syntax.instruction import Instruction
from irlens_instrument.ir.hlo.syntax.module import Computation
from irlens_instrument.ir.traits.arrays import CALLBACK, PASSES_ON, WHOLE, Arrays, Meaning, Parameter, Read, Region

_PYTHON_CALLBACK = re.compile(r"python_\w*callback")
_PASSING_ON = frozenset({"tuple", "get-tuple-element", "opt-barrier", "domain"})
_SHARDING = re.compile(r"Sharding|SPMD\w+Shape|xla\.sdy\..*")
_WITH_THE_HOST = ("infeed", "outfeed")


class HloArrays(Arrays):
    is_as_traced = False

    def __init__(self, ops: HloOps) -> None:
        self._ops = ops
        self._regions: dict[Computation, Region] = {}

    def entry(self) -> Region | None:
        module = self._ops.module
        if module.entry is None or module.is_cut:
            return None
        donated, region = module.donated_parameters, self._region(module.entry)
        numbered = sorted(module.entry.parameters.items())
        named = [
            parameter._replace(name=argument_name(instruction), is_donated=number in donated)
            for parameter, (number, instruction) in zip(region.parameters, numbered, strict=True)
        ]
        return region._replace(parameters=named)

    def meaning(self, op: Op, *, enters_kernels: bool) -> Meaning:
        assert isinstance(op, HloOp)
        instruction, opcode = op.instruction, op.opcode
        reads = [_read(name, op.computation) for name in instruction.operands]
        if opcode == "get-tuple-element" and instruction.operands:
            reads = [_read(f"{instruction.operands[0]}#{instruction.attributes.get('index')}", op.computation)]
        if opcode in _PASSING_ON or opcode.endswith(("-done", "-update")):
            return Meaning(PASSES_ON, reads, ())
        types = shapes.arrays(shapes.element_at(instruction.shape, instruction.result_path))
        callees = op.callees[-1:] if opcode == "while" else op.callees if enters_kernels or opcode != "fusion" else ()
        regions = [self._region(callee) for name in callees if (callee := self._ops.module.callee(name))]
        return Meaning(_verb(op), reads, types, regions, self._trips.get(op.line) if opcode == "while" else None)

    def scope(self, op: Op) -> str:
        return _instruction(op).metadata.get("op_name", "")

    def expression(self, op: Op) -> Hashable:
        metadata = _instruction(op).metadata
        columns = metadata.get("source_column"), metadata.get("source_end_column")
        return metadata.get("stack_frame_id") or ((op.source, columns) if all(columns) else None)

    def exchange(self, op: Op) -> Hashable:
        instruction = _instruction(op)
        combiners = [own.root and own.root.opcode for own in self._ops.module.callees(instruction, ("to_apply",))]
        axes, ids = (instruction.attributes.get(name) for name in ("dimensions", "use_global_device_ids"))
        return op.family, topology(instruction), axes, ids, *combiners

    def _region(self, computation: Computation) -> Region:
        if computation not in self._regions:
            numbered = sorted(computation.parameters.items())
            self._regions[computation] = Region(
                [Parameter(parameter.name, shapes.arrays(parameter.shape)) for _, parameter in numbered],
                [op for op in self._ops.in_order(computation) if op.opcode != "parameter"],
                [(computation.root.name, WHOLE)] if computation.root else [],
            )
        return self._regions[computation]

    @cached_property
    def _trips(self) -> dict[int, int | None]:
        """By the line of each loop. None for one whose callers give it several counts."""
        found: dict[int, int | None] = {}
        for run, _ in self._ops.outside_kernels.nests:
            for position, call in run.calls.items():
                line = run.computation.first_lines[position]
                found[line] = call.trips if found.get(line, call.trips) == call.trips else None
        return found


def _instruction(op: Op) -> Instruction:
    assert isinstance(op, HloOp)
    return op.instruction


def call_verb(target: str) -> str | None:
    """For a custom call that computes nothing on the device."""
    return CALLBACK if _PYTHON_CALLBACK.search(target) else "bitcast" if _SHARDING.fullmatch(target) else None


def _verb(op: HloOp) -> str:
    if op.opcode == "custom-call":
        return call_verb(op.instruction.target) or op.family
    is_transfer = op.opcode == "send" and op.instruction.attributes.get("is_host_transfer") == "true"
    return CALLBACK if is_transfer or op.opcode in _WITH_THE_HOST else op.family


def _read(operand: str, home: Computation) -> Read:
    """`state#5` is an element of a tuple."""
    if "#" not in operand:
        return operand, WHOLE
    name, *path = operand.split("#")
    shape, start = home.shape_of(name), 0
    for index in (int(step) if step.isdecimal() and len(step) < 10 else -1 for step in path):
        parts: Sequence[str] = shapes.elements(shape) or ()
        start += sum(len(shapes.arrays(part)) for part in parts[:index])
        shape = shapes.element_at(shape, [index])
    return name, slice(start, start + len(shapes.arrays(shape)))
