"""StableHLO and its relatives as ops on whole arrays."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from functools import cached_property

from irlens_instrument.ir.arrays.graph import NO_ARRAY
from irlens_instrument.ir.core.op import Op
from irlens_instrument.ir.core.ops import Ops
from irlens_instrument.ir.hlo.arrays import call_verb
from irlens_instrument.ir.mlir.cost.stablehlo import opcode_in_hlo
from irlens_instrument.ir.mlir.ops import MlirOp, target_of
from irlens_instrument.ir.mlir.source import Source
from irlens_instrument.ir.mlir.syntax.types import arrays_in
from irlens_instrument.ir.traits.arrays import CALLBACK, PASSES_ON, WHOLE, Arrays, Meaning, Parameter, Read, Region

_MENTION = re.compile(r"%(?:#(\d{1,9}))?")
_RESULTS = re.compile(r"%[\w.$-]++(?::(\d{1,6}))?")
_ARGUMENT = re.compile(r"[(,] ?%[\w.$-]++: ")
_DONATED = re.compile(r"tf\.aliasing_output|jax\.buffer_donor = true")
_CAPTURED = "jax.const = true"
_SPLAT = re.compile(r'constant.*?dense<(?!["\[])')
_VERBS = {"case": "conditional", "if": "conditional", "opt-barrier": PASSES_ON, "outfeed": CALLBACK, "infeed": CALLBACK}


class MlirArrays(Arrays):
    def __init__(self, source: Source, ops: Ops) -> None:
        self._source, self._ops = source, ops

    def entry(self) -> Region | None:
        roots = self._ops.calls.roots
        main = self._ops.function("main" if "main" in roots else roots[0]) if roots else None
        if not isinstance(main, MlirOp) or not main.regions:
            return None
        source, region = self._source, _region(main, 0)
        # Only the raw text has the locations, which are the names of the arguments.
        lines = source.lines[main.line : min((op.line for op in main.regions[0]), default=main.line + 1)]
        declared = _ARGUMENT.split(" ".join(line.strip() for line in lines).partition(") -> ")[0])[1:]
        parameters = [
            Parameter(
                parameter.value,
                arrays_in(text.partition(" ")[0]) or [NO_ARRAY],
                source.locations.place(text.partition(" loc(")[2]).name or str(parameter.value),
                None if _CAPTURED in text else _DONATED.search(text) is not None,
                _CAPTURED in text,
            )
            for parameter, text in zip(region.parameters, declared, strict=False)
        ]
        return region._replace(parameters=parameters)

    def meaning(self, op: Op, *, enters_kernels: bool) -> Meaning:
        assert isinstance(op, MlirOp)
        count = sum(int(many or 1) for many in _RESULTS.findall(op.operation.results))
        types = [*[NO_ARRAY] * count, *op.types][-count:] if count else []
        regions: list[Region] = []
        if op.callees:
            callee = self._ops.function(op.callees[0])
            regions = (
                [_region(callee, 0)._replace(sources=callee.sources)]
                if isinstance(callee, MlirOp) and callee.regions
                else []
            )
        elif op.role in ("while", "branch", "once") and op.regions:
            regions = [_region(op, number) for number in range(len(op.regions))][-1 if op.role == "while" else 0 :]
        return Meaning(_verb(op), _reads(op), types, regions, op.trips if op.role == "while" else None)

    def scope(self, op: Op) -> str:
        assert isinstance(op, MlirOp)
        return op.place.scope

    def expression(self, op: Op) -> Hashable:
        assert isinstance(op, MlirOp)
        return (op.positions, op.place.end) if op.place.end else None

    def content(self, op: Op) -> Hashable:
        return self._digests.get(op.line, op) if "__elided__" in op.text else op.template

    @cached_property
    def _digests(self) -> dict[int, str]:
        """By line. A recording has one at its end for each constant that it leaves out, in their order."""
        lines = [number for number, line in enumerate(self._source.lines) for _ in range(line.count("__elided__"))]
        digests = re.findall(r"^// elided constant \d++: (.++)", self._source.text, re.MULTILINE)
        return dict(zip(lines, digests, strict=True)) if len(lines) == len(digests) else {}


def _verb(op: MlirOp) -> str:
    verb = op.family if op.role == "collective" else opcode_in_hlo(op.opcode)
    if verb == "custom-call":
        return call_verb(target_of(op.operation)) or verb
    if verb == "send" and op.role != "collective":
        return CALLBACK
    # One number for all its elements takes no room.
    return "broadcast" if verb == "constant" and _SPLAT.search(op.text) else _VERBS.get(verb, verb)


def _region(owner: MlirOp, number: int) -> Region:
    ops = owner.regions[number]
    last = ops[-1] if ops and ops[-1].opcode.endswith("return") else None
    parameters = [Parameter(value, [NO_ARRAY]) for value in owner.operation.arguments(number)]
    return Region(parameters, ops[:-1] if last else ops, _reads(last) if isinstance(last, MlirOp) else ())


def _reads(op: MlirOp) -> Sequence[Read]:
    """`%3#4` is one of several results."""
    clause = op.operation.clauses[0]
    if "%#" not in clause.template:
        return [(value, WHOLE) for value in (op.operation.operands if op.regions else op.operands)]
    mentions = zip(clause.mentions, _MENTION.findall(clause.template), strict=False)
    return [
        (value, slice(int(index), int(index) + 1) if index else WHOLE)
        for value, index in mentions
        if value not in clause.defines
    ]
