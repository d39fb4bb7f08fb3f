"""When each buffer of a schedule is live, from the start of the forward pass to the end of the backward pass."""

from __future__ import annotations

from dataclasses import dataclass

from irlens_instrument.ir.fx.graphs import ALIAS, BACKWARD, FORWARD, PLACEHOLDER, REUSE, Node, saved_in
from irlens_instrument.ir.fx.opcodes import VIEWS
from irlens_instrument.ir.fx.ops import GraphOp, GraphOps, KernelOp, NodeOp
from irlens_instrument.ir.fx.tensors import Tensor
from irlens_instrument.ir.memory.model import Buffer, BufferKind


@dataclass(eq=False)
class _Life:
    node: Node
    tensor: Tensor
    name: str
    allocation: str
    first: int
    last: int
    kind: BufferKind
    maker: NodeOp | None = None

    def buffer(self) -> Buffer:
        source, made_by = (self.maker.source, self.maker.opcode) if self.maker else (None, None)
        label = self.node.origin if self.kind == "argument" else self.maker and self.maker.name
        size, shape, live = self.tensor.storage_bytes, str(self.tensor.type), (self.first, self.last)
        described = source, label or None, made_by
        return Buffer(
            self.name, size, self.allocation, 0, shape, live, self.kind, *described, lines=(self.node.line + 1,)
        )


class Timeline:
    def __init__(self, ops: GraphOps) -> None:
        self.schedule: list[str] = []
        """The kernel at each step."""
        self._lives: list[_Life] = []
        self._saved: list[_Life] | None = None
        self._to_the_end: list[_Life] = []
        graphs = {graph.name: graph for graph in ops.graphs}
        forward, backward = graphs.get(FORWARD), graphs.get(BACKWARD)
        handed: dict[str, _Life] = {}
        if forward and forward.graph.is_schedule:
            outputs, saved = saved_in(forward.graph, backward.graph if backward else None)
            lives = self._run(forward, {})
            self._to_the_end += filter(None, map(lives.get, outputs))
            handed = {name: lives[buffer] for name, buffer in (saved or {}).items() if buffer in lives}
            self._saved = None if saved is None else list(dict.fromkeys(handed.values()))
        if backward and backward.graph.is_schedule:
            self._to_the_end += self._run(backward, handed).values()
        else:
            self._to_the_end += handed.values()
        kept = set(self._saved or ())
        for life in self._to_the_end:
            is_temporary = life.kind == "temporary" and life not in kept
            life.last, life.kind = len(self.schedule), "output" if is_temporary else life.kind

    @property
    def buffers(self) -> list[Buffer]:
        """Those on the accelerator, if there is one."""
        has_accelerator = any(life.tensor.device not in ("cpu", "") for life in self._lives)
        lives = (life for life in self._lives if life.last >= 0)
        return [life.buffer() for life in lives if life.tensor.device != "cpu" or not has_accelerator]

    @property
    def saved(self) -> list[Buffer] | None:
        """What the forward pass keeps for the backward pass, each storage once. None if the text has only one."""
        return None if self._saved is None else [life.buffer() for life in self._saved]

    def _run(self, function: GraphOp, handed: dict[str, _Life]) -> dict[str, _Life]:
        """Gives what it returns, by name."""
        graph, lives = function.graph, dict(handed)
        taken = {life.name for life in self._lives}

        def life_of(name: str) -> _Life | None:
            node, tensor, step = graph.values.get(name), graph.tensor(name), len(self.schedule)
            if name not in lives and node and tensor:
                base = life_of(node.operands[0]) if node.opcode in (ALIAS, REUSE) and node.operands else None
                if base and node.opcode == ALIAS:
                    return base
                own = f"{name} ({graph.name})" if name in taken else name
                kind: BufferKind = "argument" if node.opcode == PLACEHOLDER else "temporary"
                life = lives[name] = _Life(node, tensor, own, base.allocation if base else own, step, step, kind)
                self._lives.append(life)
                self._to_the_end += [life] if kind == "argument" else []
                # Inductor holds on to a buffer until it is reused, and may never have written it under that name.
                if base and base.first == step and base.kind != "argument":
                    base.last = -1
                elif base:
                    base.last = step - 1
            return lives.get(name)

        for node in graph.inputs:
            life_of(node.name)
        for kernel in (op for op in function.members if isinstance(op, KernelOp)):
            for name in (*kernel.syntax.operands, *kernel.syntax.writes):
                if life := life_of(name):
                    life.last = len(self.schedule)
                    if name in kernel.syntax.writes and life.kind != "argument":
                        life.maker = life.maker or _maker(kernel, name, life.tensor)
            self.schedule.append(kernel.name)
        return {name: life for name in graph.outputs if (life := life_of(name))}


def _maker(kernel: KernelOp, buffer: str, tensor: Tensor) -> NodeOp | None:
    """The member whose result it holds. Where the text does not name that, any of its type, if they share a line."""
    origin = kernel.graph.values[buffer].origin
    for op in reversed(kernel.members):
        if op.name == origin and op.opcode in VIEWS and op.syntax.operands:
            origin = op.syntax.operands[0]
    named = [op for op in kernel.members if op.name == origin and op.opcode not in VIEWS]
    alike = named or [
        op
        for op in kernel.members
        if op.opcode not in VIEWS
        and any((own.element, own.size) == (tensor.type.element, tensor.type.size) for own in op.types)
    ]
    candidates = alike or [op for op in kernel.members if op.opcode not in VIEWS]
    return candidates[-1] if len({op.source for op in candidates}) == 1 else None
