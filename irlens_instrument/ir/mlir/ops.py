"""MLIR's operations as ops."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache

from irlens_instrument.ir.core.op import Group, Op, Step, steps_of
from irlens_instrument.ir.core.ops import Ops
from irlens_instrument.ir.core.types import ArrayType, in_words
from irlens_instrument.ir.hlo.spmd import collectives
from irlens_instrument.ir.hlo.syntax import shapes
from irlens_instrument.ir.mlir.dialects import hlo, mosaic, role_of
from irlens_instrument.ir.mlir.execution.bounds import for_trips
from irlens_instrument.ir.mlir.execution.counters import while_trips
from irlens_instrument.ir.mlir.execution.jumps import structured
from irlens_instrument.ir.mlir.source import Source
from irlens_instrument.ir.mlir.syntax.locations import Place
from irlens_instrument.ir.mlir.syntax.tree import Clause, Operation, Value
from irlens_instrument.ir.mlir.syntax.types import abridged, arrays_in, last_type, result_type
from irlens_instrument.ir.structure import COLLECTIVES, ONCE, Nest, Node, synchronous
from irlens_instrument.lazy import on_demand

_TARGET = re.compile(r'custom_call @"?([\w.$-]++)|call_target_name = "([^"]*+)"')


def ops_of(source: Source, origin: str) -> Ops:
    functions = source.functions
    roots = [Op(module.name, module.lines[:1], module.text, "global") for module in functions.modules]
    for operation in functions.loose:
        roots.append(op := MlirOp(operation, source, None))
        if op.role in ("function", "global") or (operation.symbol and not operation.results):
            op.role, op.sources, op.positions = "global", (), ()
    for definition in functions.by_name.values():
        roots.append(op := MlirOp(definition.operation, source, definition.module))
        op.role, op.name, op.is_public = "function", definition.name, definition.is_public
        op.regions = op.regions if definition.has_body else ()
    ops = Ops(roots, origin)
    ops.are_known = bool(source.roots)
    return ops


class MlirOp(Op):
    def __init__(self, operation: Operation, source: Source, module: Operation | None) -> None:
        self.operation, self._source, self._module = operation, source, module
        first = operation.clauses[0]
        self.opcode = self.family = operation.name
        self.text, self.line, self.role = operation.text, first.lines.start, role_of(operation.name)
        self._collective = collective_of(operation)
        if self._collective:
            self.role, self.family = "collective", synchronous(self._collective)
        elif self.role == "collective":
            self.role = "work"
        if "@" in self.text or self.role == "call":
            callee = source.functions.callee(operation, module)
            self.callees = [callee.name] if callee else []
            mentioned = source.functions.mentioned(operation, module)
            self.mentions = [other.name for other in mentioned if other is not callee]
        if operation.regions:
            self.lines = operation.lines
            self.regions = [
                [MlirOp(inner, source, module) for block in region for inner in block.operations]
                for region in operation.regions
            ]
            self._read_clauses()
        else:
            self.lines = self.own_lines = first.lines
            self.results, self.operands = first.defines, first.mentions[len(first.defines) :]

    @property
    def _clauses(self) -> list[Clause]:
        """What follows a region, and each block's label, belong to the op too."""
        labels = (block.label for region in self.operation.regions for block in region)
        return [*self.operation.clauses, *filter(None, labels)]

    def _read_clauses(self) -> None:
        clauses = self._clauses
        defined: list[Value] = [value for clause in clauses for value in clause.defines]
        self.results = [value for value in defined if value.operation is self.operation]
        self.arguments = [value for value in defined if value.operation is None]
        self.operands = [value for clause in clauses for value in clause.mentions if value.clause is not clause]
        self.own_lines = sorted({line for clause in clauses for line in clause.lines})

    @property
    def place(self) -> Place:
        return self._source.locations.place(self.operation.location)

    @on_demand
    def sources(self) -> Sequence[str]:
        return self.place.sources

    @on_demand
    def positions(self) -> Sequence[str]:
        return self.place.positions

    @on_demand
    def name(self) -> str:
        return self.operation.result_name

    @on_demand
    def template(self) -> str:
        return self._source.aliases.expand(" ".join([clause.template for clause in self.operation.clauses]))

    @on_demand
    def types(self) -> Sequence[ArrayType]:
        return arrays_in(last_type(self._last_clause))

    @property
    def shapes(self) -> Sequence[str]:
        return _shapes(self.opcode, self._last_clause, len(self.results)) if self.results else ()

    @on_demand
    def trips(self) -> int | None:
        if self.role == "while" and len(self.regions) == 2:
            return while_trips(self.operation)
        return for_trips(self.operation, self._source.aliases) if self.role == "loop" else None

    @property
    def _last_clause(self) -> str:
        return self._source.aliases.expand(self.operation.clauses[-1].template)

    def lines_with(self, value: object) -> Sequence[int]:
        if len(self.own_lines) == 1:
            return self.own_lines
        return sorted({line for clause in self._clauses if value in clause.mentions for line in clause.lines})

    @on_demand
    def sort(self) -> Hashable:
        return self.opcode, self._collective

    def occurrences(self, opcode: str) -> Sequence[tuple[Nest, int]]:
        is_it = is_op(self.opcode, opcode) or (self._collective and self._collective in (opcode, f"{opcode}-start"))
        return ((ONCE, 1),) if is_it else ()

    def has_text(self, pattern: re.Pattern[str]) -> bool:
        """As it is written, or with its aliases spelled out."""
        return bool(pattern.search(self.text) or pattern.search(self._source.aliases.expand(self.text)))

    def steps(self) -> list[Sequence[Step]]:
        regions = [region for region in self.operation.regions if region]
        ops = {op.operation: op for region in self.regions for op in region if isinstance(op, MlirOp)}
        return [
            structured(region, lambda block: steps_of(map(ops.__getitem__, block.operations))) for region in regions
        ]

    def inside(self) -> Sequence[Step]:
        if "warp_specialize" in self.opcode and self.role == "once":
            return list(self._partitions())
        # A loop that is mapped to threads runs once on each.
        if self.opcode == "scf.forall" and "mapping = [" in self.text:
            return [step for region in self.steps() for step in region]
        steps = super().inside()
        is_asynchronous = self.role == "once" and self.opcode.endswith("async_start")
        return [Group("asynchronous", self.name, self.line, steps)] if is_asynchronous else steps

    def _partitions(self) -> Iterator[Step]:
        """The generic form has them in an op of their own."""
        for number, region in enumerate(self.steps(), 0 if self.opcode.endswith(".partitions") else -1):
            if any(isinstance(step, Op) and step.opcode.endswith(".partitions") for step in region):
                yield from region
            else:
                yield Group("warps", f"partition{number}" if number >= 0 else "default", self.line, region)

    def node(self) -> Node:
        name, place = self.name, self.place
        if self._collective:
            node = Node("communication", self._collective, name, None, self.line, None, place.name, place.source)
            return self._communication(node)
        text = self._last_clause
        payload = abridged(last_type(text)) or None
        node = Node(
            "computation", self.opcode, name, None, self.line, payload, place.name, place.source, fingerprint=hash(text)
        )
        if self.role == "allocation":
            return node._replace(kind="buffer", label=f"{self.opcode} %{name}: {payload}", op_name=None)
        return node

    def _communication(self, node: Node) -> Node:
        text = self._source.aliases.expand(self.text)
        types = text.partition("source(")[2] if "source(" in text else text.rpartition(" : ")[2]
        given, _, returned = map(arrays_in, types.rpartition("->"))
        if self.opcode.endswith("enqueue_dma"):
            given, returned = (), (*given, *returned)[:1]
        # Its other operands are the buffer for the result, and offsets.
        sent = given[:1] if node.op == "ragged-all-to-all" else given
        operands, results = (f"({','.join(map(str, side))})" for side in (sent, returned))
        sizes = [shapes.byte_size(operands), shapes.byte_size(results)] if sent or returned else [None]
        return node._replace(
            payload=shapes.payload(results),
            topology=collectives.listed_topology(text.replace("\\22", '"')),
            bytes=None if None in sizes else max(size or 0 for size in sizes),
            blocking=not node.op.endswith("-start") and node.op not in ("send", "recv"),
        )


