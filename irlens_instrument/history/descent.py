"""What one pass did to each op, in words, for a language with no lineage of its own."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import product

from irlens_instrument.compilers.compiler import Lowering
from irlens_instrument.history.matching import Matching, kind_of, shapes_of
from irlens_instrument.history.owners import owners_across
from irlens_instrument.ir.core.op import Op
from irlens_instrument.ir.matching.sequences import same_lines
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.protocol import Alignment
from irlens_instrument.ir.traits.lineage import Descent, Event, Link

_NUMBERING = re.compile(r"[_.]?\d++")
_ANY = ""
"""In place of a kind or a position."""


class OpDescent(Descent):
    def __init__(self, before: Module, after: Module, alignments: Sequence[Alignment], lowering: Lowering) -> None:
        self._before, self._after = before.ops, after.ops
        self._owners = cache(lambda: owners_across(before, after, lowering))
        self._segments = [segment for alignment in alignments for segment in alignment.segments]
        self._functions = {new.name: old.name for old, new, _ in alignments if old and new}
        self._same = {new: old for old, new in same_lines(self._segments)}

    def of(self, line: int) -> Link:
        """A line that is no op has only the clean diff to go by."""
        op = self._after.at(line)
        if op is None:
            return Link((self._same[line],)) if line in self._same else Link((), "lost")
        if old := self._matching.earlier.get(op):
            return self._link(old, op)
        if old := self._lowered_to(op):
            return Link((old.line,), "lowered", f"from {old.opcode}")
        return Link((), "introduced" if self._suspects.keys().isdisjoint(_traces(op)) else "lost")

    def links(self) -> Iterator[tuple[int, Link]]:
        lines = {line for segment in self._segments for line in segment.after}
        return ((line, self.of(line)) for line in sorted(lines))

    def doubtful(self) -> Iterator[int]:
        lost = (op for op in self._matching.unmatched if self.of(op.line).event == "lost")
        for trace in {trace for op in lost for trace in _traces(op)}:
            yield from (old.line for old in self._suspects.get(trace, ()))
        # What has become of an extinct op may be among the new ones, with no trace of it.
        if self._matching.unmatched:
            yield from (op.line for op in self._matching.extinct if op.role not in ("move", "free"))
        kept = set(self._same.values())
        lines = (line for segment in self._segments for line in segment.before)
        yield from (line for line in lines if line not in kept and self._before.at(line) is None)

    def stand_in(self, earlier_line: int) -> int | None:
        old = self._before.at(earlier_line)
        new = self._matching.equal_to(old) if old and old not in self._later else None
        return new.line if new else None

    @cached_property
    def _matching(self) -> Matching:
        ops = ((self._after.at(new), self._before.at(old)) for new, old in self._same.items())
        functions = ((self._after.function(new), self._before.function(old)) for new, old in self._functions.items())
        pairs = {new: old for new, old in (*ops, *functions) if new and old}
        return Matching(self._before, self._after, pairs)

    @cached_property
    def _lowered(self) -> dict[str, list[Op]]:
        """The extinct ops by their position."""
        lowered: dict[str, list[Op]] = {}
        for op in self._matching.extinct:
            if op.positions:
                lowered.setdefault(_position(op), []).append(op)
        return lowered

    @cached_property
    def _suspects(self) -> dict[Hashable, list[Op]]:
        """The ops that are gone, by what a new op would have if it were one of them."""
        suspects: dict[Hashable, list[Op]] = {}
        extinct = set(self._matching.extinct)
        for op in self._matching.gone:
            kinds = [kind_of(op), *([_ANY, op.role] if op in extinct else [])]
            for trace in (*product(kinds, (None, _position(op))), (op.family, shapes_of(op))):
                suspects.setdefault(trace, []).append(op)
        return suspects

    def _lowered_to(self, new: Op) -> Op | None:
        """The one extinct op from its place in the program. Copies of one are told apart by their loops."""
        if not self._lowered:
            return None
        olds = self._lowered.get(_position(new)) or self._lowered.get(self._owners().get(new.line, _ANY), [])
        # What only moves or names a value is put around an op, and is not made of it.
        olds = [old for old in olds if new.role not in ("move", "free") or old.role == new.role]
        if len(olds) > 1 and all(old.family == olds[0].family for old in olds):
            homes = {old: self._later.get(self._loops[0].get(old.line, old)) for old in olds}
            inside = [old for old, loop in homes.items() if loop and new.line in loop.lines]
            olds = inside or [old for old in olds if old.line not in self._loops[0]]
        return olds[0] if len(olds) == 1 else None

    def _link(self, old: Op, new: Op) -> Link:
        earlier = (old.line,)
        if old.family != new.family:
            return Link(earlier, "rewritten", f"{old.opcode} -> {new.opcode}")
        if moved := self._moved(old, new):
            return Link(earlier, *moved)
        is_proven = new in self._matching.alike and new.role != "function"
        if not (is_proven or (old.template == new.template and self._matching.reads_alike(new))):
            was, now = (", ".join(map(str, op.types)) for op in (old, new))
            return Link(earlier, "edited", f"{was} -> {now}" if was and now and was != now else "")
        is_renamed = old.name != new.name and _NUMBERING.sub("", old.name) != _NUMBERING.sub("", new.name)
        return Link(earlier, "renamed" if is_renamed else "")

    def _moved(self, old: Op, new: Op) -> tuple[Event, str] | None:
        """A loop that is split, fused or unrolled takes its ops along, so only one that stays can be crossed."""
        earlier, is_copied = self._matching.earlier, old in self._copied
        was, now = self._homes[0].get(old.line), self._homes[1].get(new.line)
        if was and now and earlier.get(now) is not was:
            return ("inlined", f"from {was.name}") if now in earlier else ("outlined", f"into {now.name}")
        was, now = self._loops[0].get(old.line), self._loops[1].get(new.line)
        if was and (kept := self._later.get(was)) and new.line not in kept.lines:
            return ("cloned", "out of a loop") if is_copied else ("hoisted", "out of a loop")
        if now and now in earlier and old.line not in earlier[now].lines:
            return ("cloned", "into a loop") if is_copied else ("sunk", "into a loop")
        if new not in self._matching.clones:
            return None
        # If the first copy has left the loop, the one that is still there goes on.
        goes_on = was and now and earlier.get(now) is was and self._copied[old].line not in now.lines
        return None if goes_on else ("cloned", "")

    @cached_property
    def _homes(self) -> list[dict[int, Op]]:
        return [_innermost(ops.functions) for ops in (self._before, self._after)]

    @cached_property
    def _loops(self) -> list[dict[int, Op]]:
        return [_innermost(op for op in ops if op.role in ("loop", "while")) for ops in (self._before, self._after)]

    @cached_property
    def _copied(self) -> dict[Op, Op]:
        """The ops that have clones, each with its first copy."""
        earlier, clones = self._matching.earlier, self._matching.clones
        originals = {earlier[clone] for clone in clones}
        return {old: new for new, old in earlier.items() if old in originals and new not in clones}

    @cached_property
    def _later(self) -> dict[Op, Op]:
        return {old: new for new, old in self._matching.earlier.items() if old not in self._copied}


def _innermost(holders: Iterable[Op]) -> dict[int, Op]:
    """By the lines that are inside them."""
    return {line: holder for holder in holders for line in holder.lines[1:]}


def _position(op: Op) -> str:
    return op.positions[0] if op.positions else _ANY


def _traces(op: Op) -> list[Hashable]:
    """The keys of the suspects that it may be. A pass may give a copy the position of its user, or none."""
    kinds = kind_of(op), "move" if op.role == "move" else _ANY
    positions = (_position(op), _ANY) if op.positions else (None,)
    return [*product(kinds, positions), *([(op.family, shapes_of(op))] if op.types else [])]
