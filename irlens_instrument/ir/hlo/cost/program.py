"""A module's instructions as blocks of work. A fusion is one op, on the line of its largest matmul if it has one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

from irlens_instrument.ir.cost.blocks import Block, Branches, Label, Repeat
from irlens_instrument.ir.cost.targets import target_named
from irlens_instrument.ir.cost.work import Work
from irlens_instrument.ir.hlo.cost.instructions import FREE, Instructions
from irlens_instrument.ir.hlo.disguises import emitter_in
from irlens_instrument.ir.hlo.execution.calls import Call, CallGraph, Run
from irlens_instrument.ir.hlo.execution.kernels import Kernel
from irlens_instrument.ir.hlo.execution.skeleton import contents
from irlens_instrument.ir.hlo.syntax.instruction import Instruction, parse_metadata
from irlens_instrument.ir.hlo.syntax.module import Computation
from irlens_instrument.ir.structure import tests

_FUSIONS = ("fusion", "fusion-start")
_WITHOUT_MATRIX_UNITS = ("kLoop", "kInput")
_METADATA = r'metadata=(\{(?>(?:[^"{}]++|"(?>(?:[^"\\]++|\\.)*)")*)\})'
_OF_PRODUCT = re.compile(rf" (?:dot|convolution|ragged-dot|scaled-dot|custom-call)\(.*?{_METADATA}")
_OF_ANY = re.compile(_METADATA)


def program(graph: CallGraph) -> Block:
    """`graph` does not enter kernels."""
    builder = _Builder(graph)
    return Block(inner=[Repeat(builder.block(root), 1, Label("", 0, None)) for root in graph.roots])


class _Builder:
    def __init__(self, graph: CallGraph) -> None:
        self._module = graph.module
        self._instructions = Instructions(graph.module)
        self._blocks: dict[Run, Block] = {}
        self._sources: dict[str, str | None] = {}

    def block(self, run: Run) -> Block:
        if run not in self._blocks:
            self._blocks[run] = self._built(run)
        return self._blocks[run]

    def _built(self, run: Run) -> Block:
        home, ops = run.computation, contents(run)
        bodies, shapes = self._module.computations, {op.name: op.shape for op in ops}
        works: list[Work] = []
        positions: list[int] = []
        inner: list[Repeat | Branches] = []
        for position, op in enumerate(ops):
            work: Work | None = None
            if isinstance(op, Kernel):
                work = _as_emitted(self._instructions.fused(bodies[op.callee]).work, op.kind)
            elif op.opcode in FREE:
                continue
            elif op.opcode in _FUSIONS:
                work = _as_emitted(self._instructions.called(op).work, op.attributes.get("kind", ""))
            elif position in run.calls:
                inner += self._called(run.calls[position], Label(op.name, home.first_lines[position], self._source(op)))
            else:
                work = self._instructions.work(home, op, shapes)
            if work:
                works.append(work)
                positions.append(position)
        return Block(works, partial(self._labels, home, ops, positions, works), inner)

    def _called(self, call: Call, label: Label) -> Sequence[Repeat | Branches]:
        blocks, opcode = list(map(self.block, call.callees)), call.instruction.opcode
        if opcode == "conditional":
            return [Branches(blocks, label)]
        if opcode == "while":
            conditions = [Repeat(block, tests(call.trips), label) for block in blocks[:-1]]
            return [*conditions, Repeat(blocks[-1], call.trips, label)]
        return [Repeat(block, None if opcode == "scan" else 1, label) for block in blocks]

    def _labels(
        self, home: Computation, ops: Sequence[Instruction | Kernel], positions: Sequence[int], works: Sequence[Work]
    ) -> Iterator[Label]:
        lines, own = home.first_lines, "XLA" if self._module.is_scheduled else ""
        for position, work in zip(positions, works, strict=True):
            op = ops[position]
            if isinstance(op, Kernel):
                source, sources = self._of_fusion(self._module.computations[op.callee], op.metadata, work)
                runner = emitter_in(op.backend_config)
            elif op.opcode in _FUSIONS and (bodies := self._module.callees(op, ("calls",))):
                source, sources = self._of_fusion(bodies[0], op.attributes.get("metadata", ""), work)
                libraries = (target_named(call.target).library for _, call in bodies[0].holding(" custom-call("))
                runner = next(libraries, None) or emitter_in(op.attributes.get("backend_config", ""))
            elif op.opcode == "custom-call":
                yield Label(op.name, lines[position], self._source(op), target_named(op.target).library)
                continue
            else:
                source, sources, runner = self._source(op), (), None
            yield Label(op.name, lines[position], source, runner or own, product_sources=sources)

    def _source(self, instruction: Instruction) -> str | None:
        return self._module.frames.source(instruction)

    def _of_fusion(self, body: Computation, metadata: str, work: Work) -> tuple[str | None, Sequence[str | None]]:
        """Its line, and those of its matmuls if it has several. With none of its own it takes its last op's."""
        text, extent = self._module.text, body.extent
        products = _OF_PRODUCT.findall(text, extent.body, extent.stop) if work.products else []
        sources = tuple(map(self._in_metadata, products))
        is_paired = len(sources) == len(work.products) > 1
        largest = work.products.index(work.product) if is_paired else 0
        source = (sources[largest] if sources else None) or self._in_metadata(metadata)
        inner = () if source else reversed(_OF_ANY.findall(text, extent.body, extent.stop))
        return source or next(filter(None, map(self._in_metadata, inner)), None), sources if is_paired else ()

    def _in_metadata(self, text: str) -> str | None:
        if text not in self._sources:
            self._sources[text] = self._module.frames.source_in(parse_metadata(text))
        return self._sources[text]


def _as_emitted(work: Work, kind: str) -> Work:
    return _in_f32(work) if work.products and kind in _WITHOUT_MATRIX_UNITS else work


@lru_cache(maxsize=256)
def _in_f32(work: Work) -> Work:
    """A matmul in one of XLA's own loops is plain arithmetic, which is never narrower."""
    narrow = ("default", "high", "f16", "bf16", "tf32")
    return work._replace(
        products=tuple(one._replace(precision="f32") if one.precision in narrow else one for one in work.products)
    )
