"""The structure tree of a function: its buffers, threads, loops, blocks and calls."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from irlens_instrument.ir.brackets import split_commas
from irlens_instrument.ir.script import tiles
from irlens_instrument.ir.script.declarations import ALLOCATES, DECLARES, declaration
from irlens_instrument.ir.script.language import METADATA
from irlens_instrument.ir.script.loops import Loop, loops_of, plain_integers
from irlens_instrument.ir.script.syntax import (
    CallSyntax,
    Definition,
    Statement,
    called_names,
    parameters,
    parse_assignment,
    parse_call,
)
from irlens_instrument.ir.script.work import BOOKKEEPING
from irlens_instrument.ir.structure import Callers, Kind, Node

_LAYOUT = re.compile(rf"(\w++): ({METADATA})")


class TreeBuilder:
    """`hidden` spells out `metadata[...]`, `sources` gives a line's `file:line`, and `callers` a `def` line's."""

    def __init__(self, hidden: Mapping[str, str], sources: Mapping[int, str], callers: Mapping[int, Callers]) -> None:
        self._callers = callers
        self._hidden = hidden
        self._sources = sources
        self._shapes: dict[str, list[str]] = {}
        self._layouts: dict[str, str] = {}

    def function(self, definition: Definition) -> Node:
        statement = definition.statement
        self._shapes, self._layouts = {}, {}
        children = [self._parameter(statement, *each) for each in parameters(statement.text) if each[0] != "self"]
        dialects = [re.split(r"[\s(]", each.text[1:])[0] for each in definition.decorators]
        label = " ".join([f"function {definition.name}", *(f"({dialect})" for dialect in dialects[:1])])
        node = self._node("function", "function", definition.name, label, statement)
        return node._replace(children=(*children, *self.block(statement.children)))

    def block(self, statements: Sequence[Statement]) -> tuple[Node, ...]:
        nodes: list[Node] = []
        asserts = 0
        for statement in statements:
            # The argument checks of a packed function run to hundreds of lines.
            if statement.keyword == "assert" and "T.call_" not in statement.text:
                asserts = asserts + 1 if nodes and nodes[-1].op == "assert" and asserts else 1
                node = self._node("statement", "assert", "", f"assert x{asserts}", statement)
                if asserts == 1:
                    nodes.append(node._replace(label="assert"))
                else:
                    nodes[-1] = node
            else:
                nodes += self._statement(statement, plain_integers(statement.text))
        return tuple(nodes)

    def _statement(self, statement: Statement, text: str) -> Iterator[Node]:
        keyword = statement.keyword if text.endswith(":") else ""
        heading = text.removesuffix(":")
        if text.startswith(("#", "@", '"')):
            return
        if keyword == "for":
            yield self._loops(statement, loops_of(statement))
        elif keyword in ("while", "if", "elif", "else"):
            node = self._node("loop" if keyword == "while" else "branch", keyword, "", heading, statement)
            yield node._replace(children=self.block(statement.children))
        elif keyword == "with":
            value, _, target = heading[5:].rpartition(" as ") if ") as " in heading else (heading[5:], "", "")
            yield self._scope(statement, target, value)._replace(children=self.block(statement.children))
        elif statement.children:
            yield self._node("scope", keyword, "", heading, statement)._replace(children=self.block(statement.children))
        else:
            target, _, value = parse_assignment(text)
            yield from self._action(statement, target, value)

    def _loops(self, statement: Statement, loops: list[Loop]) -> Node:
        children = self.block(statement.children)
        for loop in reversed(loops):
            settings = dict(loop.settings)
            if loop.is_thread:
                node = self._thread(statement, loop.variable, settings.get("thread", ""), loop.bounds)
            else:
                annotations = settings.pop("annotations", "{}")[1:-1]
                settings |= dict(_entries(annotations))
                words = [f"for {loop.variable} in {loop.kind}({loop.bounds})"]
                words += (f"{key}={value}" for key, value in settings.items())
                traits = (("kind", loop.kind), ("extent", loop.bounds), *settings.items())
                node = self._node("loop", "for", loop.variable, " ".join(words), statement, traits)
            children = (node._replace(trips=None if loop.is_thread else loop.trips, children=children),)
        return children[0]

    def _thread(self, statement: Statement, variable: str, axis: str, extent: str) -> Node:
        axis = axis.strip('"')
        label = " ".join(filter(None, [f"thread {variable}:", axis, f"extent={extent}"]))
        return self._node("scope", "thread", variable, label, statement, (("extent", extent),))

    def _scope(self, statement: Statement, target: str, value: str) -> Node:
        call = parse_call(value)
        if call and call.name in ("sblock", "block"):
            name = "".join(call.arguments[:1]).strip('"')
            return self._node("scope", "block", name, f"block {name}".rstrip(), statement)
        declared = self._declaration(statement, target, call) if call else None
        label = value.removeprefix("T.") + (f" as {target}" if target else "")
        # A reduction's `init` runs on its first trip only.
        kind: Kind = "branch" if call and call.name == "init" else "scope"
        return declared or self._node(kind, call.name if call else "with", target, label, statement)

    def _declaration(self, statement: Statement, target: str, call: CallSyntax) -> Node | None:
        if call.name == "launch_thread" and len(call.arguments) == 2:
            axis, extent = call.arguments
            return self._thread(statement, target or axis, axis if target else "", extent)
        if ALLOCATES.fullmatch(call.callee):
            return self._buffer(statement, "alloc", target, call)
        if call.name == "view":
            label = f"view {target}: ({', '.join(call.arguments)}) of={call.callee.partition('.')[0]}"
            return self._node("buffer", "view", target, label, statement)
        if call.callee in DECLARES:
            return self._buffer(statement, "view" if "data" in call.keywords else "buffer", target, call)
        return None

    def _action(self, statement: Statement, target: str, value: str) -> Iterator[Node]:
        call = parse_call(value)
        if "[" in target:
            buffer = target.partition("[")[0]
            yield self._node("computation", "store", buffer, f"store {target} = {value}", statement)
        elif call is None:
            if called_names(value) or statement.keyword in ("return", "break", "continue") or "metadata[" in value:
                label = f"{target} = {value}" if target else value
                yield self._node("statement", "let" if target else statement.keyword, target, label, statement)
        elif call.name in ("sblock_attr", "block_attr"):
            yield from self._attributes(statement, "".join(call.arguments)[1:-1])
        elif declared := self._declaration(statement, target, call):
            # A bare `T.Buffer` only announces a buffer that is allocated further down.
            if call.callee != "T.Buffer" or "data" in call.keywords:
                yield declared
        elif not BOOKKEEPING.fullmatch(call.callee):
            label = tiles.describe(call, self._shapes) or value.removeprefix("T.")
            kind: Kind = "statement" if call.name == "attr" else "computation"
            yield self._node(kind, call.name, target, f"{target} = {label}" if target else label, statement)

    def _attributes(self, statement: Statement, entries: str) -> Iterator[Node]:
        for key, value in _entries(entries):
            if key != "layout_map":
                yield self._node("statement", "attribute", key, f"attribute {key}={value}", statement)
                continue
            # Every nested block repeats the map.
            for buffer, reference in _LAYOUT.findall(value):
                if self._layouts.get(buffer) != reference:
                    self._layouts[buffer] = reference
                    label, traits = f"layout {buffer}: {reference}", (("layout", reference),)
                    yield self._node("statement", "layout", buffer, label, statement, traits)

    def _parameter(self, statement: Statement, name: str, annotation: str) -> Node:
        call = parse_call(plain_integers(annotation))
        if call and call.name in ("Buffer", "Tensor") and call.arguments:
            return self._buffer(statement, "param", name, call)
        label = f"param {name}: {plain_integers(annotation)}" if annotation else f"param {name}"
        return self._node("statement", "param", name, label, statement)

    def _buffer(self, statement: Statement, op: str, name: str, call: CallSyntax) -> Node:
        shape, dtype, scope, settings = declaration(call)
        self._shapes[name] = split_commas(shape[1:-1])
        words = [f"{op} {name}:", shape, dtype, scope and f"scope={scope}"]
        words += (f"{key}={value}" for key, value in settings.items())
        traits = (("shape", shape), ("dtype", dtype), ("scope", scope))
        return self._node("buffer", op, name, " ".join(filter(None, words)), statement, traits)

    def _node(
        self, kind: Kind, op: str, name: str, label: str, statement: Statement, traits: tuple[tuple[str, str], ...] = ()
    ) -> Node:
        line = statement.lines.start
        spelled = tuple((key, self._spelled(value)) for key, value in traits)
        source, callers = self._sources.get(line), self._callers.get(line, ()) if op in ("function", "def") else ()
        return Node(kind, op, name, self._spelled(label), line, source=source, traits=spelled, callers=callers)

    def _spelled(self, text: str) -> str:
        return re.sub(METADATA, lambda reference: self._hidden.get(reference[0], reference[0]), text)


def _entries(dictionary: str) -> Iterator[tuple[str, str]]:
    for entry in split_commas(dictionary):
        key, _, value = entry.partition(": ")
        yield key.strip('"'), value
