"""Finding the loops and branches in a region of several blocks, such as `cf` and `llvm` have."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from irlens_instrument.ir.core.op import Group, Step
from irlens_instrument.ir.mlir.execution.counters import Carried, times_true
from irlens_instrument.ir.mlir.syntax.tree import Block, Region, Value

_DEEPEST = 30


def structured(region: Region, contents: Callable[[Block], Sequence[Step]]) -> Sequence[Step]:
    if len(region) == 1:
        return contents(region[0])
    graph = _Graph(region)
    if graph.loops is None:
        rest = [step for block in region[1:] for step in contents(block)]
        return [*contents(region[0]), Group("unknown", "jumps", _line(region[1]), rest)]
    returns = [each for each in graph.order if not graph.successors[each] and not _is_unreachable(each)]
    # A block that nothing jumps to never runs, but it can still be searched.
    dead = [step for block in region if block not in graph.rank for step in contents(block)]
    steps = list(_Structure(graph, graph.loops, contents).steps(graph.order, returns, None))
    return [*steps, Group("dead", "", _line(region[-1]), dead)] if dead else steps


class _Graph:
    def __init__(self, region: Region) -> None:
        by_label = {block.label.defines[0]: block for block in region if block.label}
        self.successors = {
            block: [
                by_label[each]
                for last in block.operations[-1:]
                for each in last.clauses[0].mentions
                if each in by_label
            ]
            for block in region
        }
        self.order = self._reverse_postorder(region[0])
        self.rank = {block: number for number, block in enumerate(self.order)}
        self.predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order:
            for successor in self.successors[block]:
                self.predecessors[successor].append(block)
        self._dominator = {self.order[0]: self.order[0]}
        for block in self.order[1:]:
            # Where every cycle has one entry, the jumps back change no dominator.
            self._dominator[block] = self.common_dominator(
                [p for p in self.predecessors[block] if p in self._dominator]
            )
        self.loops = self._loops()
        """The blocks of each loop, by its header. None if a cycle has two entries, or the loops nest too deeply."""

    def _reverse_postorder(self, entry: Block) -> list[Block]:
        finished, seen = [], {entry}
        pending = [(entry, reversed(self.successors[entry]))]
        while pending:
            successor = next((each for each in pending[-1][1] if each not in seen), None)
            if successor is None:
                finished.append(pending.pop()[0])
            else:
                seen.add(successor)
                pending.append((successor, reversed(self.successors[successor])))
        return finished[::-1]

    def common_dominator(self, blocks: Sequence[Block]) -> Block:
        common = blocks[0]
        for other in blocks[1:]:
            while common is not other:
                if self.rank[common] > self.rank[other]:
                    common = self._dominator[common]
                else:
                    other = self._dominator[other]
        return common

    def always_before(self, blocks: Sequence[Block], first: Block) -> set[Block]:
        """The blocks from `first` on that lie on every way to each of `blocks`."""
        block = self.common_dominator(blocks) if blocks else first
        found = {block}
        while self.rank[block] > self.rank[first]:
            found.add(block := self._dominator[block])
        return found

    def latches(self, header: Block) -> list[Block]:
        return [each for each in self.predecessors[header] if self.rank[each] >= self.rank[header]]

    def _loops(self) -> dict[Block, list[Block]] | None:
        loops = {}
        depths = dict.fromkeys(self.order, 0)
        for header in self.order:
            if not (pending := self.latches(header)):
                continue
            if self.common_dominator([header, *pending]) is not header or depths[header] == _DEEPEST:
                return None
            body = {header}
            while pending:
                if (block := pending.pop()) not in body:
                    body.add(block)
                    pending += self.predecessors[block]
            loops[header] = sorted(body, key=self.rank.__getitem__)
            depths |= {block: depths[block] + 1 for block in body}
        return loops


class _Structure:
    def __init__(
        self, graph: _Graph, loops: dict[Block, list[Block]], contents: Callable[[Block], Sequence[Step]]
    ) -> None:
        self._graph, self._loops, self._contents = graph, loops, contents

    def steps(self, blocks: Sequence[Block], ends: Sequence[Block], header: Block | None) -> Iterator[Step]:
        """What runs in `blocks`, on the way to `ends`. `header` is that of the loop which they make up."""
        always = self._graph.always_before(ends, header or self._graph.order[0])
        done: set[Block] = set()
        for block in blocks:
            if block in done:
                continue
            is_loop = block in self._loops and block is not header
            done.update(self._loops[block] if is_loop else ())
            steps = [self._loop(block)] if is_loop else self._contents(block)
            yield from steps if block in always else [Group("if", _name(block), _line(block), steps)]

    def _loop(self, header: Block) -> Group:
        blocks, latches = self._loops[header], self._graph.latches(header)
        inside = set(blocks)
        exits = [each for each in blocks if not inside.issuperset(self._graph.successors[each])]
        repeats = self._repeats(header, exits[0], inside) if len(exits) == len(latches) == 1 else None
        if exits == [header] and latches != [header]:
            steps = list(self.steps(blocks[1:], latches, header))
            return Group("loop", _name(header), _line(header), steps, repeats, self._contents(header))
        trips = repeats + 1 if repeats is not None and exits == latches else None
        return Group("loop", _name(header), _line(header), list(self.steps(blocks, latches, header)), trips)

    def _repeats(self, header: Block, last: Block, inside: set[Block]) -> int | None:
        """How often `last`, the one block that can leave the loop, does not."""
        entries = [each for each in self._graph.predecessors[header] if each not in inside]
        jump, targets = last.operations[-1], self._graph.successors[last]
        if len(entries) != 1 or not jump.name.endswith("cond_br") or len(targets) != 2 or not jump.operands:
            return None
        starts, nexts = (self._passed(each, header) for each in (entries[0], self._graph.latches(header)[0]))
        # A block with one predecessor only gives new names to what it is passed.
        names = {argument: [argument] for argument in header.arguments}
        for block in self._loops[header][1:]:
            only, *others = self._graph.predecessors[block]
            for argument, passed in zip(() if others else block.arguments, self._passed(only, block), strict=False):
                if passed in names:
                    names[argument] = names[passed]
                    names[passed].append(argument)
        carried = [Carried(a, names[b], c) for a, b, c in zip(starts, header.arguments, nexts, strict=False)]
        return times_true(jump.operands[0], carried, is_negated=targets[0] not in inside)

    def _passed(self, block: Block, target: Block) -> Sequence[Value]:
        """A jump's last operands are the arguments of its targets, in their order."""
        operands, targets = block.operations[-1].operands, self._graph.successors[block]
        start = len(operands) - sum(len(each.arguments) for each in targets[targets.index(target) :])
        return operands[start : start + len(target.arguments)] if start >= 0 else ()


def _is_unreachable(block: Block) -> bool:
    return any(last.name.endswith("unreachable") for last in block.operations[-1:])


def _name(block: Block) -> str:
    return block.label.defines[0].name[1:] if block.label else "bb0"


def _line(block: Block) -> int:
    return block.label.lines.start if block.label else block.operations[0].line
