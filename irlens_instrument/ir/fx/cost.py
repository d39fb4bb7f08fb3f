"""The work of a graph: that of each node, or once Inductor has scheduled it, that of each kernel."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from irlens_instrument.ir.core.op import Op, Step
from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.cost.blocks import Block, Label
from irlens_instrument.ir.cost.doubts import BOTH, BYTES, Doubt
from irlens_instrument.ir.cost.ops import OpCosts
from irlens_instrument.ir.cost.work import Work, merged, unknown
from irlens_instrument.ir.fx.graphs import BACKWARD, BUFFER, GLUE, REUSE, walk
from irlens_instrument.ir.fx.opcodes import VIEWS, opcode_of_target
from irlens_instrument.ir.fx.ops import EXTERN, SUM, GraphOps, KernelOp, NodeOp
from irlens_instrument.ir.fx.rules import PARTIAL, work_of_node

_PART = Doubt("a kernel that slices or indexes a buffer may touch less of it than is counted", less=BYTES)
_PACKED = Doubt("a library reads less of a packed weight than it reserves", less=BYTES)
_CONSTANT = Doubt("a kernel reads a constant whose size the code does not give", more=BYTES)
_NO_BACKWARD = Doubt("the backward pass was not compiled, and is not counted", more=BOTH)
RUNNERS = {"triton": "Triton", "cpp": "C++", EXTERN: "ATen", SUM: "ATen"}


class GraphCosts(OpCosts):
    def of(self, op: Op) -> Work | None:
        if not isinstance(op, NodeOp):
            return None
        work = work_of_node(op.syntax, op.graph)
        # In a schedule, a node that is in no kernel is in one that the dump does not name, with that one's bytes.
        return work._replace(bytes=0) if work and op.graph.is_schedule else work

    def basis(self) -> str:
        """One C++ kernel may hold several of the scheduler's loops."""
        return "calls" if any(isinstance(op, KernelOp) and op.opcode in ("triton", "cpp") for op in self.ops) else ""

    def block(self, steps: Iterable[Step]) -> Block:
        ops = [step for step in steps if isinstance(step, NodeOp) and step.role != "free"]
        counted: set[str] = set()
        works = [_of_kernel(op, counted) if isinstance(op, KernelOp) else self.of(op) for op in ops]
        working = [op for op, work in zip(ops, works, strict=True) if work]
        labels = [Label(op.name, op.line, op.source, _runner(op)) for op in working]
        known = list(filter(None, works))
        if isinstance(self.ops, GraphOps) and any(
            own.name == BACKWARD and not own.is_public for own in self.ops.graphs
        ):
            known[:1] = (work.doubted(_NO_BACKWARD) for work in known[:1])
        return Block(known, lambda: labels)


def _runner(op: NodeOp) -> str:
    is_custom = isinstance(op, KernelOp) and "::" in opcode_of_target(op.syntax.target)
    return "a custom op" if is_custom else RUNNERS.get(op.opcode, "")


def _of_kernel(kernel: KernelOp, counted: set[str]) -> Work | None:
    """Inductor splits a large reduction over two kernels. `counted` has the nodes that earlier kernels have done."""
    parts = []
    members = [kernel.main] if kernel.opcode == EXTERN and kernel.main else kernel.members
    for op in {op.name: op for op in members}.values():
        if work := work_of_node(op.syntax, op.graph):
            is_done = op.name in counted and work.kind not in ("elementwise", "copy")
            parts.append(work._replace(flops=0, transcendentals=0, products=()) if is_done else work)
            counted.add(op.name)
    if kernel.opcode == EXTERN and parts:
        return parts[0].doubted(_PACKED) if "_mkl_linear" in kernel.syntax.target else parts[0]
    if kernel.opcode == EXTERN and (kernel.members or opcode_of_target(kernel.syntax.target) in VIEWS):
        return None
    if not kernel.members and kernel.syntax.origin and kernel.opcode != EXTERN:
        # Inductor names no node for the copy of an input to another layout.
        parts.append(Work("copy", GLUE))
    elif not kernel.members:
        parts.append(unknown(opcode_of_target(kernel.syntax.target) if kernel.opcode == EXTERN else "a kernel's nodes"))
    tensors = list(filter(None, map(kernel.graph.tensor, (*kernel.syntax.operands, *kernel.syntax.writes))))
    sizes = [min(tensor.type.bytes or 0, tensor.storage_bytes or 0) for tensor in tensors]
    if any(tensor.type.bytes is None for tensor in tensors):
        parts.append(unknown("a kernel of an unknown size"))
    work = merged(parts, sum(sizes), max(kernel.types, key=lambda array: array.size or 0, default=None))
    if kernel.members and any(name not in kernel.graph.values for name in kernel.syntax.operands):
        work = work.doubted(_CONSTANT)
    if any(op.opcode.removesuffix("_") in PARTIAL for op in kernel.members):
        fresh = (node.name for node in walk(kernel.syntax.children) if node.opcode in (BUFFER, REUSE))
        written = (tensor.type.size or 0 for tensor in map(kernel.graph.tensor, fresh) if tensor)
        most = max([_most_elements(kernel.members), *written])
        touched = (min(size, _bytes(tensor.type, most)) for tensor, size in zip(tensors, sizes, strict=True))
        return work._replace(bytes=sum(touched)).doubted(_PART)
    return work


def _most_elements(members: Sequence[NodeOp]) -> int:
    """Of any value that is computed with. A table that is only indexed, or a cache that is updated, is none."""
    sizes: list[int] = []
    for op in members:
        if op.opcode not in VIEWS:
            is_partial = op.opcode.removesuffix("_") in PARTIAL
            operands = filter(None, map(op.graph.tensor, op.syntax.operands[is_partial:]))
            results = () if is_partial and op.opcode.endswith("_") else op.types
            sizes += (array.size or 0 for array in (*results, *(tensor.type for tensor in operands)))
    return max(sizes, default=1 << 63)


def _bytes(array: ArrayType, count: int) -> int:
    return array._replace(dimensions=(count,)).bytes or 0
