"""The loops and branches of a function, around the statements that use its buffers."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from irlens_instrument.ir.brackets import STRING
from irlens_instrument.ir.memory.liveness import Access, Branches, Flow, Jump, Loop, Step
from irlens_instrument.ir.script.loops import loops_of
from irlens_instrument.ir.script.syntax import Statement

_MENTION = re.compile(rf"{STRING}|\.\w++|\d\w*+|\w++=(?!=)|(\w++)")
_JUMP = re.compile(
    r"(break|continue|return)\b|T\.(?:loop_|thread_)(break|continue|return)\(|T\.(break|continue)_loop\("
)
_WORDS = frozenset({"if", "elif", "else", "while", "and", "or", "not", "T", "R", "pl"})


def mentions(text: str) -> Iterator[re.Match[str]]:
    """The variables in `text`, without strings, attributes and keyword arguments."""
    return (match for match in _MENTION.finditer(text) if match[1])


def line_of(statement: Statement) -> int:
    """From 1."""
    return statement.lines.start + 1


class FlowBuilder:
    """A dialect that has threads, or writes buffers in parts, overrides `loop` and `branches`."""

    def __init__(self, accesses: Mapping[Statement, Access]) -> None:
        self.accesses = accesses

    def block(self, statements: Sequence[Statement]) -> Flow:
        flow: list[Step] = []
        for group in self.groups(statements):
            first = group[0]
            flow += (self.accesses[each] for each in group if each in self.accesses)
            if first.keyword == "if" and first.children:
                flow.append(self.branches(group))
            elif first.children:
                flow += self.loop(first) if _repeats(first) else self.block(first.children)
            elif jump := _JUMP.match(first.text):
                flow.append(Jump(jump[1] or jump[2] or jump[3]))
        return flow

    def groups(self, statements: Sequence[Statement]) -> list[list[Statement]]:
        """Each statement alone, but for an `if`, which comes with its other arms."""
        groups: list[list[Statement]] = []
        for statement in statements:
            if statement.keyword in ("elif", "else") and groups and groups[-1][0].keyword == "if":
                groups[-1].append(statement)
            else:
                groups.append([statement])
        return groups

    def loop(self, statement: Statement) -> Flow:
        *_, last = statement.walk()
        counters = (
            {loop.variable for loop in loops_of(statement)} if statement.keyword == "for" else _variables([statement])
        )
        return [Loop(line_of(statement), line_of(last), self.block(statement.children), counters=counters)]

    def branches(self, arms: Sequence[Statement]) -> Branches:
        return Branches([self.block(arm.children) for arm in arms], False, _variables(arms))


def _variables(headings: Sequence[Statement]) -> set[str]:
    return {mention[1] for each in headings for mention in mentions(each.text)} - _WORDS


def _repeats(statement: Statement) -> bool:
    if statement.keyword == "for":
        return any(not loop.is_thread and loop.trips not in (0, 1) for loop in loops_of(statement))
    return statement.keyword == "while"
