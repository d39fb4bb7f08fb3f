"""Which earlier node each node is. A graph never gives a name out twice, so within one a name is proof."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from irlens_instrument.ir.core.calls import paths_to
from irlens_instrument.ir.fx.graphs import AUTOGRAD, BACKWARD, CAPTURED, DECLARATIONS, JOINT, PLACEHOLDER, RETURN
from irlens_instrument.ir.fx.opcodes import VIEWS
from irlens_instrument.ir.fx.ops import EXTERN, GraphOp, GraphOps, KernelOp, NodeOp
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.structure import reach
from irlens_instrument.ir.traits.lineage import Descent, Lineage, Link, Subject

_INTRODUCED, _LOST = Link((), "introduced"), Link((), "lost")


class NodeLineage(Lineage):
    def __init__(self, ops: GraphOps, is_whole: bool) -> None:
        self.ops, self.is_whole = ops, is_whole

    def descent(self, earlier: Module, *, keeps_names: bool) -> Descent | None:
        other = earlier.get(NodeLineage)
        return _NodeDescent(other.ops, self.ops) if other and other.is_whole and self.is_whole else None

    def subject(self, line: int) -> Subject | None:
        op = self.ops.at(line)
        if not isinstance(op, NodeOp):
            return None
        row, is_kernel = op.node(), isinstance(op, KernelOp)
        members = op.members if isinstance(op, KernelOp) else ()
        return Subject(
            op.name,
            op.opcode,
            row.op if is_kernel else op.opcode,
            row.payload or op.syntax.annotation,
            op.lines,
            line,
            op.graph.name,
            dict(paths_to(self.ops.entries.get(op.graph.name, {}))) if op.graph.name not in self.ops.uncalled else {},
            op.source,
            None,
            op.syntax.origin if op.opcode == PLACEHOLDER else None,
            kernel=op.kernel.name if op.kernel else None,
            contents=dict(Counter(own.opcode for own in members if own.opcode not in VIEWS).most_common()),
            topology=row.topology,
            bytes=row.bytes,
            layers=op.syntax.writes if isinstance(op, KernelOp) else (op.name,),
        )

    def reasons(self, line: int) -> Sequence[str]:
        op = self.ops.at(line)
        lines = [own.line for own in op.members] if isinstance(op, KernelOp) else [line]
        return self.reasons_together(lines)

    def reasons_together(self, lines: Sequence[int]) -> Sequence[str]:
        ops = [op for op in map(self.ops.at, lines) if isinstance(op, NodeOp) and op.kernel]
        sentences = [*_roundings(ops), *_refusals(ops), *_library_calls(ops)]
        return list(dict.fromkeys(sentences))


def _roundings(ops: Sequence[NodeOp]) -> Iterator[str]:
    for op in [op for op in ops if op.is_unrounded][:1]:
        yield (
            f"%{op.name} is not rounded to {op.types[0].element} before its kernel goes on with it, as it is in eager "
            "mode. `torch._inductor.config.emulate_precision_casts = True` rounds it."
        )


def _refusals(ops: Sequence[NodeOp]) -> Iterator[str]:
    for graph in dict.fromkeys(op.graph for op in ops):
        names = {op.name for op in ops if op.graph is graph}
        for producer, consumer, why in graph.refusals:
            if producer in names or consumer in names:
                one, other = (_located(name, graph.values.get(name)) for name in (producer, consumer))
                yield f'{one} was not fused with {other}. Inductor\'s reason is "{why}".'


def _library_calls(ops: Sequence[NodeOp]) -> Iterator[str]:
    """Inductor logs nothing about most of these."""
    for op in [op for op in ops if op.kernel and op.kernel.opcode == EXTERN and op is op.kernel.main][:1]:
        if op.kernel and op.role != "move":
            yield f"%{op.name} is a call of {op.kernel.syntax.target}. Inductor fuses nothing with a library's kernel."


def _located(name: str, node: object) -> str:
    sources = getattr(node, "sources", ())
    return f"%{name} ({os.path.basename(sources[0])})" if sources else f"%{name}"


class _NodeDescent(Descent):
    def __init__(self, before: GraphOps, after: GraphOps) -> None:
        self._before, self._after = before, after
        self._pairs = {
            new.name: _GraphPair(old, new) for new in after.graphs if (old := _predecessor(new, before.graphs))
        }

    def of(self, line: int) -> Link:
        op = self._after.at(line)
        pair = self._pairs.get(op.graph.name) if isinstance(op, NodeOp | GraphOp) else None
        if pair is None:
            return _LOST
        return pair.link(op) if isinstance(op, NodeOp) else Link((pair.old.line,))

    def links(self) -> Iterator[tuple[int, Link]]:
        return ((op.line, self.of(op.line)) for op in self._after)

    def doubtful(self) -> Iterator[int]:
        """What a graph that is traced anew has not kept may be in any of its nodes."""
        for pair in self._pairs.values():
            yield from (op.line for op in pair.old.walk()) if pair.is_traced else ()
        paired = {pair.old for pair in self._pairs.values()}
        yield from (op.line for graph in self._before.graphs if graph not in paired for op in graph.walk())

    def stand_in(self, earlier_line: int) -> int | None:
        old = self._before.at(earlier_line)
        pairs = (pair for pair in self._pairs.values() if isinstance(old, NodeOp) and pair.old.graph is old.graph)
        return next((new.line for pair in pairs for new, gone in pair.replacements if gone is old), None)


def _predecessor(new: GraphOp, olds: Sequence[GraphOp]) -> GraphOp | None:
    _, dot, inner = new.name.partition(".")
    for name in (new.name, JOINT + dot + inner, CAPTURED + dot + inner):
        if old := next((old for old in olds if old.name == name), None):
            return old
    return olds[0] if len(olds) == 1 and not dot else None


class _GraphPair:
    def __init__(self, old: GraphOp, new: GraphOp) -> None:
        self.old, self._new = old, new
        self.is_traced = old.name.startswith(CAPTURED) and not new.name.startswith(CAPTURED)
        """Whether autograd has run the one to make the other, and so has given out all names anew."""
        self._olds, self._news = _by_name(old), _by_name(new)

    def link(self, op: NodeOp) -> Link:
        if op.opcode == RETURN:
            return Link((self.old.members[-1].line,))
        if not op.name:
            return self._of_access(op)
        if isinstance(op, KernelOp):
            return self._of_kernel(op)
        if self.is_traced:
            return self._traced(op)
        if namesakes := self._olds.get(op.name):
            return self._kept(op, namesakes)
        if gone := [old for new, old in self.replacements if new is op]:
            return Link((gone[0].line,), "rewritten", f"{gone[0].opcode} -> {op.opcode}")
        return _INTRODUCED

    @cached_property
    def replacements(self) -> list[tuple[NodeOp, NodeOp]]:
        """Each op that a user now reads in place of one that is gone, with that one."""
        found = []
        for name, (user, *_) in () if self.is_traced else self._news.items():
            was = self._olds.get(name, [user])[0]
            if was.opcode == user.opcode and len(was.operands) == len(user.operands):
                found += self._replaced(was, user)
        found += self._replaced(self.old.members[-1], self._new.members[-1]) if self.old.name == self._new.name else []
        # The new ops before it are made of what is gone too. One of them is known only if it is alone of its kind.
        for new, old in list(found):
            added, removed = _only_in(new, self._news, self._olds), _only_in(old, self._olds, self._news)
            products = [[op for op in side if op.role == "matmul"] for side in (added, removed)]
            found += [(products[0][0], products[1][0])] if len(products[0]) == len(products[1]) == 1 else []
        return found

    def _replaced(self, was: NodeOp, user: NodeOp) -> list[tuple[NodeOp, NodeOp]]:
        pairs = zip(map(str, was.operands), map(str, user.operands), strict=False)
        is_alike = len(was.operands) == len(user.operands) and not isinstance(user, KernelOp)
        changed = ((old, new) for old, new in pairs if is_alike and old not in self._news and old in self._olds)
        return [(self._news[new][0], self._olds[old][0]) for old, new in changed if new in self._news]

    def _kept(self, op: NodeOp, namesakes: Sequence[NodeOp]) -> Link:
        holders = _holders(op)
        old = next((old for old in namesakes if not holders.isdisjoint(_holders(old))), namesakes[0])
        earlier = (old.line,)
        if old.opcode != op.opcode and op.opcode == PLACEHOLDER:
            return Link(earlier, "outlined", "the forward pass saves it")
        if old.opcode in DECLARATIONS:
            return Link(earlier)
        if old.opcode != op.opcode:
            return Link(earlier, "rewritten", f"{old.opcode} -> {op.opcode}")
        if op.kernel and old.kernel is None and old.opcode != PLACEHOLDER:
            return Link(earlier, "lowered", f"into {op.kernel.name}")
        if op.kernel and old.kernel and len(holders) > len(_holders(old)):
            return Link(earlier, "fused", f"into {op.kernel.name}")
        if self.old.name == JOINT and self._new.name == BACKWARD and op.syntax.origin not in ("", AUTOGRAD):
            return Link(earlier, "" if op.role == "free" else "cloned", "the backward pass computes it again")
        if op.syntax.expression != old.syntax.expression or op.types != old.types:
            was, now = (", ".join(map(str, own.types)) for own in (old, op))
            return Link(earlier, "edited", f"{was} -> {now}" if was != now else "")
        return Link(earlier)

    def _traced(self, op: NodeOp) -> Link:
        if op.syntax.origin == AUTOGRAD:
            return Link((), "introduced", "by autograd")
        if op.opcode == PLACEHOLDER:
            olds = [old for old in self.old.members if old.opcode == PLACEHOLDER and old.syntax.origin]
            olds = [old for old in olds if old.syntax.origin == op.syntax.origin]
        elif not (olds := self._olds.get(op.syntax.origin, [])):
            olds = self._on_lines.get(tuple(op.sources), []) if self._new.name != BACKWARD else []
            # In the joint graph, a gradient has the line of what it is the gradient of.
            olds = olds if self._new.name != JOINT else [old for old in olds if old.opcode == op.opcode == old.name]
        if len(olds) != 1:
            return _LOST
        return Link((olds[0].line,), "lowered", f"from {olds[0].opcode}" if olds[0].opcode != op.opcode else "")

    def _of_kernel(self, kernel: KernelOp) -> Link:
        if kernel.name in self._olds and isinstance(old := self._olds[kernel.name][0], KernelOp):
            return Link((old.line,), "" if old.template == kernel.template else "edited")
        parts = [self._olds[name][0] for name in _holders_in(kernel) if name in self._olds]
        if olds := list(dict.fromkeys(part.kernel or part for part in parts)):
            detail = "from " + ", ".join(old.name for old in olds[:4])
            return Link(tuple(old.line for old in olds), "combined" if olds[1:] else "lowered", detail)
        link = self.link(kernel.main) if kernel.main else _LOST
        return Link(link.earlier, "lowered", f"from {kernel.main.name}") if link.earlier and kernel.main else link

    def _of_access(self, op: NodeOp) -> Link:
        same = (old for name in _holders(op) for own in self._olds.get(name, ()) for old in own.walk())
        return next((Link((old.line,)) for old in same if old.text == op.text), _INTRODUCED)

    @cached_property
    def _on_lines(self) -> dict[tuple[str, ...], list[NodeOp]]:
        found: dict[tuple[str, ...], list[NodeOp]] = {}
        for op in self.old.members:
            if op.sources and op.opcode not in (RETURN, PLACEHOLDER):
                found.setdefault(tuple(op.sources), []).append(op)
        return found


def _by_name(graph: GraphOp) -> dict[str, list[NodeOp]]:
    found: dict[str, list[NodeOp]] = {}
    for op in graph.walk():
        if isinstance(op, NodeOp) and op.name:
            found.setdefault(op.name, []).append(op)
    return found


def _only_in(last: NodeOp, own: dict[str, list[NodeOp]], other: dict[str, list[NodeOp]]) -> list[NodeOp]:
    """It and what it is computed from, as far back as the other side lacks those."""

    def operands(name: str) -> list[str]:
        return [str(operand) for operand in own[name][0].operands if operand in own and operand not in other]

    return [own[name][0] for name in reach([last.name], operands) if name not in other]


def _holders(op: NodeOp) -> set[str]:
    return set(_holders_in(op.kernel)) if op.kernel else set()


def _holders_in(kernel: KernelOp) -> list[str]:
    """The scheduler's first nodes that it consists of."""
    if kernel.syntax.origin:
        return kernel.syntax.origin.split(",")
    inner = [child.name for child in kernel.syntax.children if child.name.startswith("op") and not child.expression]
    return inner or [kernel.name]
