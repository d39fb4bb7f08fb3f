"""The work of each instruction and each fusion of a module."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from itertools import count

from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.cost.libraries import work_of_call
from irlens_instrument.ir.cost.rules import RULES, SHAPES_SUFFICE, free, work_of
from irlens_instrument.ir.cost.work import Operation, Work, merged, size, unknown
from irlens_instrument.ir.hlo.cost.boundary import Fused, boundary
from irlens_instrument.ir.hlo.spmd.collectives import opcode_of
from irlens_instrument.ir.hlo.syntax.bodies import per_body
from irlens_instrument.ir.hlo.syntax.instruction import Instruction, integers, unquote
from irlens_instrument.ir.hlo.syntax.module import Computation, HloModule
from irlens_instrument.ir.hlo.syntax.shapes import arrays, element_at
from irlens_instrument.ir.protocol import MAX_NESTING
from irlens_instrument.ir.structure import COLLECTIVES, synchronous

FREE = frozenset(opcode for opcode, rule in RULES.items() if rule is free)

_METADATA = re.compile(r", metadata=.*")
_NAME = re.compile(r"%([A-Za-z0-9_.-]++)")
_COMBINER = re.compile(r"to_apply=%?([\w.-]++)")
_SETTINGS = ("_dims", "window", "dim_labels", "algorithm", "operand_precision", "fft_length", "dimensions")
"""The ends of the names of the attributes that the rules read."""
_Arrays = tuple[ArrayType, ...]
_UNSEEN = Fused(unknown("fusion"), {})


class Instructions:
    def __init__(self, module: HloModule) -> None:
        self._module = module
        self._fused: dict[Computation, Fused] = {}
        self._alike: dict[Hashable, Fused] = {}
        self._depth = 0

    def work(self, home: Computation, instruction: Instruction, shapes: Mapping[str, str]) -> Work | None:
        """`shapes` are those of the instructions of `home`. An asynchronous op does its work at its start."""
        opcode = instruction.opcode
        if opcode in FREE:
            return None
        operands = tuple([shapes.get(name) or home.shape_of(name) for name in instruction.operands])
        if opcode == "transpose" and len(operands) == 1:
            return _transpose(instruction.shape, operands[0], instruction.attributes.get("dimensions", ""))
        if opcode in SHAPES_SUFFICE:
            return _plain(opcode, instruction.shape, operands)
        if opcode_of(instruction).endswith(("-done", "-update")):
            return None
        if opcode in ("fusion", "fusion-start", "call"):
            return self.called(instruction).work
        if not all(operands):
            return unknown(f"{opcode} of an unknown size")
        return self._special(instruction, operands)

    def called(self, instruction: Instruction) -> Fused:
        callees = self._module.callees(instruction, ("calls", "to_apply"))
        return self.fused(callees[0]) if callees else _UNSEEN

    def fused(self, body: Computation) -> Fused:
        """Each layer of a model has the same fusions under other names, so few of them need to be parsed."""
        if (fused := self._fused.get(body)) is None:
            if body.extent.is_plain:
                outline, combiners = _outline(body)
                key = (outline, *map(self._combiner, combiners)) if combiners else outline
                fused = self._alike.get(key) or self._alike.setdefault(key, self._inside(body))
            else:
                fused = self._inside(body)
            self._fused[body] = fused
        return fused

    def _combiner(self, name: str) -> Work:
        body = self._module.callee(name)
        if body is None or self._depth > MAX_NESTING // 4:
            return _UNSEEN.work
        self._depth += 1
        try:
            return self.fused(body).work
        finally:
            self._depth -= 1

    def _inside(self, body: Computation) -> Fused:
        # A body that calls itself gets this.
        self._fused[body] = _UNSEEN
        shapes = {instruction.name: instruction.shape for instruction in body.instructions}
        works = {instruction.name: self.work(body, instruction, shapes) for instruction in body.instructions}
        nested = {one.name: self.called(one).reads for one in body.instructions if one.opcode == "fusion"}
        try:
            return boundary(body, {name: work for name, work in works.items() if work}, nested)
        except (LookupError, ValueError, TypeError, ArithmeticError):
            return Fused(merged([*filter(None, works.values()), unknown("fusion of an unknown size")], 0), {})

    def _special(self, instruction: Instruction, shapes: Sequence[str]) -> Work | None:
        opcode, attributes = synchronous(opcode_of(instruction)), instruction.attributes
        operands = [array for shape in shapes for array in arrays(shape)]
        is_wrapped = instruction.opcode != "custom-call"
        results = arrays(element_at(instruction.shape, instruction.result_path) if is_wrapped else instruction.shape)
        if opcode in ("send", "recv"):
            operands, results = [], results[:1]
        if opcode in COLLECTIVES:
            # Their other operands are the buffer for the result, and offsets.
            has_buffer = opcode == "ragged-all-to-all" or "slice_sizes" in attributes
            return _remembered(opcode, tuple(operands[:1] if has_buffer else operands), results, ())
        if opcode == "custom-call":
            config = {"backend_config": unquote(attributes.get("backend_config", ""))}
            work = work_of_call(Operation(instruction.target, operands, results, attributes | config))
            return work and _without_repeats(work, instruction.operands, shapes)
        settings = tuple(item for item in attributes.items() if item[0].endswith(_SETTINGS))
        combiners = [name for key in ("select", "scatter", "to_apply") for name in instruction.callees(key)]
        return _remembered(opcode, tuple(operands), results, settings, *map(self._combiner, combiners))


@per_body
def _outline(body: Computation) -> tuple[Hashable, Sequence[str]]:
    """Its text without metadata and with its names numbered, and the names of its combiners."""
    text = _METADATA.sub("", body.body)
    parts = _NAME.split(text)
    numbers: dict[str, int] = {}
    outline = "%".join(parts[::2]), tuple(map(numbers.setdefault, parts[1::2], count()))
    return outline, _COMBINER.findall(text) if "to_apply" in text else ()


@lru_cache(maxsize=1 << 14)
def _plain(opcode: str, shape: str, operands: tuple[str, ...]) -> Work | None:
    if not all(operands):
        return unknown(f"{opcode} of an unknown size")
    return work_of(Operation(opcode, [array for operand in operands for array in arrays(operand)], arrays(shape)))


@lru_cache(maxsize=1024)
def _transpose(shape: str, operand: str, dimensions: str) -> Work | None:
    """One whose layout undoes it moves nothing."""
    after, before = (integers(own.partition("{")[2].partition(":")[0]) for own in (shape, operand))
    origins = dict(enumerate(integers(dimensions)))
    work = _plain("transpose", shape, (operand,))
    return work._replace(bytes=0) if work and before and list(map(origins.get, after)) == before else work


@lru_cache(maxsize=1024)
def _remembered(
    opcode: str, operands: _Arrays, results: _Arrays, settings: tuple[tuple[str, str], ...], *combiners: Work
) -> Work | None:
    return work_of(Operation(opcode, operands, results, dict(settings), combiners))


def _without_repeats(work: Work, names: Sequence[str], shapes: Sequence[str]) -> Work:
    """An array that a library is given twice, as in `x @ x`, need be read only once."""
    if work.unknown or len(set(names)) == len(names):
        return work
    repeats = [shape for number, shape in enumerate(shapes) if names[number] in names[:number]]
    return work._replace(bytes=max(work.bytes - size(array for shape in repeats for array in arrays(shape)), 0))
