"""When each buffer holds data that is still to be read, in a program of nested loops and branches.

A false alarm costs more than a miss. So any write is taken to replace the whole buffer, also one in a branch, and
every loop is taken to run. And where conditions could keep a write and a read apart, they are taken to.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence, Set as AbstractSet
from itertools import permutations, product, takewhile
from typing import NamedTuple

from irlens_instrument.ir.memory.model import Conflict, When

Names = AbstractSet[str]
_NONE: Names = frozenset()


class Access(NamedTuple):
    """One statement. It reads before it writes, so it may write over what it is the last to read."""

    line: int
    reads: Names = _NONE
    writes: Names = _NONE
    updates: Names = _NONE
    """Read and written, as by an atomic."""
    touches: Names = _NONE
    """Used in a way that is not known."""
    waits: bool = False
    """Whether it waits for other threads."""
    signals: bool = False
    """Whether it lets other threads go on."""
    barrier: str = ""
    """The same in all threads that meet at it. It is empty where some wait for others to arrive."""

    @property
    def names(self) -> Names:
        return self.reads | self.writes | self.updates | self.touches


class Loop(NamedTuple):
    first: int
    last: int
    body: Flow
    carries: Names = _NONE
    """What later trips read although the body writes it first, such as the other stages of a pipeline."""
    counters: Names = _NONE
    """The variables that tell its trips apart."""


class Jump(NamedTuple):
    keyword: str
    """`break`, `continue` or `return`."""


class Branches(NamedTuple):
    arms: Sequence[Flow]
    is_concurrent: bool
    """True if different threads take them at the same time."""
    variables: Names = _NONE
    """Those in its conditions that are the same for all threads."""


Step = Access | Loop | Branches | Jump
Flow = Sequence[Step]
_Live = dict[str, int]
"""The buffers that are still to be read, each with the line that reads it next."""
_Guards = Mapping[int, Names]
"""The variables of the conditions around a statement, by the `id` of each `Branches`."""


def accesses(flow: Flow) -> Iterator[Access]:
    return (access for access, _, _ in _placed(flow, None, {}))


def _placed(flow: Flow, loop: Loop | None, guards: _Guards) -> Iterator[tuple[Access, Loop | None, _Guards]]:
    """Each access in the order of the text, with the outermost loop and the conditions around it."""
    for node in flow:
        if isinstance(node, Access):
            yield node, loop, guards
        elif isinstance(node, Loop):
            yield from _placed(node.body, loop or node, guards)
        elif isinstance(node, Branches):
            for arm in node.arms:
                yield from _placed(arm, loop, {**guards, id(node): node.variables} if node.variables else guards)


class Liveness:
    """`collide` says whether two buffers share bytes, and are no aliases of each other."""

    def __init__(self, flow: Flow, collide: Callable[[str, str], bool]) -> None:
        self._collide = collide
        self.uses: dict[str, list[int]] = {}
        self._first_write: dict[str, int] = {}
        self._guards: dict[int, _Guards] = {}
        for access, _, guards in _placed(flow, None, {}):
            self._guards[access.line] = guards
            for name in access.names:
                self.uses.setdefault(name, []).append(access.line)
            for name in access.writes | access.updates:
                self._first_write.setdefault(name, access.line)
        self.ranges = {name: (min(lines), max(lines)) for name, lines in self.uses.items()}
        self._found: dict[frozenset[str], Conflict] = {}
        self.has_unproven = False
        """Whether two buffers share bytes, and only barriers keep their uses apart, if anything does."""
        self._effects: dict[int, tuple[_Live, Names]] = {}
        self._walk(flow, {}, _Context({}, {}))

    @property
    def conflicts(self) -> list[Conflict]:
        """One for each pair, at its first write."""
        return sorted(self._found.values(), key=lambda each: (each.write_line, each.writer, each.victim))

    def _walk(self, flow: Flow, live: _Live, context: _Context) -> None:
        """Backwards, from what is `live` after `flow`, which this changes."""
        for node in reversed(flow):
            if isinstance(node, Access):
                self._check(node, live, context)
            elif isinstance(node, Loop):
                self._loop(node, live, context)
            elif isinstance(node, Branches):
                self._branches(node, live, context)
            else:
                live = dict(context.after_jump.get(node.keyword, {}))
                context = context if node.keyword == "continue" else context._replace(pinned={})
            self._step_back(live, *self._effect_of(node))

    def _step_back(self, live: _Live, reads: _Live, kills: Names) -> None:
        for name in kills:
            live.pop(name, None)
        # A read that may not happen must not hide one that does.
        live |= {name: line for name, line in reads.items() if name not in live or not self._guards[line]}

    def _check(self, access: Access, live: _Live, context: _Context) -> None:
        written = access.writes | access.updates
        for victim, read in (context.pinned | live).items() if written else ():
            if victim not in access.writes and self._is_written(victim, access.line, context):
                for writer in written:
                    if writer == victim or not self._collide(writer, victim):
                        continue
                    if victim not in live and context.handed_over.get(victim, access.line) < access.line:
                        self.has_unproven = True
                    else:
                        self._report(Conflict(writer, victim), access.line, read, context)

    def _report(self, pair: Conflict, write: int, read: int, context: _Context) -> None:
        mine, theirs = self._guards[write], self._guards[read]
        when: When = (
            "concurrently" if pair.victim in context.read_elsewhere else "later" if read > write else "next trip"
        )
        if when == "later":
            own, others = (_variables(one, unless=other) for one, other in ((mine, theirs), (theirs, mine)))
            may_be_apart = bool(own & others)
        else:
            may_be_apart = bool(context.counters & (_variables(mine, unless={}) | _variables(theirs, unless={})))
        if not may_be_apart:
            self._add(pair._replace(write_line=write, read_line=read, when=when))

    def _is_written(self, name: str, line: int, context: _Context) -> bool:
        first = self._first_write.get(name)
        return first is not None and (first <= max(line, context.horizon) or name in context.written_elsewhere)

    def _loop(self, loop: Loop, live: _Live, context: _Context) -> None:
        next_trip, _ = self._effect_of(loop)
        carried = {name: line for name, line in next_trip.items() if name in loop.carries}
        inside = context._replace(
            pinned=context.pinned | carried,
            after_jump={"break": live, "continue": next_trip | live},
            horizon=max(context.horizon, loop.last),
            counters=context.counters | loop.counters,
        )
        for name in next_trip:
            if self._is_written(name, loop.last, inside):
                first, last = self.ranges[name]
                self.ranges[name] = min(first, loop.first), max(last, loop.last)
        self._walk(loop.body, next_trip | live, inside)

    def _branches(self, branches: Branches, live: _Live, context: _Context) -> None:
        arms = [_Arm.of(flow) for flow in branches.arms]
        for arm in arms:
            others = [other for other in arms if other is not arm]
            foreign = {name for other in others for name in other.made(self._first_write)} - arm.writes
            inside = context
            if branches.is_concurrent:
                theirs = {name: line for other in others for name, line in self._effect(other.flow)[0].items()}
                theirs = {name: line for name, line in theirs.items() if name not in foreign}
                inside = context._replace(
                    pinned=context.pinned | theirs,
                    read_elsewhere=context.read_elsewhere | theirs.keys(),
                    written_elsewhere=context.written_elsewhere | foreign,
                    handed_over={name: line for other in others for name, line in arm.takes_over(other).items()},
                )
            self._walk(arm.flow, {name: line for name, line in live.items() if name not in foreign}, inside)
        if branches.is_concurrent:
            self._races(arms)

    def _races(self, arms: Sequence[_Arm]) -> None:
        """Buffers that two arms each keep to themselves, where no wait can put one after the other."""
        for one, other in permutations(arms, 2):
            for writer, victim in product(sorted(one.writes - other.names), sorted(other.writes - one.names)):
                if not self._collide(writer, victim):
                    continue
                if writer in one.unordered and victim in other.unordered:
                    self._add(Conflict(writer, victim, one.unordered[writer], self.uses[victim][-1], "concurrently"))
                else:
                    self.has_unproven = True

    def _add(self, conflict: Conflict) -> None:
        pair = frozenset((conflict.writer, conflict.victim))
        known = self._found.setdefault(pair, conflict)
        if (conflict.write_line or 0) < (known.write_line or 0):
            self._found[pair] = conflict

    def _effect(self, flow: Flow) -> tuple[_Live, Names]:
        """What it reads before it writes it, and what it replaces."""
        needed: _Live = {}
        replaced: set[str] = set()
        for node in reversed(flow):
            reads, kills = self._effect_of(node)
            needed = {} if isinstance(node, Jump) else needed
            self._step_back(needed, reads, kills)
            replaced |= kills
        return needed, replaced

    def _effect_of(self, node: Step) -> tuple[_Live, Names]:
        if isinstance(node, Jump):
            return {}, _NONE
        if isinstance(node, Access):
            # An update that comes first is of scratch memory, which holds nothing yet.
            scratch = {name for name in node.updates if self._first_write[name] == node.line}
            return dict.fromkeys(node.reads, node.line), node.writes | node.touches | scratch
        if id(node) not in self._effects:
            self._effects[id(node)] = self._of_loop(node) if isinstance(node, Loop) else self._of_branches(node)
        return self._effects[id(node)]

    def _of_loop(self, loop: Loop) -> tuple[_Live, Names]:
        needed, replaced = self._effect(loop.body)
        for access in accesses(loop.body) if loop.carries else ():
            needed = dict.fromkeys(access.reads & loop.carries, access.line) | needed
        return needed, replaced

    def _of_branches(self, branches: Branches) -> tuple[_Live, Names]:
        effects = [self._effect(flow) for flow in branches.arms]
        needed = {name: line for reads, _ in reversed(effects) for name, line in reads.items()}
        for reads, kills in effects if branches.is_concurrent else ():
            # What one arm writes for another is not needed from before.
            needed = {name: line for name, line in needed.items() if name in reads or name not in kills}
        return needed, frozenset().union(*(kills for _, kills in effects))


class _Context(NamedTuple):
    pinned: _Live
    """Live throughout, whatever is written."""
    after_jump: Mapping[str, _Live]
    counters: Names = _NONE
    """Of the loops around."""
    horizon: int = 0
    """The last line of the loops around. An earlier trip may have run any write up to it."""
    read_elsewhere: Names = _NONE
    written_elsewhere: Names = _NONE
    """By an arm that runs at the same time."""
    handed_over: Mapping[str, int] = {}
    """What such an arm reads, each with the line of a wait after which it may be done with that."""


class _Arm(NamedTuple):
    flow: Flow
    names: Names
    writes: Names
    lines: AbstractSet[int]
    unordered: _Live
    """What it writes before it has waited, each with the first such line."""

    @staticmethod
    def of(flow: Flow) -> _Arm:
        inside = list(accesses(flow))
        early = list(takewhile(lambda access: not access.waits, inside))
        return _Arm(
            flow,
            {name for each in inside for name in each.names},
            {name for each in inside for name in each.writes | each.updates},
            {each.line for each in inside},
            {name: each.line for each in reversed(early) for name in each.writes | each.updates},
        )

    def made(self, first_writes: dict[str, int]) -> Names:
        """The buffers that it is the first to write."""
        return {name for name in self.writes if first_writes[name] in self.lines}

    def takes_over(self, other: _Arm) -> dict[str, int]:
        """The buffers of `other`, each with its own first wait that `other` may end only once it is done with them."""
        waits = [(access, loop) for access, loop, _ in _placed(self.flow, None, {}) if access.waits]
        theirs = [(access, loop) for access, loop, _ in _placed(other.flow, None, {})]
        last_uses = {name: (access, loop) for access, loop in theirs for name in access.names}
        lines: dict[str, int] = {}
        for name, (use, using_loop) in last_uses.items():
            signals = [(access, loop) for access, loop in theirs if access.signals and access.line > use.line]
            for (wait, waiting_loop), (signal, signalling_loop) in product(waits, signals):
                # Between two loops a signal ends one trip's wait, and the next trip reads the buffer again.
                is_per_trip = waiting_loop and using_loop and signalling_loop is using_loop
                if wait.barrier == signal.barrier and not is_per_trip:
                    lines.setdefault(name, wait.line)
        return lines


def _variables(guards: _Guards, *, unless: _Guards) -> Names:
    return {name for branches, variables in guards.items() if branches not in unless for name in variables}