def collective_of(operation: Operation) -> str | None:
    """The name that HLO gives it: `stablehlo.all_reduce` is `all-reduce`."""
    name = operation.name
    if role_of(name) == "collective":
        return None if "is_host_transfer = true" in operation.text else _as_in_hlo(name)
    if name.endswith("custom_call"):
        called = collectives.called_collective(target_of(operation))
        return called if called and synchronous(called) in COLLECTIVES else None
    return "send" if name.endswith("enqueue_dma") and re.search(mosaic.REMOTE_COPY, operation.text) else None


def target_of(custom_call: Operation) -> str:
    target = _TARGET.search(custom_call.text)
    return target[1] or target[2] or "" if target else ""


@lru_cache(maxsize=4096)
def is_op(name: str, wanted: str) -> bool:
    """`load` is that of any dialect, and `tt.load` only Triton's."""
    return f".{_plain(name)}".endswith(f".{_plain(wanted)}")


def _plain(name: str) -> str:
    dialect, _, rest = name.partition(".")
    plain = f"hlo.{_as_in_hlo(rest)}" if dialect in hlo.PREFIXES and rest else name.replace("_", "-")
    return synchronous(plain) if synchronous(plain).rpartition(".")[2] in COLLECTIVES else plain


def _as_in_hlo(name: str) -> str:
    return re.sub(r"_v\d$", "", name.rpartition(".")[2]).replace("_", "-")


@lru_cache(maxsize=4096)
def _shapes(opcode: str, clause: str, results: int) -> Sequence[str]:
    return in_words(arrays_in(result_type(opcode, clause)), results)
