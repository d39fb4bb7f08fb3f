"""The shared memory of a kernel in TIR."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from irlens_instrument.ir.brackets import closing
from irlens_instrument.ir.memory import targets
from irlens_instrument.ir.memory.liveness import Access, Branches, Flow, Liveness, Loop, accesses
from irlens_instrument.ir.memory.model import Buffer, Space, overlap
from irlens_instrument.ir.script.memory.flow import FlowBuilder, mentions
from irlens_instrument.ir.script.memory.history import History, Past, Version, same_kernel
from irlens_instrument.ir.script.memory.kernels import MERGED, KernelText, Shared
from irlens_instrument.ir.script.syntax import Statement

_DYNAMIC = "shared.dyn"
_POOL = "shared memory"


def spaces(present: Past, earlier: Sequence[Past]) -> Iterator[Space]:
    counts = Counter(kernel.function for kernel in present.kernels)
    for kernel in present.kernels:
        function = kernel.function + (f" (kernel {kernel.number + 1})" if counts[kernel.function] > 1 else "")
        yield from _Kernel(kernel, present.sources, earlier).spaces(function)


class _Kernel:
    def __init__(self, kernel: KernelText, sources: Mapping[int, str], earlier: Sequence[Past]) -> None:
        self._kernel, self._earlier = kernel, earlier
        declared = [each for each in kernel.buffers.values() if each.inside or not MERGED.fullmatch(each.name)]
        histories = {each.name: History(Version(each, kernel, sources), earlier) for each in declared}
        taken = Counter(history.name for history in histories.values())
        self._buffers = {
            name: self._buffer(kernel.buffers[name], history, history.name if taken[history.name] == 1 else name)
            for name, history in histories.items()
        }
        staged = {name for name, buffer in self._buffers.items() if (buffer.stages or 1) > 1}
        self._liveness = Liveness(_Flow(kernel, staged).block(kernel.statements), self._collide)

    def spaces(self, function: str) -> Iterator[Space]:
        for scope in dict.fromkeys(each.scope for each in self._kernel.buffers.values()):
            blocks = [each for each in self._kernel.buffers.values() if each.scope == scope and not each.inside]
            allocations = {each.name: each.array and each.array.bytes for each in blocks}
            if scope == _DYNAMIC and len(blocks) == 1 and self._kernel.dynamic_bytes is not None:
                allocations = {blocks[0].name: self._kernel.dynamic_bytes}
            # A statement that goes through the merged allocation could be using any buffer.
            is_opaque = any(MERGED.fullmatch(name) and name in self._liveness.uses for name in allocations)
            own = {name: each for name, each in self._buffers.items() if self._kernel.buffers[name].scope == scope}
            buffers = [self._with_uses(name, is_opaque) for name in own] or list(self._nameless(blocks[0]))
            is_placed = all(each.bytes is not None and each.offset is not None for each in buffers)
            conflicts = [
                each._replace(writer=own[each.writer].name, victim=own[each.victim].name)
                for each in self._liveness.conflicts
                if each.writer in own
            ]
            is_proven = is_placed and not is_opaque and not self._liveness.has_unproven
            is_known = len(buffers) == len(blocks) == len(own) or (is_proven and bool(own))
            yield Space(
                function,
                scope,
                allocations,
                buffers,
                conflicts if is_known or (conflicts and not is_opaque) else None,
                _POOL,
                targets.shared_limit(self._kernel.architecture, is_dynamic=scope == _DYNAMIC),
                is_on_chip=True,
                is_planned=not any(each.is_in_block for each in blocks) and (scope != _DYNAMIC or len(blocks) == 1),
            )

    def _buffer(self, declared: Shared, history: History, name: str) -> Buffer:
        peers = [each for each in self._kernel.buffers.values() if each.scope == declared.scope]
        return Buffer(
            name,
            history.bytes,
            (declared.inside or declared).name,
            0 if peers == [declared] else history.offset,
            history.shape,
            None,
            source=history.source,
            stages=history.stages,
            lines=(declared.line,),
        )

    def _with_uses(self, name: str, is_opaque: bool) -> Buffer:
        buffer, uses = self._buffers[name], self._liveness.uses.get(name, ())
        return buffer._replace(
            live=None if is_opaque else self._liveness.ranges.get(name), lines=(*buffer.lines, *uses)
        )

    def _nameless(self, merged: Shared) -> Iterator[Buffer]:
        """The buffers of a merge that left no trace of them, as they were before it."""
        for position, past in enumerate(self._earlier):
            kernel = same_kernel(self._kernel, past.kernels)
            parts = [each for each in kernel.buffers.values() if each.scope == merged.scope] if kernel else []
            if kernel and parts and not any(MERGED.fullmatch(each.name) for each in parts):
                for part in parts:
                    history = History(Version(part, kernel, past.sources), self._earlier[position + 1 :])
                    buffer = self._buffer(part, history, history.name)
                    yield buffer._replace(allocation=merged.name, offset=None, lines=(merged.line,))
                return

    def _collide(self, one: str, other: str) -> bool:
        return one in self._buffers and other in self._buffers and overlap(self._buffers[one], self._buffers[other])


class _Flow(FlowBuilder):
    def __init__(self, kernel: KernelText, staged: set[str]) -> None:
        super().__init__(kernel.accesses)
        self._threads, self._staged = kernel.threads, staged

    def groups(self, statements: Sequence[Statement]) -> list[list[Statement]]:
        """Warps that are specialized by hand each have an `if` of their own."""
        groups: list[list[Statement]] = []
        for group in super().groups(statements):
            if groups and self._is_role(group) and self._is_role(groups[-1]) and group[0].text != groups[-1][0].text:
                groups[-1] += group
            else:
                groups.append(group)
        return groups

    def branches(self, arms: Sequence[Statement]) -> Branches:
        found = super().branches(arms)
        return Branches(found.arms, len(arms) > 1 and self._splits_threads(arms[0]), found.variables - self._threads)

    def loop(self, statement: Statement) -> Flow:
        (loop,) = super().loop(statement)
        assert isinstance(loop, Loop)
        inside = [each for child in statement.children for each in child.walk() if each in self.accesses]
        if len(inside) == 1 and _is_elementwise(inside[0], self.accesses[inside[0]]):
            return loop.body
        variables = sorted(loop.counters)
        return [loop._replace(carries=self._rotated(inside, variables) | self._filled_once(statement, variables))]

    def _rotated(self, statements: Sequence[Statement], variables: Sequence[str]) -> set[str]:
        """The buffers of which each trip takes another stage."""
        names = "|".join(map(re.escape, variables)) or "(?!)"
        stage = re.compile(rf"\b(?:{names})(?: \+ \d++\))? % \d++ \*|bitwise_and\((?:{names})(?: \+ \d++)?, \d++\) \*")
        reads = [each for each in statements if self.accesses[each].reads & self._staged and stage.search(each.text)]
        writes = {name for each in statements for name in self.accesses[each].writes}
        return {name for each in reads for name in self.accesses[each].reads} & self._staged & writes

    def _filled_once(self, loop: Statement, variables: Sequence[str]) -> set[str]:
        """The buffers that only the first trip writes."""
        guards = {f"if {variable} == 0:" for variable in variables}
        once = [each for each in loop.children if each.text in guards]
        rest = [each for each in loop.children if each not in once] if once else []
        return self._written(once) - self._written(rest)

    def _written(self, statements: Sequence[Statement]) -> set[str]:
        inside = (self.accesses.get(each) for statement in statements for each in statement.walk())
        return {name for access in inside if access for name in access.writes | access.updates | access.touches}

    def _splits_threads(self, branch: Statement) -> bool:
        return branch.keyword == "if" and any(each[1] in self._threads for each in mentions(branch.text))

    def _is_role(self, group: Sequence[Statement]) -> bool:
        if not self._splits_threads(group[-1]):
            return False
        return any(access.waits for access in accesses(FlowBuilder(self.accesses).block(group[-1].children)))


def _is_elementwise(statement: Statement, access: Access) -> bool:
    """Whether it stores to the very element that it loads, so that no trip reads what another has written."""
    text = statement.text
    if not access.writes or not access.reads or not (target := re.match(r"\w++\[", text)):
        return False
    subscript = text[target.end() - 1 : closing(text, target.end() - 1) + 1]
    return text.count(subscript) > len(access.reads)
